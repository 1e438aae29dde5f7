package main

import (
	"debug/elf"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/instrument"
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

// twoLetterFlags are rocprof-sys-instrument's, which pflag would take for two.
var twoLetterFlags = map[string]string{"-MI": "--module-include", "-ME": "--module-exclude", "-MR": "--module-restrict"}

// respellInstrument rewrites those, and the flags whose value may be left out: -o [FILE] and -v [N].
func respellInstrument(flags *pflag.FlagSet, args []string) (out []string) {
	delimited := slices.Contains(args, "--")
	for len(args) > 0 && args[0] != "--" && (delimited || isFlag(args[0])) {
		word, value, hasValue := strings.Cut(args[0], "=")
		if long := twoLetterFlags[word]; long != "" {
			word = long
		}
		var flag *pflag.Flag
		if args = args[1:]; isFlag(word) {
			flag = lastFlag(flags, word)
		}
		next := append(args[:len(args):len(args)], "--")[0]
		_, notNumber := strconv.Atoi(next)
		switch {
		case hasValue:
			out = append(out, word+"="+value)
		case flag == nil || flag.Value.Type() == "bool":
			out = append(out, word)
		case flag.Name == "verbose" && notNumber != nil:
			out = append(out, word, "1")
		case flag.Name == "output" && isFlag(next):
			out = append(out, word, "")
		case next != "--" && !isList(flag) && flag.NoOptDefVal == "" || !delimited && len(args) > 0 && flag.NoOptDefVal == "":
			out, args = append(out, word, next), args[1:]
		default:
			out = append(out, word)
		}
	}
	return append(out, args...)
}

// declareSelection declares the flags that choose and label functions, and returns what reads them.
func declareSelection(flags *pflag.FlagSet, o *instrument.Options) func() error {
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
			return nil, usagef("--%s needs a pattern; . matches everything", flag)
		}
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, usagef("--%s: %w; it takes a regular expression, so write .* for any text, "+
				"and put a backslash before ( [ and * to match them", flag, err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// chooseAll returns the meanings of a flag's words.
func chooseAll[T any](flag string, words []string, meanings map[string]T) (chosen []T, _ error) {
	for _, word := range words {
		meaning, known := meanings[strings.ToLower(word)]
		if !known {
			return nil, usagef("--%s does not take %q; choose from %s", flag, word, strings.Join(slices.Sorted(maps.Keys(meanings)), ", "))
		}
		chosen = append(chosen, meaning)
	}
	return chosen, nil
}

// lackingFlags are those of rocprof-sys-instrument's that have no counterpart here, as NAME or NAME/LETTER.
// A name ending in "?" is a boolean, which may be given as false.
var lackingFlags = []struct{ names, why string }{
	{"pid/p", "wavetap does not attach to a running process; give it the command"},
	{"command/c", "put the command after --"},
	{"instrument-loops?/l loop-traps? min-instructions-loop min-address-range-loop",
		"only functions are probed; to see the time in loops, add --sample"},
	{"coverage print-coverage", "wavetap does not measure coverage; the call tree lists the functions that ran"},
	{"traps? allow-overlapping? all-functions?", "wavetap makes no patch that could break the program; leave it out"},
	{"print-overlapping", "use --print-excluded, which gives each function's reason"},
	{"print-format print-dir print-instructions? load-instr", "the selection is only printed, with --print-instrumented and the like"},
	{"instruction-exclude internal-function-include internal-module-include internal-library-deps? " +
		"internal-library-append internal-library-remove", "choose with -I, -E, -R, -MI, -ME and -MR"},
	{"prefer library/L load init-functions fini-functions", "the probes need no library; preload your own with --preload"},
	{"mpi?", "put `wavetap instrument` or `wavetap run` after mpirun, and the ranks share a trace"},
	{"force?/f", "-o replaces its file in any case, and --overwrite replaces a trace"},
	{"debug? log log-file", "use -v 2, which explains each decision"},
	{"batch-size/b dyninst-rt dyninst-options parse-all-modules?", "wavetap does not use Dyninst; leave it out"},
}

// declareLacking declares those flags, and returns what refuses them.
func declareLacking(flags *pflag.FlagSet) func() error {
	reasons := map[string]string{}
	for _, group := range lackingFlags {
		for word := range strings.FieldsSeq(group.names) {
			name, letter, _ := strings.Cut(word, "/")
			name, boolean := strings.CutSuffix(name, "?")
			if boolean {
				flags.BoolP(name, letter, false, "")
			} else {
				flags.StringArrayP(name, letter, nil, "")
			}
			flags.Lookup(name).Hidden, reasons[name] = true, group.why
		}
	}
	return func() (err error) {
		flags.Visit(func(f *pflag.Flag) {
			if why := reasons[f.Name]; why != "" && err == nil && f.Value.String() != "false" {
				err = usagef("%s is not supported: %s", spellFlag(f), why)
			}
		})
		return err
	}
}

func spellFlag(f *pflag.Flag) string {
	if f.Shorthand != "" {
		return "--" + f.Name + " (-" + f.Shorthand + ")"
	}
	return "--" + f.Name
}
