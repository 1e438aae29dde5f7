package minifloat

import (
	"math"
	"testing"
)

// The extremes are those that the formats' definitions publish.
var formats = []struct {
	Format
	name              string
	one, last         uint32
	smallest, largest float64
}{
	{Half, "half", 0x3c00, 0x7bff, 0x1p-24, 65504},
	{BF16, "bf16", 0x3f80, 0x7f7f, 0x1p-133, 0x1.fep127},
	{FP8, "fp8", 0x40, 0x7f, 0x1p-10, 240},
	{BF8, "bf8", 0x40, 0x7f, 0x1p-17, 57344},
}

func TestExtremes(t *testing.T) {
	for _, f := range formats {
		got := [3]float64{f.Decode(1), f.Decode(f.one | f.signBit()), f.Decode(f.last)}
		if want := [3]float64{f.smallest, -1, f.largest}; got != want {
			t.Errorf("%s: decoded %v, want %v", f.name, got, want)
		}
		overflow := f.Decode(f.Encode(-2 * f.largest))
		if f.finite && !math.IsNaN(overflow) || !f.finite && !math.IsInf(overflow, -1) {
			t.Errorf("%s: overflow gives %v", f.name, overflow)
		}
		if nan := f.Decode(f.Encode(math.NaN())); !math.IsNaN(nan) {
			t.Errorf("%s: NaN becomes %v", f.name, nan)
		}
	}
}

func TestRoundingBetweenEveryPairOfNeighbours(t *testing.T) {
	for _, f := range formats {
		for low := range f.last {
			a, b := f.Decode(low), f.Decode(low+1)
			tie := (a + b) / 2
			got := [5]uint32{
				f.Encode(a), f.Encode(math.Nextafter(tie, a)), f.Encode(tie),
				f.Encode(math.Nextafter(tie, b)), f.Truncate(math.Nextafter(b, a)),
			}
			if want := [5]uint32{low, low, low + low%2, low + 1, low}; got != want || a >= b {
				t.Fatalf("%s between %v and %v: got %#x, want %#x", f.name, a, b, got, want)
			}
		}
	}
}
