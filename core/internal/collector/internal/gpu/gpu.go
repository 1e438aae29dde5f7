// Package gpu turns the records of a process's use of GPUs into rows: agents, code, dispatches, copies, memory,
// counters and thread traces, with the streams, ROCTx ranges and PyTorch operators that the work belongs to.
package gpu

import (
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/counters/counter"
	"wavetap/core/counters/pmc"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/collector/internal/graphnodes"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// Machine is what is known of the host's GPUs across all processes and passes.
type Machine struct {
	WroteChunk bool // A chunk of a thread trace was written since this was cleared, so more may be waiting.

	nodes       []topology.Node
	virtual     virtualGPU
	launches    launches
	lastCapture int32

	// These describe the current pass. Their keys are nodes of the driver's topology.
	counting map[uint32]countingSpan
	tracing  map[uint32]*capture // The latest capture.
}

// NewMachine returns the state for that many passes. virtual is the directory of the virtual GPU, or empty.
func NewMachine(passes int, virtual string) *Machine {
	m := &Machine{
		nodes: topology.Read(virtual), counting: map[uint32]countingSpan{}, tracing: map[uint32]*capture{},
		virtual: virtualGPU{virtual, map[*pmc.Group]bool{}, map[counter.Event]string{}},
	}
	if passes > 1 {
		m.launches.ExpectSeveral()
	}
	return m
}

// EndPass notes in the trace how the pass differed from the first, and prepares for the next.
func (m *Machine) EndPass(r *tracee.Recording) {
	clear(m.counting)
	clear(m.tracing)
	if r.Traces(wire.TraceKernels) {
		m.launches.endPass(r)
	}
}

// base is what each part of a Process needs.
type base struct {
	*tracee.Process
	machine *Machine
	nodes   map[int32]uint32 // The node of each of the process's agents.
}

// Process follows one process's use of GPUs.
type Process struct {
	base
	UsedHSA bool
	GPUs    []int32                           // The indexes of those that it can use.
	Lines   map[uint64]arrowout.Maybe[string] // The Python lines that have called HIP, by id.

	ranges     ranges
	operators  operators
	streams    streams
	code       code
	counters   counters
	captures   captures
	work       work
	graphs     graphs
	dispatched uint64 // How many of the program's own dispatches were recorded.
	role       int    // See identity.
	lastLaunch int64
}

// Follow sets the handlers of a process's records of GPUs and ROCTx.
func (m *Machine) Follow(t *tracee.Process) *Process {
	b := base{t, m, map[int32]uint32{}}
	p := &Process{
		base: b, Lines: map[uint64]arrowout.Maybe[string]{},

		ranges:    ranges{Process: t, open: map[rangeKey]*openRange{}, stoppedEarly: map[rangeKey]int64{}},
		operators: newOperators(t),
		streams:   streams{Process: t, byHandle: map[streamKey][]generation{}},
		code: code{
			Process: t, objects: map[uint32]*loadedObject{}, kernels: map[uint32]*kernel{}, stubs: map[string][]uint64{},
		},
		counters: counters{base: b, groups: map[uint32][]*pmc.Group{}, readings: map[uint64][]reading{}},
		captures: captures{b, map[uint32]*capture{}, map[uint32]*ring.Reader{}, map[uint64][]byte{}},
		work: work{
			kernels: map[uint64]*pendingKernel{}, kernelRows: arrowout.RowsOf[arrowout.Kernel](t.Out).InSmallBatches(),
			copies: map[uint64]arrowout.Copy{}, requestRows: arrowout.RowsOf[arrowout.CopyRequest](t.Out).InSmallBatches(),
		},
	}
	p.graphs = graphs{
		Process: t, work: &p.work, encoded: map[uint64][]byte{}, byHandle: map[uint64]*graphnodes.Matcher{}, open: map[uint64]*graphLaunch{},
		latest: map[uint32]*graphnodes.Matcher{},
	}
	tracee.On(t, wire.KindMarker, "markers", p.ranges.marker)
	tracee.On(t, wire.KindMarkerEnd, "markers", p.ranges.markerEnd)
	tracee.OnBytes(t, wire.KindOperator, "operators", p.startOperator)
	tracee.On(t, wire.KindOperatorEnd, "operators", p.operators.end)
	tracee.On(t, wire.KindStream, "streams", p.streams.create)
	tracee.On(t, wire.KindHostFunction, "host_functions", p.code.hostFunction)
	tracee.On(t, wire.KindCodeObject, "code_objects", p.code.codeObject)
	tracee.On(t, wire.KindSymbol, "symbols", p.code.symbol)
	tracee.On(t, wire.KindUnload, "code_objects", p.code.unload)
	tracee.On(t, wire.KindCounters, "counters", p.counters.event)
	tracee.On(t, wire.KindNotReplayed, "counters", p.counters.notReplayed)
	tracee.On(t, wire.KindCapture, "", p.captures.start)
	tracee.On(t, wire.KindChunk, "chunks", p.captures.chunk)
	tracee.On(t, wire.KindCaptureEnd, "", p.captures.end)
	tracee.On(t, wire.KindCodeBytes, "code_object_files", p.captures.codeBytes)
	tracee.On(t, wire.KindAgent, "agents", p.agent)
	tracee.On(t, wire.KindLine, "", p.defineLine)
	tracee.On(t, wire.KindDispatch, "kernels", p.dispatch)
	tracee.On(t, wire.KindCopy, "copies", p.copy)
	tracee.On(t, wire.KindCopyRequest, "copy_requests", p.copyRequest)
	tracee.On(t, wire.KindGraph, "", p.graphs.describe)
	tracee.On(t, wire.KindGraphLaunch, "", p.graphs.launched)
	tracee.On(t, wire.KindFinish, "kernels", p.finishWork)
	tracee.On(t, wire.KindFault, "", p.fault)
	tracee.On(t, wire.KindNote, "", p.note)
	p.followEvents()
	return p
}

// AttachSlots takes the shared memory in which an agent's thread traces arrive.
func (p *Process) AttachSlots(agent uint32, slots *ring.Reader) { p.captures.slots[agent] = slots }

// EndDrain must be called each time that all of the process's rings have been read.
func (p *Process) EndDrain() {
	p.ranges.closed.age()
	p.operators.closed.age()
	p.code.unloaded.age()
	p.graphs.endDrain()
}

// WriteUnfinished writes the ranges, work, captures and code objects that have not ended. headers are
// those of the process's rings of calls and events.
func (p *Process) WriteUnfinished(headers []*wire.Ring) {
	p.loseShortfall(headers)
	p.ranges.writeUnfinished()
	p.operators.writeUnfinished()
	p.graphs.writeUnfinished()
	p.writeUnfinishedWork()
	p.captures.writeUnfinished()
	for _, object := range inOrder(p.code.objects) {
		tracee.AddUnfinished(p.Process, object.row)
	}
}

// note takes a message from the probe or the agent, which may be the reason for a loss.
func (p *Process) note(r *wire.Note, text string) {
	if r.Lost == 0 {
		p.Out.Note(text)
	}
	if r.Lost == 1<<wire.KindCounters {
		p.counters.fault = text
	}
	p.LoseAll(r.Lost, text)
}

func inOrder[K uint32 | uint64, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
