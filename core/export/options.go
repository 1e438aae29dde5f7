package export

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/summary"
)

// Options says what to export. The zero Options exports nothing. An empty string selects rocprofv3's default.
type Options struct {
	Formats []string // Names from [Formats], in any letter case.

	// These choose how kernels are named, like rocprofv3's -M, -T and --kernel-rename.
	Mangled, Truncate, Rename bool

	// Start and End confine [Trace] and [Path] to a window. They count from the first event, as in analysis.Query.
	Start, End arrowout.Maybe[time.Duration]

	AgentIndex   string // absolute, relative or type-relative.
	GroupByQueue bool   // Timelines have a track for each queue, not for each stream.
	Stats        bool   // Write the statistics files, whatever the formats.

	Tables Tables // It shapes the tables of the format rocprof-sys.

	// Without lists tables to leave out. Counters are joined with their kernels even if "kernels" is listed.
	Without []string

	Summary, SummaryPerDomain bool
	SummaryGroups             []string // Expressions that match the whole names of domains.
	SummaryFile               string   // stderr, stdout, or NAME for the file PREFIX_NAME.txt.
	SummaryUnits              string   // sec, msec, usec or nsec.

	// Warn is given each warning, such as a loss in the trace. If it is nil, warnings are printed on os.Stderr.
	Warn func(sentence string) `json:"-"`
}

// Validate returns what is wrong with the options, in the words of the command line.
func (o Options) Validate() error {
	for _, name := range o.Formats {
		if !slices.Contains(Formats(), strings.ToLower(name)) {
			return fmt.Errorf("%q is not a format that wavetap writes; choose from %s", name, strings.Join(Formats(), ", "))
		}
	}
	if o.AgentIndex != "" {
		if err := oneOf("an --agent-index", o.AgentIndex, run.Absolute, run.Relative, run.TypeRelative); err != nil {
			return err
		}
	}
	if o.SummaryUnits != "" {
		if err := oneOf("a unit for --summary-units", o.SummaryUnits, slices.Sorted(maps.Keys(summary.Nanoseconds))...); err != nil {
			return err
		}
	}
	for _, table := range o.Without {
		if _, err := arrowout.TableNamed(table); err != nil {
			return err
		}
	}
	for _, group := range o.SummaryGroups {
		if _, err := regexp.Compile(group); err != nil {
			return fmt.Errorf("--summary-groups: %w; give an expression such as 'KERNEL_DISPATCH|.*_API'", err)
		}
	}
	return nil
}

func oneOf(what, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%q is not %s; choose from %s", value, what, strings.Join(choices, ", "))
}

// Wanted reports whether there is anything to write or print.
func (o Options) Wanted() bool { return len(o.Formats) > 0 || o.Stats || o.Summarises() }

// Has reports whether a format is among those to write.
func (o Options) Has(format string) bool {
	return slices.ContainsFunc(o.Formats, func(name string) bool { return strings.EqualFold(name, format) })
}

// Except returns the options without one of their formats.
func (o Options) Except(format string) Options {
	o.Formats = slices.DeleteFunc(slices.Clone(o.Formats), func(name string) bool { return strings.EqualFold(name, format) })
	return o
}

// Summarises reports whether one of rocprofv3's summaries is asked for.
func (o Options) Summarises() bool {
	return o.Summary || o.SummaryPerDomain || len(o.SummaryGroups) > 0
}

// without returns Without, plus the tables of host profiling unless one of the formats can hold them.
func (o Options) without() []string {
	if slices.ContainsFunc(o.formats(), func(f format) bool { return f.host && o.Has(f.name) }) {
		return o.Without
	}
	return slices.Concat(o.Without, arrowout.NamesWith(arrowout.Host))
}

func (o Options) view() run.Options {
	return run.Options{
		Mangled: o.Mangled, Truncate: o.Truncate, Rename: o.Rename,
		AgentIndex: o.AgentIndex, GroupByQueue: o.GroupByQueue, Without: o.without(),
	}
}
