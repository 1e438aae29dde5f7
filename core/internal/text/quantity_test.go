package text

import (
	"math"
	"testing"
)

func TestQuantities(t *testing.T) {
	for _, c := range []struct {
		value      float64
		unit, want string
	}{
		{65536, "count", "65536"}, {1234567, "count", "1.23 M"}, {999_999, "count", "1.00 M"}, {0.01234, "count", "0.0123"},
		{2.5e9, "cycles", "2.50 G cycles"}, {1536, "KiB", "1.50 MiB"}, {12.34, "percent", "12.3%"}, {0.5, "fraction", "50.0%"},
		{1.3074e15, "FLOP/s", "1.31 PFLOP/s"}, {640, "FLOP", "640 FLOP"}, {42.666, "FLOP/byte", "42.67 FLOP/byte"},
		{-1500, "ns", "-1.50 us"}, {math.Inf(1), "bytes", "+Inf"}, {3, "waves", "3 waves"},
	} {
		if got := Quantity(c.value, c.unit); got != c.want {
			t.Errorf("%v %s is %q, not %q", c.value, c.unit, got, c.want)
		}
	}
}
