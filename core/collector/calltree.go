package collector

import (
	"maps"
	"math"
	"path/filepath"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/wire"
)

// node is one path of calls on one thread.
type node struct {
	label      *label
	thread     int32
	children   []*node // As first called.
	byLabel    map[*label]*node
	latest     *node // The child that was called last.
	time       moments
	peak, page *moments // Of memory, if it is measured.
}

// scannedChildren is how many children a node has before they get a map.
const scannedChildren = 8

func (n *node) child(l *label) *node {
	if n.latest == nil || n.latest.label != l {
		n.latest = n.find(l)
	}
	return n.latest
}

func (n *node) find(l *label) *node {
	if child := n.byLabel[l]; child != nil {
		return child
	}
	for _, child := range n.children[:min(len(n.children), scannedChildren)] {
		if child.label == l {
			return child
		}
	}
	child := &node{label: l, thread: n.thread}
	if n.children = append(n.children, child); len(n.children) > scannedChildren {
		if n.byLabel == nil {
			n.byLabel = map[*label]*node{}
		}
		n.byLabel[l] = child
	}
	return child
}

func (n *node) addMemory(before, after wire.Memory) {
	if min(before.Peak, before.Now, after.Peak, after.Now) <= 0 {
		return
	}
	if n.peak == nil {
		n.peak, n.page = new(moments), new(moments)
	}
	n.peak.add(after.Peak - before.Peak)
	n.page.add(after.Now - before.Now)
}

// moments sum up some values. Squares are of the distance from the first, which keeps their precision.
type moments struct {
	count, sum, min, max, first int64
	squares                     float64
}

func (m *moments) add(value int64) {
	if m.count == 0 {
		m.first, m.min, m.max = value, value, value
	}
	distance := float64(value - m.first)
	m.count, m.sum, m.squares = m.count+1, m.sum+value, m.squares+distance*distance
	m.min, m.max = min(m.min, value), max(m.max, value)
}

func (m *moments) variance() float64 {
	if m.count < 2 {
		return 0
	}
	n := float64(m.count)
	distances := float64(m.sum) - n*float64(m.first)
	return math.Max(0, (m.squares-distances*distances/n)/(n-1))
}

func (m *moments) columns() (sum, least, most arrowout.Maybe[int64], variance arrowout.Maybe[float64]) {
	if m == nil {
		return
	}
	return arrowout.Some(m.sum), arrowout.Some(m.min), arrowout.Some(m.max), arrowout.Some(m.variance())
}

// callTree hangs each thread under the call that made it, and yields the nodes depth first.
func (p *process) callTree(yield func(arrowout.CallNode) bool) {
	if len(p.row.Command) > 0 && p.row.Command[0] != "" {
		p.probes.labels[wire.RegionProgram].name = filepath.Base(p.row.Command[0])
	}
	type visit struct {
		*node
		parent arrowout.Maybe[int32]
		depth  int32
	}
	var pending []visit
	made := map[*node][]*node{}
	for _, index := range slices.Sorted(maps.Keys(p.probes.roots)) {
		// A thread is made by an earlier one; anything else could form a cycle.
		if root, creator := p.probes.roots[index], p.probes.creators[index]; creator != nil && creator.thread < index {
			made[creator] = append(made[creator], root)
		} else {
			pending = append(pending, visit{node: root})
		}
	}
	slices.Reverse(pending)
	for id := int32(0); len(pending) > 0; id++ {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		row := arrowout.CallNode{
			Process: p.id, Thread: v.thread, Node: id, Parent: v.parent, Name: v.label.name, Depth: v.depth,
			Count: v.time.count, Total: v.time.sum, Self: v.time.sum, Min: v.time.min, Max: v.time.max,
			Variance: v.time.variance(),
		}
		row.PeakRSS, row.PeakRSSMin, row.PeakRSSMax, row.PeakRSSVariance = v.peak.columns()
		row.PageRSS, row.PageRSSMin, row.PageRSSMax, row.PageRSSVariance = v.page.columns()
		for _, child := range slices.Backward(append(slices.Clip(v.children), made[v.node]...)) {
			if pending = append(pending, visit{child, arrowout.Some(id), v.depth + 1}); child.thread == v.thread {
				row.Self -= child.time.sum
			}
		}
		if !yield(row) {
			return
		}
	}
}
