package hipwork

import (
	"slices"
	"unsafe"

	"wavetap/core/internal/protocol/graph"
)

// A shape is what HIP tells of a graph's structure. Its nodes are of all types, in the order of hipGraphGetNodes.
type shape struct {
	size    int32
	edges   []graph.Edge // They are never changed in place.
	unknown bool         // It may not be that of the graph which runs.
}

const kernelType, copyType, childType = 0, 1, 4 // hipGraphNodeType, from HIP 6 on.

var nodeKinds = map[uint32]graph.Kind{kernelType: graph.Kernel, copyType: graph.Copy, 2: graph.Fill, 12: graph.Copy, 13: graph.Copy}

func (c call) nodeType(handle uintptr) uint32 {
	nodeType := new(^uint32(0))
	ask(c.runtime, "hipGraphNodeGetType", handle, uintptr(unsafe.Pointer(nodeType)))
	return *nodeType
}

func (c call) listNodes(handle uintptr) []uintptr {
	count := new(uintptr)
	if !ask(c.runtime, "hipGraphGetNodes", handle, 0, uintptr(unsafe.Pointer(count))) || *count == 0 {
		return nil
	}
	handles := make([]uintptr, *count)
	ask(c.runtime, "hipGraphGetNodes", handle, uintptr(unsafe.Pointer(&handles[0])), uintptr(unsafe.Pointer(count)))
	return handles
}

func (c call) listEdges(handle uintptr, places map[uintptr]int32) []graph.Edge {
	count := new(uintptr)
	if !ask(c.runtime, "hipGraphGetEdges", handle, 0, 0, uintptr(unsafe.Pointer(count))) || *count == 0 {
		return nil
	}
	from, to, edges := make([]uintptr, *count), make([]uintptr, *count), make([]graph.Edge, *count)
	ask(c.runtime, "hipGraphGetEdges", handle, uintptr(unsafe.Pointer(&from[0])), uintptr(unsafe.Pointer(&to[0])), uintptr(unsafe.Pointer(count)))
	for i := range edges {
		edges[i] = graph.Edge{From: places[from[i]] - 1, To: places[to[i]] - 1}
	}
	return slices.DeleteFunc(edges, func(e graph.Edge) bool { return e.From < 0 || e.To < 0 })
}

// read asks HIP for the edges and kernels of a graph that is not executable, and returns its mirror.
func (g *graphs) read(c call, handle uintptr) *mirror {
	m, handles := g.at(handle), c.listNodes(handle)
	places := make(map[uintptr]int32, len(handles))
	for i, h := range handles {
		places[h] = int32(i + 1)
		if known := g.nodes[h]; (known == nil || known.owner != m) && c.major() >= 6 {
			g.discover(c, handle, h)
		}
	}
	m.size, m.edges = int32(len(handles)), c.listEdges(handle, places)
	names, parameters := map[uintptr]uint64{}, new(kernelParameters)
	for _, n := range m.nodes {
		n.listed = places[n.handle]
		switch {
		case n.listed == 0:
		case n.kind == graph.Kernel && ask(c.runtime, "hipGraphKernelNodeGetParams", n.handle, uintptr(unsafe.Pointer(parameters))):
			n.signature = c.signature(*parameters, names)
		case n.child != nil && g.byHandle[n.child.exposed] == n.child:
			g.read(c, n.child.exposed)
		}
	}
	return m
}

// discover adds a node that was made by a function which is not followed. Its origin is not known.
func (g *graphs) discover(c call, owner, handle uintptr) {
	nodeType, child := c.nodeType(handle), new(uintptr)
	if kind := nodeKinds[nodeType]; kind != graph.Other {
		g.add(owner, &node{kind: kind, handle: handle})
	} else if nodeType == childType && ask(c.runtime, "hipGraphChildGraphNodeGetGraph", handle, uintptr(unsafe.Pointer(child))) {
		g.begin(c, *child)
		g.at(*child).exposed = *child
		g.add(owner, &node{child: g.at(*child), handle: handle})
	}
}

// like reports whether a graph was built exactly as an old one was. Otherwise it is not known which of the old
// nodes HIP gives the parameters of which new one: releases pair them in different orders, and check little.
func (g *mirror) like(old *mirror) bool {
	return !old.unknown && g.size == old.size && slices.Equal(g.edges, old.edges) &&
		slices.EqualFunc(g.nodes, old.nodes, func(a, b *node) bool {
			return a.kind == b.kind && a.listed == b.listed && (a.child == nil || a.child.like(b.child))
		})
}

// kernelParameters is hipKernelNodeParams.
type kernelParameters struct {
	block    [3]uint32
	_        uintptr
	function uintptr // A host stub, or a hipFunction_t.
	grid     [3]uint32
	_        [2]uintptr
}

// signature describes a kernel node. names is a cache of Signature.Name by function.
func (c call) signature(p kernelParameters, names map[uintptr]uint64) graph.Signature {
	if _, known := names[p.function]; !known {
		name := c.runtime.Text("hipKernelNameRefByPtr", p.function, 0)
		if name == "" { // HIP too takes whatever is not a stub for a hipFunction_t.
			name = c.runtime.Text("hipKernelNameRef", p.function)
		}
		names[p.function] = graph.HashName(name)
	}
	return graph.Signature{Name: names[p.function], Workgroups: p.grid, Workgroup: p.block}
}
