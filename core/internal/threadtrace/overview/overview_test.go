package overview

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

func TestOverview(t *testing.T) {
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_bm32_bn128_ns2_orig")
	text := must(Of(context.Background(), stored(t, from.Raw())))
	top := slices.MaxFunc(from.Numbers(t, "pc_stats"), func(a, b []int64) int { return cmp.Compare(a[4], b[4]) })
	first := strings.Fields(strings.Split(text, "\n")[3])
	want := fmt.Sprintf("%d %d %d %d:%#x", top[4], top[3], top[2], top[0], top[1])
	if got := strings.Join(slices.Delete(first, 1, 2)[:4], " "); got != want {
		t.Errorf("the first row has %s, want %s", got, want)
	}
	waves := len(from.Numbers(t, "occupancy")) / 2
	for _, part := range []string{"Source lines", ".py:", "  in " + from.Kernel, fmt.Sprint("waves ", waves, ",")} {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
	if text := must(Of(context.Background(), stored(t, raw.Capture{}))); text != "" {
		t.Errorf("a trace without thread traces gives %q", text)
	}
}

// Each rank of a job writes a part of its own, so its captures come in a batch of their own.
func TestOverviewKeepsProcessesOfDifferentPartsApart(t *testing.T) {
	w := must(arrowout.Create(filepath.Join(t.TempDir(), "trace"), false))
	for i, part := range []*arrowout.Writer{w, w.Fork()} {
		arrowout.RowsOf[arrowout.Capture](part).Add(arrowout.Capture{Capture: int32(i), Process: int64(i)})
		arrowout.RowsOf[arrowout.Hotspot](part).Add(arrowout.Hotspot{Capture: int32(i), CodeObject: 1, PC: 0x100, Hits: 1})
	}
	text := must(Of(t.Context(), must(w.Finish())))
	for _, part := range []string{"2 traced", "process 0, 1:0x100", "process 1, 1:0x100"} {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stored(t *testing.T, c raw.Capture) *arrowout.Trace {
	w := must(arrowout.Create(filepath.Join(t.TempDir(), "trace"), false))
	must(0, decode.NewStore(w).Decode(t.Context(), c))
	return must(w.Finish())
}
