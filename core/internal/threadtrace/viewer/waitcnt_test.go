package viewer

import (
	"fmt"
	"strings"
	"testing"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
)

// What each wait covers follows from the rules for counters in AMD's ISA manuals.
func TestWaitsFindWhatTheyWaitedFor(t *testing.T) {
	for _, c := range []struct {
		family     amdgcn.Family
		code, want string
	}{
		{9, "global_load_dword; buffer_store_dword; ds_read_b32; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0) lgkmcnt(0)",
			"map[3:[0] 4:[1 2]]"},
		{9, "ds_read_b32; s_load_dword; s_waitcnt lgkmcnt(1); s_waitcnt lgkmcnt(0)", "map[3:[0 1]]"},
		{9, "flat_load_dword; s_waitcnt vmcnt(0) lgkmcnt(0); s_waitcnt vmcnt(0)", "map[1:[0]]"},
		{11, "global_store_b32; global_load_b32; s_waitcnt vmcnt(0); s_waitcnt_vscnt null, 0x0",
			"map[2:[1] 3:[0]]"},
		{12, "global_load_b32; global_load_b32; ds_load_b32; s_load_b32; s_wait_loadcnt_dscnt 0x100; " +
			"s_wait_alu 0xfffe; s_wait_kmcnt 0x0; s_wait_loadcnt 0x0", "map[4:[0 2] 6:[3] 7:[1]]"},
	} {
		got, counters := map[int][]int{}, outstanding{}
		for line, text := range strings.Split(c.code, "; ") {
			if awaited := counters.execute(line, counterUseOf(text, c.family)); len(awaited) > 0 {
				got[line] = awaited
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", c.code, got, c.want)
		}
	}
}
