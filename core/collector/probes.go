package collector

import (
	"fmt"
	"path/filepath"

	"wavetap/arrowout"
	"wavetap/core/internal/ring"
	"wavetap/core/internal/wire"
)

// Host says how the host is profiled in a pass.
type Host struct {
	wire.HostSettings
	Usage    bool // Record each process's memory and CPU time.
	TreeOnly bool // Write no host_calls.
}

// probes are a process's probed calls.
type probes struct {
	rings    []*stepper
	labels   []*label // By function.
	byName   map[string]*label
	roots    map[int32]*node // By thread index.
	creators map[int32]*node // Likewise.
	leftOut  int64           // Threads.
}

// label names functions: those of one name are one in the call tree.
type label struct {
	name   string
	region bool
}

func newProbes() probes {
	return probes{
		labels: []*label{
			wire.RegionProgram: {"main", true}, wire.RegionThread: {"start_thread", true},
			wire.RegionCreate: {"pthread_create", true},
		},
		byName: map[string]*label{}, roots: map[int32]*node{}, creators: map[int32]*node{},
	}
}

// stepper follows a ring of steps, which serves one thread after another.
type stepper struct {
	*ring.Reader
	head   uint64 // How far to read it.
	thread *arrowout.Thread
	open   []openCall
}

type openCall struct {
	node   *node
	start  int64
	memory wire.Memory
}

func (p *process) label(r *wire.Label, name string) {
	b := &p.probes
	if r.ID < wire.FirstFunction || r.ID >= wire.MaxFunctions {
		return
	}
	if b.byName[name] == nil {
		b.byName[name] = &label{name: name}
	}
	b.labels = append(b.labels, make([]*label, max(0, int(r.ID)+1-len(b.labels)))...)
	b.labels[r.ID] = b.byName[name]
}

func (p *process) leaveOut(*wire.LeftOut, string) { p.probes.leftOut++ }

func (p *process) readSteps(s *stepper) {
	err := s.Drain(s.head, &p.scratch, func(h wire.Head, record []byte) bool {
		switch h.Kind {
		case wire.KindStep:
			step, text, ok := ring.Parse[wire.Step](record)
			return ok && p.step(s, step, text)
		case wire.KindThreadStart:
			start, _, ok := ring.Parse[wire.ThreadStart](record)
			if ok {
				p.abandonCalls(s, Now())
				s.thread, p.seen.Host = p.startThread(start), true
			}
			return ok
		case wire.KindSpawn:
			spawn, _, ok := ring.Parse[wire.Spawn](record)
			if ok && len(s.open) > 0 {
				p.probes.creators[int32(spawn.Index)] = s.open[len(s.open)-1].node
			}
			return ok
		}
		return false
	})
	if err != nil {
		p.lose(wire.KindStep, 0, err.Error())
	}
}

// step reports whether the record makes sense.
func (p *process) step(s *stepper, r *wire.Step, text []byte) bool {
	if s.thread == nil || int(r.Depth) > len(s.open) || int(r.Function) >= len(p.probes.labels) {
		return false
	}
	var memory wire.Memory
	if m, _, ok := ring.Parse[wire.Memory](text); ok {
		memory = *m
	}
	for len(s.open) > int(r.Depth) {
		p.closeCall(s, r.Time, memory, true)
	}
	l := p.probes.labels[r.Function]
	switch {
	case l == nil:
		return r.Function == wire.NoFunction
	case r.Depth > 0:
		s.open = append(s.open, openCall{s.open[r.Depth-1].node.child(l), r.Time, memory})
	default:
		root := &node{label: l, thread: s.thread.Index}
		s.thread.Start, p.probes.roots[root.thread] = arrowout.Some(r.Time), root
		s.open = append(s.open, openCall{root, r.Time, memory})
	}
	return true
}

func (p *process) closeCall(s *stepper, end int64, memory wire.Memory, left bool) {
	depth := len(s.open) - 1
	call := &s.open[depth]
	s.open, end = s.open[:depth], max(end, call.start)
	call.node.time.add(end - call.start)
	call.node.addMemory(call.memory, memory)
	if depth == 0 {
		s.thread.End = arrowout.Some(end)
	} else if l := call.node.label; !l.region && !p.pass.Host.TreeOnly {
		p.rows.hostCalls.Add(arrowout.HostCall{
			Process: p.id, TID: s.thread.TID, Name: l.name, Depth: int32(depth - 1), Start: call.start,
			End: arrowout.Maybe[int64]{Value: end, Valid: left}, Duration: arrowout.Maybe[int64]{Value: end - call.start, Valid: left},
		})
	}
}

func (p *process) abandonCalls(s *stepper, end int64) {
	for len(s.open) > 0 {
		p.closeCall(s, end, wire.Memory{}, false)
	}
}

// missedReasons explains wire.Ring.Missed.
var missedReasons = [...]string{
	wire.MissedInProbe: "a signal handler made the calls while its thread was in a probe",
	wire.MissedNoRoom:  "there were too many call sites, or no memory was left; probe fewer functions",
}

func (p *process) finishProbes() {
	end := p.row.End.Value
	if !p.row.End.Valid {
		end = Now()
	}
	for _, s := range p.probes.rings {
		header := s.Close()
		p.countDropped(&header)
		for reason, count := range header.Missed {
			if count > 0 {
				p.lose(wire.KindStep, count, missedReasons[reason])
			}
		}
		p.abandonCalls(s, end)
	}
	if len(p.row.Command) > 0 && p.row.Command[0] != "" {
		p.probes.labels[wire.RegionProgram].name = filepath.Base(p.row.Command[0])
	}
	p.writeCallTree()
	if p.probes.leftOut > 0 {
		p.lose(wire.KindLeftOut, uint64(p.probes.leftOut), fmt.Sprintf("Maximum allowed thread limit (%d) reached. "+
			"Later threads ran unprofiled; raise --max-threads or ROCPROFSYS_MAX_THREADS", p.pass.Host.Threads))
	}
}
