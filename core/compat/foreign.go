package compat

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// foreignFlags are some of AMD's flags that have no counterpart here, as NAME or NAME/LETTER. A name ending in "?"
// is a boolean, which may be given as false. Those that are needless only draw a warning; the others are refused.
type foreignFlags struct {
	names    string
	needless bool
	why      string
}

var ofRocprofv3 = []foreignFlags{
	{"pc-sampling-beta-enabled? pc-sampling-unit pc-sampling-method pc-sampling-interval", false,
		"wavetap does not sample PCs; use rocprofv3 for that"},
	{"kokkos-trace?", false, "wavetap has no Kokkos tool; set KOKKOS_TOOLS_LIBS to Kokkos's ROCTx connector, and add --kernel-rename"},
	{"output-config?", false, "the options are in the JSON export's metadata.config; use -f json"},
	{"minimum-output-data", true, "only a process that recorded something gets files in any case"},
	{"benchmark-mode", false, "it measures rocprofv3 itself; leave it out"},
	{"sdk-version sdk-soversion readlink? realpath? suppress-marker-preload?", true, "wavetap does not load rocprofiler-sdk"},
	{"perfetto-buffer-size perfetto-buffer-fill-policy perfetto-shmem-size-hint perfetto-backend", true,
		"Perfetto files are written after the run, whole, with no buffer or daemon"},
	{"att-library-path", true, "wavetap has its own decoder"},
	{"disable-signal-handlers?", true, "wavetap leaves the program's signals to it in any case"},
}

var ofRocprofSysInstrument = []foreignFlags{
	{"pid/p", false, "wavetap puts no probes into a running process; give it the command, or use `wavetap attach --sample`"},
	{"command/c", false, "put the command after --"},
	{"instrument-loops?/l loop-traps? min-instructions-loop min-address-range-loop", false,
		"only functions are probed; to see the time in loops, add --sample"},
	{"coverage print-coverage", false, "wavetap does not measure coverage; the call tree lists the functions that ran"},
	{"traps? allow-overlapping? all-functions?", false, "wavetap makes no patch that could break the program; leave it out"},
	{"print-overlapping", false, "use --print-excluded, which gives each function's reason"},
	{"print-format print-dir print-instructions? load-instr", false, "the selection is only printed, with --print-instrumented and the like"},
	{"instruction-exclude internal-function-include internal-module-include internal-library-deps? " +
		"internal-library-append internal-library-remove", false, "choose with -I, -E, -R, -MI, -ME and -MR"},
	{"prefer library/L load init-functions fini-functions", false, "the probes need no library; preload your own with --preload"},
	{"mpi?", false, "put `wavetap instrument` or `wavetap run` after mpirun, and the ranks share a trace"},
	{"force?/f", false, "-o replaces its file in any case, and --overwrite replaces a trace"},
	{"debug? log log-file", false, "use -v 2, which explains each decision"},
	{"batch-size/b dyninst-rt dyninst-options parse-all-modules?", false, "wavetap does not use Dyninst; leave it out"},
}

// addForeignFlags declares the flags, and returns a function that refuses or warns of those that were given.
func addForeignFlags(flags *pflag.FlagSet, groups []foreignFlags) func() (warnings []string, _ error) {
	groupOf := map[string]foreignFlags{}
	for _, group := range groups {
		for word := range strings.FieldsSeq(group.names) {
			name, letter, _ := strings.Cut(word, "/")
			name, boolean := strings.CutSuffix(name, "?")
			if boolean {
				flags.BoolP(name, letter, false, "")
			} else {
				flags.StringArrayP(name, letter, nil, "")
			}
			flags.Lookup(name).Hidden, groupOf[name] = true, group
		}
	}
	return func() (warnings []string, err error) {
		flags.VisitAll(func(f *pflag.Flag) {
			switch group, foreign := groupOf[f.Name]; {
			case !foreign || !f.Changed || f.Value.String() == "false" || err != nil:
			case group.needless:
				warnings = append(warnings, fmt.Sprintf("%s has no effect: %s", spellFlag(f), group.why))
			default:
				err = fmt.Errorf("%s is not supported: %s", spellFlag(f), group.why)
			}
		})
		return warnings, err
	}
}

func spellFlag(f *pflag.Flag) string {
	if f.Shorthand != "" {
		return "--" + f.Name + " (-" + f.Shorthand + ")"
	}
	return "--" + f.Name
}
