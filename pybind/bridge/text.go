package bridge

import "wavetap/core/report"

// Quantity formats a number with its unit, such as "ns" or "bytes".
func Quantity(value float64, unit string) string { return report.Quantity(value, unit) }

// Printable replaces control characters.
func Printable(name string) string { return report.Printable(name) }

// ParseTime returns the nanoseconds in a text such as "2 ms", or -1 if it is not a time.
func ParseTime(given string) int64 {
	if time, ok := report.ParseTime(given); ok {
		return int64(time)
	}
	return -1
}
