package importer

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"wavetap/core/internal/coretest"
)

// BenchmarkKineto is BenchmarkJSON for torch.profiler's traces.
func BenchmarkKineto(b *testing.B) {
	for _, name := range []string{"qwen_mi300", "resnet_ddp_mi300"} {
		path := filepath.Join(b.TempDir(), "trace.json")
		text := must(exec.Command("gzip", "-dc", coretest.Corpus(b, "answers/kineto/"+name+"/trace.json.gz")[0]).Output())
		must(0, os.WriteFile(path, text, 0o600))
		b.Run(name, func(b *testing.B) {
			var ours, python float64
			for b.Loop() {
				began := coretest.CPUSeconds()
				imported(b, path)
				ours += coretest.CPUSeconds() - began
				python += pythonSeconds(b, path)
			}
			b.ReportMetric(ours/float64(b.N), "cpu-s")
			b.ReportMetric(python/ours, "x-python")
			b.ReportMetric(0, "ns/op")
		})
	}
}
