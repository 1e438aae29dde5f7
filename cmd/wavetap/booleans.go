package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var booleans = map[string]string{
	"true": "true", "t": "true", "yes": "true", "y": "true", "on": "true", "1": "true",
	"false": "false", "f": "false", "no": "false", "n": "false", "off": "false", "0": "false",
}

// joinBooleans rewrites rocprofv3's `--hip-trace off` and `--hip-trace=off` as pflag wants them. The
// first form needs a later "--", or else `--hip-trace true` runs the command `true`.
func joinBooleans(flags *pflag.FlagSet, args []string) (joined []string) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "--" {
		word, value, hasValue := strings.Cut(args[0], "=")
		flag := flags.Lookup(strings.TrimPrefix(word, "--"))
		if len(word) == 2 {
			flag = flags.ShorthandLookup(word[1:])
		}
		taken := 1
		switch {
		case flag == nil:
		case flag.Value.Type() != "bool":
			if !hasValue {
				taken = min(2, len(args))
			}
		case hasValue && booleans[strings.ToLower(value)] != "":
			joined, args = append(joined, word+"="+booleans[strings.ToLower(value)]), args[1:]
			continue
		case !hasValue && slices.Contains(args, "--") && booleans[strings.ToLower(args[1])] != "":
			joined, args = append(joined, word+"="+booleans[strings.ToLower(args[1])]), args[2:]
			continue
		}
		joined, args = append(joined, args[:taken]...), args[taken:]
	}
	return append(joined, args...)
}
