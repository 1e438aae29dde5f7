package export_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"

	"testing"
	"time"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/internal/coretest"
)

var launches = flag.Int64("launches", 1_000_000, "the size of the benchmarks' trace")

// launchLoop writes the trace of a program that launches kernels on four streams, ten to a range.
func launchLoop(w *arrowout.Writer) {
	const process, tid, symbols = 1, 4242, 50
	arrowout.RowsOf[arrowout.Process](w).Add(arrowout.Process{Process: process, PID: arrowout.Some[int32](tid)})
	names := arrowout.RowsOf[arrowout.Symbol](w)
	for id := range int32(symbols) {
		names.Add(arrowout.Symbol{Process: process, KernelID: id + 1, Mangled: fmt.Sprintf("_Z8kernel%02dPKfPfi", id)})
	}
	calls, kernels := arrowout.RowsOf[arrowout.Call](w), arrowout.RowsOf[arrowout.Kernel](w)
	markers := arrowout.RowsOf[arrowout.Marker](w)
	for i := range *launches {
		id, jitter := i+1, i*7919%997
		at, span := 1e14+i*10_000+jitter, arrowout.Some(3000+jitter)
		calls.Add(arrowout.Call{
			Process: process, TID: tid, Domain: "HIP_RUNTIME_API", Name: "hipLaunchKernel", Correlation: id,
			Start: at, End: arrowout.Some(at + span.Value), Duration: span,
		})
		kernels.Add(arrowout.Kernel{
			Process: process, TID: tid, Dispatch: id, Correlation: arrowout.Some(id), Agent: 1, Queue: 1, Enqueue: at + 500,
			KernelID: arrowout.Some(int32(i%symbols + 1)), Name: arrowout.Some(fmt.Sprint("kernel", i%symbols)),
			Stream: arrowout.Some(int32(i % 4)), Start: arrowout.Some(at + 9000), End: arrowout.Some(at + 9000 + span.Value),
			Duration: span, GridX: 1 << 20, GridY: 1, GridZ: 1, WorkgroupX: 256, WorkgroupY: 1, WorkgroupZ: 1,
		})
		if i%10 == 9 {
			markers.Add(arrowout.Marker{
				Process: process, TID: tid, Kind: "PUSH", Name: fmt.Sprint("step ", i/10),
				Start: at - 92_000, End: arrowout.Some(at + 5000), Duration: arrowout.Some[int64](97_000),
			})
		}
	}
}

// peakHeap returns the most that the heap held while work ran.
func peakHeap(work func()) (peak uint64) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-done:
			return peak
		case <-tick:
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	}
}

func BenchmarkRecords(b *testing.B) { benchmarkFormats(b, amdFiles.Formats) }

func BenchmarkTimelines(b *testing.B) { benchmarkFormats(b, timelines.Formats) }

// benchmarkFormats reports what a launch costs: its call, its kernel and a tenth of a range.
func benchmarkFormats(b *testing.B, formats []string) {
	trace := traceOf(b, launchLoop)
	for _, format := range formats {
		b.Run(format, func(b *testing.B) {
			e := exported(filepath.Join(b.TempDir(), "out"))
			var files []string
			var peak uint64
			var err error
			before := coretest.CPUSeconds()
			for b.Loop() {
				peak = peakHeap(func() {
					files, err = export.Write(b.Context(), trace, e.prefix, export.Options{Formats: []string{format}})
				})
			}
			var size int64
			for _, file := range must(files, err)(b) {
				size += must(os.Stat(file))(b).Size()
			}
			b.ReportMetric(1e9*(coretest.CPUSeconds()-before)/float64(b.N)/float64(*launches), "cpu-ns/launch")
			b.ReportMetric(float64(size)/float64(*launches), "B/launch")
			b.ReportMetric(float64(peak)/(1<<20), "heap-MiB")
		})
	}
}

// BenchmarkProcesses exports the same marks, divided among more and more processes, whose rows are interleaved.
func BenchmarkProcesses(b *testing.B) {
	for _, processes := range []int64{1, 16, 256} {
		trace := traceOf(b, func(w *arrowout.Writer) {
			markers := arrowout.RowsOf[arrowout.Marker](w)
			for i := range *launches {
				markers.Add(arrowout.Marker{Process: i / 250 % processes, TID: 1, Kind: "MARK", Name: "a", Start: i, End: arrowout.Some(i)})
			}
		})
		b.Run(fmt.Sprint(processes), func(b *testing.B) {
			for b.Loop() {
				exportOf(b, trace, export.Options{Formats: []string{"csv"}})
			}
		})
	}
}
