package decode

import (
	"context"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

// store decodes into a trace at path.
func store(tb testing.TB, c raw.Capture, path string) *arrowout.Trace {
	w, err := arrowout.Create(path, false)
	if err != nil {
		tb.Fatal(err)
	}
	must(0, NewStore(w).Decode(context.Background(), c))
	return must(w.Finish())
}

func stored(t *testing.T, c raw.Capture) *arrowout.Trace {
	return store(t, c, filepath.Join(t.TempDir(), "trace"))
}

func TestStoredInstructionsAreTheCorpusOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range []string{"gfx9/aiter_mla_gemm_0_v0", "gfx950/wave_gemm_32se", "gfx1100/tinygrad_py_c1d93f"} {
		from := corpus.Named(t, name)
		want := from.Numbers(t, "instructions")
		for _, cores := range []int{1, 3, 8} {
			runtime.GOMAXPROCS(cores)
			trace := stored(t, from.Raw())
			if cores == 3 {
				trace = must(arrowout.Open(trace.Name))
			}
			corpus.CompareRows(t, name, storedInstructions(t, trace), want)
		}
	}
}

func storedInstructions(t *testing.T, trace *arrowout.Trace) (all [][]int64) {
	table := arrowout.TableOf[arrowout.Instruction]()
	must(0, trace.Scan(context.Background(), table, func(batch arrow.Record) {
		rows := make([][]int64, batch.NumRows())
		for _, column := range table.Columns[1:] {
			values := arrowout.ValuesOf(batch, column.Name)
			for i := range rows {
				rows[i] = append(rows[i], values.Int(i))
				if column.Name == "pc" && values.IsNull(i) != (values.Int(i) == 0) {
					t.Fatalf("a pc of %d is null: %v", values.Int(i), values.IsNull(i))
				}
			}
		}
		all = append(all, rows...)
	}))
	return all
}

// The first engine's sink blocks until the second engine has delivered its last wave, with the right number.
func TestEnginesDoNotWaitForEachOther(t *testing.T) {
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_skinny_m128_hack5")
	c, second := from.Raw(), make(chan struct{})
	c.Streams = []raw.Stream{c.Streams[0], c.Streams[2]}
	waves := len(from.Numbers(t, "waves"))
	stuck := func(*Rows) {
		select {
		case <-second:
		case <-time.After(time.Minute):
			panic("the second engine waits for the first")
		}
	}
	free := func(r *Rows) {
		if n := len(r.Waves); n > 0 && int(r.Waves[n-1].Wave) == waves-1 {
			close(second)
		}
	}
	must(0, decodeCapture(context.Background(), c, []Sink{stuck, free}, 2))
}

func TestStoredTraceIsValid(t *testing.T) {
	trace := stored(t, corpus.Named(t, "gfx950/wave_gemm_32se").Raw())
	if err := trace.Check(context.Background()); err != nil {
		t.Error(err)
	}
}
