package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Quantity formats a number with its unit. A unit that is not known here is printed after the number.
func Quantity(v float64, unit string) string {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return fmt.Sprint(v)
	case unit == "fraction":
		return fmt.Sprintf("%.1f%%", 100*v)
	case unit == "percent":
		return fmt.Sprintf("%.1f%%", v)
	case unit == "change":
		return fmt.Sprintf("%+.1f%%", 100*v)
	case unit == "timestamp":
		return fmt.Sprintf("%.6f s", v/1e9)
	case unit == "":
		return rounded(v)
	case unit == "metric":
		return precise(v)
	case unit == "count":
		return strings.TrimSpace(prefixed(v, exactBelow))
	case unit == "J":
		return precise(v) + " J"
	case unit == "W" || unit == "MHz" || unit == "C":
		return fmt.Sprintf("%.0f %s", v, unit)
	case unit == "KiB":
		return Quantity(1024*v, "bytes")
	case strings.HasSuffix(unit, "OP") || strings.HasSuffix(unit, "OP/s") || unit == "Hz":
		return prefixed(v, 1000) + unit
	case unit == "bytes/s": // In powers of 1000, as in data sheets.
		return prefixed(v, 1000) + "B/s"
	case math.Abs(v) >= math.MaxInt64:
	case unit == "ns":
		return Duration(int64(math.Round(v)))
	case unit == "bytes":
		return Size(int64(math.Round(v)))
	}
	return strings.TrimSpace(prefixed(v, exactBelow)) + " " + Printable(unit)
}

// Counts below exactBelow are printed in full, since people check them against the size of a grid.
const exactBelow = 100_000

// prefixed returns a number and a space, followed by an SI prefix if the number is at least some size.
func prefixed(v, least float64) string {
	if math.Abs(v) >= 1000 {
		v = math.Round(v)
	}
	if math.Abs(v) < least {
		return precise(v) + " "
	}
	prefixes := "kMGTPE"
	for v /= 1000; math.Abs(v) >= 999.995 && len(prefixes) > 1; v /= 1000 {
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.2f %c", v, prefixes[0])
}

func rounded(v float64) string { return strconv.FormatFloat(math.Round(100*v)/100, 'f', -1, 64) }

// precise is like rounded, but keeps three digits of a number below 1.
func precise(v float64) string {
	if math.Abs(v) < 1 {
		return fmt.Sprintf("%.3g", v)
	}
	return rounded(v)
}
