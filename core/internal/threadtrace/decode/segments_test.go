package decode

import (
	"io"
	"slices"
	"testing"

	"wavetap/core/internal/threadtrace/internal/codeobject"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

func TestEveryTimeOfALaterSegmentIsLater(t *testing.T) {
	timeColumn := map[string]int{"waves": 5, "occupancy": 1, "realtime": 1, "perf_events": 1, "other_simd": 1, "shader_data": 1}
	built := newBuilder(9)
	built.tick()
	built.shaderData(5, 7)
	met := map[string]bool{}
	for _, c := range []raw.Capture{
		built.capture(nil),
		corpus.Named(t, "gfx950/wave_gemm_32se").Raw(), corpus.Named(t, "gfx1201/tinygrad_gemm_96202b").Raw(),
	} {
		for _, s := range c.Streams {
			once := asNumbers(decodeAll(t, raw.Capture{Streams: []raw.Stream{s}}))
			twice := asNumbers(decodeAll(t, raw.Capture{Streams: []raw.Stream{s, s}}))
			var first, second, delays []int64
			for table, column := range timeColumn {
				for i, row := range once[table] {
					early, late := twice[table][i][column], twice[table][len(once[table])+i][column]
					first, second, delays = append(first, early), append(second, late), append(delays, late-row[column])
					met[table] = true
					if early != row[column] {
						t.Fatalf("%s: the first segment has moved", table)
					}
				}
			}
			if first != nil && (slices.Max(first) >= slices.Min(second) || len(slices.Compact(delays)) != 1) {
				t.Errorf("engine %d: the segments overlap, or tables are delayed by different times", s.SE)
			}
		}
	}
	if len(met) != len(timeColumn) {
		t.Errorf("only %v have rows", met)
	}
}

func TestCapturesShareTheirCodeObjects(t *testing.T) {
	c, reads := corpus.Named(t, "gfx942/aster_load_t128_r1_x4_w4").Raw(), 0
	file := c.CodeObjects[1]
	c.Cache, c.CodeObjects[1] = new(codeobject.Cache), func() (io.ReadCloser, error) { reads++; return file() }
	first := decodeAll(t, c).Hotspots
	if again := decodeAll(t, c).Hotspots; reads != 1 || first == nil || !slices.Equal(again, first) {
		t.Errorf("the object was read %d times, or the hotspots differ", reads)
	}
	c.Process++
	decodeAll(t, c)
	if reads != 2 {
		t.Error("another process was given the same object")
	}
}
