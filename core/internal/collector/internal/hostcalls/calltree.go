package hostcalls

import (
	"maps"
	"math"
	"path/filepath"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/wire"
)

// node is one path of calls on one thread.
type node struct {
	label      *label
	thread     int32
	children   []*node // In the order of their first calls.
	byLabel    map[*label]*node
	latest     *node // The child that was called last.
	time       moments
	peak, page *moments // The changes of peak and resident memory; nil unless memory is measured.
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
	n.children = append(n.children, child)
	if len(n.children) > scannedChildren {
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

// moments summarises some values. It sums the squares of their distances from the first, which keeps the precision.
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

// callTree yields the nodes depth first. Each thread's root is a child of the call that created the thread.
func (p *Process) callTree(yield func(arrowout.CallNode) bool) {
	if len(p.Row.Command) > 0 && p.Row.Command[0] != "" {
		p.labels[wire.RegionProgram].name = filepath.Base(p.Row.Command[0])
	}
	type visit struct {
		*node
		parent arrowout.Maybe[int32]
		depth  int32
	}
	var pending []visit
	made := map[*node][]*node{}
	for _, index := range slices.Sorted(maps.Keys(p.roots)) {
		// A thread's creator has a lower index. Accepting any other could make a cycle.
		if root, creator := p.roots[index], p.creators[index]; creator != nil && creator.thread < index {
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
			Process: p.ID, Thread: v.thread, Node: id, Parent: v.parent, Name: v.label.name, Depth: v.depth,
			Count: v.time.count, Total: v.time.sum, Self: v.time.sum, Min: v.time.min, Max: v.time.max,
			Variance: v.time.variance(),
		}
		row.PeakRSS, row.PeakRSSMin, row.PeakRSSMax, row.PeakRSSVariance = v.peak.columns()
		row.PageRSS, row.PageRSSMin, row.PageRSSMax, row.PageRSSVariance = v.page.columns()
		for _, child := range slices.Backward(append(slices.Clip(v.children), made[v.node]...)) {
			pending = append(pending, visit{child, arrowout.Some(id), v.depth + 1})
			if child.thread == v.thread {
				row.Self -= child.time.sum
			}
		}
		if !yield(row) {
			return
		}
	}
}
