// Package durations answers where the time went: by kernel, call and copy, by marker range, and by rank.
package durations

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// The methods of top_kernels, top_calls and launch_latency.
var (
	Kernels = scan.Staged(readKernels, (*stats.ByName).Merge, topKernels)
	Calls   = scan.Staged(readCalls, (*callTimes).merge, topCalls)
	Latency = scan.Staged(readLatencies, (*stats.ByName).Merge, launchLatency)
)

const null = maybe.Null

type topRow struct {
	Name    maybe.Text  `col:"name"`
	Count   int64       `col:"count"`
	Total   maybe.Int   `col:"total" unit:"ns"`
	Mean    maybe.Float `col:"mean" unit:"ns"`
	Min     maybe.Int   `col:"min" unit:"ns"`
	P50     maybe.Int   `col:"p50" unit:"ns"`
	P90     maybe.Int   `col:"p90" unit:"ns"`
	P99     maybe.Int   `col:"p99" unit:"ns"`
	Max     maybe.Int   `col:"max" unit:"ns"`
	Share   maybe.Float `col:"share" unit:"fraction"`
	Untimed int64       `col:"untimed"`
}

// A kernelRow is a topRow whose name is a kernel's.
type kernelRow struct {
	Name    maybe.Text  `col:"name" unit:"kernel"`
	Count   int64       `col:"count"`
	Total   maybe.Int   `col:"total" unit:"ns"`
	Mean    maybe.Float `col:"mean" unit:"ns"`
	Min     maybe.Int   `col:"min" unit:"ns"`
	P50     maybe.Int   `col:"p50" unit:"ns"`
	P90     maybe.Int   `col:"p90" unit:"ns"`
	P99     maybe.Int   `col:"p99" unit:"ns"`
	Max     maybe.Int   `col:"max" unit:"ns"`
	Share   maybe.Float `col:"share" unit:"fraction"`
	Untimed int64       `col:"untimed"`
}

type latencyRow struct {
	Name    maybe.Text  `col:"name" unit:"kernel"`
	Count   int64       `col:"count"`
	Mean    maybe.Float `col:"mean" unit:"ns"`
	Min     maybe.Int   `col:"min" unit:"ns"`
	P50     maybe.Int   `col:"p50" unit:"ns"`
	P90     maybe.Int   `col:"p90" unit:"ns"`
	P99     maybe.Int   `col:"p99" unit:"ns"`
	Max     maybe.Int   `col:"max" unit:"ns"`
	Untimed int64       `col:"untimed"`
}

// Read returns the durations of a table's rows by name. If also is not nil, it is called with each batch.
func Read(r *scan.Reader, table string, also func(b *scan.Batch, names []scan.Name)) stats.ByName {
	var set stats.Set
	r.ScanWithin(table, func(b *scan.Batch) {
		if table == "markers" {
			b.DropMarks()
		}
		names, duration := b.Names("name"), b.Ints("duration")
		for _, row := range b.Rows {
			set.Add(int(names[row]), duration[row])
		}
		if also != nil {
			also(b, names)
		}
	})
	return byName(r, set)
}

func byName(r *scan.Reader, set stats.Set) stats.ByName {
	return scan.ByText(&r.Names, set.All, func(d *stats.Distribution) bool { return d.Count > 0 })
}

// top returns a row for each name that matches, the greatest total first. A share is of all names' time.
func top(s scan.Scope, all stats.ByName) (rows []topRow) {
	var whole int64
	for _, d := range all {
		whole += d.Sum
	}
	for name, d := range all {
		if s.Matches(name) {
			noteHistogram(s, d)
			rows = append(rows, topRow{
				name, d.Count, d.Known(d.Sum), d.Average(), d.Known(d.Min), d.Percentile(50), d.Percentile(90), d.Percentile(99),
				d.Known(d.Max), maybe.Ratio(d.Known(d.Sum), maybe.Of(whole)), d.Untimed(),
			})
		}
	}
	slices.SortFunc(rows, func(a, b topRow) int {
		return cmp.Or(cmp.Compare(b.Total.Value, a.Total.Value), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Name.Value, b.Name.Value))
	})
	return rows
}

func readKernels(r *scan.Reader) stats.ByName { return Read(r, "kernels", nil) }

func topKernels(s scan.Scope, all stats.ByName) (rows []kernelRow) {
	for _, row := range top(s, all) {
		rows = append(rows, kernelRow(row))
	}
	return rows
}

func noteHistogram(s scan.Scope, d *stats.Distribution) {
	if d.Buckets != nil {
		s.Note("There are over 4 million values, so percentiles are within 0.4%, not exact.")
	}
}

type callTimes struct {
	Durations stats.ByName
	Outermost stats.Totals
}

func (t *callTimes) merge(from callTimes) {
	t.Durations.Merge(from.Durations)
	t.Outermost.Merge(&from.Outermost)
}

func readCalls(r *scan.Reader) (t callTimes) {
	t.Durations = Read(r, "api", func(b *scan.Batch, _ []scan.Name) {
		duration, parent := b.Ints("duration"), b.Ints("parent_id")
		for _, row := range b.Rows {
			if parent[row] == null {
				t.Outermost.Add(duration[row])
			}
		}
	})
	return t
}

// topCalls gives shares of the time in outermost calls, because HIP's calls contain HSA's.
func topCalls(s scan.Scope, t callTimes) []topRow {
	rows := top(s, t.Durations)
	for i := range rows {
		rows[i].Share = maybe.Ratio(rows[i].Total, maybe.Of(t.Outermost.Sum))
	}
	return rows
}

func readLatencies(r *scan.Reader) stats.ByName {
	r.NoteSerialized()
	var set stats.Set
	r.ScanWithin("kernels", func(b *scan.Batch) {
		launches, names, start := r.Launches(b), b.Names("name"), b.Ints("start")
		for _, row := range b.Rows {
			latency := int64(null)
			if l := launches(row); l.Time == null {
				r.NoteUnknownLaunch("kernels")
			} else if start[row] != null {
				latency = start[row] - l.Time
			}
			set.Add(int(names[row]), latency)
		}
	})
	return byName(r, set)
}

func launchLatency(s scan.Scope, all stats.ByName) (rows []latencyRow) {
	for _, t := range top(s, all) {
		if t.Min.Value < 0 {
			s.Note("Some kernels start before their launch: the GPU's clock and the host's disagree by that much.")
		}
		rows = append(rows, latencyRow{t.Name, t.Count, t.Mean, t.Min, t.P50, t.P90, t.P99, t.Max, t.Untimed})
	}
	return rows
}
