package decode

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

// manyWaves returns a capture of about that size, in which a real one's waves come again and again.
func manyWaves(tb testing.TB, size int) raw.Capture {
	from := corpus.Named(tb, "gfx950/hipkittens_dispatch5")
	c, stream := from.Raw(), from.Stream(tb, 0)
	c.Streams = []raw.Stream{{Data: raw.Chunks(slices.Repeat([][]byte{stream}, size/len(stream)+1)...)}}
	return c
}

// endlessWaves returns a capture of about that size, in which every slot's wave runs throughout.
func endlessWaves(_ testing.TB, size int) raw.Capture {
	head, loop := newBuilder(9), &builder{family: 9}
	head.marker(1, baseA, 0x2000, true)
	head.start(0, baseA+textAddress)
	for simd := range uint64(4) {
		for slot := range uint64(10) {
			head.put(32, 3|slot<<10|simd<<14)
			for _, o := range []op{valu, taken} {
				loop.put(32, 13|1<<4|simd<<5|1<<(8+2*slot)) // A stall.
				loop.put(32, 13|1<<4|simd<<5|2<<(8+2*slot))
				loop.put(16, 10|slot<<5|simd<<9|o.gfx9<<11)
			}
		}
	}
	body := slices.Repeat(loop.data, 100)
	chunks := append([][]byte{head.data}, slices.Repeat([][]byte{body}, size/len(body)+1)...)
	return raw.Capture{
		Streams:     []raw.Stream{{Data: raw.Chunks(chunks...)}},
		CodeObjects: map[int32]raw.Source{1: codeObject(vMov, sBack2)},
	}
}

var longCaptures = map[string]func(testing.TB, int) raw.Capture{"many": manyWaves, "endless": endlessWaves}

func TestMemoryDoesNotFollowTheStream(t *testing.T) {
	const streamBytes, limit = 100 << 20, 150 << 20 // The rows would take over 500 MB.
	for name, capture := range longCaptures {
		var batches, instructions int
		var peak uint64
		decodeInto(t, capture(t, streamBytes), func(r *Rows) {
			instructions += r.Instructions.n
			batches++
			if batches%20 == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			}
		})
		if peak == 0 || peak > limit || instructions < streamBytes/11 {
			t.Errorf("%s waves: %d instructions took %d MB", name, instructions, peak>>20)
		}
	}
}

func TestDecodingCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	batches := 0
	err := Capture(ctx, manyWaves(t, 1<<30), func(*Rows) { batches++; cancel() })
	if !errors.Is(err, context.Canceled) || batches != 1 {
		t.Errorf("got %v after %d batches", err, batches)
	}
}

// BenchmarkGigabyte reports the process's peak memory, so run one of its cases at a time. It writes a
// trace of up to 7 GB.
func BenchmarkGigabyte(b *testing.B) {
	for name, capture := range longCaptures {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(1 << 30)
			for b.Loop() {
				store(b, capture(b, 1<<30), filepath.Join(b.TempDir(), "trace"))
			}
			status, err := os.ReadFile("/proc/self/status")
			if err != nil {
				b.Fatal(err)
			}
			kilobytes := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]
			b.ReportMetric(float64(corpus.Number(b, string(kilobytes)))*1024/1e6, "peak-MB")
		})
	}
}
