package timeline

import (
	"cmp"
	"iter"
	"slices"

	"wavetap/core/internal/rows/scan"
)

// Tables are stored roughly in order of time. So a first scan notes how early the rows of each batch and all
// later ones reach. A second scan holds events back only until no unread batch can precede them.

// A floor is the earliest time of a GPU's events in a batch and all later batches of its table.
type floor struct {
	batch int
	time  int64
}

func (g *GPU) lower(s source, batch int, time int64) {
	floors := g.floors[s]
	if n := len(floors); n > 0 && floors[n-1].batch == batch {
		floors[n-1].time = min(floors[n-1].time, time)
	} else {
		g.floors[s] = append(floors, floor{batch, time})
	}
}

func (g *GPU) finishFloors(s source) {
	floors := g.floors[s]
	for i := len(floors) - 2; i >= 0; i-- {
		floors[i].time = min(floors[i].time, floors[i+1].time)
	}
}

// A backlog holds the events of one GPU that were read and not yet visited.
type backlog struct {
	unread   [sources][]floor
	arriving []Event // Those of the batch that is being read.
	runs     []run   // In order of their next events.
	count    int
}

// A run is the events of one batch, sorted.
type run struct {
	events []Event
	next   int
}

// limit returns the time before which the GPU has no unread event, and the source that sets it.
func (q *backlog) limit() (time int64, by source) {
	time, by = scan.Never, sources
	for s, floors := range q.unread {
		if len(floors) > 0 && floors[0].time <= time {
			time, by = floors[0].time, source(s)
		}
	}
	return time, by
}

// earlier orders events by their times. At one time, a call comes before the work that it may have launched.
func earlier(a, b *Event) int {
	if a.order != b.order {
		return cmp.Compare(a.order, b.order)
	}
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.End, b.End), cmp.Compare(a.Process, b.Process))
}

// A merge is one pass over some sources in order.
type merge struct {
	backlogs []backlog // By GPU.Number.
	spare    [][]Event
	visit    visitor
}

// ByLaunch visits each GPU's kernels in the order of Event.LaunchOrStart.
func (t *Timeline) ByLaunch(visit func(*GPU, *Event)) { t.inOrder([]source{kernels}, true, visit) }

func (t *Timeline) inOrder(wanted []source, byLaunch bool, visit visitor) {
	m := merge{backlogs: make([]backlog, len(t.GPUs)), visit: visit}
	var readBatch [sources]func() (int, bool)
	for _, s := range wanted {
		t.survey(s)
		for i, g := range t.GPUs {
			m.backlogs[i].unread[s] = g.floors[s]
		}
	}
	t.r.IgnoringWindow(func() {
		for _, s := range wanted {
			next, stop := iter.Pull(t.batches(s, &m, byLaunch))
			defer stop()
			readBatch[s] = next
		}
		for s := m.awaited(); s != sources; s = m.awaited() {
			batch, more := readBatch[s]()
			if !more {
				batch = int(scan.Never) // The scan failed, or the file was cut short since the survey.
			}
			for i, g := range t.GPUs {
				m.advance(g, &m.backlogs[i], s, batch)
			}
		}
	})
}

// batches puts the events of each batch of a source into the backlogs, and yields the batch's number.
func (t *Timeline) batches(s source, m *merge, byLaunch bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		batch, wanted := 0, true
		t.scan(s, func(_ *scan.Batch, events func(visitor)) {
			if !wanted {
				return
			}
			events(func(g *GPU, e *Event) {
				e.order = e.Start
				if byLaunch {
					e.order = e.LaunchOrStart()
				}
				if q := &m.backlogs[g.Number]; e.Timed() {
					q.arriving = append(q.arriving, *e)
				}
			})
			wanted = yield(batch)
			batch++
		})
	}
}

// awaited returns the source for which the longest backlog waits, or `sources` if all have been read.
func (m *merge) awaited() source {
	awaited, longest := sources, -1
	for i := range m.backlogs {
		if _, s := m.backlogs[i].limit(); s != sources && m.backlogs[i].count > longest {
			awaited, longest = s, m.backlogs[i].count
		}
	}
	return awaited
}

// advance takes account of a batch that was read, and visits the events that no unread one can precede.
func (m *merge) advance(g *GPU, q *backlog, s source, batch int) {
	for len(q.unread[s]) > 0 && q.unread[s][0].batch <= batch {
		q.unread[s] = q.unread[s][1:]
	}
	if len(q.arriving) > 0 {
		sortEvents(q.arriving)
		q.runs, q.count = slices.Insert(q.runs, 0, run{events: q.arriving}), q.count+len(q.arriving)
		q.sinkFirst()
		q.arriving = nil
		if n := len(m.spare); n > 0 {
			q.arriving, m.spare = m.spare[n-1], m.spare[:n-1]
		}
	}
	limit, _ := q.limit()
	for len(q.runs) > 0 && (q.runs[0].head().order < limit || limit == scan.Never) {
		first := &q.runs[0]
		m.visit(g, first.head())
		first.next, q.count = first.next+1, q.count-1
		if first.next < len(first.events) {
			q.sinkFirst()
		} else {
			m.spare = append(m.spare, first.events[:0])
			q.runs = slices.Delete(q.runs, 0, 1)
		}
	}
}

func (r *run) head() *Event { return &r.events[r.next] }

// sinkFirst moves the first run to its place among the others.
func (q *backlog) sinkFirst() {
	for i := 1; i < len(q.runs) && earlier(q.runs[i].head(), q.runs[i-1].head()) < 0; i++ {
		q.runs[i-1], q.runs[i] = q.runs[i], q.runs[i-1]
	}
}

// sortEvents is quick for events that are nearly in order: it sorts by insertion until that has cost too much.
func sortEvents(events []Event) {
	budget := 8 * len(events)
	for i := 1; i < len(events) && budget > 0; i++ {
		for j := i; j > 0 && earlier(&events[j], &events[j-1]) < 0; j-- {
			events[j], events[j-1] = events[j-1], events[j]
			budget--
		}
	}
	if budget <= 0 {
		slices.SortFunc(events, func(a, b Event) int { return earlier(&a, &b) })
	}
}
