package importer

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"wavetap/core/internal/coretest"
)

// lengthened returns a trace whose events happen so many times over, each time later and with other ids.
func lengthened(text []byte, times int) []byte {
	first := bytes.Index(text, []byte(`"traceEvents"`))
	first += bytes.IndexByte(text[first:], '[')
	var events json.RawMessage
	must(0, json.NewDecoder(bytes.NewReader(text[first:])).Decode(&events))
	last, out := first+len(events)-1, slices.Clone(text[:first+1])
	numbers := regexp.MustCompile(`"(?:ts|id|External id|correlation|Sequence number)": ?([1-9]\d*)`).FindAllSubmatchIndex(text[:last], -1)
	for i := range times {
		from := first + 1
		for _, at := range numbers {
			if at[2] > first {
				out, from = append(out, text[from:at[2]]...), at[3]
				out = strconv.AppendInt(out, int64(must(strconv.Atoi(string(text[at[2]:at[3]])))+i*1e7), 10)
			}
		}
		out = append(append(out, text[from:last]...), ',')
	}
	return append(out[:len(out)-1], text[last:]...)
}

var repeats = flag.Int("repeats", 1, "how many times BenchmarkKineto's traces have their events")

// BenchmarkKineto is BenchmarkJSON for torch.profiler's traces.
func BenchmarkKineto(b *testing.B) {
	for _, name := range []string{"qwen_mi300", "resnet_ddp_mi300"} {
		path := filepath.Join(b.TempDir(), "trace.json")
		text := must(exec.Command("gzip", "-dc", coretest.Corpus(b, "answers/kineto/"+name+"/trace.json.gz")[0]).Output())
		must(0, os.WriteFile(path, lengthened(text, *repeats), 0o600))
		b.Run(name, func(b *testing.B) {
			var ours, python float64
			peak := watchHeap()
			for b.Loop() {
				began := coretest.CPUSeconds()
				imported(b, path)
				ours += coretest.CPUSeconds() - began
				python += pythonSeconds(b, path)
			}
			b.ReportMetric(float64(peak())/(1<<20), "heap-MiB")
			b.ReportMetric(ours/float64(b.N), "cpu-s")
			b.ReportMetric(python/ours, "x-python")
			b.ReportMetric(0, "ns/op")
		})
	}
}
