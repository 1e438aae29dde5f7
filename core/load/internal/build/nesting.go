package build

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"

	"wavetap/core/load/internal/paged"
)

// A span is a range, an operator or a call of a function, with what else is known of it. Files do not say which
// spans were open at a launch, or how deeply one is nested, so both are worked out from the times.
type span[T any] struct {
	start, end int64
	order      int64 // Of two spans with the same times, that with the lower order is outside.

	// These are positions of enclosing spans, or 0. jump is the skip pointer of a skew-binary list, with which a
	// search reaches any enclosing span in a logarithmic number of steps.
	parent, jump int64
	depth        int32 // The number of spans around it, plus one.
	item         T
}

func (s *span[T]) before(other *span[T]) bool {
	if s.start != other.start {
		return s.start < other.start
	}
	return cmp.Or(cmp.Compare(other.end, s.end), cmp.Compare(s.order, other.order)) < 0
}

// spans are those of one thread. After nest, they are in the order in which they opened.
type spans[T any] struct {
	*paged.Array[span[T]]
	tid      int64
	earlier  int64 // The number of spans on the threads with lower ids.
	last     span[T]
	unsorted bool
	finger   int64 // Where the last search ended. The next one is likely to end nearby.
}

// nesting holds the spans of one kind, by thread.
type nesting[T any] struct {
	store   *paged.Store
	threads map[int64]*spans[T]
	recent  *spans[T]
}

// of returns a thread's spans, or nil.
func (n *nesting[T]) of(tid int64) *spans[T] {
	if n.recent == nil || n.recent.tid != tid {
		n.recent = n.threads[tid]
	}
	return n.recent
}

func (n *nesting[T]) add(e *Event, order int64, item T) {
	t, s := n.of(e.TID), span[T]{start: e.Start, end: e.End, order: order, item: item}
	if t == nil {
		t = &spans[T]{Array: paged.NewArray[span[T]](n.store), tid: e.TID}
		put(&n.threads, e.TID, t)
		threadIDs.Check(len(n.threads))
	} else if s.before(&t.last) {
		t.unsorted = true
	}
	t.last = s
	t.Add(s)
}

// all yields the threads in the order of their ids.
func (n *nesting[T]) all() iter.Seq[*spans[T]] {
	return func(yield func(*spans[T]) bool) {
		for _, tid := range slices.Sorted(maps.Keys(n.threads)) {
			if !yield(n.threads[tid]) {
				return
			}
		}
	}
}

// nest adds shift to the times, and finds each span's parent and depth. It then lets visit change the span's
// item. The parent of an outermost span is zero.
func (n *nesting[T]) nest(shift int64, visit func(t *spans[T], at int64, s, parent *span[T])) {
	earlier := int64(0)
	var s, parent span[T]
	for t := range n.all() {
		t.earlier, earlier = earlier, earlier+t.Count
		if t.unsorted {
			t.Sort(func(a, b span[T]) bool { return a.before(&b) })
		}
		s = span[T]{}
		for i := int64(1); i <= t.Count && n.store.Err == nil; i++ {
			parent, s = s, t.Get(i)
			s.start, s.end, s.parent = s.start+shift, s.end+shift, i-1
			for s.parent > 0 && parent.end < s.end {
				s.parent = parent.parent
				parent = t.Get(s.parent)
			}
			s.depth, s.jump = parent.depth+1, s.parent
			if far := t.Get(parent.jump); parent.depth-far.depth == far.depth-t.Get(far.jump).depth {
				s.jump = far.jump
			}
			visit(t, i, &s, &parent)
			*t.Edit(i) = s
		}
	}
}

// lastBy returns the position of the last span that opened no later than a time, or 0.
func (t *spans[T]) lastBy(time int64) int64 {
	later := func(at int64) bool { return at > t.Count || at > 0 && t.Get(at).start > time }
	low, high := t.finger, t.finger+1
	for step := int64(1); later(low); step *= 2 {
		low, high = max(low-step, 0), low
	}
	for step := int64(1); !later(high); step *= 2 {
		low, high = high, high+step
	}
	t.finger = low + int64(sort.Search(int(high-low-1), func(i int) bool { return later(low + 1 + int64(i)) }))
	return t.finger
}

// around returns the innermost span that is open from start to end, and its position, which is 0 if there is
// none. t may be nil.
func (t *spans[T]) around(start, end int64) (at int64, s span[T]) {
	if t == nil {
		return 0, s
	}
	for at = t.lastBy(start); at > 0; {
		s = t.Get(at)
		if s.end >= end {
			return at, s
		}
		at = s.parent
		if s.jump > 0 && t.Get(s.jump).end < end {
			at = s.jump
		}
	}
	return 0, span[T]{}
}
