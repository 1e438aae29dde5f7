package gpu

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/graphnodes"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/graph"
	"wavetap/core/internal/protocol/wire"
)

// A launch that lacks some of its kernels waits so long for them, once those that it has have finished. They may be
// waiting for room in a queue, or they were never recorded. A launch that has none yet holds up no rows.
const patience, patienceIfEmpty = 2 * time.Second, time.Minute

// graphs gives the dispatches of each launch of a graph their nodes. Their rows wait until the launch is whole.
type graphs struct {
	*tracee.Process
	work     *work
	encoded  map[uint64][]byte              // The descriptions that are arriving, by handle.
	byHandle map[uint64]*graphnodes.Matcher // HIP reuses handles, so this grows no further than the program's graphs.
	open     map[uint64]*graphLaunch
	closed   recent[uint64, *int32]         // The number of each one's graph, for dispatches that come later still.
	latest   map[uint32]*graphnodes.Matcher // The graph that each thread launched last. Requests for its copies follow.
	looks    []graphnodes.Dispatch
	spare    []*pendingKernel
}

var unknownGraph = graphnodes.New(&graph.Graph{})

type graphLaunch struct {
	id, generation  uint64
	graph           *graphnodes.Matcher // Nil until the call has returned.
	rows            []*pendingKernel
	own, unfinished int   // How many of those are the program's, and how many have not finished.
	idleSince       int64 // 0 while it has work in flight.
}

func (gs *graphs) describe(r *wire.Graph, piece string) {
	delete(gs.byHandle, r.Handle)
	encoded := gs.encoded[r.Handle]
	if r.Offset > uint64(len(encoded)) {
		return
	}
	if encoded = append(encoded[:r.Offset], piece...); uint64(len(encoded)) < r.Total {
		gs.encoded[r.Handle] = encoded
		return
	}
	delete(gs.encoded, r.Handle)
	if described, err := graph.Decode(encoded); err == nil {
		gs.byHandle[r.Handle] = graphnodes.New(described)
	}
}

func (gs *graphs) launch(id uint64) *graphLaunch {
	if gs.open[id] == nil {
		gs.open[id], gs.spare = &graphLaunch{id: id, rows: gs.spare}, nil
	}
	return gs.open[id]
}

func (gs *graphs) launched(r *wire.GraphLaunch, _ string) {
	g := cmp.Or(gs.byHandle[r.Handle], unknownGraph)
	gs.latest[uint32(r.TID)] = g
	if gs.Traces(wire.TraceKernels) {
		gs.launch(r.ID).graph = g
	}
}

// add takes a dispatch of a launch. k is nil if its kernel is not known.
func (gs *graphs) add(o *wire.Origin, row *pendingKernel, k *kernel) {
	id := o.GraphLaunch
	l := gs.open[id]
	if l == nil {
		if number := gs.closed.get(id); number != nil {
			row.Graph = arrowout.NonZero(*number)
			return
		}
		l = gs.launch(id)
	}
	row.launch, row.look, l.generation = l, lookOf(&row.Kernel, k), uint64(o.Generation)
	l.rows, l.unfinished, l.idleSince = append(l.rows, row), l.unfinished+1, 0
	if row.look.Kind == graph.Kernel {
		l.own++
	}
}

func lookOf(row *arrowout.Kernel, k *kernel) graphnodes.Dispatch {
	look := graphnodes.Dispatch{Kind: graph.Kernel, Queue: row.Queue}
	switch {
	case k == nil:
	case !k.ofHIP:
		size := [3]uint32{uint32(row.WorkgroupX), uint32(row.WorkgroupY), uint32(row.WorkgroupZ)}
		whole := [3]uint32{row.GridX / max(size[0], 1), row.GridY / max(size[1], 1), row.GridZ / max(size[2], 1)}
		look.Signature = graph.Signature{Name: k.hash, Workgroups: whole, Workgroup: size}
	case strings.HasPrefix(k.Name, "__amd_rocclr_copy"):
		look.Kind = graph.Copy
	case strings.HasPrefix(k.Name, "__amd_rocclr_fill"):
		look.Kind = graph.Fill
	default:
		look.Kind = graph.Other
	}
	return look
}

