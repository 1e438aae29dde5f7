package graphnodes

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wavetap/core/internal/protocol/graph"
)

// look makes a fill of "F", a copy of "C", nothing of ".", and a kernel of any other letter.
func look(letter byte) Dispatch {
	if kind, special := map[byte]graph.Kind{'F': graph.Fill, 'C': graph.Copy, '.': graph.Other}[letter]; special {
		return Dispatch{Kind: kind}
	}
	return Dispatch{Kind: graph.Kernel, Signature: graph.Signature{Name: uint64(letter)}}
}

func build(letters string, edges ...graph.Edge) *graph.Graph {
	g := &graph.Graph{Edges: edges, Origins: []graph.Origin{{}}}
	for i := range len(letters) {
		d := look(letters[i])
		g.Nodes = append(g.Nodes, graph.Node{Kind: d.Kind, Number: int32(i), Signature: d.Signature})
	}
	return g
}

func TestMatches(t *testing.T) {
	for name, c := range map[string]struct{ nodes, edges, launch, queues, want string }{
		"a chain of one kernel":          {"aaa", "01 12", "aaa", "", "012"},
		"branches that differ":           {"abcd", "01 02 13 23", "acbd", "", "0213"},
		"twins, again and again":         {"aaaaaaa", "01 02 13 23 34 35 46 56", "aaaaaaa", "", "0??3??6"},
		"twins, one before the other":    {"xyzy", "01 23", "xyzy", "", "0123"},
		"twins on one queue":             {"xyzy", "01 23", "xzyy", "", "02??"},
		"twins on their parents' queues": {"xyzy", "01 23", "xzyy", "1221", "0231"},
		"a run that changes its queue":   {"ab", "01", "ab", "12", "01"},
		"an event between kernels":       {"a.a", "01 12", "aa", "", "02"},
		"a fill of two kernels":          {"aFaCaF", "01 12 23 34 45", "aFFaaF", "", "011245"},
		"copies in a row":                {"CCa", "01 12", "Ca", "", "?2"},
		"a kernel is missing":            {"aab", "01 12", "ab", "", ""},
		"a kernel too many":              {"ab", "01", "abc", "", ""},
		"against the edges":              {"ab", "01", "ba", "", ""},
		"a cycle":                        {"ab", "01 10", "ab", "", ""},
	} {
		g := build(c.nodes)
		for e := range strings.FieldsSeq(c.edges) {
			g.Edges = append(g.Edges, graph.Edge{From: int32(e[0] - '0'), To: int32(e[1] - '0')})
		}
		var launch []Dispatch
		for i := range len(c.launch) {
			if launch = append(launch, look(c.launch[i])); c.queues != "" {
				launch[i].Queue = int32(c.queues[i])
			}
		}
		got := ""
		for _, m := range New(g).Match(launch) {
			got += string("?0123456789"[m.Node+1])
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoOrderThatTheEdgesAllowGivesAWrongNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.StringMatching(`[aaabcFC.]{1,150}`).Draw(t, "nodes")
		g := build(letters)
		for v := 1; v < len(letters); v++ {
			for _, back := range rapid.SliceOfNDistinct(rapid.IntRange(1, v), 0, min(v, 2), rapid.ID).Draw(t, "parents") {
				g.Edges = append(g.Edges, graph.Edge{From: int32(v - back), To: int32(v)})
			}
		}
		m, queues := New(g), map[int32]int32{}
		var launch []Dispatch
		var truth []int32
		for len(queues) < len(letters) {
			done := func(v int32) bool { return queues[v] != 0 }
			ready := slices.DeleteFunc(slices.Clone(m.order), func(v int32) bool {
				return done(v) || slices.ContainsFunc(m.parents[v], func(parent int32) bool { return !done(parent) })
			})
			v := rapid.SampledFrom(ready).Draw(t, "next")
			if queues[v] = rapid.Int32Range(1, 3).Draw(t, "queue"); len(m.parents[v]) == 1 && len(m.children[m.parents[v][0]]) == 1 {
				queues[v] = queues[m.parents[v][0]]
			}
			d, count := look(letters[v]), 1
			if d.Queue = queues[v]; d.Kind != graph.Kernel {
				count = rapid.IntRange(0, 2).Draw(t, "pieces")
			}
			launch, truth = append(launch, slices.Repeat([]Dispatch{d}, count)...), append(truth, slices.Repeat([]int32{v}, count)...)
		}
		matches := m.Match(launch)
		for i, v := range truth {
			if got := matches[i].Node; got != v && got != -1 {
				t.Fatalf("dispatch %d is for node %d, and got %d", i, v, got)
			}
		}
	})
}

// BenchmarkFirstLaunch has 10,000 nodes of one kernel, which fork and join all the way.
func BenchmarkFirstLaunch(b *testing.B) {
	g := build(strings.Repeat("a", 10_000))
	for v := int32(0); v < 9999; v += 3 {
		g.Edges = append(g.Edges, graph.Edge{From: v, To: v + 1}, graph.Edge{From: v, To: v + 2},
			graph.Edge{From: v + 1, To: v + 3}, graph.Edge{From: v + 2, To: v + 3})
	}
	for b.Loop() {
		New(g).Match(slices.Repeat([]Dispatch{look('a')}, len(g.Nodes)))
	}
}
