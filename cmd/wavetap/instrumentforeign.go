package main

import (
	"strings"

	"github.com/spf13/pflag"
)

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
