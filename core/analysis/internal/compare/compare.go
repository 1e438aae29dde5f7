// Package compare finds what appeared, vanished or changed from one trace to another.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/durations"
	"wavetap/core/analysis/internal/operators"
	"wavetap/core/internal/rows/copyjoin"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// A Row is one difference.
type Row struct {
	Kind        string      `col:"kind"`
	Name        maybe.Text  `col:"name" unit:"kernel"`
	Status      string      `col:"status"`
	Regression  bool        `col:"regression"`
	Change      maybe.Float `col:"change" unit:"change"`
	Noise       maybe.Float `col:"noise" unit:"fraction"`
	CountBefore int64       `col:"count_before"`
	CountAfter  int64       `col:"count_after"`
	P50Before   maybe.Int   `col:"p50_before" unit:"ns"`
	P50After    maybe.Int   `col:"p50_after" unit:"ns"`
	TotalBefore maybe.Int   `col:"total_before" unit:"ns"`
	TotalAfter  maybe.Int   `col:"total_after" unit:"ns"`
	BytesBefore maybe.Int   `col:"bytes_before" unit:"bytes"`
	BytesAfter  maybe.Int   `col:"bytes_after" unit:"bytes"`
	Metric      maybe.Text  `col:"metric"`
	ValueBefore maybe.Float `col:"value_before" unit:"row"`
	ValueAfter  maybe.Float `col:"value_after" unit:"row"`
	Unit        maybe.Text  `col:"unit"`
	NameBefore  maybe.Text  `col:"name_before" unit:"kernel"`
}

// A Diff compares two traces. The caller sets its first five fields, and Run sets the others.
type Diff struct {
	Before, After *scan.Reader
	Threshold     float64
	Unchanged     bool
	Pairs         []Pair

	scan.Log
	Rows    []Row
	Matched bool // The query's pattern was found in some name.

	timed    bool  // The traces' times can be compared.
	gpuTime  int64 // The time of the first trace's kernels and copies.
	pairings []pairing
}

// kinds lists the tables whose names are compared. Only work on the GPU can be a regression, because the
// host's times vary too much with its load, and its counts with polling.
var kinds = []struct {
	kind, table string
	onGPU       bool
}{{"kernel", "kernels", true}, {"copy", "copies", true}, {"call", "api", false}, {"range", "markers", false}}

// Run compares the counts and times of every kind, and then the kernels' metrics.
func (d *Diff) Run() {
	d.timed = d.Before.Trace.Emulated() == d.After.Trace.Emulated()
	before, after := make([]tableTotals, len(kinds)), make([]tableTotals, len(kinds))
	for i, k := range kinds {
		if onlyOne := d.Before.HasAny(k.table) != d.After.HasAny(k.table); onlyOne && k.onGPU {
			d.Note(fmt.Sprintf("Only one of the traces has rows in `%s`. The other may not have traced them.", k.table))
		} else if onlyOne {
			d.Note(fmt.Sprintf("Only one of the traces has rows in `%s`, so they are not compared.", k.table))
			continue
		}
		before[i], after[i] = readTotals(d.Before, k.table), readTotals(d.After, k.table)
		d.Matched = d.Matched || len(before[i].byName)+len(after[i].byName) > 0
		if k.onGPU {
			d.gpuTime += before[i].time
		}
		d.dropUntracedDomains(before[i], after[i])
		d.dropUntracedDomains(after[i], before[i])
	}
	d.findPairs(before[0].byName, after[0].byName)
	applyPairs(d.pairings, before[0].byName, after[0].byName, func(name *maybe.Text) *maybe.Text { return name })
	for i, k := range kinds {
		d.compareNames(k.kind, k.onGPU, before[i].byName, after[i].byName)
	}
	d.compareOperators()
	d.compareMetrics()
	if copyjoin.HasRequests(d.Before) != copyjoin.HasRequests(d.After) && d.Before.HasAny("copies") && d.After.HasAny("copies") {
		d.Note("Only one of the traces has `copy_requests`, so the other may lack the direction or size of some copies.")
	}
	if !d.timed {
		d.Note("Only one of the traces is emulated, so their times are not compared.")
	}
}

// compareOperators compares the GPU's time for each call of an operator, whatever kernels it took.
func (d *Diff) compareOperators() {
	if d.Before.Has("operators") != d.After.Has("operators") {
		d.Note("Only one of the traces has rows in `operators`, so they are not compared.")
		return
	} else if !d.Before.Has("operators") {
		return
	}
	before, after := readTotals(d.Before, "operators").byName, readTotals(d.After, "operators").byName
	d.Matched = d.Matched || len(before)+len(after) > 0
	d.compareNames("operator", true, before, after)
}

// nameTotals add up the rows that have one name in one trace.
type nameTotals struct {
	name maybe.Text
	stats.Distribution
	bytes  maybe.Int
	unseen int64  // The number of copies that have no times because they left no work.
	domain string // A call's API domain.
}

// tableTotals add up one table of one trace.
type tableTotals struct {
	byName  map[maybe.Text]*nameTotals // Only the names that match. A kernel's key is its name withoutSpaces.
	time    int64                      // Of all names.
	domains map[string]bool            // Of all names.
}

// withoutSpaces returns a kernel's name without its spaces, because demanglers differ in them.
func withoutSpaces(kernel maybe.Text) maybe.Text {
	kernel.Value = strings.ReplaceAll(kernel.Value, " ", "")
	return kernel
}

