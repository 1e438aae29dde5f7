package utilization

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Queues is the method of queue_depth.
var Queues = scan.Listed(queueDepth, nil)

type queueRow struct {
	Process      int64       `col:"process"`
	Agent        maybe.Int   `col:"agent"`
	Queue        maybe.Int   `col:"queue"`
	Count        int64       `col:"count"`
	MeanDepth    maybe.Float `col:"mean_depth"`
	MaxDepth     maybe.Int   `col:"max_depth"`
	FoundEmpty   maybe.Float `col:"found_empty" unit:"fraction"`
	EmptyLatency maybe.Int   `col:"empty_latency" unit:"ns"`
	Untimed      int64       `col:"untimed"`
}

// A queue counts its dispatches in the window. It holds the times of those whose launch, start and end are all
// known, whatever the window, because they decide how deep the queue is in it.
type queue struct {
	count, untimed int64
	waits          []interval // From launch to start.
	ends           []int64
}

func queueDepth(r *scan.Reader) (rows []queueRow) {
	r.NoteSerialized()
	queues := map[[3]int64]*queue{} // By process, agent and queue.
	add := func(b *scan.Batch, windowOf func(int64) interval) {
		launches, agent, id, start, end := r.Launches(b), b.Ints("agent"), b.Ints("queue"), b.Ints("start"), b.Ints("end")
		for _, row := range b.Rows {
			l := launches(row)
			q := scan.Entry(queues, [3]int64{l.Process, agent[row], id[row]})
			timed := l.Time != null && scan.Between(start[row], end[row]).Timed()
			if timed {
				// Even where the clocks disagree, a dispatch is in its queue while it runs.
				q.waits, q.ends = append(q.waits, scan.Between(min(l.Time, start[row]), start[row])), append(q.ends, end[row])
			} else if l.Time == null {
				r.NoteUnknownLaunch("kernels")
			}
			if windowOf == nil || r.StartsIn(windowOf(l.Process), start[row], l.Time) {
				q.count++
				if !timed {
					q.untimed++
				}
			}
		}
	}
	windowOf := r.WindowOf()
	r.IgnoringWindow(func() { r.ScanWithin("kernels", func(b *scan.Batch) { add(b, windowOf) }) })
	pauses := timeline.ReadPauses(r)
	for _, key := range slices.SortedFunc(maps.Keys(queues), func(a, b [3]int64) int { return slices.Compare(a[:], b[:]) }) {
		q := queues[key]
		row := queueRow{Process: key[0], Agent: maybe.Of(key[1]), Queue: maybe.Of(key[2])}
		row.Count, row.Untimed = q.count, q.untimed
		if len(q.ends) > 0 {
			q.measure(&row, pauses[row.Process], r.Window(row.Process))
		}
		if row.Count > 0 || row.MaxDepth.Value > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

func (q *queue) measure(row *queueRow, pauses []interval, window interval) {
	slices.SortFunc(q.waits, func(a, b interval) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	slices.Sort(q.ends)
	var queued float64                                         // The time from launch to end, summed over the dispatches.
	whenEmpty := stats.Set{All: make([]stats.Distribution, 1)} // The latencies of the dispatches that found the queue empty.
	finished, deepest := 0, 0
	finishedBefore := sort.Search(len(q.ends), func(i int) bool { return q.ends[i] > window.Start })
	for i, wait := range q.waits {
		for finished < i && q.ends[finished] <= wait.Start {
			finished++
		}
		if finished == i && window.Contains(wait.End) {
			whenEmpty.Add(0, wait.Length())
		}
		// In a window, the queue is deepest at a launch or at the window's start.
		if wait.Start < window.End {
			deepest = max(deepest, i+1-max(finished, min(finishedBefore, i+1)))
		}
		queued += float64(window.Overlap(scan.Between(wait.Start, q.ends[i])))
	}
	span, latencies := q.recordedTime(pauses, window), &whenEmpty.All[0]
	row.MeanDepth, row.MaxDepth = maybe.If(span > 0, queued/float64(span)), maybe.Of(int64(deepest))
	row.FoundEmpty, row.EmptyLatency = maybe.Ratio(maybe.Of(latencies.Count), maybe.Of(q.count-q.untimed)), latencies.Percentile(50)
}

// recordedTime lasts from the first launch to the last end, without the pauses in which the queue only seems empty.
func (q *queue) recordedTime(pauses []interval, window interval) int64 {
	whole := scan.Between(q.waits[0].Start, q.ends[len(q.ends)-1]).Clipped(window)
	if len(pauses) == 0 {
		return whole.Length()
	}
	occupied := make([]interval, len(q.ends))
	for i, wait := range q.waits {
		occupied[i] = scan.Between(wait.Start, q.ends[i])
	}
	occupied = timeline.Union(occupied)
	either := timeline.Union(slices.Concat(pauses, occupied))
	return whole.Length() - timeline.Covered(either, whole) + timeline.Covered(occupied, whole)
}
