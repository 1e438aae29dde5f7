package counter

import (
	"regexp"
	"strings"
	"sync"

	"wavetap/core/internal/lazy"
)

// Unit returns what a counter's values are in: "percent", "fraction", "cycles", "KiB" or "bytes/cycle", as its
// built-in description says. Any other counter, the user's own too, is a "count".
func Unit(name string) string {
	for _, spelling := range []string{name, strings.TrimSuffix(name, "_sum")} {
		description := descriptions()[spelling]
		for _, u := range units {
			if u.in().MatchString(description) {
				return u.unit
			}
		}
	}
	return "count"
}

var units = []struct {
	unit string
	in   func() *regexp.Regexp
}{
	{"percent", lazy.Regexp(`^Percent|in percent`)},
	{"fraction", lazy.Regexp(`^The share`)},
	{"KiB", lazy.Regexp(`^KiB`)},
	{"bytes/cycle", lazy.Regexp(`^Bytes.*each cycle`)},
	{"count", lazy.Regexp(`fours of cycles|for each that`)}, // These are multiples and ratios of cycles.
	{"cycles", lazy.Regexp(`^(Cycles|Clock cycles|Mean cycles)`)},
}

var descriptions = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	rows(eventTable, func(indented bool, words []string) {
		if indented {
			all[words[0]] = strings.Join(words[1+len(families):], " ")
		}
	})
	rows(formulaTable, func(indented bool, words []string) {
		for name := range strings.SplitSeq(words[0], ",") {
			if !indented {
				all[name] = strings.Join(words[1:], " ")
			}
		}
	})
	return all
})
