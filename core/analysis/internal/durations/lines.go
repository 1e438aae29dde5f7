package durations

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Lines is the method of top_lines.
var Lines = scan.Keyed(readLines, (*stats.Totals).Merge, topLines)

// A lineKey is a Python line and one of the kernels or directions of copies that it launched.
type lineKey struct{ Source, Name maybe.Text }

type lineRow struct {
	Source maybe.Text  `col:"source"`
	Count  int64       `col:"count"`
	Total  maybe.Int   `col:"total" unit:"ns"`
	Share  maybe.Float `col:"share" unit:"fraction"`
	Top    maybe.Text  `col:"top_kernel" unit:"kernel"`
}

func readLines(r *scan.Reader) map[lineKey]*stats.Totals {
	byName := map[[2]scan.Name]*stats.Totals{}
	for _, table := range [][2]string{{"kernels", "name"}, {"copies", "direction"}} {
		r.ScanWithin(table[0], func(b *scan.Batch) {
			source, names, duration := b.Names("source"), b.Names(table[1]), b.Ints("duration")
			for _, row := range b.Rows {
				scan.Entry(byName, [2]scan.Name{source[row], names[row]}).Add(duration[row])
			}
		})
	}
	all := map[lineKey]*stats.Totals{}
	for key, totals := range byName {
		all[lineKey{r.Text(key[0]), r.Text(key[1])}] = totals
	}
	return all
}

func topLines(s scan.Scope, all map[lineKey]*stats.Totals) (rows []lineRow) {
	type line struct {
		stats.Totals
		top lineKey
	}
	var whole int64
	lines := map[maybe.Text]*line{}
	for key, totals := range all {
		whole += totals.Sum
		l := scan.Entry(lines, key.Source)
		if l.Count == 0 || cmp.Or(cmp.Compare(totals.Sum, all[l.top].Sum), cmp.Compare(l.top.Name.Value, key.Name.Value)) > 0 {
			l.top = key
		}
		l.Merge(totals)
	}
	if _, unknown := lines[maybe.Text{}]; unknown && len(lines) == 1 {
		s.Note("No kernel or copy has a Python line. Record them with --lines, or with torch.profiler's with_stack=True.")
		return nil
	}
	for source, l := range lines {
		if total := l.Known(l.Sum); s.Matches(source) {
			rows = append(rows, lineRow{source, l.Count, total, maybe.Ratio(total, maybe.Of(whole)), l.top.Name})
		}
	}
	slices.SortFunc(rows, func(a, b lineRow) int {
		return cmp.Or(cmp.Compare(b.Total.Value, a.Total.Value), cmp.Compare(a.Source.Value, b.Source.Value))
	})
	return rows
}
