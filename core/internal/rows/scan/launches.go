package scan

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/maybe"
)

// A Launch is where and when the host submitted some work. Its thread and time may be maybe.Null.
type Launch struct{ Process, TID, Time int64 }

// Compare orders launches by process, thread and time.
func (l Launch) Compare(other Launch) int {
	if l.Process != other.Process || l.TID != other.TID {
		return cmp.Or(cmp.Compare(l.Process, other.Process), cmp.Compare(l.TID, other.TID))
	}
	return cmp.Compare(l.Time, other.Time)
}

// An ID is a number that is unique within its process, such as that of a thread, agent or dispatch.
type ID = [2]int64

// launchIndex supplies the launches that an imported trace does not record. Each map is read on first use.
type launchIndex struct {
	calls       map[int64]*[]call // Each process's calls, sorted by id.
	rangeStarts map[ID]int64      // When the innermost range of a dispatch opened.
}

type call struct{ id, tid, start int64 }

// Launches returns a function from a row to its launch. A call or range is launched when it starts. Other
// profilers do not record when a kernel or copy was submitted, so the start of its call is used.
func (r *Reader) Launches(b *Batch) func(row int) Launch {
	process, tid := b.Ints("process"), b.Ints("tid")
	if !b.Has("enqueue") {
		start := b.Ints("start")
		return func(row int) Launch { return Launch{process[row], tid[row], start[row]} }
	}
	enqueue, correlation := b.Ints("enqueue"), b.Ints("correlation_id")
	return func(row int) Launch {
		if enqueue[row] == maybe.Null && correlation[row] != maybe.Null {
			if l, found := r.Call(process[row], correlation[row]); found {
				return l
			}
		}
		return Launch{process[row], tid[row], enqueue[row]}
	}
}

// LaunchesForRanges is like Launches, for finding the ranges around a row. If the trace gives only a
// kernel's innermost range, the start of that range is used as the time of the launch.
func (r *Reader) LaunchesForRanges(b *Batch) func(row int) Launch {
	launches := r.Launches(b)
	if !b.Has("dispatch_id") || !r.Has("kernel_ranges") {
		return launches
	}
	if r.rangeStarts == nil {
		r.rangeStarts = map[ID]int64{}
		r.Lookup("kernel_ranges", func(b *Batch) {
			process, dispatch, start := b.Ints("process"), b.Ints("dispatch_id"), b.Ints("start")
			for _, row := range b.Rows {
				r.rangeStarts[ID{process[row], dispatch[row]}] = start[row]
			}
		})
	}
	dispatch := b.Ints("dispatch_id")
	return func(row int) Launch {
		l := launches(row)
		if start, found := r.rangeStarts[ID{l.Process, dispatch[row]}]; found && l.Time == maybe.Null {
			l.Time = start
		}
		return l
	}
}

// Call returns the thread and start of the call that has a correlation id.
func (r *Reader) Call(process, id int64) (_ Launch, found bool) {
	if r.calls == nil {
		r.indexCalls()
	}
	calls := *Entry(r.calls, process)
	i, found := slices.BinarySearchFunc(calls, id, func(c call, id int64) int { return cmp.Compare(c.id, id) })
	if !found {
		return Launch{}, false
	}
	return Launch{process, calls[i].tid, calls[i].start}, true
}

func (r *Reader) indexCalls() {
	r.calls = map[int64]*[]call{}
	r.Lookup("api", func(b *Batch) {
		process, id, tid, start := b.Ints("process"), b.Ints("correlation_id"), b.Ints("tid"), b.Ints("start")
		for _, row := range b.Rows {
			calls := Entry(r.calls, process[row])
			*calls = append(*calls, call{id[row], tid[row], start[row]})
		}
	})
	for _, calls := range r.calls {
		slices.SortFunc(*calls, func(a, b call) int { return cmp.Compare(a.id, b.id) })
	}
}

// TakesLaunch reports whether a launch of a table's is in the query's ranges. If that is unknown, it adds a note.
func (r *Reader) TakesLaunch(table string, l Launch) bool {
	inside, known := r.Within.Contain(l)
	if !known {
		r.NoteUnknownLaunch(table)
	}
	return inside
}

var unknownLaunchNotes = map[string]string{
	"kernels": "Kernels whose launch is unknown are left out. To know it, trace HIP calls too.",
	"copies":  "Copies whose launch is unknown are left out. To know it, trace HIP calls too.",
	"api":     "Calls whose thread or start is unknown are left out.",
	"markers": "Ranges whose thread or start is unknown are left out.",
}

// NoteUnknownLaunch says that rows of a table were left out because their launch is unknown.
func (r *Reader) NoteUnknownLaunch(table string) { r.Note(unknownLaunchNotes[table]) }
