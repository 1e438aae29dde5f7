package durations

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/copyjoin"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Ranges is the method of range_times.
var Ranges = scan.Staged(readRangeTotals, mergeRangeTotals, rangeTimes)

type rangeRow struct {
	Name       maybe.Text  `col:"name"`
	Count      int64       `col:"count"`
	Total      maybe.Int   `col:"total" unit:"ns"`
	Mean       maybe.Float `col:"mean" unit:"ns"`
	P50        maybe.Int   `col:"p50" unit:"ns"`
	P99        maybe.Int   `col:"p99" unit:"ns"`
	Max        maybe.Int   `col:"max" unit:"ns"`
	Kernels    maybe.Int   `col:"kernels"`
	KernelTime maybe.Int   `col:"kernel_time" unit:"ns"`
	Copies     maybe.Int   `col:"copies"`
	CopyTime   maybe.Int   `col:"copy_time" unit:"ns"`
	Unclosed   int64       `col:"unclosed"`
	Untimed    int64       `col:"untimed"`
	Energy     maybe.Float `col:"energy" unit:"J"`
}

// work adds up the kernels, or the copies, that were launched in a group of ranges.
type work struct {
	Count, Untimed, Time int64
	Unknown              bool

	span scan.Interval // From the first start to the last end, if any launch is timed.
	last int64         // The serial number of the latest launch, so that nested ranges count it once.
}

func (w *work) add(serial int64, ran scan.Interval, duration int64) {
	if w.last == serial {
		return
	}
	w.last, w.Count = serial, w.Count+1
	switch {
	case !ran.Timed():
		w.Untimed++
	case w.Count-w.Untimed == 1:
		w.Time, w.span = duration, ran
	default:
		w.Time, w.span = w.Time+duration, w.span.Widened(ran)
	}
}

func (w *work) merge(from *work) {
	w.Count, w.Untimed, w.Time, w.Unknown = w.Count+from.Count, w.Untimed+from.Untimed, w.Time+from.Time, w.Unknown || from.Unknown
}

func (w *work) timed() bool      { return w.Count > w.Untimed }
func (w *work) count() maybe.Int { return maybe.If(!w.Unknown, w.Count) }
func (w *work) time() maybe.Int  { return maybe.If(!w.Unknown && (w.Count == 0 || w.timed()), w.Time) }

// workByRange adds up the kernels or the copies by the ranges in which they were launched, whenever they ran.
// groupOf maps the
// index of a range to its group. A group is unknown if one of its processes has no launch that can be placed.
func workByRange(r *scan.Reader, table string, ranges *scan.Ranges, groups int, groupOf func(int) int) []work {
	totals := make([]work, groups)
	placed := map[int64]bool{} // For each process with launches, whether any could be placed.
	var serial int64
	add := func(l scan.Launch, ran scan.Interval, duration int64) {
		if l.Time == null && ranges.ByStart {
			l.Time = ran.Start
		}
		placed[l.Process] = placed[l.Process] || ranges.CanPlace(l)
		if !ranges.CanPlace(l) {
			r.NoteUnknownLaunch(table)
		}
		serial++
		for i := range ranges.Around(l) {
			totals[groupOf(i)].add(serial, ran, duration)
		}
	}
	switch {
	case len(ranges.All) == 0:
	case table == "copies":
		r.IgnoringWindow(func() {
			for _, c := range copyjoin.Read(r, false) {
				add(c.Launch, c.Interval, c.Duration)
			}
		})
	default:
		r.Lookup(table, func(b *scan.Batch) {
			launches, start, end, duration := r.LaunchesForRanges(b), b.Ints("start"), b.Ints("end"), b.Ints("duration")
			for _, row := range b.Rows {
				add(launches(row), scan.Between(start[row], end[row]), duration[row])
			}
		})
	}
	traced := r.HasAny(table)
	for i, one := range ranges.All {
		if some, hasLaunches := placed[one.Process]; !traced || hasLaunches && !some {
			totals[groupOf(i)].Unknown = true
		}
	}
	return totals
}

// A rangeTotal adds up the ranges that have one name.
type rangeTotal struct {
	Name            maybe.Text
	Durations       *stats.Distribution
	Kernels, Copies *work
	Energy          *joules
}

// joules is a sum that is known if it has parts, and all of them are.
type joules struct {
	Sum            float64
	Parts, Unknown int64
}

func (j *joules) add(other joules) {
	*j = joules{j.Sum + other.Sum, j.Parts + other.Parts, j.Unknown + other.Unknown}
}

