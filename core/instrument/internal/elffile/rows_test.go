package elffile

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"wavetap/core/instrument/internal/x86"
)

func TestSlotsAgainstReadelf(t *testing.T) {
	out, err := exec.Command("cc", "-print-file-name=libstdc++.so.6").Output()
	if err != nil {
		t.Fatal(err)
	}
	file, err := Open(strings.TrimSpace(string(out)))
	if err != nil {
		t.Fatal(err)
	}
	frames, err := file.Frames()
	if err != nil {
		t.Fatal(err)
	}
	got := map[uint64]string{}
	for _, frame := range frames {
		for _, row := range frame.AppendRows(nil) {
			got[row.Address] = fmt.Sprintf("%s+%d", map[x86.Register]string{x86.RSP: "rsp", x86.RBP: "rbp"}[row.Base], row.Offset+8)
		}
	}
	if out, err = exec.Command("readelf", "--debug-dump=frames-interp,no-follow-links", file.Path).Output(); err != nil {
		t.Fatal(err)
	}
	want := map[uint64]string{}
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); len(words) > 2 && len(words[0]) == 16 {
			address, _ := strconv.ParseUint(words[0], 16, 64)
			want[address] = words[1]
		}
	}
	compared := 0
	for address, cfa := range want {
		if address != 0 && (strings.HasPrefix(cfa, "rsp") || strings.HasPrefix(cfa, "rbp")) {
			if compared++; got[address] != cfa {
				t.Errorf("at %#x the CFA is %s, not %s", address, cfa, got[address])
			}
		}
	}
	if compared < len(frames) {
		t.Errorf("only %d rows of %d frames were compared", compared, len(frames))
	}
}
