package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// foreignFlags are those of rocprofv3's flags that have no counterpart here. A name ending in "?" is a
// boolean, which may be given as false. Those that are needless only draw a warning; the others are refused.
var foreignFlags = []struct {
	names    string
	needless bool
	why      string
}{
	{"pc-sampling-beta-enabled? pc-sampling-unit pc-sampling-method pc-sampling-interval", false,
		"wavetap does not sample PCs; use rocprofv3 for that"},
	{"kokkos-trace?", false, "wavetap has no Kokkos tool; set KOKKOS_TOOLS_LIBS to Kokkos's ROCTx connector, and add --kernel-rename"},
	{"output-config?", false, "the options are in the JSON export's metadata.config; use -f json"},
	{"minimum-output-data", false, "only a process that recorded something gets files in any case; leave it out"},
	{"pid", false, "wavetap does not attach to a running process; give it the command"},
	{"benchmark-mode", false, "it measures rocprofv3 itself; leave it out"},
	{"sdk-version sdk-soversion readlink? realpath? suppress-marker-preload?", true, "wavetap does not load rocprofiler-sdk"},
	{"perfetto-buffer-size perfetto-buffer-fill-policy perfetto-shmem-size-hint perfetto-backend", true,
		"Perfetto files are written after the run, whole, with no buffer or daemon"},
	{"att-library-path", true, "wavetap has its own decoder"},
	{"disable-signal-handlers?", true, "wavetap leaves the program's signals to it in any case"},
}

// declareForeign declares those flags, and returns what refuses them or words the warnings.
func declareForeign(flags *pflag.FlagSet) func() (warnings []string, _ error) {
	for _, group := range foreignFlags {
		for word := range strings.FieldsSeq(group.names) {
			name, boolean := strings.CutSuffix(word, "?")
			if boolean {
				flags.Bool(name, false, "")
			} else {
				flags.StringArrayP(name, map[string]string{"pid": "p"}[name], nil, "")
			}
			flags.Lookup(name).Hidden = true
		}
	}
	return func() (warnings []string, _ error) {
		for _, group := range foreignFlags {
			for word := range strings.FieldsSeq(group.names) {
				switch flag := flags.Lookup(strings.TrimSuffix(word, "?")); {
				case !flag.Changed || flag.Value.String() == "false":
				case group.needless:
					warnings = append(warnings, fmt.Sprintf("--%s has no effect: %s", flag.Name, group.why))
				default:
					return nil, usagef("--%s is not supported: %s", flag.Name, group.why)
				}
			}
		}
		return warnings, nil
	}
}