// close fills in the rows of a launch, and writes those that have finished.
func (gs *graphs) close(l *graphLaunch) {
	delete(gs.open, l.id)
	g := cmp.Or(l.graph, unknownGraph)
	gs.closed.put(l.id, new(g.Number))
	// Dispatches that waited for room in a queue are recorded late, but have the time at which they were submitted.
	slices.SortStableFunc(l.rows, func(a, b *pendingKernel) int { return cmp.Compare(a.Enqueue, b.Enqueue) })
	gs.looks = gs.looks[:0]
	for _, row := range l.rows {
		gs.looks = append(gs.looks, row.look)
	}
	var matches []graphnodes.Match
	if g != unknownGraph {
		matches = g.Match(gs.looks)
	}
	var last labelled
	for i, row := range l.rows {
		row.Graph, row.launch = arrowout.NonZero(g.Number), nil
		if matches != nil && matches[i].Origin != nil {
			row.GraphNode = arrowout.Unless(matches[i].Node < 0, matches[i].Node)
			gs.label(&last, matches[i].Origin, &row.Range, &row.GraphRange, &row.Line)
			if o := matches[i].Origin; o.Operator != "" {
				inTrace := o.OperatorID != 0 && o.Generation == l.generation
				row.Operator, row.OperatorID = arrowout.Some(o.Operator), arrowout.Unless(!inTrace, int64(o.OperatorID))
			}
		}
		if row.finished {
			gs.work.writeKernel(row)
		}
	}
	gs.spare = l.rows[:0]
}

// labelled keeps the last range that label made, since neighbours in a launch often have the same.
type labelled struct {
	origin *graph.Origin
	names  []string
}

// label adds a node's origin to the columns that describe its launch.
func (gs *graphs) label(last *labelled, o *graph.Origin, ranges, graphRanges *[]string, line *arrowout.Maybe[string]) {
	if *ranges != nil && len(o.Inside) > 0 {
		if last.origin != o {
			*last = labelled{o, slices.Concat(*ranges, o.Inside)}
		}
		*ranges = last.names
	}
	if *graphRanges = o.Range; o.Known && o.Range == nil {
		*graphRanges = []string{}
	}
	if o.Line != "" && gs.Traces(wire.TraceLines) {
		*line = arrowout.Some(o.Line)
	}
}

// labelRequest fills in the row of a copy in a graph. The agent knows its node, which is 1 more than an index.
func (gs *graphs) labelRequest(row *arrowout.CopyRequest, tid uint32, node uint64) {
	g := cmp.Or(gs.latest[tid], unknownGraph)
	if row.Graph = arrowout.NonZero(g.Number); node-1 < uint64(len(g.Nodes)) && g.Nodes[node-1].Kind == graph.Copy {
		n := &g.Nodes[node-1]
		row.GraphNode = arrowout.Some(n.Number)
		gs.label(&labelled{}, &g.Origins[n.Origin], &row.Range, &row.GraphRange, &row.Line)
	}
}

// endDrain closes the launches that have returned and whose dispatches have finished. Until then more may come, since
// the number of HIP's own kernels is not known.
func (gs *graphs) endDrain() {
	now := wire.Now()
	for _, l := range inOrder(gs.open) {
		if l.unfinished > 0 || l.graph == nil {
			continue
		}
		l.idleSince = cmp.Or(l.idleSince, now)
		if idle := time.Duration(now - l.idleSince); l.own >= l.graph.Kernels || idle > patience && len(l.rows) > 0 || idle > patienceIfEmpty {
			gs.close(l)
		}
	}
	gs.closed.age()
}

// writeUnfinished writes the rows that have finished, and wait for the rest of their launch.
func (gs *graphs) writeUnfinished() {
	for _, l := range inOrder(gs.open) {
		if gs.Final {
			gs.close(l)
			continue
		}
		for _, row := range l.rows {
			if row.finished {
				gs.work.kernelRows.AddOpen(row.Kernel)
			}
		}
	}
}
