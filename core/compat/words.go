package compat

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

var booleans = map[string]string{
	"true": "true", "t": "true", "yes": "true", "y": "true", "on": "true", "1": "true",
	"false": "false", "f": "false", "no": "false", "n": "false", "off": "false", "0": "false",
}

// Regroup rewrites the forms that rocprofv3 takes, `--hip-trace off` and `--pmc A B`, and `--sample 50`, as pflag wants them.
// A command must then follow a "--"; without one, `--hip-trace true` runs the command `true`. For a subcommand
// that takes a trace, the last word of a list is the trace if no other word is.
func Regroup(flags *pflag.FlagSet, args []string, takesCommand bool) (out []string) {
	greedy, hasOperand, spare := !takesCommand || slices.Contains(args, "--"), false, -1
	for len(args) > 0 && args[0] != "--" {
		if !isFlag(args[0]) {
			if takesCommand {
				break
			}
			out, args, hasOperand = append(out, args[0]), args[1:], true
			continue
		}
		word, value, hasValue := strings.Cut(args[0], "=")
		flag, rest := lastFlag(flags, word), args[1:]
		var following []string
		if greedy {
			following = rest[:slices.IndexFunc(append(slices.Clip(rest), "--"), isFlag)]
		}
		taken := 0
		switch {
		case flag == nil || hasValue && !isBoolean(flag, value):
			out = append(out, args[0])
		case hasValue:
			out = append(out, word+"="+booleans[strings.ToLower(value)])
		case len(following) > 0 && isBoolean(flag, following[0]):
			out, taken = append(out, word+"="+booleans[strings.ToLower(following[0])]), 1
		case len(following) > 0 && isOptionalNumber(flag, following[0]):
			out, taken = append(out, word+"="+following[0]), 1
		case flag.NoOptDefVal != "":
			out = append(out, word)
		case isList(flag) && len(following) > 0:
			out, taken = append(out, word, following[0]), len(following)
			for _, more := range following[1:] {
				out, spare = append(out, "--"+flag.Name, more), len(out)
			}
		case isList(flag) && greedy && len(rest) > 0: // An empty list.
			out = append(out, word, "")
		default:
			taken = min(1, len(rest))
			out = append(out, args[:1+taken]...)
		}
		args = rest[taken:]
	}
	if spare >= 0 && !takesCommand && !hasOperand && len(args) == 0 {
		return slices.Delete(out, spare, spare+1)
	}
	return append(out, args...)
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func isBoolean(flag *pflag.Flag, value string) bool {
	return flag.Value.Type() == "bool" && booleans[strings.ToLower(value)] != ""
}

// isOptionalNumber reports whether a flag that may stand alone has a number, or on or off, after it.
func isOptionalNumber(flag *pflag.Flag, value string) bool {
	_, err := strconv.ParseFloat(value, 64)
	return flag.NoOptDefVal != "" && flag.Value.Type() != "bool" && (err == nil || booleans[strings.ToLower(value)] != "")
}

func isList(flag *pflag.Flag) bool {
	_, is := flag.Value.(pflag.SliceValue)
	return is
}

// lastFlag returns the flag that a word such as --pmc or -Tf ends with; nil if it is unknown, or holds its value.
func lastFlag(flags *pflag.FlagSet, word string) (flag *pflag.Flag) {
	if name, long := strings.CutPrefix(word, "--"); long {
		return flags.Lookup(name)
	}
	for i := 1; i < len(word); i++ {
		if flag != nil && flag.Value.Type() != "bool" {
			return nil
		}
		flag = flags.ShorthandLookup(word[i : i+1])
		if flag == nil {
			return nil
		}
	}
	return flag
}
