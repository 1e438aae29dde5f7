// Package text formats names, durations and sizes for people.
package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable replaces each character that is not graphic with U+FFFD, so that a name from a program or a
// file stays on one line and cannot control the terminal. Package filter accepts a name in this form.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

// Counted formats a number of things, as in "1 counter" and "2 counters".
func Counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// Duration formats a time with the largest unit that fits, as in "1.50 ms".
func Duration(nanoseconds int64) string { return scaled(nanoseconds, 1000, "ns", "us", "ms", "s") }

// Size formats a number of bytes with the largest unit that fits, as in "1.50 MiB".
func Size(bytes int64) string { return scaled(bytes, 1024, "B", "KiB", "MiB", "GiB", "TiB") }

func scaled(n int64, step float64, units ...string) string {
	if n < 0 && -n > 0 { // The least int64 has no opposite.
		return "-" + scaled(-n, step, units...)
	}
	if float64(n) < step {
		return fmt.Sprint(n, " ", units[0])
	}
	value := float64(n)
	for ; value >= step && len(units) > 1; units = units[1:] {
		value /= step
	}
	return fmt.Sprintf("%.2f %s", value, units[0])
}
