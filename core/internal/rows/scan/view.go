package scan

import (
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// View returns the rows in the window as a trace, for code that reads a trace without a Reader. Its times
// are as stored. With no window it returns the whole trace.
func (r *Reader) View() *arrowout.Trace { return r.view(func(*Reader, filters) {}) }

// ConsistentView is like View, and also has the rows that those in the window depend on: the calls that they
// refer to, the ranges and host calls around those, and the allocations that were live at the window's start.
func (r *Reader) ConsistentView() *arrowout.Trace {
	return r.view(func(r *Reader, all filters) {
		all.keepLiveAllocations(r)
		all.keepEnclosing(r, all.keepReferenced(r))
	})
}

// filters holds, for each table, the function that narrows its batches.
type filters map[*arrowout.Table]func(*Batch)

func (r *Reader) view(widen func(*Reader, filters)) *arrowout.Trace {
	if !r.Windowed() {
		return r.stored
	}
	aligned, windowOf, all := r.Trace, r.windowOf, filters{}
	r.Trace = r.stored
	r.InWindow(func(process int64) Interval { return windowOf(process).earlier(aligned.Shift(process)) }, func() {
		for _, table := range arrowout.Tables {
			all[table] = r.windowFilter(table)
		}
		widen(r, all)
	})
	r.Trace = aligned
	var lock sync.Mutex // A filter may add a note.
	return r.stored.Narrowed(func(table *arrowout.Table, batch arrow.Record) arrow.Record {
		lock.Lock()
		defer lock.Unlock()
		b := r.NewBatch()
		b.Load(batch)
		all[table](b)
		switch len(b.Rows) {
		case 0:
			return nil
		case b.Size:
			return b.record
		}
		return table.Take(b.record, b.Rows)
	})
}

// earlier moves a window's closed sides back in time.
func (i Interval) earlier(by int64) Interval {
	if i.Start != Always.Start {
		i.Start -= by
	}
	if i.End != Always.End {
		i.End -= by
	}
	return i
}

// also makes a table's filter keep the rows that pass a test too.
func (all filters) also(table *arrowout.Table, test func(*Batch) func(row int) bool) {
	narrow := all[table]
	all[table] = func(b *Batch) {
		narrow(b)
		kept, wanted := make([]bool, b.Size), test(b)
		for _, row := range b.Rows {
			kept[row] = true
		}
		b.Load(b.record)
		b.Keep(func(row int) bool { return kept[row] || wanted(row) })
	}
}

func (all filters) keepLiveAllocations(r *Reader) {
	live := map[ID]int64{} // By address, when the block was allocated.
	r.scanUnfiltered("allocations", func(b *Batch) {
		process, address, start, operation := b.Ints("process"), b.Ints("address"), b.Ints("start"), b.Names("operation")
		for _, row := range b.Rows {
			switch block := (ID{process[row], address[row]}); {
			case start[row] >= r.Window(process[row]).Start, start[row] < live[block]:
			case strings.HasSuffix(r.Text(operation[row]).Value, "FREE"):
				delete(live, block)
			default:
				live[block] = start[row]
			}
		}
	})
	all.also(arrowout.TableOf[arrowout.Allocation](), func(b *Batch) func(int) bool {
		process, address, start := b.Ints("process"), b.Ints("address"), b.Ints("start")
		return func(row int) bool {
			allocated, found := live[ID{process[row], address[row]}]
			return found && allocated == start[row]
		}
	})
}

// keepReferenced keeps the events that kept rows refer to, such as the call that launched a kernel, and its parent.
// It returns when each process launched the GPU work that is kept.
func (all filters) keepReferenced(r *Reader) map[int64]Interval {
	referenced, launched := map[string]idSet{}, map[int64]Interval{}
	for _, table := range arrowout.TablesWith(arrowout.Span) {
		if key := table.Columns[1:]; table.Name != "kernels" && keyOf(key) != "" {
			ids := idSet{}
			referenced[table.Name] = ids
			all.also(table, ids.holds(keyOf(key)))
		}
	}
	all.also(arrowout.TableOf[arrowout.CopyRequest](), referenced["api"].holds("correlation_id"))
	for stale := arrowout.Tables; len(stale) > 0; stale = stale[1:] {
		table, grown := stale[0], map[string]bool{}
		if !isEvent(table) {
			continue
		}
		r.scanUnfiltered(table.Name, func(b *Batch) {
			all[table](b)
			for _, column := range table.Columns {
				if ids := referenced[column.Ref]; ids != nil && ids.addAll(b, column.Name) {
					grown[column.Ref] = true
				}
			}
			if b.Has("enqueue") {
				r.widenByLaunches(launched, b)
			}
		})
		for name := range grown {
			target, _ := arrowout.TableNamed(name)
			stale = append(stale[:len(stale):len(stale)], target)
		}
	}
	return launched
}

func keyOf(columns []arrowout.Column) string {
	for _, c := range columns {
		if c.Key {
			return c.Name
		}
	}
	return ""
}

func (r *Reader) widenByLaunches(launched map[int64]Interval, b *Batch) {
	launches := r.LaunchesForRanges(b)
	for _, row := range b.Rows {
		if l := launches(row); l.Time != maybe.Null {
			span, known := launched[l.Process]
			if !known {
				span = Between(l.Time, l.Time)
			}
			launched[l.Process] = span.Widened(Between(l.Time, l.Time+1))
		}
	}
}

// keepEnclosing keeps the ranges and host calls that are open in the window, or while its work was launched.
func (all filters) keepEnclosing(r *Reader, launched map[int64]Interval) {
	w := window{windowOf: r.windowOf, overlapping: true}
	for _, table := range []*arrowout.Table{arrowout.TableOf[arrowout.Marker](), arrowout.TableOf[arrowout.HostCall]()} {
		all.also(table, func(b *Batch) func(int) bool {
			process, inside := b.Ints("process"), r.inside(w, b)
			start, end := b.times()
			return func(row int) bool {
				return inside(row) || launched[process[row]].Reaches(UntilEnd(start[row], end[row]))
			}
		})
	}
}

// holds returns a test of whether the set has the id in a row's column.
func (s idSet) holds(column string) func(*Batch) func(row int) bool {
	return func(b *Batch) func(int) bool {
		process, id := b.Ints("process"), b.Ints(column)
		return func(row int) bool { return s.has(process[row], id[row]) }
	}
}

// addAll adds the ids in a column, and reports whether any is new.
func (s idSet) addAll(b *Batch, column string) (grown bool) {
	process, id := b.Ints("process"), b.Ints(column)
	for _, row := range b.Rows {
		if id[row] != maybe.Null && !s.has(process[row], id[row]) {
			s.add(process[row], id[row])
			grown = true
		}
	}
	return grown
}
