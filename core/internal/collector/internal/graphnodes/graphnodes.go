// Package graphnodes finds out which node of a HIP graph each dispatch of its launch is for.
//
// Releases of HIP order a graph's nodes, and spread them over streams, in different ways: by levels in 5, depth first
// in 6.3, and by segments later. This package imitates none of them. It relies on what they all do: the launching
// thread submits each kernel node once, after the nodes that it depends on, and keeps a run of nodes that neither forks
// nor joins on one stream. A dispatch gets a node only if no other node could take its place under those rules.
package graphnodes

import (
	"cmp"
	"slices"

	"wavetap/core/internal/protocol/graph"
)

// Dispatch is one of a launch's dispatches.
type Dispatch struct {
	Kind      graph.Kind      // Kernel if it is the program's. Otherwise, what HIP does with it.
	Signature graph.Signature // Only of a Kernel.
	Queue     int32
}

// Match is what is certain about a Dispatch.
type Match struct {
	Node   int32         // The graph.Node's Number, or -1.
	Origin *graph.Origin // What the origins of the nodes that it may be for have in common; nil if none is known.
}

// A Matcher matches the launches of one graph.
type Matcher struct {
	*graph.Graph
	Kernels int // How many of the program's kernels a launch has.

	order             []int32 // The nodes, each after its parents. It is short if the graph has a cycle.
	parents, children [][]int32

	// The latest launch. The next is nearly always the same.
	dispatches []Dispatch
	matches    []Match
}

// New returns the Matcher of a graph.
func New(g *graph.Graph) *Matcher {
	m := &Matcher{Graph: g, parents: make([][]int32, len(g.Nodes)), children: make([][]int32, len(g.Nodes))}
	waiting := make([]int, len(g.Nodes))
	for _, e := range g.Edges {
		m.parents[e.To], m.children[e.From] = append(m.parents[e.To], e.From), append(m.children[e.From], e.To)
		waiting[e.To]++
	}
	for v, n := range g.Nodes {
		if waiting[v] == 0 {
			m.order = append(m.order, int32(v))
		}
		if n.Kind == graph.Kernel {
			m.Kernels++
		}
	}
	for i := 0; i < len(m.order); i++ {
		for _, child := range m.children[m.order[i]] {
			if waiting[child]--; waiting[child] == 0 {
				m.order = append(m.order, child)
			}
		}
	}
	return m
}

// Match takes a launch's dispatches in the order of submission, and returns a Match for each, which must not be
// changed. It returns nil if they cannot be a whole launch of the graph.
func (m *Matcher) Match(dispatches []Dispatch) []Match {
	if !slices.Equal(dispatches, m.dispatches) {
		m.dispatches, m.matches = append(m.dispatches[:0], dispatches...), nil
		// A cooperative kernel leaves its stream's queue, so a launch that fails by the queues may still be whole.
		for _, byQueue := range []bool{true, false} {
			if s := newSearch(m, byQueue); s != nil && s.narrow() {
				m.matches = s.matches()
				break
			}
		}
	}
	return m.matches
}

// matches gives each dispatch to the nodes of its class whose spans reach it. Nodes whose spans overlap go together.
func (s *search) matches() []Match {
	matches := slices.Repeat([]Match{{Node: -1}}, len(s.dispatches))
	for _, c := range s.classes {
		nodes := slices.DeleteFunc(slices.Clone(c.nodes), func(v int32) bool { return s.first[v] > s.last[v] })
		slices.SortFunc(nodes, func(a, b int32) int { return cmp.Compare(s.first[a], s.first[b]) })
		for len(nodes) > 0 {
			n := s.Nodes[nodes[0]]
			match, first, last := Match{n.Number, &s.Origins[n.Origin]}, s.first[nodes[0]], s.last[nodes[0]]
			for nodes = nodes[1:]; len(nodes) > 0 && s.first[nodes[0]] <= last; nodes = nodes[1:] {
				match, last = Match{-1, common(match.Origin, &s.Origins[s.Nodes[nodes[0]].Origin])}, max(last, s.last[nodes[0]])
			}
			for i := c.from(first); i < len(c.places) && c.places[i] <= last; i++ {
				matches[c.places[i]] = match
			}
		}
	}
	return matches
}

// common returns what is true of a dispatch that may be for either of two nodes.
func common(a, b *graph.Origin) *graph.Origin {
	if a == b {
		return a
	}
	both := &graph.Origin{Known: a.Known && b.Known && slices.Equal(a.Range, b.Range)}
	if both.Known {
		both.Range = a.Range
	}
	shared := 0
	for shared < min(len(a.Inside), len(b.Inside)) && a.Inside[shared] == b.Inside[shared] {
		shared++
	}
	both.Inside = a.Inside[:shared]
	if a.Line == b.Line {
		both.Line = a.Line
	}
	if a.Operator == b.Operator {
		both.Operator = a.Operator
	}
	return both
}
