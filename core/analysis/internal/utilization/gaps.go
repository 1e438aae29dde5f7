package utilization

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Gaps is the method of idle_gaps.
var Gaps = scan.Staged(readGaps, scan.Append[gapRow], orderGaps)

type gapRow struct {
	Host     maybe.Text `col:"host"`
	GPU      maybe.Int  `col:"gpu_index"`
	Agent    maybe.Int  `col:"agent"`
	Start    int64      `col:"start" unit:"timestamp"`
	End      int64      `col:"end" unit:"timestamp"`
	Duration int64      `col:"duration" unit:"ns"`
	Starved  maybe.Int  `col:"starved" unit:"ns"`
	Process  int64      `col:"process"`
	TID      maybe.Int  `col:"tid"`
	Previous maybe.Text `col:"previous" unit:"kernel"`
	Next     maybe.Text `col:"next" unit:"kernel"`
	Call     maybe.Text `col:"call"`
	CallTime maybe.Int  `col:"call_time" unit:"ns"`
	Range    []string   `col:"range" null:"true"`
	Stack    []string   `col:"stack" null:"true"`
}

// A gap is a time in which a GPU had no work, and what the thread that launched the next work did meanwhile.
type gap struct {
	interval
	gpu            *scan.GPU
	previous, next scan.Name
	launch         scan.Launch // Of the next work.

	calls  map[scan.Name]int64 // The time in each function.
	stacks map[string]int64    // The time in each stack, whose frames are joined by frameSeparator.
	ranges []scan.Range        // Those that cover most of the gap.
}

const frameSeparator = "\x00"

func readGaps(r *scan.Reader) (rows []gapRow) {
	gaps := longestGaps(r)
	if len(gaps) > 0 {
		r.Overlapping(func() { indexGaps(gaps).findHostActivity(r) })
	}
	for _, g := range gaps {
		rows = append(rows, g.row(r))
	}
	return rows
}

func orderGaps(s scan.Scope, rows []gapRow) []gapRow {
	slices.SortStableFunc(rows, func(a, b gapRow) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Start, b.Start))
	})
	if s.Has("markers") {
		for i := range rows {
			rows[i].Range = append([]string{}, rows[i].Range...) // Being in no range is known, so the list is not null.
		}
	}
	return rows
}

// longestGaps keeps at most twice Query.Limit gaps at any time. It leaves out those in which recording was off.
func longestGaps(r *scan.Reader) (gaps []*gap) {
	order := func(a, b *gap) int {
		return cmp.Or(cmp.Compare(b.Length(), a.Length()), cmp.Compare(a.Start, b.Start), a.gpu.Compare(b.gpu))
	}
	count, shortest := 0, int64(0)
	timeline.Sweep{Gap: func(g *timeline.GPU, found *timeline.Gap) {
		idle := found.Clipped(r.Window(found.Next.Process))
		if found.Unrecorded || idle.Length() == 0 {
			return
		}
		count++
		if idle.Length() >= shortest {
			gaps = append(gaps, &gap{interval: idle, gpu: g.GPU, previous: found.Previous.Name, next: found.Next.Name, launch: found.Next.Launch})
		}
		if r.Limit > 0 && len(gaps)/2 > r.Limit {
			slices.SortFunc(gaps, order)
			gaps, shortest = gaps[:r.Limit], gaps[r.Limit-1].Length()
		}
	}}.Run(timeline.Read(r))
	slices.SortFunc(gaps, order)
	gaps = scan.Limited(r, gaps)
	r.Omitted = count - len(gaps)
	return gaps
}

// A gapIndex holds the gaps that each process ended, as one list in order of time for each GPU.
type gapIndex map[int64][][]*gap

func indexGaps(gaps []*gap) gapIndex {
	index := gapIndex{}
	for _, g := range slices.SortedFunc(slices.Values(gaps), func(a, b *gap) int { return cmp.Compare(a.Start, b.Start) }) {
		lists := index[g.launch.Process]
		i := slices.IndexFunc(lists, func(list []*gap) bool { return list[0].gpu == g.gpu })
		if i < 0 {
			i, lists = len(lists), append(lists, nil)
		}
		lists[i] = append(lists[i], g)
		index[g.launch.Process] = lists
	}
	return index
}

// during visits the gaps that a thread ended and that overlap an interval. A null thread matches any.
func (index gapIndex) during(process, tid int64, time interval, visit func(*gap)) {
	for _, list := range index[process] {
		i := sort.Search(len(list), func(i int) bool { return list[i].End > time.Start })
		for ; i < len(list) && list[i].Start < time.End; i++ {
			if own := list[i].launch.TID; own == tid || own == null || tid == null {
				visit(list[i])
			}
		}
	}
}

// findHostActivity gives each gap its outermost calls, its ranges and its sampled stacks.
func (index gapIndex) findHostActivity(r *scan.Reader) {
	r.Scan("api", func(b *scan.Batch) {
		process, tid, start, end := b.Ints("process"), b.Ints("tid"), b.Ints("start"), b.Ints("end")
		names, parent := b.Names("name"), b.Ints("parent_id")
		for _, row := range b.Rows {
			if call := scan.UntilEnd(start[row], end[row]); parent[row] == null {
				index.during(process[row], tid[row], call, func(g *gap) { addTime(&g.calls, names[row], g.Overlap(call)) })
			}
		}
	})
	r.ScanRanges(func(one scan.Range) {
		index.during(one.Process, maybe.OrNull(maybe.If(!one.AllThreads, one.TID)), one.Interval, func(g *gap) {
			if g.Overlap(one.Interval) > g.Length()/2 {
				g.ranges = append(g.ranges, one)
			}
		})
	})
	r.Scan("samples", func(b *scan.Batch) {
		process, tid, time, period, stack := b.Ints("process"), b.Ints("tid"), b.Ints("time"), b.Ints("period"), b.Lists("stack")
		for _, row := range b.Rows {
			index.during(process[row], tid[row], scan.Between(time[row], time[row]+1), func(g *gap) {
				if frames := r.Texts(stack(row)); frames != nil {
					addTime(&g.stacks, strings.Join(frames, frameSeparator), period[row])
				}
			})
		}
	})
}

func addTime[K comparable](times *map[K]int64, key K, time int64) {
	if *times == nil {
		*times = map[K]int64{}
	}
	(*times)[key] += time
}

// longest returns the key with the most time. In a tie, it returns the least key.
func longest[K cmp.Ordered](times map[K]int64) K {
	return slices.MaxFunc(slices.Sorted(maps.Keys(times)), func(a, b K) int { return cmp.Compare(times[a], times[b]) })
}

func (g *gap) row(r *scan.Reader) gapRow {
	row := gapRow{
		Host: g.gpu.Host, GPU: maybe.Of(g.gpu.Index), Agent: maybe.Of(g.gpu.Agent), Start: g.Start, End: g.End, Duration: g.Length(),
		Starved: maybe.If(g.launch.Time != null, g.Overlap(scan.Between(g.Start, max(g.launch.Time, g.Start)))),
		Process: g.launch.Process, TID: maybe.Of(g.launch.TID), Previous: r.Text(g.previous), Next: r.Text(g.next),
	}
	if g.calls != nil {
		call := longest(g.calls)
		row.Call, row.CallTime = r.Text(call), maybe.Of(min(g.calls[call], g.Length()))
	}
	slices.SortStableFunc(g.ranges, scan.Range.Compare)
	for _, one := range g.ranges {
		row.Range = append(row.Range, r.Text(one.Name).Value)
	}
	if g.stacks != nil {
		row.Stack = strings.Split(longest(g.stacks), frameSeparator)
	}
	return row
}
