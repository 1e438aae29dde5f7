package hipwork

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/internal/protocol/graph"
)

// graphs mirrors the program's graphs. HIP cannot be asked about them at launch: it does not know where a node came
// from, hipGraphMemcpyNodeGetParams tells nothing of a linear copy, and an executable graph cannot be read at all.
type graphs struct {
	haveCopies atomic.Bool

	sync.Mutex
	byHandle     map[uintptr]*mirror // Executable graphs too.
	nodes        map[uintptr]*node   // The nodes of the graphs that are not executable.
	instantiated int32
}

// A mirror is one graph.
type mirror struct {
	nodes   []*node // In the order in which they were added.
	shape           // As of the last time that HIP was asked.
	exposed uintptr // A child graph's handle, once the program has asked for it.
	origins origins

	// These are only in an executable graph.
	number   int32
	byHandle map[uintptr]*node // It is edited through the nodes of its source.
	flat     *flattened        // Nil if it was edited since.
}

// A node is a kernel, a copy, a fill or a child graph.
type node struct {
	kind graph.Kind // Other for a child graph.
	Copy
	signature graph.Signature
	child     *mirror
	origin    *graph.Origin // Nil if it is not known.
	owner     *mirror       // The graph that lists it, if it is in graphs.nodes.
	handle    uintptr       // 0 if HIP has not told it.
	stream    uintptr       // The stream that it was captured from, or 0.
	listed    int32         // Its place in hipGraphGetNodes, from 1; 0 if that is not known.
	disabled  bool
}

// editOf returns what a function does to graphs, or nil.
func editOf(name string) func(*graphs, call) {
	switch kind := kindOf(name); {
	case kind != graph.Other && strings.Contains(name, "GraphAdd"):
		return func(g *graphs, c call) { g.addNode(c, kind) }
	case kind == graph.Copy && strings.Contains(name, "SetParams"):
		return (*graphs).setCopy
	case strings.HasPrefix(name, "hipGraphInstantiate"):
		return (*graphs).instantiate
	}
	return edits[name]
}

// kindOf returns the kind of node that a function's name speaks of.
func kindOf(name string) graph.Kind {
	switch {
	case strings.Contains(name, "Memcpy"):
		return graph.Copy
	case strings.Contains(name, "Memset"):
		return graph.Fill
	case strings.Contains(name, "Kernel"):
		return graph.Kernel
	}
	return graph.Other
}

var edits = map[string]func(*graphs, call){
	"hipStreamBeginCapture":               (*graphs).beginCapture,
	"hipStreamBeginCaptureToGraph":        (*graphs).beginCapture,
	"hipStreamEndCapture":                 func(*graphs, call) {}, // The probe counts it.
	"hipGraphAddNode":                     (*graphs).addAny,
	"hipGraphAddChildGraphNode":           (*graphs).addChild,
	"hipGraphCreate":                      func(g *graphs, c call) { g.begin(c, c.result()) },
	"hipGraphDestroy":                     func(g *graphs, c call) { g.forget(c.word(0)) },
	"hipGraphExecDestroy":                 func(g *graphs, c call) { g.forget(c.word(0)) },
	"hipGraphDestroyNode":                 (*graphs).destroyNode,
	"hipGraphClone":                       (*graphs).clone,
	"hipGraphChildGraphNodeGetGraph":      (*graphs).exposeChild,
	"hipGraphNodeSetParams":               (*graphs).setAny,
	"hipGraphExecNodeSetParams":           (*graphs).setAny,
	"hipGraphExecKernelNodeSetParams":     func(g *graphs, c call) { g.setKernel(c, c.word(c.described)) },
	"hipGraphExecChildGraphNodeSetParams": (*graphs).setChild,
	"hipGraphExecUpdate":                  (*graphs).update,
	"hipGraphNodeSetEnabled":              (*graphs).enable,
}

// at returns the graph that has a handle, which is made if it is new.
func (g *graphs) at(handle uintptr) *mirror {
	if g.byHandle[handle] == nil {
		g.byHandle[handle] = &mirror{}
	}
	return g.byHandle[handle]
}

// begin starts an empty graph.
func (g *graphs) begin(c call, handle uintptr) {
	g.forget(handle)
	g.at(handle).origins.begin(c)
}

func (g *graphs) add(handle uintptr, n *node) {
	if n.kind == graph.Copy {
		g.haveCopies.Store(true)
	}
	n.owner = g.at(handle)
	n.owner.nodes = append(n.owner.nodes, n)
	if n.handle != 0 {
		g.nodes[n.handle] = n
	}
}

