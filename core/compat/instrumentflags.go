package compat

import (
	"debug/elf"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/instrument"
	"wavetap/core/internal/settings/filter"
)

// The values of --linkage and --visibility.
var (
	linkages = map[string]elf.SymBind{
		"global": elf.STB_GLOBAL, "local": elf.STB_LOCAL, "weak": elf.STB_WEAK, "unique": elf.STB_LOOS,
	}
	visibilities = map[string]elf.SymVis{
		"default": elf.STV_DEFAULT, "hidden": elf.STV_HIDDEN, "internal": elf.STV_INTERNAL, "protected": elf.STV_PROTECTED,
	}
)

// twoLetterFlags are flags of rocprof-sys-instrument that pflag would read as two flags of one letter.
var twoLetterFlags = map[string]string{"-MI": "--module-include", "-ME": "--module-exclude", "-MR": "--module-restrict"}

// RespellInstrument rewrites what pflag cannot read of rocprof-sys-instrument's command line: the flags of two
// letters, and those whose value may be left out, -o [FILE] and -v [N].
func RespellInstrument(flags *pflag.FlagSet, args []string) (out []string) {
	delimited := slices.Contains(args, "--")
	for len(args) > 0 && args[0] != "--" && (delimited || isFlag(args[0])) {
		word, value, hasValue := strings.Cut(args[0], "=")
		if long := twoLetterFlags[word]; long != "" {
			word = long
		}
		var flag *pflag.Flag
		args = args[1:]
		if isFlag(word) {
			flag = lastFlag(flags, word)
		}
		next := "--"
		if len(args) > 0 {
			next = args[0]
		}
		_, notNumber := strconv.Atoi(next)
		switch {
		case hasValue:
			out = append(out, word+"="+value)
		case flag == nil || flag.NoOptDefVal != "":
			out = append(out, word)
		case flag.Name == "verbose" && notNumber != nil:
			out = append(out, word, "1")
		case flag.Name == "output" && isFlag(next):
			out = append(out, word, "")
		case next != "--" && (!delimited || !isList(flag)): // Its value, whatever that looks like.
			out, args = append(out, word, next), args[1:]
		default:
			out = append(out, word)
		}
	}
	return append(out, args...)
}

// addSelectionFlags declares the flags that choose and label functions, and returns what reads them.
func addSelectionFlags(flags *pflag.FlagSet, o *instrument.Options) func() error {
	patterns := []struct {
		name, short, help string
		into              *instrument.Patterns
	}{
		{"function-include", "I", "probe functions that match `REGEX`, however small", &o.Functions.Include},
		{"function-exclude", "E", "never probe those that match `REGEX`", &o.Functions.Exclude},
		{"function-restrict", "R", "probe only those that match `REGEX`", &o.Functions.Restrict},
		{"module-include", "", "or -MI: as -I, for source files and libraries that match `REGEX`", &o.Modules.Include},
		{"module-exclude", "", "or -ME: as -E, for those that match `REGEX`", &o.Modules.Exclude},
		{"module-restrict", "", "or -MR: as -R, for those that match `REGEX`", &o.Modules.Restrict},
		{"caller-include", "", "probe functions that call one which matches `REGEX`", &o.Callers},
	}
	instructions := flags.UintP("min-instructions", "i", 1024, "skip functions of fewer than `N` instructions; 0 if only -r is given")
	flags.Uint64VarP(&o.MinBytes, "min-address-range", "r", 4096, "skip functions of fewer than `N` bytes; 0 if only -i is given")
	texts := make([][]string, len(patterns))
	for i, p := range patterns {
		flags.StringArrayVarP(&texts[i], p.name, p.short, nil, p.help)
	}
	flags.BoolVar(&o.DynamicCallsites, "dynamic-callsites", false, "probe functions that call through a pointer")
	flags.StringVarP(&o.Main, "main-function", "m", "", "probe the function `NAME`, whatever else is chosen")
	linkage := flags.StringSlice("linkage", nil, "keep to functions of these `KINDS`: global, local, weak, unique")
	visibility := flags.StringSlice("visibility", nil, "keep to these `KINDS`: default, hidden, internal, protected")
	flags.BoolVar(&o.Unnamed, "unnamed", false, "consider functions that have no symbol too, as FILE+ADDRESS")
	label := flags.StringSlice("label", nil, "add `PARTS` to the functions' names: return, args, file, line")

	return func() (err error) {
		for i, p := range patterns {
			if *p.into, err = compilePatterns(p.name, texts[i]); err != nil {
				return err
			}
		}
		o.MinInstructions = int(min(*instructions, 1<<62))
		if byCount, bySize := flags.Changed("min-instructions"), flags.Changed("min-address-range"); byCount && !bySize {
			o.MinBytes = 0
		} else if bySize && !byCount {
			o.MinInstructions = 0
		}
		if o.Linkages, err = chooseAll("linkage", *linkage, linkages); err != nil {
			return err
		}
		if o.Visibilities, err = chooseAll("visibility", *visibility, visibilities); err != nil {
			return err
		}
		l := &o.Label
		parts, err := chooseAll("label", *label, map[string]*bool{"return": &l.Return, "args": &l.Args, "file": &l.File, "line": &l.Line})
		for _, part := range parts {
			*part = true
		}
		return err
	}
}

func compilePatterns(flag string, texts []string) (patterns instrument.Patterns, _ error) {
	for _, text := range texts {
		if text == "" {
			return nil, fmt.Errorf("--%s needs a pattern; . matches everything", flag)
		}
		pattern, err := filter.Compile(text)
		if _, notGo := regexp.Compile(text); notGo != nil {
			// Only POSIX's syntax lets a repetition follow another, as in libstdc++.
			if posix, _ := regexp.CompilePOSIX(text); posix != nil {
				patterns, err = append(patterns, posix), nil
			}
		}
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		} else if pattern.Regexp != nil {
			patterns = append(patterns, pattern.Regexp)
		}
	}
	return patterns, nil
}

// chooseAll returns the meanings of a flag's words.
func chooseAll[T any](flag string, words []string, meanings map[string]T) (chosen []T, _ error) {
	for _, word := range words {
		meaning, known := meanings[strings.ToLower(word)]
		if !known {
			return nil, fmt.Errorf("--%s does not take %q; choose from %s", flag, word, strings.Join(slices.Sorted(maps.Keys(meanings)), ", "))
		}
		chosen = append(chosen, meaning)
	}
	return chosen, nil
}
