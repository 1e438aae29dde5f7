package build

import (
	"time"

	"wavetap/arrowout"
)

// Dispatch is one run of a kernel. If the file gives a size only as a product, that is stored as the X side.
type Dispatch struct {
	Event
	ID, Queue, Stream, Enqueue int64
	LDS, Scratch               int64
	Grid, Workgroup            [3]int64
	Symbol                     SymbolRef
	Agent                      AgentRef
}

// UnknownDispatch returns a dispatch of which nothing is known yet.
func UnknownDispatch() Dispatch {
	size := [3]int64{Unknown, Unknown, Unknown}
	return Dispatch{UnknownEvent(), Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, size, size, 0, 0}
}

// A dispatchEntry holds what is known about one dispatch id. A position of 0 means that there is none.
type dispatchEntry struct {
	dispatch    int64 // Its position in Process.dispatches.
	first, last int64 // The positions of its first and last counter value.
	enqueue     int64
	launch      int64
	traced      bool // The kernel trace has a record of it, and not only the counters.
}

// AddDispatch adds the record of a dispatch.
func (p *Process) AddDispatch(d *Dispatch) {
	p.queues.see(d.Queue)
	if d.ID < 0 {
		at := p.dispatches.Add(*d)
		p.unnumbered++
		if d.Correlation > 0 && p.byCorrelation.Get(d.Correlation).unnumbered == 0 {
			p.byCorrelation.Edit(d.Correlation).unnumbered = at
		}
		return
	}
	switch s := p.byDispatch.Get(d.ID); {
	case s.traced:
		p.Lose("kernels", "the file repeats their dispatch ids, so they were given new ones; check that it holds one run, once")
		again := *d
		again.ID = Unknown
		p.dispatches.Add(again)
	case s.dispatch > 0:
		*p.dispatches.Edit(s.dispatch) = *d
		p.byDispatch.Edit(d.ID).traced = true
	default:
		s.dispatch, s.traced, p.lastDispatch = p.dispatches.Add(*d), true, max(p.lastDispatch, d.ID)
		*p.byDispatch.Edit(d.ID) = s
	}
}

// AddCounted adds a dispatch from the record of its counters, unless the dispatch is already known. It
// reports whether the known dispatch has the same time and kernel. d.ID must not be Unknown.
func (p *Process) AddCounted(d *Dispatch) (sameTime, sameKernel bool) {
	at := p.byDispatch.Get(d.ID).dispatch
	if at == 0 {
		at = p.matchUnnumbered(d)
		if at == 0 {
			p.queues.see(d.Queue)
			at = p.dispatches.Add(*d)
		}
		p.byDispatch.Edit(d.ID).dispatch, p.lastDispatch = at, max(p.lastDispatch, d.ID)
	}
	known := p.dispatches.Get(at)
	sameTime = known.Start <= 0 || d.Start <= 0 || max(known.Start-d.Start, d.Start-known.Start) < int64(time.Millisecond)
	return sameTime, p.code.sameName(known.Symbol, d.Symbol)
}

// matchUnnumbered finds the dispatch that has d's correlation id but no dispatch id, gives it d's id, and returns
// its position, or 0. Before ROCm 6.3, only the file of counters has dispatch ids.
func (p *Process) matchUnnumbered(d *Dispatch) int64 {
	if p.unnumbered == 0 {
		return 0
	}
	at := p.byCorrelation.Get(max(d.Correlation, 0)).unnumbered
	if known := p.dispatches.Get(at); at == 0 || known.Correlation != d.Correlation || known.ID >= 0 {
		p.Lose("kernels", "no id ties their counters to the kernel trace, so they may be listed twice; open one file at a time")
		return 0
	}
	p.dispatches.Edit(at).ID = d.ID
	p.byCorrelation.Edit(d.Correlation).unnumbered++ // All kernels of a graph launch share its correlation id.
	p.unnumbered--
	return at
}

// Complete fills in a dispatch's missing thread, queue and times from a second record of it. If that
// record has a different id, name or start, Complete does nothing and reports false.
func (p *Process) Complete(d *Dispatch) bool {
	at := p.byDispatch.Get(max(d.ID, 0)).dispatch
	known := p.dispatches.Get(at)
	if at == 0 || known.Symbol != d.Symbol || known.Start >= 0 && known.Start != d.Start || d.Start < 0 {
		return false
	}
	p.queues.see(d.Queue)
	known.TID, known.Queue, known.Enqueue = max(known.TID, d.TID), max(known.Queue, d.Queue), max(known.Enqueue, d.Enqueue)
	known.Start, known.End = d.Start, d.End
	*p.dispatches.Edit(at) = known
	return true
}

