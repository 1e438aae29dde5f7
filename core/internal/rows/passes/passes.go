// Package passes joins the passes of a counter collection, each of which is one run of the program. It gives
// a dispatch the same launch number in every pass: the n-th dispatch with some identity in a later pass is
// the same launch as the n-th with that identity in the first. The collector and package load use it.
package passes

import "fmt"

// Launches numbers dispatches. K is a dispatch's identity, such as its process, GPU, kernel and grid.
// The zero Launches is for a single pass. With several, it keeps 8 bytes for each dispatch of the first.
type Launches[K comparable] struct {
	last    int64
	first   map[K]*series // The first pass's launches. It is nil if there is only one pass.
	later   bool          // The first pass is over.
	matched int64         // How many dispatches of this pass were found in the first.
	differs Difference[K]
}

// A series holds the launch numbers of one identity, and how many of them the current pass has used.
type series struct {
	numbers []int64
	used    int
}

// A Difference says how a later pass differs from the first.
type Difference[K comparable] struct {
	Missing   int64 // How many of the first pass's dispatches did not recur.
	Unmatched int64 // How many of the later pass's dispatches the first does not have.
	Example   K     // The last of those.
}

// Note words the difference of the pass with that index, from 0, or returns "" if there is none. kernel is that of
// the Example. reordered says whether the pass had the first's launches in another order.
func (d Difference[K]) Note(index int32, kernel string, reordered bool) string {
	note := fmt.Sprintf("pass %d differs from the first: ", index+1)
	switch {
	case d.Unmatched > 0:
		return note + fmt.Sprintf("%d of its dispatches, such as one of %s, have no match there, so their launch is null; "+
			"%d of the first's did not recur", d.Unmatched, kernel, d.Missing)
	case d.Missing > 0:
		return note + fmt.Sprintf("%d of the first's dispatches did not recur, so they lack its counters", d.Missing)
	case reordered:
		return note + "it launched the same kernels in another order; each kernel's n-th launch is joined with its n-th there"
	}
	return ""
}

// ExpectSeveral says that there will be more than one pass. Call it before the first dispatch.
func (l *Launches[K]) ExpectSeveral() { l.first = map[K]*series{} }

// Several reports whether ExpectSeveral was called.
func (l *Launches[K]) Several() bool { return l.first != nil }

// Later reports whether the first pass has ended.
func (l *Launches[K]) Later() bool { return l.later }

// Next returns the launch number of the next dispatch, from 1, or 0 if the first pass has no match for it.
// It calls identify only if there are several passes.
func (l *Launches[K]) Next(identify func() K) int64 {
	if l.first == nil {
		l.last++
		return l.last
	}
	identity := identify()
	s := l.first[identity]
	switch {
	case !l.later:
		if s == nil {
			s = &series{}
			l.first[identity] = s
		}
		l.last++
		s.numbers = append(s.numbers, l.last)
		return l.last
	case s == nil || s.used == len(s.numbers):
		l.differs.Unmatched++
		l.differs.Example = identity
		return 0
	}
	s.used++
	l.matched++
	return s.numbers[s.used-1]
}

// EndPass returns how the pass differed from the first, and prepares for the next.
func (l *Launches[K]) EndPass() Difference[K] {
	difference := l.differs
	if l.later {
		difference.Missing = l.last - l.matched
	}
	for _, s := range l.first {
		s.used = 0
	}
	*l = Launches[K]{last: l.last, first: l.first, later: true}
	return difference
}
