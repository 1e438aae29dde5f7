package scan

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/settings/filter"
)

// A Range is one opening of a marker range.
type Range struct {
	Process, TID int64
	Interval     // It ends at Never if it was not closed.
	Name         Name
	AllThreads   bool // It contains the launches of every thread of its process.
}

// Duration is maybe.Null if the range was not closed.
func (r Range) Duration() int64 { return maybe.OrNull(maybe.If(r.End != Never, r.Length())) }

// Compare orders ranges by process, and puts each before those that it contains.
func (r Range) Compare(other Range) int {
	return cmp.Or(cmp.Compare(r.Process, other.Process), cmp.Compare(r.Start, other.Start), cmp.Compare(other.End, r.End))
}

// DropMarks keeps only the ranges in a batch of `markers`. A row of unknown kind is a mark if it has no length.
func (b *Batch) DropMarks() {
	kind, duration, mark := b.Names("kind"), b.Ints("duration"), b.names.Intern("MARK")
	b.Keep(func(row int) bool { return kind[row] != mark && (kind[row] != NoName || duration[row] != 0) })
}

// ScanRanges visits every range of the query's processes.
func (r *Reader) ScanRanges(visit func(Range)) {
	started := r.Intern("START")
	r.Scan("markers", func(b *Batch) {
		b.DropMarks()
		process, tid, start, end := b.Ints("process"), b.Ints("tid"), b.Ints("start"), b.Ints("end")
		kind, names := b.Names("kind"), b.Names("name")
		for _, row := range b.Rows {
			allThreads := r.AnyThread || kind[row] == started || tid[row] == maybe.Null
			visit(Range{process[row], tid[row], UntilEnd(start[row], end[row]), names[row], allThreads})
		}
	})
}

// Ranges finds the ranges that were open at a launch.
type Ranges struct {
	All       []Range              // In the order of Range.Compare.
	ByStart   bool                 // They are made of the work itself, so work whose launch is unknown may be placed by its start.
	byThread  map[ID]*threadRanges // A null thread has the ranges with AllThreads.
	perThread bool                 // Some range lacks AllThreads.
	backward  *backwardIndex
	passes    *Passes // It is nil unless they come from IndexRanges.
}

// threadRanges are the ranges that can contain one thread's launches, in the order in which they opened.
type threadRanges struct {
	ranges []int // Indices into All.
	outer  []int // For each range, the position of the nearest earlier one that ends later, or -1.
}

// ReadQueryRanges sets Within, and reports whether any range matches Query.Range.
func (r *Reader) ReadQueryRanges() bool {
	if r.Range != "" {
		r.IgnoringWindow(func() { r.Within = r.readRanges(r.rangePattern) })
	}
	return r.Within != nil && len(r.Within.All) > 0
}

// MatchingRanges returns the ranges that match Query.Pattern.
func (r *Reader) MatchingRanges() *Ranges { return r.readRanges(r.pattern) }

func (r *Reader) readRanges(pattern filter.Pattern) *Ranges {
	var all []Range
	matches := r.Memoized(func(name maybe.Text) bool { return pattern.MatchString(name.Value) })
	r.ScanRanges(func(one Range) {
		if matches(one.Name) {
			all = append(all, one)
		}
	})
	return r.IndexRanges(all)
}

// NewRanges sorts and indexes some ranges.
func NewRanges(all []Range) *Ranges {
	x := &Ranges{All: all, byThread: map[ID]*threadRanges{}}
	slices.SortStableFunc(x.All, Range.Compare)
	for i, one := range x.All {
		thread := ID{one.Process, maybe.Null}
		if !one.AllThreads {
			thread, x.perThread = ID{one.Process, one.TID}, true
		}
		t := Entry(x.byThread, thread)
		outer := len(t.ranges) - 1
		for outer >= 0 && x.All[t.ranges[outer]].End <= one.End {
			outer = t.outer[outer]
		}
		t.ranges, t.outer = append(t.ranges, i), append(t.outer, outer)
	}
	return x
}

// CanPlace reports whether enough is known of a launch to say which ranges contain it.
func (x *Ranges) CanPlace(l Launch) bool {
	if l.Time == maybe.Null {
		return x.passes != nil && x.passes.InBacklog(l) // Then it is in none.
	}
	return l.TID != maybe.Null || !x.perThread
}

// Contain reports whether a launch is in any range, and whether that is known. Nil Ranges contain every launch.
func (x *Ranges) Contain(l Launch) (inside, known bool) {
	if x == nil {
		return true, true
	}
	for range x.Around(l) {
		return true, true
	}
	return false, x.CanPlace(l)
}

// Around yields the index in All of each range that contains a launch.
func (x *Ranges) Around(l Launch) iter.Seq[int] {
	return func(yield func(int) bool) {
		if l.Time == maybe.Null || !x.CanPlace(l) || !x.search(ID{l.Process, maybe.Null}, l.Time, yield) || l.TID == maybe.Null {
			return
		} else if x.backward != nil {
			x.searchOrigins(l, yield)
		} else {
			x.search(ID{l.Process, l.TID}, l.Time, yield)
		}
	}
}

func (x *Ranges) search(thread ID, time int64, yield func(int) bool) (more bool) {
	t := x.byThread[thread]
	if t == nil {
		return true
	}
	i := sort.Search(len(t.ranges), func(i int) bool { return x.All[t.ranges[i]].Start > time }) - 1
	for i >= 0 {
		switch {
		case x.All[t.ranges[i]].End <= time:
			i = t.outer[i] // The ranges that this skips end no later than range i.
		case yield(t.ranges[i]):
			i--
		default:
			return false
		}
	}
	return true
}