func (j *joules) known() maybe.Float { return maybe.If(j.Parts > 0 && j.Unknown == 0, j.Sum) }

// A rangeOrder is what ranges are sorted by: time on the GPU, time on the host, count and name.
type rangeOrder struct {
	gpuTime, hostTime, count int64
	name                     scan.Name
}

func compareRanges(a, b rangeOrder, nameA, nameB maybe.Text) int {
	order := cmp.Or(cmp.Compare(b.gpuTime, a.gpuTime), cmp.Compare(b.hostTime, a.hostTime), cmp.Compare(b.count, a.count))
	if order != 0 {
		return order
	}
	return cmp.Compare(nameA.Value, nameB.Value)
}

func readRangeTotals(r *scan.Reader) []rangeTotal {
	ranges := r.MatchingRanges()
	// A program may give every range a name of its own. So the names are ranked before they get a
	// distribution and a row, which take several times the memory.
	var ranked []rangeOrder // By name, at first.
	for _, one := range ranges.All {
		o := scan.At(&ranked, one.Name)
		o.name, o.count, o.hostTime = one.Name, o.count+1, o.hostTime+maybe.Of(one.Duration()).Value
	}
	names, nameOf := len(ranked), func(i int) int { return int(ranges.All[i].Name) }
	kernels, copies := workByRange(r, "kernels", ranges, names, nameOf), workByRange(r, "copies", ranges, names, nameOf)
	for n := range ranked {
		ranked[n].gpuTime = kernels[n].time().Value + copies[n].time().Value
	}
	ranked = slices.DeleteFunc(ranked, func(o rangeOrder) bool { return o.count == 0 })
	if r.Tables == nil && r.Limit > 0 { // A name that ranks low in one piece may rank high in the whole trace.
		slices.SortFunc(ranked, func(a, b rangeOrder) int { return compareRanges(a, b, r.Text(a.name), r.Text(b.name)) })
		ranked = scan.Limited(r, ranked)
	}
	set := stats.Set{All: make([]stats.Distribution, len(ranked)+1)}
	totals, places := make([]rangeTotal, len(ranked)), make([]int32, names) // Place 0 is for the names that were cut.
	for i, o := range ranked {
		totals[i], places[o.name] = rangeTotal{r.Text(o.name), &set.All[i+1], &kernels[o.name], &copies[o.name], &joules{}}, int32(i+1)
	}
	for _, one := range ranges.All {
		if place := places[one.Name]; place != 0 {
			set.Add(int(place), one.Duration())
		}
	}
	if r.Has("sensors") {
		for i, step := range stepsOf(r, ranges, "") {
			if place := places[ranges.All[i].Name]; place != 0 && step.GPUStart.Valid {
				part := joules{Sum: step.Energy.Value, Parts: 1}
				if !step.Energy.Valid {
					part.Unknown = 1
				}
				totals[place-1].Energy.add(part)
			}
		}
	}
	return totals
}

func mergeRangeTotals(into *[]rangeTotal, from []rangeTotal) {
	totals, durations, more := map[maybe.Text]rangeTotal{}, stats.ByName{}, stats.ByName{}
	for _, t := range *into {
		totals[t.Name], durations[t.Name] = t, t.Durations
	}
	for _, t := range from {
		total, known := totals[t.Name]
		if !known {
			total = rangeTotal{t.Name, scan.Entry(durations, t.Name), &work{}, &work{}, &joules{}}
			*into = append(*into, total)
		}
		total.Kernels.merge(t.Kernels)
		total.Copies.merge(t.Copies)
		total.Energy.add(*t.Energy)
		more[t.Name] = t.Durations
	}
	durations.Merge(more)
}

func rangeTimes(s scan.Scope, totals []rangeTotal) []rangeRow {
	rows := make([]rangeRow, len(totals))
	for i, t := range totals {
		d, k, c := t.Durations, t.Kernels, t.Copies
		noteHistogram(s, d)
		rows[i] = rangeRow{
			t.Name, d.Count, d.Known(d.Sum), d.Average(), d.Percentile(50), d.Percentile(99), d.Known(d.Max),
			k.count(), k.time(), c.count(), c.time(), d.Untimed(), k.Untimed + c.Untimed, t.Energy.known(),
		}
	}
	order := func(r *rangeRow) rangeOrder {
		return rangeOrder{r.KernelTime.Value + r.CopyTime.Value, r.Total.Value, r.Count, 0}
	}
	slices.SortFunc(rows, func(a, b rangeRow) int { return compareRanges(order(&a), order(&b), a.Name, b.Name) })
	return rows
}
