// Package findings says why a program is slow. It ranks faults by the time that mending each could save.
package findings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// Explain is the method of explain.
var Explain = scan.Staged(read, (*Facts).merge, func(s scan.Scope, f Facts) []Finding {
	s.Introduce(f.overview())
	return f.findings(s)
})

// A Finding is a row of explain.
type Finding struct {
	Kind     string     `col:"kind"`
	Subject  string     `col:"subject"`
	Saving   int64      `col:"saving" unit:"ns"`
	Evidence string     `col:"evidence"`
	Advice   string     `col:"advice"`
	Estimate string     `col:"estimate"` // How the saving was estimated.
	Command  string     `col:"command"`  // What to run next.
	Source   maybe.Text `col:"source"`   // The Python line that is most to blame.
}

// What a trace must have for a kind of finding to be looked for.
type need int

const (
	needsKernels need = iota
	needsTimeline
	needsLaunches
	needsCalls
	needsResources
	needsGrid
	needsSensors
	needsRoofline
	needsLDS
	needsPeers
	needsNothing
	needs
)

var remedies = [needs]string{
	needsKernels:   "the trace has no timed kernels; record them with --kernel-trace",
	needsTimeline:  "they need a run without counters or thread traces",
	needsLaunches:  "the trace does not say when kernels were launched; record it with --hip-trace",
	needsCalls:     "the trace has no calls to set against the GPU's idle time; record them with --hip-trace",
	needsResources: "the trace does not give the GPU, or its kernels' registers and scratch memory",
	needsGrid:      "the trace does not give the GPU's compute units, or its kernels' grids",
	needsSensors:   "they need the GPU's sensors; record those with --sensors",
	needsRoofline:  "they need counters; record those with --preset roofline",
	needsLDS:       "they need counters; record those with --preset lds",
	needsPeers:     "the trace has collectives, but only one of their ranks; open the traces of all ranks",
}

// lacking returns what keeps a need from being met, or "" if nothing does. Of several things it gives the most basic.
func (f *Facts) lacking(n need) string {
	if n == needsNothing {
		return ""
	}
	if n == needsPeers {
		communicates := slices.ContainsFunc(f.GPUs, func(g *GPU) bool { return g.Communication > 0 })
		if lack := f.lacking(needsTimeline); lack != "" || !communicates || len(f.members()) > 1 {
			return lack
		}
		return remedies[n]
	}
	for earlier := needsKernels; earlier < n && n <= needsCalls; earlier++ {
		if !f.Has[earlier] {
			return remedies[earlier]
		}
	}
	switch {
	case f.Has[n]:
		return ""
	case n >= needsRoofline && slices.ContainsFunc(f.Counted, func(k efficiency.Kernel) bool { return !k.Target.Valid }):
		return "the trace does not name its GPU; give it with --target"
	case n >= needsRoofline && !f.Has[needsRoofline] && !f.Has[needsLDS]:
		return remedies[needsRoofline] + " --preset lds"
	}
	return remedies[n]
}

type kind struct {
	name string
	need need
}

var kinds = []kind{
	{"hang", needsNothing}, {"straggler", needsPeers}, {"communication", needsTimeline}, {"copies", needsTimeline},
	{"launch_bound", needsTimeline}, {"short_kernels", needsTimeline}, {"idle", needsTimeline},
	{"host_work", needsLaunches}, {"dependency", needsLaunches},
	{"synchronization", needsCalls}, {"allocation", needsCalls}, {"slow_call", needsCalls},
	{"low_occupancy", needsResources}, {"spills", needsResources}, {"small_grid", needsGrid}, {"throttling", needsSensors},
	{"memory_bound", needsRoofline}, {"memory_latency", needsRoofline}, {"bank_conflicts", needsLDS},
}

type checkRow struct {
	Kind    string     `col:"kind"`
	Finding maybe.Text `col:"finding"`
	Lacking maybe.Text `col:"lacking"` // Why the kind was not looked for.
}

// Checks returns, for Python's expect.no_findings, a row for each kind and then one for each finding.
func Checks(r *scan.Reader) arrow.Record {
	var rows []checkRow
	f := read(r)
	for _, k := range kinds {
		rows = append(rows, checkRow{Kind: k.name, Lacking: arrowout.NonZero(f.lacking(k.need))})
	}
	for _, found := range f.findings(r) {
		words := fmt.Sprintf("%s (could save %s): %s. %s %s", found.Kind, text.Duration(found.Saving), found.Subject, found.Evidence, found.Advice)
		rows = append(rows, checkRow{Kind: found.Kind, Finding: arrowout.Some(text.Printable(words))})
	}
	return scan.Record(rows)
}

// findings returns the findings, the greatest saving first. It notes which kinds could not be looked for.
func (f *Facts) findings(s scan.Scope) []Finding {
	all := slices.Concat(f.hang(s), f.ofTimeline(s), f.ofKernels(s))
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Saving, a.Saving), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
	})
	switch {
	case f.Has[needsKernels]:
		if len(all) == 0 {
			s.Note("Nothing that was looked for would save much time.")
		}
		f.noteLacking(s)
	case s.Has("kernels") && all == nil:
		s.Note("No kernel has times, so no findings were looked for.")
	}
	return all
}

func (f *Facts) noteLacking(s scan.Scope) {
	var names []string
	for i, k := range kinds {
		names = append(names, k.name)
		if lack := f.lacking(k.need); i+1 == len(kinds) || f.lacking(kinds[i+1].need) != lack {
			if lack != "" {
				s.Note(fmt.Sprintf("Findings of kind %s were not looked for: %s.", strings.Join(names, ", "), lack))
			}
			names = nil
		}
	}
}

// show returns the command that asks about the trace, with some flags.
func (f *Facts) show(flags ...string) string {
	return "wavetap show " + shellWords(slices.Concat(strings.Split(f.Trace, " + "), flags))
}

// showRun is like show, within the time that the findings about the timeline cover.
func (f *Facts) showRun(flags ...string) string {
	return f.show(slices.Concat(flags, f.windowFlags())...)
}

// record returns the command that runs the program again, with some flags.
func (f *Facts) record(flags ...string) string {
	return "wavetap run " + shellWords(flags) + " -- COMMAND"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(text.Printable(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}
