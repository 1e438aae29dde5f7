package graphnodes

import (
	"math/bits"
	"slices"

	"wavetap/core/internal/protocol/graph"
)

// maxRounds limits the time of a search. Stopping early only leaves more nodes in doubt.
const maxRounds = 64

// A search narrows down, for each node, the span of places in a launch that its dispatches can have.
type search struct {
	*Matcher
	byQueue     bool
	classes     []*class
	classOf     []*class // By node; nil for graph.Other.
	first, last []int32  // By node.
	owner       []int32  // By place: 1 more than the node that is certain to have it.
	changed     bool
}

// A class is the nodes whose dispatches look alike, and the places of those dispatches.
type class struct {
	nodes, places []int32
	bits          uint64 // For relatives.
}

// from returns the index of the first of the class's places that is not before a place.
func (c *class) from(place int32) int {
	i, _ := slices.BinarySearch(c.places, place)
	return i
}

// newSearch returns nil unless the launch has as many dispatches of each signature as the graph has nodes.
func newSearch(m *Matcher, byQueue bool) *search {
	if len(m.order) < len(m.Nodes) {
		return nil
	}
	s := &search{
		Matcher: m, byQueue: byQueue, classOf: make([]*class, len(m.Nodes)), owner: make([]int32, len(m.dispatches)),
		first: make([]int32, len(m.Nodes)), last: slices.Repeat([]int32{int32(len(m.dispatches) - 1)}, len(m.Nodes)),
	}
	byLook := map[Dispatch]*class{}
	for v, n := range m.Nodes {
		if look := (Dispatch{Kind: n.Kind, Signature: n.Signature}); n.Kind != graph.Other {
			if byLook[look] == nil {
				byLook[look] = &class{}
				s.classes = append(s.classes, byLook[look])
			}
			s.classOf[v] = byLook[look]
			s.classOf[v].nodes = append(s.classOf[v].nodes, int32(v))
		}
	}
	for place, d := range m.dispatches {
		if c := byLook[Dispatch{Kind: d.Kind, Signature: d.Signature}]; c != nil {
			c.places = append(c.places, int32(place))
		} else if d.Kind == graph.Kernel {
			return nil
		}
	}
	if slices.ContainsFunc(s.classes, func(c *class) bool { return s.isKernel(c.nodes[0]) && len(c.nodes) != len(c.places) }) {
		return nil
	}
	return s
}

func (s *search) isKernel(v int32) bool { return s.Nodes[v].Kind == graph.Kernel }
func (s *search) inDoubt(v int32) bool  { return s.isKernel(v) && s.first[v] < s.last[v] }

// narrow reports whether each kernel node still has a place.
func (s *search) narrow() bool {
	if !s.settle() {
		return false
	} else if !slices.ContainsFunc(s.order, s.inDoubt) {
		return true
	}
	// A node comes after all its ancestors of the same class, and before all such descendants.
	backwards := slices.Clone(s.order)
	slices.Reverse(backwards)
	before, after := s.relatives(s.order, s.parents), s.relatives(backwards, s.children)
	for v, c := range s.classOf {
		if s.isKernel(int32(v)) {
			s.first[v], s.last[v] = max(s.first[v], c.places[before[v]]), min(s.last[v], c.places[len(c.places)-1-after[v]])
		}
	}
	return s.settle()
}

// relatives counts, for each kernel node, the nodes of its class that can be reached through the links. It follows
// 64 nodes at a time, each as a bit, so that it needs no table of all pairs.
func (s *search) relatives(order []int32, links [][]int32) []int {
	counts, reached := make([]int, len(order)), make([]uint64, len(order))
	for start := 0; start < len(order); start += 64 {
		clear(reached)
		for _, c := range s.classes {
			c.bits = 0
		}
		for i, v := range order[start:] {
			for _, linked := range links[v] {
				reached[v] |= reached[linked]
			}
			if c := s.classOf[v]; c != nil {
				counts[v] += bits.OnesCount64(reached[v] & c.bits)
				reached[v], c.bits = reached[v]|1<<i, c.bits|1<<i // These are 0 after the first 64.
			}
		}
	}
	return counts
}

// settle narrows the spans along the edges, in both directions, until they stay as they are.
func (s *search) settle() bool {
	s.changed = true
	for round := 0; s.changed && round < maxRounds; round++ {
		s.changed = false
		for _, v := range s.order {
			for _, parent := range s.parents[v] {
				s.first[v] = max(s.first[v], s.first[parent]+s.width(parent))
			}
			if !s.trim(v) {
				return false
			}
		}
		for _, v := range slices.Backward(s.order) {
			for _, child := range s.children[v] {
				if last := s.last[child] - s.width(child); last < s.last[v] {
					s.last[v], s.changed = last, true
				}
			}
			if !s.trim(v) {
				return false
			}
		}
	}
	return true
}

// width is how many dispatches a node is sure to have.
func (s *search) width(v int32) int32 {
	if s.isKernel(v) {
		return 1
	}
	return 0
}

// trim moves the ends of a kernel node's span to places that it can have, and reports whether there are any.
func (s *search) trim(v int32) bool {
	if !s.isKernel(v) {
		return true
	}
	c, queue := s.classOf[v], s.queueOf(v)
	barred := func(place int32) bool {
		return s.owner[place] != 0 && s.owner[place] != v+1 || queue >= 0 && s.dispatches[place].Queue != queue
	}
	i, j := c.from(s.first[v]), c.from(s.last[v]+1)-1
	for i <= j && barred(c.places[i]) {
		i++
	}
	for i <= j && barred(c.places[j]) {
		j--
	}
	if i > j {
		return false
	}
	s.changed = s.changed || c.places[i] != s.first[v] || c.places[j] != s.last[v] || i == j && s.owner[c.places[i]] == 0
	s.first[v], s.last[v] = c.places[i], c.places[j]
	if i == j {
		s.owner[c.places[i]] = v + 1
	}
	return true
}

// queueOf returns the queue that a kernel node shares with a neighbour whose place is certain, or -1.
func (s *search) queueOf(v int32) int32 {
	for _, neighbours := range [][]int32{s.parents[v], s.children[v]} {
		if !s.byQueue || len(neighbours) != 1 {
			continue
		}
		if other := neighbours[0]; (s.inOneRun(other, v) || s.inOneRun(v, other)) && s.first[other] == s.last[other] {
			return s.dispatches[s.first[other]].Queue
		}
	}
	return -1
}

// inOneRun reports whether HIP gives two kernel nodes one stream. It takes the nodes in the order in which they were
// added, so a child that is older than its parent may get a stream of its own.
func (s *search) inOneRun(parent, child int32) bool {
	return len(s.children[parent]) == 1 && len(s.parents[child]) == 1 && s.children[parent][0] == child &&
		s.isKernel(parent) && s.isKernel(child) && s.Nodes[parent].Number < s.Nodes[child].Number
}
