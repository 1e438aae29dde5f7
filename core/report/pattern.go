package report

import (
	"regexp"

	"wavetap/core/internal/settings/filter"
	"wavetap/core/internal/text"
)

// These let the Python package word and read values as the command does.
var (
	Quantity  = text.Quantity
	Printable = text.Printable
	ParseTime = text.ParseTime
)

// Pattern compiles a regular expression. The result also matches the text itself, as a name that was printed.
func Pattern(expression string) (*regexp.Regexp, error) {
	pattern, err := filter.Compile(expression)
	return pattern.Regexp, err
}
