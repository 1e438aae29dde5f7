package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/kernellabel"
	"wavetap/core/internal/settings/filter"
	"wavetap/core/internal/text"
)

const topRows = 10

var sections = []struct{ table, title string }{
	{"kernels", "Kernels"}, {"copies", "Copies"}, {"api", "Calls"}, {"markers", "Markers"},
}

// Text returns the summary. It takes only the notes and flags from the trace, and reads no table.
func (s *Summary) Text(trace *arrowout.Trace, damage []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Trace %s: %s\n", text.Printable(trace.Name), strings.Join(s.facts(trace), ", "))
	b.WriteString(windowLine(s.window))
	if trace.Emulated() {
		b.WriteString(emulatedLabel)
		if len(s.counters.names) > 0 {
			b.WriteString("So are its counters.\n")
		}
	}
	writeOverview(&b, s.overview)
	labels, rulesErr := s.labels()
	short := func(kernel string) string { return text.Printable(labels.Short(kernel)) }
	for _, section := range sections {
		if section.table == "copies" && s.events.TooManyCopies {
			b.WriteString("\nCopies: there are millions, so they are added up only on request: give `wavetap show` --copies.\n")
		} else if section.table == "kernels" {
			writeSection(&b, section.title, s.events.Groups[section.table], short)
		} else {
			writeSection(&b, section.title, s.events.Groups[section.table], cutShort)
		}
	}
	s.writeHostProfile(&b)
	s.presets.write(&b, short)
	s.writeCounters(&b, short)
	s.writeThreadTraces(&b, trace)
	b.WriteString(s.answers)
	for i, warning := range s.Warnings(trace, damage) {
		if i == 0 {
			b.WriteByte('\n')
		}
		b.WriteString(warning + "\n")
	}
	if rulesErr != nil { // The summary of a run is worth more than its rules.
		fmt.Fprintf(&b, "\nNote: the rules for kernels were not applied: %s\n", text.Printable(rulesErr.Error()))
	}
	return b.String() + s.findings
}

// labels tells apart the kernels that were added.
func (s *Summary) labels() (*kernellabel.Labels, error) {
	labels, err := kernellabel.New()
	labels.TellApart(maps.Keys(s.events.Groups["kernels"]))
	return labels, err
}

// Warnings returns the lines of the summary that say what the trace lacks.
func (s *Summary) Warnings(trace *arrowout.Trace, damage []string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(s.skipped)) {
		warnings = append(warnings, "Skipped, not executed: "+name)
	}
	for _, problem := range damage {
		warnings = append(warnings, "Incomplete: "+problem)
	}
	for _, l := range s.losses {
		count := "some"
		if l.count.Valid {
			count = fmt.Sprint(l.count.Value)
		}
		warnings = append(warnings, fmt.Sprintf("Loss: %s of %s: %s", count, l.table, l.reason))
	}
	for _, note := range slices.Concat(s.windowNotes, trace.Notes()) {
		warnings = append(warnings, "Note: "+note)
	}
	for i := range warnings {
		warnings[i] = text.Printable(warnings[i])
	}
	return warnings
}

// Facts returns the headline of a trace's summary: its processes, its GPUs, and how its command ended.
func Facts(ctx context.Context, trace *arrowout.Trace) ([]string, error) {
	s := Summary{stored: trace}
	_, err := s.scan(ctx, trace, []string{"processes", "agents"})
	return s.facts(trace), err
}

func (s *Summary) facts(trace *arrowout.Trace) []string {
	facts := []string{fmt.Sprint(s.passes.InFirst, " processes")}
	if s.passes.InFirst == 1 {
		facts[0] = "1 process"
	}
	if s.passes.Count > 1 {
		facts[0] += fmt.Sprintf(" in the first of %d passes", s.passes.Count)
	}
	if rank := trace.Rank(); rank.Valid {
		facts[0] += fmt.Sprintf(" of rank %d alone (`wavetap show` has all %d)", rank.Value, trace.Ranks())
	} else if hosts := len(trace.Hosts()); hosts > 1 {
		facts[0] += fmt.Sprintf(" of %d ranks on %d hosts", trace.Ranks(), hosts)
	} else if trace.Ranks() > 0 {
		facts[0] += fmt.Sprintf(" of %d ranks", trace.Ranks())
	}
	facts = append(facts, s.gpuCounts()...)
	if status := trace.Status(); status.Value < 0 {
		facts = append(facts, fmt.Sprint("killed by signal ", -status.Value))
	} else if status.Valid {
		facts = append(facts, fmt.Sprint("exit status ", status.Value))
	}
	return facts
}

func writeSection(b *strings.Builder, title string, groups map[string]*group, short func(name string) string) {
	if len(groups) == 0 {
		return
	}
	names := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(groups[b].Sum, groups[a].Sum), cmp.Compare(a, b))
	})
	var all group
	for _, g := range groups {
		all.merge(g)
	}
	total := all.Sum - all.Nested
	const line = "%9v %10s %10s %10s %6s  %s\n"
	fmt.Fprintf(b, "\n%s: %d", title, all.Count)
	if all.Timed > 0 {
		fmt.Fprintf(b, ", %s in all", text.Duration(total))
	}
	if all.Untimed() > 0 {
		fmt.Fprintf(b, ", %d without times", all.Untimed())
	}
	b.WriteByte('\n')
	fmt.Fprintf(b, line, "count", "total", "mean", "longest", "share", "name")
	for _, name := range names[:min(len(names), topRows)] {
		g, label := groups[name], short(name)
		if g.Bytes.Sum > 0 && g.Bytes.Untimed() == 0 {
			label += fmt.Sprintf(" (%s)", text.Size(g.Bytes.Sum))
		}
		if g.Timed == 0 {
			fmt.Fprintf(b, line, g.Count, missing, missing, missing, missing, label)
			continue
		}
		share := fmt.Sprintf("%.1f%%", 100*float64(g.Sum)/float64(max(total, 1)))
		fmt.Fprintf(b, line, g.Count, text.Duration(g.Sum), text.Duration(g.Sum/g.Timed), text.Duration(g.Max), share, label)
	}
	if groups[otherNames] != nil && len(groups) > maxGroups {
		fmt.Fprintf(b, "%9s and more: only the first %d names are told apart here, and the rest are %s\n", "", maxGroups, otherNames)
	} else if len(groups) > topRows {
		fmt.Fprintf(b, "%9s and %s\n", "", text.Counted(len(groups)-topRows, "more name"))
	}
}

func (s *Summary) writeHostProfile(b *strings.Builder) {
	for _, section := range [][2]string{{"call_tree", "top_functions"}, {"samples", "top_samples"}, {"usage", "host_usage"}} {
		if s.host == nil || section[0] == "call_tree" && !s.host.Probed {
			continue
		}
		if rows, omitted := s.host.Top(section[0], topRows); rows.NumRows() > 0 {
			writeTable(b, titleOf(section[1]), analysis.Answer{Rows: rows, Omitted: omitted}, layout{short: true})
		}
	}
}

// cutShort returns the start of a long name.
func cutShort(name string) string {
	name = text.Printable(name)
	if short := fmt.Sprintf("%.*s", filter.CutWidth, name); short != name {
		return short + "..."
	}
	return name
}
