package raw_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/load"
	"wavetap/core/report"
)

func TestARunsSummaryCountsChunksAsTheyAreWritten(t *testing.T) {
	var totals report.Summary
	r, data := newRecorder(t), make([]byte, 1024)
	r.OnBatch = totals.Add
	r.AddChunk(arrowout.Chunk{Capture: 1, Data: data})
	// AllocsPerRun adds a warm-up run.
	if n := testing.AllocsPerRun(2, func() { r.AddChunk(arrowout.Chunk{Data: data}) }); n != 0 {
		t.Errorf("%v allocations per chunk", n)
	}
	text := totals.Text(r.finish(), nil)
	if !strings.Contains(text, "Thread traces: 2, 4.00 KiB in 4 chunks\n`wavetap show "+r.path) {
		t.Error(text)
	}
}

func TestAdvice(t *testing.T) {
	beside := corpus.Named(t, "gfx942/bmm_20251230_0556_d3") // Its waves ran on other compute units than 1, such as 6.
	traced, missed := corpus.Named(t, marked).Stream(t, 0), beside.Stream(t, 0)
	late := slices.Concat(traced[:8], bytes.Repeat([]byte{0x10, 0}, 1<<17), traced[8:]) // After an idle time.
	for _, c := range []struct {
		streams      [][]byte
		detail       int8
		target, simd int16
		want         string
	}{
		{nil, 1, 1, 15, ""},
		{[][]byte{traced, late}, 1, 1, 15, ""},
		{[][]byte{missed}, 0, 1, 15, ""},
		{[][]byte{missed}, 1, 1, 15, "give --att-target-cu "},
		{[][]byte{missed}, 1, 6, 0, "--att-simd-select"},
		{[][]byte{missed[:8], nil}, 0, 1, 15, "--att-shader-engine-mask"},
		{[][]byte{missed, traced, missed}, 1, 1, 15, "2 of the 3"},
	} {
		r := newRecorder(t)
		for i, stream := range c.streams {
			r.segment(int32(i), map[int16][]byte{0: stream}, arrowout.ChunkEnd)
			r.capture(arrowout.Capture{
				Capture: int32(i), Detail: arrowout.Some(c.detail), TargetCU: arrowout.Some(c.target), SIMDSelect: arrowout.Some(c.simd),
				End: arrowout.Some(int64(1)),
			}, 1)
		}
		got := strings.Join(must(load.Advice(t.Context(), r.finish())), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if _, rest, named := strings.Cut(got, "give --att-target-cu "); named {
			cu := corpus.Number(t, strings.Split(rest, ",")[0])
			if !slices.ContainsFunc(beside.Numbers(t, "occupancy"), func(row []int64) bool { return row[2] == cu }) {
				t.Errorf("no wave ran on compute unit %d", cu)
			}
		}
	}
}
