// Package graph defines how the agent describes an executable HIP graph to the collector. It is no stable format.
package graph

import (
	"bytes"
	"encoding/gob"
	"errors"
	"hash/fnv"
	"slices"
)

// Graph is an executable graph, with the nodes of its child graphs in their place.
type Graph struct {
	Number  int32  // From 1, in the order in which the process instantiated its graphs.
	Nodes   []Node // None if they are not known.
	Edges   []Edge
	Origins []Origin
}

// Kind says what work a node gives the GPU.
type Kind uint8

// The kinds of node. HIP makes a copy or a fill with any number of its own kernels, or with none.
const (
	Other Kind = iota // An event, a host function, a disabled node, or the start or the end of a child graph.
	Kernel
	Copy
	Fill
)

// Node is one node. Number and Origin mean nothing if its kind is Other.
type Node struct {
	Kind      Kind
	Number    int32 // Kernels, copies and fills count from 0, in the order in which they were added.
	Origin    int32 // An index into Graph.Origins.
	Signature Signature
}

// Edge says that one node runs before another. Both are indices into Graph.Nodes.
type Edge struct{ From, To int32 }

// Signature is what both a kernel node and its dispatch show.
type Signature struct {
	Name       uint64    // See HashName.
	Workgroups [3]uint32 // Whole ones. HIP does not tell of a node's last, partial workgroup.
	Workgroup  [3]uint32
}

// HashName returns the Signature.Name of a kernel's mangled name.
func HashName(mangled string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(mangled))
	return h.Sum64()
}

// Origin says where the program captured or added a node. Its zero value means that this is not known.
type Origin struct {
	Known    bool
	Range    []string // The pushed ranges that were open, outermost first.
	Inside   []string // Those that were pushed after the graph was begun.
	Line     string   // The Python line, as FILE:LINE.
	Operator string

	OperatorID, Generation uint64 // As in wire.Caller.
}

// Encode returns what Decode reads.
func (g *Graph) Encode() []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(g) // It holds only numbers and strings.
	return b.Bytes()
}

// Decode returns a graph whose indices are all valid.
func Decode(encoded []byte) (*Graph, error) {
	g := new(Graph)
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(g); err != nil {
		return nil, err
	}
	outside := func(i int32, length int) bool { return i < 0 || int(i) >= length }
	if slices.ContainsFunc(g.Edges, func(e Edge) bool { return outside(e.From, len(g.Nodes)) || outside(e.To, len(g.Nodes)) }) ||
		slices.ContainsFunc(g.Nodes, func(n Node) bool { return n.Kind != Other && outside(n.Origin, len(g.Origins)) }) {
		return nil, errors.New("an index of the graph is out of range")
	}
	return g, nil
}