func readTotals(r *scan.Reader, table string) tableTotals {
	t := tableTotals{byName: map[maybe.Text]*nameTotals{}, domains: map[string]bool{}}
	var all durations.CopyTotals
	var domains []scan.Name // By the name of a call.
	unseen := map[maybe.Text]int64{}
	switch table {
	case "copies":
		// A kernel that copies in an unknown direction is compared as a kernel, and not again as a copy.
		copies := slices.DeleteFunc(copyjoin.Read(r, false), func(c copyjoin.Copy) bool {
			return c.MadeBy == copyjoin.Kernel && c.Direction == scan.NoName || !r.TakesLaunch(table, c.Launch)
		})
		all = durations.AddCopies(r, copies)
		for _, c := range copies {
			switch c.MadeBy {
			case copyjoin.Unseen:
				unseen[r.Text(c.Direction)]++
			case copyjoin.Kernel: // Its time is among the kernels' too.
				t.time -= maybe.Of(c.Duration).Value
			}
		}
	case "operators":
		all.Durations = operators.Times(r)
	case "api":
		all.Durations = durations.Read(r, table, func(b *scan.Batch, names []scan.Name) {
			domain := b.Names("domain")
			for _, row := range b.Rows {
				*scan.At(&domains, names[row]) = domain[row]
			}
		})
	default:
		all.Durations = durations.Read(r, table, nil)
	}
	byValue := func(a, b maybe.Text) int { return cmp.Compare(a.Value, b.Value) }
	for _, name := range slices.SortedFunc(maps.Keys(all.Durations), byValue) {
		one, key := &nameTotals{name: name, Distribution: *all.Durations[name], unseen: unseen[name]}, name
		switch table {
		case "copies":
			one.bytes = all.Sizes[name].Total()
		case "api":
			one.domain = r.Text(*scan.At(&domains, r.Intern(name.Value))).Value
		case "kernels":
			key = withoutSpaces(name)
		}
		t.time, t.domains[one.domain] = t.time+one.Sum, true
		for t.byName[key] != nil { // Two names in this trace differ only in spaces.
			key.Value += " "
		}
		if r.Matches(name) {
			t.byName[key] = one
		}
	}
	return t
}

// dropUntracedDomains removes the calls in the domains that the other trace lacks.
func (d *Diff) dropUntracedDomains(t, other tableTotals) {
	dropped := map[string]bool{}
	for key, one := range t.byName {
		if one.domain != "" && !other.domains[one.domain] && other.byName[key] == nil {
			dropped[one.domain] = true
			delete(t.byName, key)
		}
	}
	if len(dropped) > 0 {
		domains := strings.Join(slices.Sorted(maps.Keys(dropped)), ", ")
		d.Note(fmt.Sprintf("Only one of the traces has calls of %s, so they are not compared.", domains))
	}
}

// compareNames adds the rows of one kind, the greatest change in total time first.
func (d *Diff) compareNames(kind string, onGPU bool, before, after map[maybe.Text]*nameTotals) {
	first := len(d.Rows)
	add := func(from, to *nameTotals) {
		if row := d.compare(from, to); d.Unchanged || row.Status != "same" || row.NameBefore.Valid {
			row.Kind, row.Regression = kind, row.Regression && onGPU
			d.Rows = append(d.Rows, row)
		}
	}
	for key, from := range before {
		add(from, cmp.Or(after[key], &nameTotals{name: from.name}))
	}
	for key, to := range after {
		if before[key] == nil {
			add(&nameTotals{}, to)
		}
	}
	sortRows(d.Rows[first:], func(r Row) float64 { return float64(r.TotalAfter.Value - r.TotalBefore.Value) })
}

// sortRows puts the greatest change, up or down, first.
func sortRows(rows []Row, change func(Row) float64) {
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(math.Abs(change(b)), math.Abs(change(a))),
			cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.Metric.Value, b.Metric.Value))
	})
}

func (d *Diff) compare(from, to *nameTotals) Row {
	row := Row{
		Name: to.name, CountBefore: from.Count, CountAfter: to.Count, P50Before: from.Percentile(50), P50After: to.Percentile(50),
		TotalBefore: from.Known(from.Sum), TotalAfter: to.Known(to.Sum), BytesBefore: from.bytes, BytesAfter: to.bytes,
		NameBefore: otherName(from.name, to.name),
	}
	var slower, faster bool
	if d.timed && from.Timed > 0 && to.Timed > 0 {
		s := stats.ShiftBetween(&from.Distribution, &to.Distribution, d.Threshold)
		row.Change, row.Noise = arrowout.Some(s.Change), arrowout.Some(s.Noise)
		slower, faster = s.Exceeds(d.Threshold) && s.Change > 0, s.Exceeds(d.Threshold) && s.Change < 0
	}
	grown := maybe.If(from.bytes.Valid && to.bytes.Valid, to.bytes.Value-from.bytes.Value).Value
	beyond := func(rise, base int64) bool { return float64(rise) > d.Threshold*float64(base) }
	unfinished := to.Untimed()-to.unseen > from.Untimed()-from.unseen && from.Timed > 0
	row.Regression = slower || unfinished || beyond(to.Count-from.Count, from.Count) || beyond(grown, from.bytes.Value)
	switch {
	case from.Count == 0:
		row.Status, row.Regression = "appeared", !d.timed || to.Timed == 0 || beyond(to.Sum, d.gpuTime)
	case to.Count == 0:
		row.Status = "vanished"
	case unfinished:
		row.Status = "untimed"
	case slower:
		row.Status = "slower"
	case to.Count > from.Count:
		row.Status = "more"
	case grown > 0:
		row.Status = "larger"
	case faster:
		row.Status = "faster"
	case to.Count < from.Count:
		row.Status = "fewer"
	case grown < 0:
		row.Status = "smaller"
	default:
		row.Status = "same"
	}
	return row
}