// forget drops a graph. It is called for a new graph too, since HIP destroys some graphs without a call
// and reuses their handles.
func (g *graphs) forget(handle uintptr) {
	if old := g.byHandle[handle]; old != nil {
		delete(g.byHandle, handle)
		for _, n := range old.nodes {
			g.forgetNode(n)
		}
	}
}

func (g *graphs) forgetNode(n *node) {
	if g.nodes[n.handle] == n {
		delete(g.nodes, n.handle)
	}
	if n.child != nil && g.byHandle[n.child.exposed] == n.child {
		g.forget(n.child.exposed)
	}
}

// snapshot returns a copy of the graph, which later edits leave alone.
func (g *mirror) snapshot(keepHandles bool) *mirror {
	to := &mirror{shape: g.shape}
	for _, n := range g.nodes {
		own := *n
		own.owner = to
		if n.child != nil {
			own.child = n.child.snapshot(false)
		}
		if !keepHandles {
			own.handle = 0
		}
		to.nodes = append(to.nodes, &own)
	}
	return to
}

func (g *graphs) addNode(c call, kind graph.Kind) {
	handle := c.argument("graph", "hGraph")
	n := &node{kind: kind, handle: c.result(), origin: g.at(handle).origins.of(c)}
	if kind == graph.Copy {
		n.Copy = c.single()
	}
	g.add(handle, n)
}

func (g *graphs) addChild(c call) {
	handle := c.argument("graph")
	g.add(handle, &node{child: g.childOf(c), handle: c.result(), origin: g.at(handle).origins.of(c)})
}

// addAny and setAny take hipGraphNodeParams, which may describe a node of any type.
func (g *graphs) addAny(c call) {
	if nodeType := element[uint32](c.word(c.described), 0); nodeType == childType {
		g.addChild(c)
	} else if kind := nodeKinds[nodeType]; kind != graph.Other {
		g.addNode(c, kind)
	}
}

func (g *graphs) setAny(c call) {
	const union = 16 // Its offset.
	switch element[uint32](c.word(c.described), 0) {
	case kernelType:
		g.setKernel(c, c.word(c.described)+union)
	case copyType:
		g.setCopy(c)
	case childType:
		g.setChild(c)
	}
}

// childOf returns a snapshot of the graph that a call makes a child. HIP clones its nodes, so their handles are unknown.
func (g *graphs) childOf(c call) *mirror {
	if c.described >= 0 {
		return g.read(c, element[uintptr](c.word(c.described), 2)).snapshot(false)
	}
	return g.read(c, c.argument("childGraph")).snapshot(false)
}

// edited returns the node that a call edits, if it is known.
func (g *graphs) edited(c call) *node {
	handle, executable := c.argument("node", "hNode"), c.argument("hGraphExec", "graphExec")
	if executable == 0 {
		return g.nodes[handle]
	} else if known := g.byHandle[executable]; known != nil {
		known.flat = nil
		return known.byHandle[handle]
	}
	return nil
}

func (g *graphs) setKernel(c call, parameters uintptr) {
	if n := g.edited(c); n != nil {
		n.signature = c.signature(element[kernelParameters](parameters, 0), map[uintptr]uint64{})
	}
}

// setCopy edits a copy. If the node is unknown, each copy that could be that node becomes unknown too.
func (g *graphs) setCopy(c call) {
	if n := g.edited(c); n != nil {
		n.Copy = c.single()
		return
	}
	executable := c.argument("hGraphExec", "graphExec")
	for handle, known := range g.byHandle {
		if handle == executable || executable == 0 && known.byHandle == nil {
			known.doubt(executable != 0)
		}
	}
}

func (g *mirror) doubt(childrenToo bool) {
	for _, n := range g.nodes {
		if n.child != nil && childrenToo {
			n.child.doubt(true)
		} else if n.handle == 0 && n.kind == graph.Copy {
			n.Copy = Copy{Bytes: -1}
		}
	}
}

func (g *graphs) setChild(c call) {
	if n := g.edited(c); n != nil && n.child != nil {
		fresh := g.childOf(c)
		fresh.unknown = !fresh.like(n.child)
		n.child = fresh
	}
}

func (g *graphs) enable(c call) {
	if n := g.edited(c); n != nil {
		n.disabled = uint32(c.argument("isEnabled")) == 0
	}
}

