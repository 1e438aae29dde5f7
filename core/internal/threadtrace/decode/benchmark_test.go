package decode_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/coretest"
	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/load"
)

var benchmarked = []string{
	"gfx950/aiter_fp4gemm_skinny_m128_hack5", // The largest.
	"gfx950/hipkittens_dispatch5",
	"gfx1201/tinygrad_handwritten_961431",
}

// BenchmarkDecode measures two ways of decoding: to rows alone ("rows"), and from files to Arrow tables as
// wavetap.decode and wavetap.open do ("arrow").
//
// If WAVETAP_AMD_DECODER gives the path of librocprof-trace-decoder.so, it measures AMD's decoder too. CI
// does not run that comparison, because it does not have the library. The ways alternate, so that a change in
// the machine's speed affects them all. The figures are medians, and the speeds are by the process's CPU
// time, the kernel's included.
func BenchmarkDecode(b *testing.B) {
	for _, name := range benchmarked {
		b.Run(filepath.Base(name), func(b *testing.B) {
			from, path := corpus.Named(b, name), filepath.Join(b.TempDir(), "trace")
			c, files := from.Raw(), filesOf(from)
			ways := map[string]func() error{
				"rows":  func() error { return decode.Capture(context.Background(), c, func(*decode.Rows) {}) },
				"arrow": func() error { return readTables(load.Decode(context.Background(), files, path, true)) },
			}
			if amd := decode.LoadAMD(); amd != nil {
				ways["amd"] = byAMD(b, amd, from)
			}
			figures := map[string][]float64{}
			for b.Loop() {
				spent := map[string]float64{}
				for way, run := range ways {
					began, before := time.Now(), coretest.CPUSeconds()
					if err := run(); err != nil {
						b.Fatal(err)
					}
					spent[way] = coretest.CPUSeconds() - before
					figures[way+"-ms"] = append(figures[way+"-ms"], time.Since(began).Seconds()*1e3)
					figures[way+"-MB/s"] = append(figures[way+"-MB/s"], float64(from.Bytes)/1e6/spent[way])
					if err := os.RemoveAll(path); err != nil {
						b.Fatal(err)
					}
				}
				for way := range ways {
					if amd, measured := spent["amd"]; measured && way != "amd" {
						figures[way+"-speedup"] = append(figures[way+"-speedup"], amd/spent[way])
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range figures {
				b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
			}
		})
	}
}

func filesOf(c corpus.Capture) load.RawFiles {
	files := load.RawFiles{Streams: map[int16]string{}, CodeObjects: map[int32]string{}, LoadBases: c.Raw().LoadBases}
	for _, se := range c.ShaderEngines {
		files.Streams[se] = filepath.Join(c.Dir, fmt.Sprintf("se%d.att", se))
	}
	for _, o := range c.CodeObjects {
		files.CodeObjects[o.ID] = filepath.Join(c.Dir, o.File)
	}
	return files
}

// readTables reads every batch of every table, which verifies those that are in files.
func readTables(trace *arrowout.Trace, err error) error {
	if err != nil {
		return err
	}
	for _, table := range arrowout.Tables {
		batches := trace.Batches(table)
		for batches.Next() {
			continue
		}
		err = errors.Join(err, batches.Err())
		batches.Release()
	}
	return err
}

// byAMD returns a function that has AMD's library decode a capture, which is in memory and already
// disassembled, and throws the records away.
func byAMD(b *testing.B, amd *decode.AMD, from corpus.Capture) func() error {
	listing := decode.ListingOf(b, from)
	var streams [][]byte
	for _, se := range from.ShaderEngines {
		streams = append(streams, from.Stream(b, se))
	}
	return func() error {
		for _, stream := range streams {
			amd.Decode(b, stream, listing, nil)
		}
		return nil
	}
}