// SetDuration moves the end of a dispatch that has been added with its times.
func (p *Process) SetDuration(dispatch, duration int64) {
	if d := p.dispatches.Edit(p.byDispatch.Get(dispatch).dispatch); d.Start >= 0 {
		d.End = d.Start + duration
	}
}

// Enqueued sets the time at which a dispatch was enqueued, for files that keep it in a separate record.
func (p *Process) Enqueued(dispatch, time int64) {
	if dispatch >= 0 {
		p.byDispatch.Edit(dispatch).enqueue = time
	}
}

// number gives an id to each dispatch that lacks one, and then assigns launch numbers in the order of the ids.
func (p *Process) number() {
	for i, d := range p.dispatches.All() {
		if d.ID < 0 {
			p.lastDispatch++
			p.dispatches.Edit(i).ID = p.lastDispatch
			p.byDispatch.Edit(p.lastDispatch).dispatch = i
		}
	}
	for id := range p.byDispatch.Touched() {
		s := p.byDispatch.Get(id)
		if s.dispatch == 0 {
			if s.first > 0 {
				p.Lose("counters", "the file has no record of their dispatch, so they were left out; use it as the profiler wrote it")
			}
			continue
		}
		launch := p.b.launches.Next(func() identity { return p.identity(p.dispatches.Get(s.dispatch)) })
		p.byDispatch.Edit(id).launch = launch
	}
	if p.dispatches.Count > 0 {
		p.b.pass.launchers++
	}
}

func (p *Process) identity(d Dispatch) identity {
	who := identity{launcher: p.b.pass.launchers, agent: p.agent(d.Agent), grid: volume(d.Grid), workgroup: volume(d.Workgroup)}
	if s := p.code.rows[d.Symbol]; s != nil {
		who.kernel = s.Name
	}
	return who
}

func volume(sides [3]int64) int64 { return sides[0] * max(sides[1], 1) * max(sides[2], 1) }

func (p *Process) writeKernels() {
	p.number()
	p.b.kernels.Expect(int(p.dispatches.Count))
	for i, d := range p.dispatches.All() {
		if p.b.stopped(i) {
			return
		}
		s, from := p.byDispatch.Get(d.ID), p.submission("kernels", &d.Event)
		k := arrowout.Kernel{
			Process: p.key, Dispatch: d.ID, Launch: arrowout.NonZero(s.launch), Correlation: from.call, TID: from.tid,
			Agent: p.agent(d.Agent).Value, Stream: p.stream(d.Stream), Range: from.ranges,
			Line: from.line, Operator: from.operator, OperatorID: from.operatorID,
		}
		p.operators.launchedFor(from.collective, d.ID)
		if l := p.launches.Get(from.launch); l.Workgroup[0] > 0 {
			for axis := range d.Grid {
				d.Grid[axis], d.Workgroup[axis] = int64(l.Grid[axis]), int64(l.Workgroup[axis])
			}
		}
		lacks := &k.Lacks
		lacks.TID, lacks.Agent = from.noTID, d.Agent == 0
		if symbol := p.code.rows[d.Symbol]; symbol != nil {
			k.Name, k.KernelID, k.VGPRs, k.SGPRs = arrowout.Some(symbol.Name), arrowout.Some(symbol.KernelID), symbol.VGPRs, symbol.SGPRs
		}
		k.Start, k.End, k.Duration = p.times("kernels", &d.Event)
		// The host's clock and the GPU's may disagree by more than a launch takes.
		if enqueue := max(d.Enqueue, s.enqueue); enqueue > 0 && (enqueue <= k.Start.Value || !k.Start.Valid) {
			k.Enqueue = enqueue
		} else {
			lacks.Enqueue = true
		}
		k.Queue, lacks.Queue = fit[int32](p.queues.mapped(d.Queue))
		k.LDSBytes, lacks.LDSBytes = fit[int32](d.LDS)
		k.ScratchBytes, lacks.ScratchBytes = fit[int32](d.Scratch)
		k.GridX, lacks.GridX = fit[uint32](d.Grid[0])
		k.GridY, lacks.GridY = fit[uint32](d.Grid[1])
		k.GridZ, lacks.GridZ = fit[uint32](d.Grid[2])
		k.WorkgroupX, lacks.WorkgroupX = fit[int16](d.Workgroup[0])
		k.WorkgroupY, lacks.WorkgroupY = fit[int16](d.Workgroup[1])
		k.WorkgroupZ, lacks.WorkgroupZ = fit[int16](d.Workgroup[2])
		p.b.kernels.Add(k)
		if from.rangeStart.Valid {
			arrowout.Add(p.b.out, arrowout.KernelRange{Process: p.key, Dispatch: d.ID, Start: from.rangeStart.Value})
		}
		if s.first > 0 {
			p.writeCounters(&k, d.Agent, s.first)
		}
	}
}
