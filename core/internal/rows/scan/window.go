package scan

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// Always is the window of a query that has none.
var Always = Interval{maybe.Null + 1, Never}

// window is the time to which a Reader's scans are confined. They visit the events that start in it, with
// the counters and thread traces of those events. Other tables, such as `agents` and `pauses`, are not narrowed.
type window struct {
	windowOf    func(process int64) Interval // Nil if there is no window.
	overlapping bool                         // Scans also visit the events that start earlier and reach into it.
	selected    *selection
}

// A selection holds the keys of the rows in a window. Each set is read on first use.
type selection struct {
	dispatches, launches, captures idSet
}

// Windowed reports whether scans are confined to a window.
func (r *Reader) Windowed() bool { return r.windowOf != nil }

// Window returns a process's window as timestamps. An open side is that of Always.
func (r *Reader) Window(process int64) Interval {
	if r.windowOf == nil {
		return Always
	}
	return r.windowOf(process)
}

// WindowOf returns Window as a function that InWindow does not affect, or nil if there is no window.
func (r *Reader) WindowOf() func(process int64) Interval { return r.windowOf }

// Clip returns the part of an interval that lies in a process's window, and whether there is any.
func (r *Reader) Clip(process int64, i Interval) (_ Interval, inside bool) {
	w := r.Window(process)
	return i.Clipped(w), w.Reaches(i)
}

// InWindow runs read with another window, which is given in timestamps for each process. Nil means no window.
func (r *Reader) InWindow(windowOf func(process int64) Interval, read func()) {
	defer func(outer window) { r.window = outer }(r.window)
	r.window = window{windowOf: windowOf, selected: &selection{}}
	read()
}

// IgnoringWindow runs read with no window. It is for what the rows in the window are looked up in or joined with.
func (r *Reader) IgnoringWindow(read func()) { r.InWindow(nil, read) }

// Lookup is Scan with no window.
func (r *Reader) Lookup(table string, visit func(*Batch)) {
	r.IgnoringWindow(func() { r.Scan(table, visit) })
}

// Overlapping runs read with scans that also visit the events which start before the window and reach into it.
func (r *Reader) Overlapping(read func()) {
	defer func(outer bool) { r.overlapping = outer }(r.overlapping)
	r.overlapping = true
	read()
}

// openWindow turns Query.Start and Query.End into timestamps. With neither, it reads nothing.
func (r *Reader) openWindow() error {
	if !r.Start.Valid && !r.End.Valid {
		return nil
	}
	r.selected = &selection{}
	if r.Timestamps {
		w := r.windowFrom(0)
		r.windowOf = func(int64) Interval { return w }
		return nil
	}
	windows, span := map[maybe.Text]Interval{}, int64(-1)
	for host, c := range r.Axes() {
		if c.First.Valid {
			windows[host], span = r.windowFrom(c.First.Value), max(span, c.Last.Value-c.First.Value)
		}
	}
	r.windowOf = func(process int64) Interval { return windows[r.ClockOf(r.Passes.Hosts[process])] }
	if r.Err != nil {
		return r.Err
	}
	return r.checkWindow(time.Duration(span))
}

func (q *Query) windowFrom(zero int64) Interval {
	w, latest := Always, Never-max(zero, 0)
	if q.Start.Valid {
		w.Start = zero + min(int64(q.Start.Value), latest)
	}
	if q.End.Valid {
		w.End = zero + min(int64(q.End.Value), latest)
	}
	return w
}

// checkWindow refuses a window that can hold nothing. The span is negative if the trace has no times.
func (q *Query) checkWindow(span time.Duration) error {
	var fault string
	switch start, end := q.Start.Value, q.End.Value; {
	case span < 0:
		return fmt.Errorf("%w: no event of the trace has a time, so it has no window; leave out the start and the end", ErrQuery)
	case start < 0:
		fault = "starts before the first event"
	case q.End.Valid && end < start:
		fault = "ends before it starts"
	case q.End.Valid && end == start:
		fault = "is empty"
	case start > span:
		fault = "starts after the last event"
	default:
		return nil
	}
	return fmt.Errorf("%w: the window %s %s; choose one within the trace, which lasts from 0 s to %s",
		ErrQuery, q.DescribeWindow(), fault, seconds(span))
}

// DescribeWindow returns words such as "from 1.5 s to 2 s", or "" if the query has no window.
func (q *Query) DescribeWindow() string {
	switch {
	case q.End.Valid:
		return "from " + seconds(q.Start.Value) + " to " + seconds(q.End.Value)
	case q.Start.Valid:
		return "from " + seconds(q.Start.Value) + " on"
	}
	return ""
}

func seconds(d time.Duration) string { return strconv.FormatFloat(float64(d)/1e9, 'f', -1, 64) + " s" }

