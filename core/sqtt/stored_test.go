package sqtt_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/load"
	"wavetap/core/sqtt"
	"wavetap/core/sqtt/internal/corpus"
	"wavetap/core/summary"
)

const (
	marked   = "gfx942/aster_load_t128_r1_x4_w4" // Its stream has load markers,
	unmarked = "gfx1201/tinygrad_gemm_96202b"    // and these have none.
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A recorder stores captures of the corpus as the collector would have.
type recorder struct {
	testing.TB
	*arrowout.Writer
	path     string
	captures *arrowout.Rows[arrowout.Capture]
	objects  *arrowout.Rows[arrowout.CodeObject]
	next     map[[2]int]int64
	random   *rand.Rand
}

func newRecorder(tb testing.TB) *recorder {
	path := filepath.Join(tb.TempDir(), "t.wavetap")
	w := must(arrowout.Create(path, false))
	processes, agents := arrowout.RowsOf[arrowout.Process](w), arrowout.RowsOf[arrowout.Agent](w)
	for process := range int64(2) {
		processes.Add(arrowout.Process{Process: process, PID: arrowout.Some(int32(70 + process))})
	}
	agents.Add(arrowout.Agent{Agent: 4, Type: "GPU", Name: "gfx942"})
	return &recorder{
		tb, w, path, arrowout.RowsOf[arrowout.Capture](w), arrowout.RowsOf[arrowout.CodeObject](w),
		map[[2]int]int64{}, rand.New(rand.NewPCG(1, 2)),
	}
}

// load stores a capture's code objects. The corpus gives id 0 to one that has no marker; here it is 9.
func (r *recorder) load(process int64, from corpus.Capture) {
	for _, o := range from.CodeObjects {
		id := cmp.Or(o.ID, 9)
		r.AddCodeObjectFile(arrowout.CodeObjectFile{Process: process, ID: id, Data: from.Read(r.TB, o.File)})
		r.objects.Add(arrowout.CodeObject{
			Process: process, ID: id, Agent: arrowout.Maybe[int32]{Value: 4, Valid: process == 0},
			LoadBase: o.LoadBase, LoadDelta: int64(o.LoadBase), LoadSize: 1 << 20,
		})
	}
}

// segment stores a capture's streams, cut anywhere and interleaved, with flags on their last chunks.
func (r *recorder) segment(capture int32, streams map[int16][]byte, flags int8) {
	for len(streams) > 0 {
		for se, rest := range streams {
			n, engine := min(len(rest), r.random.IntN(1<<r.random.IntN(17))), [2]int{int(capture), int(se)}
			chunk := arrowout.Chunk{Capture: capture, SE: se, Sequence: r.next[engine], Data: rest[:n]}
			if streams[se] = rest[n:]; n == len(rest) {
				chunk.Flags = flags
				delete(streams, se)
			}
			r.AddChunk(chunk)
			r.next[engine]++
		}
	}
}

func (r *recorder) streams(from corpus.Capture) map[int16][]byte {
	streams := map[int16][]byte{}
	for _, se := range from.ShaderEngines {
		streams[se] = from.Stream(r.TB, se)
	}
	return streams
}

// capture stores a whole capture. Dispatch 0 stands for device mode.
func (r *recorder) capture(row arrowout.Capture, dispatch int64, segments ...corpus.Capture) {
	for _, from := range segments {
		r.segment(row.Capture, r.streams(from), arrowout.ChunkEnd)
	}
	row.Agent, row.Dispatch, row.Mode = arrowout.Some[int32](4), arrowout.NonZero(dispatch), arrowout.Some("dispatch")
	r.captures.Add(row)
}

func (r *recorder) finish() *arrowout.Trace {
	must(0, r.Close())
	return must(arrowout.Open(r.path))
}

func decoded(tb testing.TB, trace *arrowout.Trace) *arrowout.Trace {
	return must(load.Decoded(tb.Context(), trace, tb.TempDir()))
}

func all[Row any](t *testing.T, trace *arrowout.Trace) []Row {
	return must(arrowout.Read[Row](t.Context(), trace).Collect())
}

// instructions returns a capture's rows as the corpus has them, less the wave's number, in sorted order.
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

// expected is instructions for AMD's decoding, with each engine's times later by its delay.
func expected(t *testing.T, from corpus.Capture, delays map[int16]int64) (rows [][]int64) {
	waves := from.Numbers(t, "waves")
	for _, row := range from.Numbers(t, "instructions") {
		if row[1] += delays[int16(waves[row[0]][1])]; row[5] == 0 && row[6] != 0 {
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
		if slices.SortFunc(want, slices.Compare); !reflect.DeepEqual(instructions(t, trace, 0), want) {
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
	text := must(summary.Of(t.Context(), trace))
	if peak(text) != peak(must(sqtt.Overview(t.Context(), decoded(t, once.finish())))) || !strings.Contains(text, "lack their end") {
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
	if trace = decoded(t, trace); instructions(t, trace, 0) == nil || instructions(t, trace, 1) != nil {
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
	got := must(sqtt.Recordings(t.Context(), r.finish()))[0].Loads
	if want := []sqtt.Load{{ID: 1, Base: 0x1000, Size: 0x100}, {ID: 4, Base: 0x3000, Size: 0x100}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestARunsSummaryCountsChunksAsTheyAreWritten(t *testing.T) {
	var totals summary.Summary
	r, data := newRecorder(t), make([]byte, 1024)
	r.OnBatch = totals.Add
	r.AddChunk(arrowout.Chunk{Capture: 1, Data: data})
	if n := testing.AllocsPerRun(2, func() { r.AddChunk(arrowout.Chunk{Data: data}) }); n != 0 { // It runs once more.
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

func exported(t *testing.T, trace *arrowout.Trace, dir string, formats ...string) (names []string) {
	for _, path := range must(export.Write(t.Context(), trace, export.Options{Formats: formats},
		func(arrowout.Process) (string, bool) { return filepath.Join(dir, "out"), true })) {
		names = append(names, must(filepath.Rel(dir, path)))
	}
	return names
}

func sameRows[Row any](t *testing.T, a, b *arrowout.Trace) {
	if got := all[Row](t, a); got == nil || !reflect.DeepEqual(got, all[Row](t, b)) {
		t.Errorf("%s is empty, or differs", arrowout.TableOf[Row]().Name)
	}
}

func TestRawFilesReadBackEqual(t *testing.T) {
	r, one, other := newRecorder(t), corpus.Named(t, marked), corpus.Named(t, unmarked)
	r.load(0, one)
	r.load(1, other)
	r.capture(arrowout.Capture{Capture: 0}, 9, one)
	r.capture(arrowout.Capture{Capture: 1}, 10, one)
	r.capture(arrowout.Capture{Capture: 2, Process: 1}, 0, slices.Repeat([]corpus.Capture{other}, 11)...)
	trace, dir := r.finish(), t.TempDir()
	names := exported(t, trace, dir, "att")
	for _, name := range []string{
		"out_70_5_shader_engine_0_9.att", "out_70_gfx942_code_object_id_1.out",
		"out_71_5_shader_engine_3_capture2.att", "out_71_5_shader_engine_3_capture2_segment10.att",
	} {
		if !slices.Contains(names, name) {
			t.Fatalf("%s is not among %v", name, names)
		}
	}
	if !slices.Equal(must(os.ReadFile(filepath.Join(dir, "out_70_5_shader_engine_0_9.att"))), one.Stream(t, 0)) {
		t.Error("the stream is not the GPU's")
	}
	ours, back := decoded(t, trace), must(load.Open(t.Context(), dir, t.TempDir()))
	sameRows[arrowout.Wave](t, ours, back)
	sameRows[arrowout.Instruction](t, ours, back)
	sameRows[arrowout.Occupancy](t, ours, back)
	sameRows[arrowout.Hotspot](t, ours, back)
	sameRows[arrowout.Segment](t, ours, back)

	must(0, os.WriteFile(filepath.Join(dir, "out_70_5_shader_engine_0_9_segment1.att"), one.Stream(t, 0), 0o666))
	if _, err := load.Open(t.Context(), dir, t.TempDir()); !strings.Contains(fmt.Sprint(err), "of another run") {
		t.Errorf("a stream that an earlier export left gives %v", err)
	}
}

func TestViewerAndJSONOfATrace(t *testing.T) {
	r, from := newRecorder(t), corpus.Named(t, marked)
	r.load(0, from)
	r.capture(arrowout.Capture{Capture: 0, Counters: []string{"SQ_WAVES"}}, 9, from)
	r.capture(arrowout.Capture{Capture: 1}, 0, from)
	trace, dir := r.finish(), t.TempDir()
	exported(t, trace, dir, "att-ui") // To be replaced.
	want := []string{
		"out_results.json", "stats_ui_output_agent_5_capture_1.csv", "stats_ui_output_agent_5_dispatch_9.csv",
		"ui_output_agent_5_capture_1", "ui_output_agent_5_dispatch_9",
	}
	if got := exported(t, trace, dir, "json", "att-ui"); !slices.Equal(got, want) || len(must(os.ReadDir(dir))) != len(want) {
		t.Errorf("got %v", got)
	}
	for file, texts := range map[string][]string{
		"ui_output_agent_5_dispatch_9/filenames.json": {`"counter_names":["SQ_WAVES"]`},
		"out_results.json": {
			`"att_filenames":["out_5_shader_engine_0_9.att","out_5_shader_engine_0_capture1.att"]`,
			`"code_object_snapshot_filenames":["","out_gfx942_code_object_id_1.out"]`, `"id":{"handle":5}`,
		},
	} {
		data := must(os.ReadFile(filepath.Join(dir, file)))
		for _, text := range texts {
			if !json.Valid(data) || !strings.Contains(string(data), text) {
				t.Errorf("%s lacks %s", file, text)
			}
		}
	}
	if got := exported(t, trace, dir, "parquet"); !slices.Contains(got, "out_chunks.parquet") || !slices.Contains(got, "out_hotspots.parquet") {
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
