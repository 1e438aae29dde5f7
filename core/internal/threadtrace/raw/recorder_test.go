package raw_test

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/load"
)

const (
	marked   = "gfx942/aster_load_t128_r1_x4_w4" // Its stream has load markers.
	unmarked = "gfx1201/tinygrad_gemm_96202b"    // Its streams have no load markers.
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
			streams[se] = rest[n:]
			if n == len(rest) {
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
