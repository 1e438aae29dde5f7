package hipwork

import (
	"slices"

	"wavetap/core/internal/protocol/graph"
)

// flattened is what the launches of an executable graph need.
type flattened struct {
	started Started
	toldTo  uint16 // The generation of the last recording that was given its description.
}

// flat returns the flattened form of an executable graph. The caller holds the lock.
func (g *graphs) flat(handle uintptr) (*mirror, *flattened) {
	m := g.byHandle[handle]
	if m == nil { // It was instantiated by a function that is not followed, so it has no number either.
		return &mirror{}, &flattened{}
	} else if m.flat == nil {
		m.flat = &flattened{}
		if g.haveCopies.Load() {
			_, m.flat.started = m.flatten()
		}
	}
	return m, m.flat
}

// Describe returns an executable graph as it is now, or nil if the recording of that generation has that already.
func (f *Follower) Describe(handle uintptr, generation uint16) *graph.Graph {
	f.graphs.Lock()
	defer f.graphs.Unlock()
	m, flat := f.graphs.flat(handle)
	if flat.toldTo == generation {
		return nil
	}
	flat.toldTo = generation
	described, _ := m.flatten()
	return described
}

func (g *graphs) launch(handle uintptr) Started {
	g.Lock()
	defer g.Unlock()
	_, flat := g.flat(handle)
	return flat.started
}

// A flattener puts the nodes of child graphs in their place.
type flattener struct {
	graph.Graph
	started  Started
	stream   uintptr // That of the first copy.
	numbered int32
	unknown  bool
	origins  map[[2]*graph.Origin]int32 // By the origins of a node and of the child graph around it.
}

// flatten describes a graph, and lists its copies. They have an order if they were captured from one stream.
func (g *mirror) flatten() (*graph.Graph, Started) {
	f := flattener{Graph: graph.Graph{Number: g.number}, started: Started{Ordered: true}, origins: map[[2]*graph.Origin]int32{}}
	if f.add(g, nil); f.unknown {
		return &graph.Graph{Number: g.number}, Started{Copies: f.started.Copies, Ordered: f.started.Ordered}
	}
	return &f.Graph, f.started
}

func (f *flattener) add(g *mirror, around *graph.Origin) {
	f.unknown = f.unknown || g.unknown
	first := int32(len(f.Nodes))
	f.Nodes = append(f.Nodes, make([]graph.Node, g.size)...)
	ends := map[int32]int32{} // The node that follows a child graph's own, by the index of the node that precedes them.
	for _, n := range g.nodes {
		index := first + n.listed - 1
		if n.child != nil {
			ends[index] = f.addChild(n, index, around)
			continue
		}
		if n.listed != 0 {
			if !n.disabled {
				f.Nodes[index] = graph.Node{Kind: n.kind, Number: f.numbered, Origin: f.origin(around, n.origin), Signature: n.signature}
			}
			f.numbered++
		}
		if n.Bytes != 0 && !n.disabled {
			f.addCopy(n, index, around != nil)
		}
	}
	for _, e := range g.edges {
		e.From, e.To = first+e.From, first+e.To
		if end, isChild := ends[e.From]; isChild {
			e.From = end
		}
		f.Edges = append(f.Edges, e)
	}
}

// addChild puts a child graph's nodes between the node at an index and a new one, whose index it returns.
func (f *flattener) addChild(n *node, index int32, around *graph.Origin) (end int32) {
	f.unknown = f.unknown || n.listed == 0
	first, firstEdge := int32(len(f.Nodes)), len(f.Edges)
	f.add(n.child, new(nested(around, n.origin)))
	end = int32(len(f.Nodes))
	f.Nodes, f.Edges = append(f.Nodes, graph.Node{}), append(f.Edges, graph.Edge{From: index, To: end})
	preceded, followed := make([]bool, end-first), make([]bool, end-first)
	for _, e := range f.Edges[firstEdge : len(f.Edges)-1] {
		if !f.unknown {
			followed[e.From-first], preceded[e.To-first] = true, true
		}
	}
	for i := range end - first {
		if !preceded[i] {
			f.Edges = append(f.Edges, graph.Edge{From: index, To: first + i})
		}
		if !followed[i] {
			f.Edges = append(f.Edges, graph.Edge{From: first + i, To: end})
		}
	}
	return end
}

func (f *flattener) addCopy(n *node, index int32, inChild bool) {
	if len(f.started.Copies) == 0 {
		f.stream = n.stream
	}
	if n.listed == 0 {
		index = -1
	}
	f.started.Copies, f.started.Nodes = append(f.started.Copies, n.Copy), append(f.started.Nodes, index)
	f.started.Ordered = f.started.Ordered && !inChild && n.stream != 0 && n.stream == f.stream
}

func (f *flattener) origin(around, own *graph.Origin) int32 {
	key := [2]*graph.Origin{around, own}
	if _, known := f.origins[key]; !known {
		f.origins[key], f.Origins = int32(len(f.Origins)), append(f.Origins, nested(around, own))
	}
	return f.origins[key]
}

// nested returns the origin of a node in a child graph, which is also inside the ranges in which the child was added.
// Either origin may be nil.
func nested(around, own *graph.Origin) (o graph.Origin) {
	if own != nil {
		o = *own
	}
	if around != nil {
		o.Inside = slices.Concat(around.Inside, o.Inside)
	}
	return o
}
