package analysis

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/coretest"
)

var (
	dispatches = flag.Int("dispatches", 10_000_000, "the size of the benchmarks' trace, which takes 130 bytes for each")
	kept       = flag.String("keep", "", "the `path` of a trace to measure; if there is none, it is written and kept there")
)

func largeTrace(b *testing.B) *arrowout.Trace {
	path := cmp.Or(*kept, filepath.Join(b.TempDir(), "large.wavetap"))
	if _, err := os.Stat(path); err != nil {
		writeLarge(b, path)
	}
	trace, err := arrowout.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	return trace
}

// writeLarge writes 200 kernels of different lengths on four queues, and a range around every thousand.
func writeLarge(b *testing.B, path string) {
	w, err := arrowout.Create(path, false)
	if err != nil {
		b.Fatal(err)
	}
	addAll(w, []arrowout.Process{{Process: 1}})
	addAll(w, []arrowout.Agent{gpuAgent(1, 1, 0, "gfx942")})
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("void gemm<%d>(float const*, float*)", i))
	}
	kernels, markers, random := arrowout.RowsOf[arrowout.Kernel](w), arrowout.RowsOf[arrowout.Marker](w), rand.New(rand.NewPCG(1, 2))
	var now, opened int64
	step := []string{"step"}
	for i := range *dispatches {
		which := random.Int64N(int64(len(names)))
		k := kernel(names[which], now, now+2000, now+4000+500*which+random.Int64N(1000+100*which))
		k.Dispatch, k.Queue, k.Range = int64(i), int32(i%4), step
		kernels.Add(k)
		now = k.End.Value
		if i%1000 == 999 {
			markers.Add(pushed("step", opened, now))
			opened = now
		}
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkQuestions reports each question's CPU time and the process's peak memory, mapped files included.
func BenchmarkQuestions(b *testing.B) {
	trace := largeTrace(b)
	ask(b, trace, "top_kernels", Query{}) // So that the files are in the page cache.
	for _, method := range []string{"top_kernels", "explain", "range_times", "gpu_busy", "idle_gaps", "launch_latency", "queue_depth", "kernel_occupancy"} {
		b.Run(method, func(b *testing.B) {
			debug.FreeOSMemory()
			if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil { // Resets the peak.
				b.Fatal(err)
			}
			began := coretest.CPUSeconds()
			for b.Loop() {
				ask(b, trace, method, Query{Limit: 10})
			}
			b.ReportMetric((coretest.CPUSeconds()-began)/float64(b.N), "cpu-s/op")
			status, _ := os.ReadFile("/proc/self/status")
			var kibibytes float64
			if _, err := fmt.Sscanf(string(status[bytes.Index(status, []byte("VmHWM")):]), "VmHWM: %f", &kibibytes); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(kibibytes/1024, "peak-MiB")
		})
	}
}

// BenchmarkWindow compares a question about a whole trace with one about its middle. The first window of a trace
// also finds its first event.
func BenchmarkWindow(b *testing.B) {
	trace := largeTrace(b)
	clocks, err := Rows(b.Context(), trace, "clocks", Query{})
	if err != nil {
		b.Fatal(err)
	}
	span := arrowout.ValuesOf(clocks.Rows, "last").Int(0) - arrowout.ValuesOf(clocks.Rows, "first").Int(0)
	for _, name := range []string{"none", "first", "again"} {
		b.Run(name, func(b *testing.B) {
			query := during(span/4, 3*span/4)
			if name == "none" {
				query = Query{}
			}
			began := coretest.CPUSeconds()
			for b.Loop() {
				if name == "first" {
					trace.Remembered().Clear()
				}
				ask(b, trace, "top_kernels", query)
			}
			b.ReportMetric((coretest.CPUSeconds()-began)/float64(b.N), "cpu-s/op")
		})
	}
}
