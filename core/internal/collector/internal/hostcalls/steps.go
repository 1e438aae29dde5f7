// Package hostcalls turns the records of function probes into the tables host_calls and call_tree.
package hostcalls

import (
	"fmt"
	"unsafe"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// maxCheckpointNodes is the largest call tree that a checkpoint holds. A larger one would slow the run.
const maxCheckpointNodes = 1 << 13

// Process follows the probed calls of one process.
type Process struct {
	*tracee.Process
	table    *Table
	rings    []*stepRing
	labels   []*label        // By function.
	roots    map[int32]*node // By thread index.
	creators map[int32]*node // The call that created each thread, by the thread's index.
	leftOut  int64           // How many threads were over the limit, and so were not profiled.
}

// A label is the name of a probed function. Functions with the same name share a node in the call tree.
type label struct {
	name     string
	position int32 // The position in Table.names, or unlisted.
}

// unlisted is the position of a label whose calls are not in host_calls.
const unlisted = -1

// Follow sets the handlers of a process's records of probes. Its calls go into the table.
func (h *Table) Follow(t *tracee.Process) *Process {
	p := &Process{
		Process: t, table: h, roots: map[int32]*node{}, creators: map[int32]*node{},
		labels: []*label{
			wire.RegionProgram: {"main", unlisted}, wire.RegionThread: {"start_thread", unlisted},
			wire.RegionCreate: {"pthread_create", unlisted},
		},
	}
	tracee.On(t, wire.KindLabel, "host_calls", p.label)
	tracee.On(t, wire.KindLeftOut, "threads", func(*wire.LeftOut, string) { p.leftOut++ })
	return p
}

// A stepRing is a ring of steps, each of which enters or leaves probed calls. It serves one thread after another.
type stepRing struct {
	*ring.Reader
	thread *arrowout.Thread
	open   []openCall
}

type openCall struct {
	node   *node
	start  int64
	memory wire.Memory
}

func (p *Process) label(r *wire.Label, name string) {
	if r.ID < wire.FirstFunction || r.ID >= wire.MaxFunctions {
		return
	}
	p.labels = append(p.labels, make([]*label, max(0, int(r.ID)+1-len(p.labels)))...)
	p.labels[r.ID] = p.table.label(name, !p.Pass.Host.TreeOnly)
}

var plainStep = wire.Head{Kind: wire.KindStep, Size: uint32(unsafe.Sizeof(wire.Step{}))}

// Attach takes a ring of steps, and returns the function that reads it up to a head.
func (p *Process) Attach(r *ring.Reader) func(head uint64) {
	s := &stepRing{Reader: r}
	p.rings = append(p.rings, s)
	return func(head uint64) { p.read(s, head) }
}

func (p *Process) read(s *stepRing, head uint64) {
	records, err := s.Take(head, &p.Scratch)
	for len(records) > 0 {
		var ok bool
		// Because the size is a constant, the CPU can begin on the next record before this one's head is loaded.
		if step, rest, whole := ring.Parse[wire.Step](records); whole && step.Head == plainStep {
			records, ok = rest, p.step(s, step, nil)
		} else {
			records, ok = p.readOther(s, records)
		}
		if !ok {
			records, err = nil, ring.ErrCorrupt
		}
	}
	if err != nil {
		p.Lose(wire.KindStep, 0, err.Error())
	}
}

// readOther takes one record that is not a plain step, and reports whether it was well-formed.
func (p *Process) readOther(s *stepRing, records []byte) (rest []byte, ok bool) {
	h, record, rest, _ := ring.Next(records)
	if step, text, ok := ring.Parse[wire.Step](record); ok && h.Kind == wire.KindStep {
		memory, _, ok := ring.Parse[wire.Memory](text)
		return rest, ok && p.step(s, step, memory)
	}
	if start, _, ok := ring.Parse[wire.ThreadStart](record); ok && h.Kind == wire.KindThreadStart {
		p.abandonCalls(s, wire.Now())
		s.thread, p.Seen.Host = p.StartThread(start), true
		return rest, true
	}
	if spawn, _, ok := ring.Parse[wire.Spawn](record); ok && h.Kind == wire.KindSpawn && len(s.open) > 0 {
		p.creators[int32(spawn.Index)] = s.open[len(s.open)-1].node
		return rest, true
	}
	return nil, false
}

// step closes the calls that a step has left, and opens the one that it enters. It reports whether the record was
// well-formed. memory is nil unless memory is measured.
func (p *Process) step(s *stepRing, r *wire.Step, memory *wire.Memory) bool {
	depth := int(r.Depth)
	if s.thread == nil || depth > len(s.open) || int(r.Function) >= len(p.labels) {
		return false
	}
	for len(s.open) > depth {
		if call := &s.open[len(s.open)-1]; memory != nil {
			call.node.addMemory(call.memory, *memory)
		}
		p.closeCall(s, r.Time, true)
	}
	l := p.labels[r.Function]
	if l == nil {
		return r.Function == wire.NoFunction
	}
	s.open = append(s.open, openCall{})
	call := &s.open[depth]
	call.start = r.Time
	if memory != nil {
		call.memory = *memory
	}
	if depth > 0 {
		call.node = s.open[depth-1].node.child(l)
	} else {
		call.node = &node{label: l, thread: s.thread.Index}
		s.thread.Start, p.roots[s.thread.Index] = arrowout.Some(r.Time), call.node
	}
	return true
}

func (p *Process) closeCall(s *stepRing, end int64, left bool) {
	depth := len(s.open) - 1
	n, start := s.open[depth].node, s.open[depth].start
	s.open, end = s.open[:depth], max(end, start)
	n.time.add(end - start)
	if depth == 0 {
		s.thread.End = arrowout.Some(end)
	} else if n.label.position != unlisted {
		p.table.add(p.ID, s.thread.TID, n.label.position, int32(depth-1), start, end, left)
	}
}

func (p *Process) abandonCalls(s *stepRing, end int64) {
	for len(s.open) > 0 {
		p.closeCall(s, end, false)
	}
}

// missedReasons gives the reason for each count in wire.Ring.Missed.
var missedReasons = [...]string{
	wire.MissedInProbe: "their thread was inside wavetap: a signal handler made the calls, or wavetap itself",
	wire.MissedNoRoom:  "there were too many call sites, or no memory was left; probe fewer functions",
	wire.MissedEnd:     "a coroutine was suspended inside them, so they end there and not at their return",
}

// WriteUnfinished writes the calls that are open, and the call tree as it would be if they ended now.
func (p *Process) WriteUnfinished() {
	end := p.Now()
	if p.Final {
		p.finish(end)
		return
	}
	for _, s := range p.rings {
		p.CountDropped(s.Reader)
		for depth, call := range s.open[:min(len(s.open), maxCheckpointNodes+1)] {
			if l := call.node.label; depth > 0 && l.position != unlisted {
				p.table.rows.AddOpen(arrowout.HostCall{
					Process: p.ID, TID: s.thread.TID, Name: l.name, Depth: int32(depth - 1), Start: call.start,
				})
			}
			defer func(before moments) { call.node.time = before }(call.node.time)
			call.node.time.add(max(end-call.start, 0))
		}
	}
	var tree []arrowout.CallNode
	for row := range p.callTree {
		if len(tree) == maxCheckpointNodes {
			return
		}
		tree = append(tree, row)
	}
	for _, row := range tree {
		tracee.AddUnfinished(p.Process, row)
	}
}

func (p *Process) finish(end int64) {
	for _, s := range p.rings {
		if p.Outlived {
			p.Lose(wire.KindStep, 0, tracee.OutlivedReason)
		}
		for reason, count := range p.CountDropped(s.Reader).Missed {
			if count > 0 {
				p.Lose(wire.KindStep, count, missedReasons[reason])
			}
		}
		p.abandonCalls(s, end)
	}
	for row := range p.callTree {
		arrowout.Add(p.Out, row)
	}
	if p.leftOut > 0 {
		p.Lose(wire.KindLeftOut, uint64(p.leftOut), fmt.Sprintf("Maximum allowed thread limit (%d) reached. "+
			"Later threads ran unprofiled; raise --max-threads or ROCPROFSYS_MAX_THREADS", p.Pass.Host.Threads))
	}
}
