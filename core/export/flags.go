package export

import (
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/internal/rows/scan"
)

// AddFlags declares rocprofv3's flags for formats, names and statistics. It is exported for the command and package record.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVarP(&o.Formats, "output-format", "f", nil,
		"export in each `FORMAT`: "+strings.Join(Formats(), ", "))
	flags.BoolVarP(&o.Mangled, "mangled-kernels", "M", false, "export kernels under their mangled names")
	flags.BoolVarP(&o.Truncate, "truncate-kernels", "T", false, "export kernels under their bare function names")
	flags.BoolVar(&o.Rename, "kernel-rename", false, "export kernels under the name of the innermost ROCTx range, or of a later mark")
	flags.StringVarP(&o.AgentIndex, "agent-index", "A", "",
		"number agents in exports by `INDEX`: absolute, relative (the default) or type-relative")
	flags.BoolVar(&o.GroupByQueue, "group-by-queue", false, "give timelines a track for each HSA queue, not each stream")
	flags.BoolVar(&o.Stats, "stats", false, "write rocprofv3's statistics files")
	flags.BoolVarP(&o.Summary, "summary", "S", false, "print rocprofv3's summary of all domains")
	flags.BoolVarP(&o.SummaryPerDomain, "summary-per-domain", "D", false, "print one for each domain")
	flags.StringArrayVar(&o.SummaryGroups, "summary-groups", nil, "print one for the domains that each `REGEX` matches")
	flags.StringVar(&o.SummaryFile, "summary-output-file", "",
		"print those to `FILE`: stderr (the default), stdout, or else DIR/NAME_FILE.txt")
	flags.StringVarP(&o.SummaryUnits, "summary-units", "u", "", "in `UNIT`: sec, msec, usec or nsec (the default)")
}

// AddWindowFlags declares the flags that apply only to a stored trace. It is exported for the command and the Python module.
func (o *Options) AddWindowFlags(flags *pflag.FlagSet) {
	flags.Var((*scan.OffsetFlag)(&o.Start), "start", "export only what starts at or after `TIME` from the first event: seconds, or 250ms")
	flags.Var((*scan.OffsetFlag)(&o.End), "end", "export only what starts before `TIME`")
}
