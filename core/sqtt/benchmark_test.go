package sqtt

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"wavetap/arrowout"
	"wavetap/core/sqtt/internal/corpus"
)

var benchmarked = []string{
	"gfx950/aiter_fp4gemm_skinny_m128_hack5", // The largest.
	"gfx950/hipkittens_dispatch5",
	"gfx1201/tinygrad_handwritten_961431",
}

// BenchmarkDecode measures decoding into rows, into a stored trace and, if WAVETAP_AMD_DECODER gives
// the path of librocprof-trace-decoder.so, by AMD's decoder.
func BenchmarkDecode(b *testing.B) {
	for _, name := range benchmarked {
		from := corpus.Named(b, name)
		c := captureOf(b, from)
		b.Run(filepath.Base(name)+"/rows", func(b *testing.B) {
			measure(b, from, "", func() { decodeInto(b, c, func(*Rows) {}) })
		})
		b.Run(filepath.Base(name)+"/arrow", func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "trace")
			measure(b, from, path, func() { store(b, c, path) })
		})
		if library := os.Getenv("WAVETAP_AMD_DECODER"); library != "" {
			b.Run(filepath.Base(name)+"/amd", func(b *testing.B) {
				measure(b, from, "", amdDecoder(b, library, from))
			})
		}
	}
}

func decodeInto(tb testing.TB, c Capture, sink Sink) {
	if err := Decode(context.Background(), c, sink); err != nil {
		tb.Fatal(err)
	}
}

func store(tb testing.TB, c Capture, path string) {
	w, err := arrowout.Create(path, false)
	if err != nil {
		tb.Fatal(err)
	}
	decodeInto(tb, c, Store(w))
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
}

// measure also reports the speed by the process's CPU time, which other programs disturb less.
// It removes the output, if any, between runs.
func measure(b *testing.B, from corpus.Capture, output string, decode func()) {
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	decode()
	b.SetBytes(from.Bytes)
	var spent time.Duration
	for b.Loop() {
		b.StopTimer()
		if err := os.RemoveAll(output); err != nil {
			b.Fatal(err)
		}
		before := cpuTime()
		b.StartTimer()
		decode()
		spent += cpuTime() - before
	}
	b.ReportMetric(float64(from.Bytes)*float64(b.N)/1e6/spent.Seconds(), "MB/cpu-s")
}

// amdDecoder returns a function that has AMD's library decode a capture, and throws the records away.
func amdDecoder(b *testing.B, library string, from corpus.Capture) func() {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		b.Fatal(err)
	}
	var parse func(data, records, isa, user uintptr) int32
	purego.RegisterLibFunc(&parse, handle, "rocprof_trace_decoder_parse_data")

	type line struct {
		size uint64
		text string
	}
	listing := map[[2]int64]line{}
	for _, row := range from.Table(b, "isa") {
		at := [2]int64{corpus.Number(b, row[0]), corpus.Number(b, row[1])}
		listing[at] = line{uint64(corpus.Number(b, row[2])), row[3]}
	}
	const outOfResources, invalidArgument = 2, 3
	isa := purego.NewCallback(func(text *byte, size, length *uint64, address, object int64) int {
		l, known := listing[[2]int64{object, address}]
		if !known {
			return invalidArgument
		}
		room := unsafe.Slice(text, *length)
		*size, *length = l.size, uint64(len(l.text))
		if copy(room, l.text) < len(l.text) {
			return outOfResources
		}
		return 0
	})
	var unread []byte
	data := purego.NewCallback(func(buffer *uintptr, size *int) int {
		*buffer, *size = uintptr(unsafe.Pointer(unsafe.SliceData(unread))), len(unread)
		unread = nil
		return *size
	})
	records := purego.NewCallback(func() int { return 0 })
	var streams [][]byte
	for _, se := range from.ShaderEngines {
		streams = append(streams, from.Stream(b, se))
	}
	return func() {
		for _, unread = range streams {
			if status := parse(data, records, isa, 0); status != 0 {
				b.Fatalf("AMD's decoder returned %d", status)
			}
		}
	}
}