func (g *graphs) destroyNode(c call) {
	if n := g.edited(c); n != nil {
		n.owner.nodes = slices.DeleteFunc(n.owner.nodes, func(other *node) bool { return other == n })
		g.forgetNode(n)
	}
}

// exposeChild learns the handles of a child graph and of its nodes, through which the program may now edit it.
// HIP lists the nodes of a clone as it listed those of the original.
func (g *graphs) exposeChild(c call) {
	parent, handle := g.edited(c), element[uintptr](c.argument("pGraph"), 0)
	if parent == nil || parent.child == nil || parent.child.exposed == handle {
		return
	}
	g.forget(handle)
	parent.child.exposed, g.byHandle[handle] = handle, parent.child
	parent.child.origins.begin(c)
	if handles := c.listNodes(handle); len(handles) == int(parent.child.size) {
		for _, n := range parent.child.nodes {
			if n.listed != 0 {
				n.handle, g.nodes[handles[n.listed-1]] = handles[n.listed-1], n
			}
		}
	}
}

func (g *graphs) clone(c call) {
	clone, found := c.result(), new(uintptr)
	g.begin(c, clone)
	for _, n := range g.read(c, c.argument("originalGraph")).snapshot(true).nodes {
		*found = 0
		if n.handle != 0 {
			ask(c.runtime, "hipGraphNodeFindInClone", uintptr(unsafe.Pointer(found)), n.handle, clone)
		}
		n.handle = *found
		g.add(clone, n)
	}
}

func (g *graphs) instantiate(c call) {
	executable := g.read(c, c.argument("graph")).snapshot(true)
	g.instantiated++
	executable.number = g.instantiated
	g.install(c.result(), executable)
}

func (g *graphs) install(handle uintptr, executable *mirror) {
	executable.byHandle = map[uintptr]*node{}
	for _, n := range executable.nodes {
		executable.byHandle[n.handle] = n
	}
	g.byHandle[handle] = executable
}

// update gives an executable graph the parameters of a graph that was built alike. Its nodes keep their handles.
func (g *graphs) update(c call) {
	handle, fresh := c.argument("hGraphExec"), g.read(c, c.argument("hGraph")).snapshot(true)
	old := g.at(handle)
	fresh.number, fresh.unknown = old.number, !fresh.like(old)
	if len(old.nodes) == len(fresh.nodes) {
		for i, n := range fresh.nodes {
			n.handle, n.disabled = old.nodes[i].handle, old.nodes[i].disabled
		}
	}
	g.install(handle, fresh)
}

// capturing returns the graph into which a call's stream is being captured, or 0; and its latest node, if it has one.
func (c call) capturing() (graph, latest uintptr) {
	const active = 1 // hipStreamCaptureStatusActive
	stream := uintptr(c.followed.Captured)
	if stream == 0 {
		return 0, 0
	}
	info := new(struct{ status, id, graph, nodes, count uintptr })
	if !ask(c.runtime, "hipStreamGetCaptureInfo_v2", stream, uintptr(unsafe.Pointer(&info.status)), uintptr(unsafe.Pointer(&info.id)),
		uintptr(unsafe.Pointer(&info.graph)), uintptr(unsafe.Pointer(&info.nodes)), uintptr(unsafe.Pointer(&info.count))) || info.status != active {
		return 0, 0
	}
	if info.count == 1 {
		latest = element[uintptr](info.nodes, 0)
	}
	return info.graph, latest
}

func (g *graphs) beginCapture(c call) {
	if c.name == "hipStreamBeginCaptureToGraph" {
		g.at(c.argument("graph")).origins.begin(c)
	} else if handle, _ := c.capturing(); handle != 0 {
		g.begin(c, handle)
	}
}

// capture adds a call's nodes to the graph that its stream is captured into, and reports whether it did.
// HIP runs some functions at once even during a capture; those leave no new node.
func (g *graphs) capture(c call) bool {
	handle, latest := c.capturing()
	if latest == 0 || c.major() >= 6 && nodeKinds[c.nodeType(latest)] != c.adds {
		return false
	}
	copies := []Copy{{}}
	if c.adds == graph.Copy {
		copies = c.copies(nil)
	}
	g.Lock()
	defer g.Unlock()
	if known := g.nodes[latest]; known != nil && known.owner == g.byHandle[handle] {
		return false
	}
	for i, one := range copies {
		n := &node{kind: c.adds, Copy: one, stream: uintptr(c.followed.Captured), origin: g.at(handle).origins.of(c)}
		if i == len(copies)-1 {
			n.handle = latest
		}
		g.add(handle, n)
	}
	return true
}
