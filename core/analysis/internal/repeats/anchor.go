// Package repeats finds the steps of a program in the sequence of its kernels, and tells warm-up from the steady state.
package repeats

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/scan"
)

// A step begins with an anchor: a kernel, a kernel that follows a certain other one, or the launch of a graph.
// Every possible anchor cuts the sequence into segments. The one whose segments stay alike the longest is chosen.

// An anchor is one way to cut a sequence of kernels. Positions and lengths count kernels.
type anchor struct {
	name, after scan.Name // after is anyName unless the anchor is a pair.
	graph       bool

	count, first, latest int64
	sum                  uint64 // The sequence's sum at the latest occurrence.
	segment              segment
	run, longest         run
	covered              int64 // The length of all runs of two or more segments.
}

const anyName scan.Name = -1

// A segment is what lies between two occurrences. Its sum stands for its kernels' names in any order.
type segment struct {
	length int64
	sum    uint64
}

// A run is some consecutive segments that are alike.
type run struct{ start, length, segments int64 }

func (r run) period() int64 { return r.length / max(r.segments, 1) }

// like allows long segments to differ a little, as the steps of a server or of a training run that logs do.
func (s segment) like(other segment) bool {
	const long = 32
	if min(s.length, other.length) < long {
		return s == other
	}
	return max(s.length-other.length, other.length-s.length) <= s.length/long
}

func (a *anchor) see(position int64, sum uint64) {
	s := segment{position - a.latest, sum - a.sum}
	switch {
	case a.count == 0:
		a.first = position
	case a.count == 1 || !s.like(a.segment):
		a.run = run{a.latest, s.length, 1}
	default:
		if a.run.segments == 1 {
			a.covered += a.run.length
		}
		a.run.length, a.run.segments, a.covered = a.run.length+s.length, a.run.segments+1, a.covered+s.length
		if a.run.length > a.longest.length {
			a.longest = a.run
		}
	}
	a.count, a.latest, a.sum, a.segment = a.count+1, position, sum, s
}

func (a *anchor) matches(l *launch, previous scan.Name) bool {
	if a.graph {
		return l.kernels > 1
	}
	return l.name == a.name && (a.after == anyName || a.after == previous)
}

// A search tries every anchor on the launches of one process on one GPU.
type search struct {
	byName   [][]anchor // The kernel alone, and then its first few pairs.
	graphs   anchor
	length   int64
	inGraphs int64
	sum      uint64
	previous scan.Name
}

const pairsPerKernel = 4

func (s *search) add(l *launch) {
	anchors := scan.At(&s.byName, l.name)
	if *anchors == nil {
		*anchors = []anchor{{name: l.name, after: anyName}}
	}
	pair := 1
	for pair < len(*anchors) && (*anchors)[pair].after != s.previous {
		pair++
	}
	if pair == len(*anchors) && pair <= pairsPerKernel {
		*anchors = append(*anchors, anchor{name: l.name, after: s.previous})
	}
	(*anchors)[0].see(s.length, s.sum)
	if pair < len(*anchors) {
		(*anchors)[pair].see(s.length, s.sum)
	}
	if l.kernels > 1 {
		s.graphs.see(s.length, s.sum)
		s.inGraphs += l.kernels
	}
	s.length, s.sum, s.previous = s.length+l.kernels, s.sum+l.sum, l.name
}

// A cut says where the steps of a sequence begin.
type cut struct {
	anchor
	from   int64 // The first step begins here, and the anchor begins each later one.
	period int64 // The usual length of a step.
}

// best returns the cut of the steps, or nil if no steps cover half of the kernels.
func (s *search) best() *cut {
	s.graphs.graph = true
	cuts := s.regularCuts()
	if len(cuts) == 0 {
		if s.graphs.count < 2 || 2*s.inGraphs < s.length {
			return nil
		}
		return &cut{s.graphs, s.graphs.first, s.inGraphs / s.graphs.count}
	}
	// A layer's run ends with each step, so a step's is longer. Several steps together make no longer run than one does.
	longest := s.reach(slices.MaxFunc(cuts, func(a, b *cut) int { return cmp.Compare(s.reach(a), s.reach(b)) }))
	cuts = slices.DeleteFunc(cuts, func(c *cut) bool { return 10*s.reach(c) < 9*longest })
	shortest := slices.MinFunc(cuts, func(a, b *cut) int { return cmp.Compare(a.period, b.period) }).period
	cuts = slices.DeleteFunc(cuts, func(c *cut) bool { return 4*c.period > 5*shortest })
	if cuts[0].graph {
		return cuts[0]
	}
	return earliest(cuts)
}

// regularCuts returns the cuts whose runs cover half of the kernels. That of graphs comes first.
func (s *search) regularCuts() (cuts []*cut) {
	consider := func(a *anchor, firstOfName int64) {
		c := &cut{*a, a.first, a.longest.period()}
		if a.count == 2 && a.first-a.run.length == firstOfName { // Of three steps, the first lacks the pair.
			c.longest, c.period, c.covered = a.run, a.run.length, a.run.length
		}
		if c.longest.start-c.period == firstOfName && firstOfName < c.first { // The first step has no kernel before it.
			c.from, c.count, c.covered = firstOfName, c.count+1, c.covered+c.period
			c.longest = run{firstOfName, c.longest.length + c.period, c.longest.segments + 1}
		}
		if c.period > 0 && 2*(c.covered+s.reach(c)-c.longest.length) >= s.length {
			cuts = append(cuts, c)
		}
	}
	consider(&s.graphs, s.graphs.first)
	for _, anchors := range s.byName {
		for i := range anchors {
			consider(&anchors[i], anchors[0].first)
		}
	}
	return cuts
}

// reach returns the length of a cut's longest run, with the step that its last occurrence begins.
func (s *search) reach(c *cut) int64 { return min(c.longest.length+c.period, s.length-c.longest.start) }

// earliest chooses among cuts that differ only in where a step begins. Most occur once in each step and nowhere else,
// so the first of those lies in the first step, however irregular that is. Another cut may be regular from earlier on.
func earliest(cuts []*cut) *cut {
	votes := map[int64]int{}
	for _, c := range cuts {
		votes[c.count]++
	}
	usual := slices.MinFunc(cuts, func(a, b *cut) int {
		return cmp.Or(cmp.Compare(votes[b.count], votes[a.count]), cmp.Compare(a.from, b.from))
	})
	regular := slices.MinFunc(cuts, func(a, b *cut) int { return cmp.Compare(a.longest.start, b.longest.start) })
	if regular.longest.start < usual.from {
		regular.from = regular.longest.start
		return regular
	}
	return usual
}
