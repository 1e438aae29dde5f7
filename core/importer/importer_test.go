package importer

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wavetap/arrowout"
)

var launches = flag.Int("launches", 200_000, "how many launches the JSON of BenchmarkJSON has")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func imported(tb testing.TB, path string) *arrowout.Trace {
	to := filepath.Join(tb.TempDir(), "trace")
	if err := must(Find(tb.Context(), path)).Import(tb.Context(), to, false); err != nil {
		tb.Fatal(err)
	}
	return must(arrowout.Open(to))
}

// writeJSON writes a file of launches, ten to a range, with the records first and what they refer to last.
// Launch i is called at 1000*i+100.
func writeJSON(path string, launches int) {
	f := must(os.Create(path))
	defer f.Close()
	w := bufio.NewWriter(f)
	defer w.Flush()
	array := func(name string, step int, element func(i, time int) string) {
		fmt.Fprintf(w, `"%s":[`, name)
		for i := 0; i < launches; i += step {
			fmt.Fprint(w, strings.Repeat(",", min(i, 1)), element(i, 1e15+1000*i))
		}
		fmt.Fprint(w, "],")
	}
	const head = `{"size":184,"kind":%d,"operation":0,"thread_id":7,"correlation_id":{"internal":%d,"external":0},` +
		`"start_timestamp":%d,"end_timestamp":%d`
	fmt.Fprint(w, `{"rocprofiler-sdk-tool":[{"buffer_records":{`)
	array("kernel_dispatch", 1, func(i, time int) string {
		return fmt.Sprintf(head+`,"dispatch_info":{"size":72,"agent_id":{"handle":9},"queue_id":{"handle":1},"kernel_id":1,`+
			`"dispatch_id":%d,"private_segment_size":0,"group_segment_size":0,"workgroup_size":{"x":64,"y":1,"z":1},`+
			`"grid_size":{"x":4096,"y":1,"z":1}},"stream_id":{"handle":0}}`, 0, 2*i+2, time+20_000, time+20_500, i+1)
	})
	array("hip_api", 1, func(i, time int) string { return fmt.Sprintf(head+"}", 1, 2*i+2, time+100, time+200) })
	array("marker_api", 10, func(i, time int) string { return fmt.Sprintf(head+"}", 2, 2*i+1, time, time+9_900) })
	fmt.Fprint(w, `"hsa_api":[]},"strings":{`)
	array("marker_api", 10, func(i, _ int) string { return fmt.Sprintf(`{"key":%d,"value":"step %d"}`, 2*i+1, i/10) })
	fmt.Fprint(w, `"buffer_records":[{"kind":"KERNEL_DISPATCH"},{"kind":"HIP_RUNTIME_API","operations":["hipLaunchKernel"]},`+
		`{"kind":"MARKER_CORE_API","operations":["roctxRangePushA"]}]},"kernel_symbols":[{"kernel_id":1,"kernel_name":"_Z4fillPf.kd"}],`+
		`"agents":[{"id":{"handle":9},"type":2,"name":"gfx942"}],"metadata":{"pid":7}}]}`)
}

func TestRecordsThatSpillAreJoinedWithWhatComesAfterThem(t *testing.T) {
	const launches = 40_000 // Their records are twice what stays in memory.
	path := filepath.Join(t.TempDir(), "results.json")
	writeJSON(path, launches)
	trace := imported(t, path)
	if err := trace.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	kernels := must(arrowout.Read[arrowout.Kernel](t.Context(), trace).Collect())
	if len(kernels) != launches {
		t.Fatal("it has", len(kernels), "kernels")
	}
	for i, k := range kernels {
		if k.Name.Value != "fill(float*)" || k.Correlation.Value != int64(2*i+2) || !slices.Equal(k.Range, []string{fmt.Sprint("step ", i/10)}) {
			t.Fatalf("kernel %d is %+v", i, k)
		}
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// pythonSeconds returns the CPU time that json.load takes.
func pythonSeconds(b *testing.B, path string) float64 {
	const script = `import gzip, json, sys, time
began = time.process_time()
kept = json.load((gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rb"))
print(time.process_time() - began, end="")`
	out, err := exec.Command("python3", "-c", script, path).Output()
	if err != nil {
		b.Fatal(err)
	}
	return must(strconv.ParseFloat(string(out), 64))
}

// watchHeap returns what stops watching, and gives the most that was live.
func watchHeap() func() uint64 {
	runtime.GC()
	stop, peak := make(chan struct{}), make(chan uint64)
	go func() {
		sample, most := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
		for tick := time.Tick(10 * time.Millisecond); ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case <-tick:
			case <-stop:
				peak <- most
				return
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-peak
	}
}

// BenchmarkJSON compares a whole import, up to a stored trace, with Python's parsing alone.
func BenchmarkJSON(b *testing.B) {
	const packed = "../../../shared/corpus/profiles/rocprofv3_json/training_gfx950/908_results.json.gz"
	unpacked, made := filepath.Join(b.TempDir(), "training.json"), filepath.Join(b.TempDir(), "launches.json")
	text, err := exec.Command("gzip", "-dc", packed).Output()
	if err != nil || os.WriteFile(unpacked, text, 0o600) != nil {
		b.Fatal("cannot unpack", packed, err)
	}
	write := sync.OnceFunc(func() { writeJSON(made, *launches) })
	for _, path := range []string{unpacked, packed, made} {
		b.Run(filepath.Base(path), func(b *testing.B) {
			if path == made {
				write()
			}
			var ours, python float64
			peak := watchHeap()
			for range b.N {
				began := cpuSeconds()
				imported(b, path)
				ours += cpuSeconds() - began
				if *launches <= 1_000_000 { // Python needs several times the file's size in memory.
					python += pythonSeconds(b, path)
				}
			}
			b.ReportMetric(float64(peak())/(1<<20), "heap-MiB")
			b.ReportMetric(float64(must(os.Stat(path)).Size())/1e6, "file-MB")
			b.ReportMetric(ours/float64(b.N), "cpu-s")
			b.ReportMetric(python/ours, "x-python")
			b.ReportMetric(0, "ns/op")
		})
	}
}
