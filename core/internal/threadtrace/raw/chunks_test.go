package raw_test

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/overview"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/load"
	"wavetap/core/report"
)

// instructions returns a capture's rows, sorted, in the corpus's columns but without the wave's number.
func instructions(t *testing.T, trace *arrowout.Trace, capture int32) (rows [][]int64) {
	for _, i := range all[arrowout.Instruction](t, trace) {
		if i.Capture == capture {
			rows = append(rows, []int64{
				i.Time, int64(i.Category), int64(i.Stall), int64(i.Duration), int64(i.CodeObject.Value), int64(i.PC.Value),
			})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

// expected returns AMD's rows in the same form as instructions, with each engine's times moved by its delay.
func expected(t *testing.T, from corpus.Capture, delays map[int16]int64) (rows [][]int64) {
	waves := from.Numbers(t, "waves")
	for _, row := range from.Numbers(t, "instructions") {
		row[1] += delays[int16(waves[row[0]][1])]
		if row[5] == 0 && row[6] != 0 {
			row[5], row[6] = int64(cmp.Or(from.CodeObjects[0].ID, 9)), row[6]-int64(from.CodeObjects[0].LoadBase)
		}
		rows = append(rows, row[1:])
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func TestChunksDecodeToAMDsRows(t *testing.T) {
	for _, name := range []string{marked, unmarked, "gfx1100/tinygrad_gemm_7379d8", "gfx950/wave_gemm_32se"} {
		r, from := newRecorder(t), corpus.Named(t, name)
		r.load(1, from)
		r.capture(arrowout.Capture{Capture: 0, Process: 1}, 3, from)
		r.capture(arrowout.Capture{Capture: 1, Process: 1}, 4, from)
		raw := r.finish()
		trace := decoded(t, raw)
		must(0, trace.Check(t.Context()))
		for capture := range int32(2) {
			if !reflect.DeepEqual(instructions(t, trace, capture), expected(t, from, nil)) {
				t.Errorf("%s: the instructions of capture %d differ", name, capture)
			}
		}
		if all[arrowout.Wave](t, raw) != nil || len(all[arrowout.Capture](t, trace)) != 2 {
			t.Errorf("%s: decoding changed the trace", name)
		}
	}
}

func TestSegmentsFollowEachOther(t *testing.T) {
	for _, name := range []string{marked, unmarked} {
		r, from := newRecorder(t), corpus.Named(t, name)
		r.load(0, from)
		r.capture(arrowout.Capture{}, 0, from, from, from)
		trace := decoded(t, r.finish())
		must(0, trace.Check(t.Context()))
		begins := []map[int16]int64{{}, {}, {}}
		for _, s := range all[arrowout.Segment](t, trace) {
			begins[s.Segment][s.SE] = s.Begin
		}
		want := slices.Concat(expected(t, from, nil), expected(t, from, begins[1]), expected(t, from, begins[2]))
		slices.SortFunc(want, slices.Compare)
		if !reflect.DeepEqual(instructions(t, trace, 0), want) {
			t.Errorf("%s: the instructions differ", name)
		}
		for _, row := range from.Numbers(t, "occupancy") {
			se, time := int16(row[0]), row[1]
			if time >= begins[1][se] || begins[1][se]+time >= begins[2][se] {
				t.Fatalf("%s: the segments of engine %d overlap: %v", name, se, begins)
			}
		}
	}
}

func TestACutSegmentCostsOnlyItself(t *testing.T) {
	r, from := newRecorder(t), corpus.Named(t, marked)
	r.load(0, from)
	whole := from.Stream(t, 0)
	r.segment(0, map[int16][]byte{0: whole[:len(whole)/2]}, arrowout.ChunkEnd|arrowout.ChunkCPUFull)
	r.capture(arrowout.Capture{}, 0, from)
	trace := decoded(t, r.finish())
	begin := all[arrowout.Segment](t, trace)[1].Begin
	got := slices.DeleteFunc(instructions(t, trace, 0), func(row []int64) bool { return row[0] < begin })
	if !reflect.DeepEqual(got, expected(t, from, map[int16]int64{0: begin})) {
		t.Error("the second segment's instructions differ")
	}
	if all[arrowout.Loss](t, trace) != nil || all[arrowout.DecodeLoss](t, trace) == nil {
		t.Error("the cut is not in decode_losses alone")
	}
	once := newRecorder(t)
	once.capture(arrowout.Capture{}, 0, from)
	peak := func(text string) string { return text[strings.Index(text, "on average"):][:20] }
	text := must(report.Of(t.Context(), trace, analysis.Query{}))
	if peak(text) != peak(must(overview.Of(t.Context(), decoded(t, once.finish())))) || !strings.Contains(text, "lack their end") {
		t.Error(text)
	}
}

func TestChunksOfAKilledRunDecode(t *testing.T) {
	from := corpus.Named(t, marked)
	for processes := range int64(2) {
		r := newRecorder(t)
		for process := range processes + 1 {
			r.load(process, from)
		}
		r.segment(0, r.streams(from), 0)
		trace := decoded(t, must(arrowout.Open(r.path))) // Nothing was committed but the chunks and files.
		must(0, trace.Check(t.Context()))
		got, want := instructions(t, trace, 0), expected(t, from, nil)
		if len(got) != len(want) || reflect.DeepEqual(got, want) != (processes == 0) {
			t.Errorf("with %d processes: %d rows, which have addresses if and only if there is one", processes+1, len(got))
		}
		if names := exported(t, trace, t.TempDir(), "att"); !strings.HasSuffix(names[0], "_0_shader_engine_0_capture0.att") {
			t.Errorf("with %d processes, the export has %v", processes+1, names)
		}
	}
}

func TestADamagedChunkEndsTheStream(t *testing.T) {
	r, from := newRecorder(t), corpus.Named(t, marked)
	r.capture(arrowout.Capture{Capture: 0}, 1, from)
	r.AddChunk(arrowout.Chunk{Capture: 1, Data: from.Stream(t, 0)})
	trace, file := r.finish(), filepath.Join(r.path, "part-0/chunks.arrows")
	data := must(os.ReadFile(file))
	data[len(data)-1000] ^= 1
	must(0, os.WriteFile(file, data, 0o666))
	trace = decoded(t, trace)
	if instructions(t, trace, 0) == nil || instructions(t, trace, 1) != nil {
		t.Error("the altered chunk was decoded, or the others were not")
	}
}

func TestOnlyObjectsLoadedThereAndThenGiveAddresses(t *testing.T) {
	r, at := newRecorder(t), arrowout.Some[int64]
	for i, o := range []arrowout.CodeObject{
		{LoadDelta: 0x1000},
		{LoadDelta: 0x2000, Agent: arrowout.Some[int32](5)},
		{LoadDelta: 0x3000, End: at(9)}, {LoadDelta: 0x3000, Start: 10}, {LoadDelta: 0x3000, Start: 21},
		{LoadDelta: 0x4000, End: at(15)}, {LoadDelta: 0x4080, Start: 16},
		{LoadDelta: 0x5000, Process: 1},
	} {
		o.ID, o.LoadBase, o.LoadSize = int32(i+1), uint64(o.LoadDelta)+0x10, 0xf0
		r.objects.Add(o)
	}
	r.capture(arrowout.Capture{Start: at(10), End: at(20)}, 1)
	got := must(raw.InTrace(t.Context(), r.finish()))[0].Loads
	if want := []raw.Load{{ID: 1, Base: 0x1000, Size: 0x100}, {ID: 4, Base: 0x3000, Size: 0x100}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// BenchmarkSmallCaptures decodes, and advises on, a trace with a capture for each of 1,000 dispatches.
func BenchmarkSmallCaptures(b *testing.B) {
	r, from := newRecorder(b), corpus.Named(b, "gfx942/bmm_20251223_0902_d1")
	r.load(0, from)
	for i := range int32(1000) {
		r.AddChunk(arrowout.Chunk{Capture: i, Flags: arrowout.ChunkEnd, Data: from.Stream(b, 0)})
		r.capture(arrowout.Capture{Capture: i, Detail: arrowout.Some[int8](1)}, int64(i+1))
	}
	trace := r.finish()
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			decoded(b, trace)
		}
	})
	b.Run("advice", func(b *testing.B) {
		for b.Loop() {
			must(load.Advice(b.Context(), trace))
		}
	})
}