// windowFilter returns the function that removes from a table's batch the rows that are outside the window.
func (r *Reader) windowFilter(table *arrowout.Table) func(*Batch) {
	w, has := r.window, table.Schema.HasField
	switch {
	case w.windowOf == nil, !r.Trace.Has(table):
	case table.Name == "losses":
		captures := r.capturesInWindow()
		return func(b *Batch) {
			capture := b.Ints("capture")
			b.Keep(func(row int) bool { return capture[row] == maybe.Null || captures.has(0, capture[row]) })
		}
	case table.Name == "call_tree":
		return r.callTreeFilter()
	case table.Name == "kernels" && len(r.laterPasses) > 0 && r.Processes == nil:
		return r.kernelFilter()
	case isEvent(table):
		return func(b *Batch) { b.Keep(r.inside(w, b)) }
	case table.Name == "captures" || has("capture") && !has("process"):
		captures := r.capturesInWindow()
		return func(b *Batch) {
			capture := b.Ints("capture")
			b.Keep(func(row int) bool { return captures.has(0, capture[row]) })
		}
	case slices.ContainsFunc(table.Columns, func(c arrowout.Column) bool { return c.Ref == "kernels" }):
		inWindow := r.dispatchesInWindow().holds("dispatch_id")
		return func(b *Batch) { b.Keep(inWindow(b)) }
	}
	return func(*Batch) {}
}

// isEvent reports whether each row of a table is something that happened at a time.
func isEvent(table *arrowout.Table) bool {
	return table.Is(arrowout.Span) || table.Schema.HasField("time") && !table.Decoded() ||
		table.Is(arrowout.Activity) && table.Schema.HasField("start")
}

// inside returns a test of whether an event is in a window.
func (r *Reader) inside(w window, b *Batch) func(row int) bool {
	process, last, during := b.Ints("process"), int64(maybe.Null), Interval{}
	start, end := b.times()
	launched := start
	if b.Has("enqueue") {
		launched = b.Ints("enqueue")
	}
	return func(row int) bool {
		if process[row] != last {
			last, during = process[row], w.windowOf(process[row])
			if r.laterPasses[last] && r.Processes == nil { // A later pass ran at another time.
				during = Interval{}
			}
		}
		if w.overlapping && start[row] != maybe.Null {
			return during.Reaches(UntilEnd(start[row], end[row]))
		}
		return r.StartsIn(during, start[row], launched[row])
	}
}

// StartsIn reports whether an event is in a window. Work that has no start is placed by the time of its launch.
func (r *Reader) StartsIn(window Interval, start, launched int64) bool {
	if start == maybe.Null {
		start = launched
	}
	if start == maybe.Null {
		r.Note("Events that have no time are in no window, and are left out.")
	}
	return window.Contains(start)
}

// kernelFilter is for a trace of several passes. A later pass ran at another time, so its dispatch is in
// the window if the same launch of the first pass is.
func (r *Reader) kernelFilter() func(*Batch) {
	w := r.window
	if w.selected.launches == nil {
		w.selected.launches = idSet{}
		r.scanUnfiltered("kernels", func(b *Batch) {
			process, launch, inside := b.Ints("process"), b.Ints("launch"), r.inside(window{windowOf: w.windowOf}, b)
			for _, row := range b.Rows {
				if launch[row] != maybe.Null && !r.laterPasses[process[row]] && inside(row) {
					w.selected.launches.add(int64(r.Trace.RankOf(process[row])), launch[row])
				}
			}
		})
	}
	return func(b *Batch) {
		process, launch, inside := b.Ints("process"), b.Ints("launch"), r.inside(w, b)
		b.Keep(func(row int) bool {
			if r.laterPasses[process[row]] {
				return w.selected.launches.has(int64(r.Trace.RankOf(process[row])), launch[row])
			}
			return inside(row)
		})
	}
}

func (r *Reader) dispatchesInWindow() idSet {
	s := r.selected
	if s.dispatches == nil {
		s.dispatches = idSet{}
		defer func(outer bool) { r.overlapping = outer }(r.overlapping)
		r.overlapping = false
		r.ScanAll("kernels", func(b *Batch) { s.dispatches.addAll(b, "dispatch_id") })
	}
	return s.dispatches
}

// capturesInWindow returns the thread traces whose dispatch is in the window, or that start in it if they cover
// no single dispatch. A thread trace is taken whole, because its times are shader cycles.
func (r *Reader) capturesInWindow() idSet {
	s := r.selected
	if s.captures == nil && r.Has("captures") {
		s.captures = idSet{}
		r.scanUnfiltered("captures", func(b *Batch) {
			capture, process, dispatch := b.Ints("capture"), b.Ints("process"), b.Ints("dispatch_id")
			inside := r.inside(window{windowOf: r.windowOf}, b)
			for _, row := range b.Rows {
				ofDispatch := dispatch[row] != maybe.Null && r.Has("kernels")
				if ofDispatch && r.dispatchesInWindow().has(process[row], dispatch[row]) || !ofDispatch && inside(row) {
					s.captures.add(0, capture[row])
				}
			}
		})
	}
	return s.captures
}

// An idSet holds ids as bits, since those within one scope, such as a process, are dense.
type idSet map[ID]uint64

func (s idSet) add(scope, id int64)      { s[ID{scope, id >> 6}] |= 1 << (id & 63) }
func (s idSet) has(scope, id int64) bool { return s[ID{scope, id >> 6}]>>(id&63)&1 != 0 }
