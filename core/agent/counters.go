package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/counter"
	"wavetap/core/filter"
	"wavetap/core/internal/aqlprofile"
	"wavetap/core/internal/counting"
	"wavetap/core/internal/wire"
)

// counters collects hardware counters for dispatches. It sends raw events; the collector derives the rest.
type counters struct {
	order   counting.Order
	filter  *filter.Filter // Nil unless counters are collected.
	meters  []*meter
	memory  packetMemory
	stopped atomic.Bool
}

// A meter is the counters of one GPU.
type meter struct {
	*turnstile
	gpu      *hsaAgent
	groups   []*group
	counted  atomic.Uint64
	sampling *aqlprofile.Reader // The one that the library is delivering samples for.
}

// A group is the events that are counted together. One set of packets serves all its dispatches,
// because a dispatch's values are read before the next may start.
type group struct {
	number uint32 // From 1.
	meter  *meter
	reader *aqlprofile.Reader // Nil if there is nothing to read.
}

func (s *session) startCounters() {
	c := &s.counters
	err := json.Unmarshal([]byte(unix.BytePtrToString(at[byte](s.probe.Counting))), &c.order)
	if err == nil {
		c.filter, err = filter.New(c.order.Filter)
	}
	if err != nil {
		s.probe.note(1<<wire.KindCounters, wire.CountingVariable+" was changed or removed; leave it in the environment")
		return
	}
	library, unloadable := s.openAQLProfile()
	callbacks := c.memory.callbacks(s)
	callbacks.Sample = s.gate(func(a *arguments) uintptr {
		c.meters[a[4]].sampling.Sample(a[0], a[1], a[2], a[3])
		return statusSuccess
	}, 0)
	for _, kind := range c.order.Kinds {
		for _, gpu := range s.agentsOnNodes(kind.Nodes) {
			callbacks.Data = uintptr(len(c.meters))
			m := &meter{turnstile: newTurnstile(s), gpu: gpu}
			c.meters, gpu.meter = append(c.meters, m), m
			for i := range kind.Groups {
				m.groups = append(m.groups, &group{number: uint32(i + 1), meter: m})
			}
			if err = unloadable; err == nil {
				err = m.prepare(library, kind, callbacks)
			}
			if err != nil {
				s.probe.note(1<<wire.KindCounters, err.Error()+"; name the aqlprofile of the program's ROCm in WAVETAP_AQLPROFILE")
			}
		}
	}
}

// openAQLProfile prefers the library of the ROCm that the program has loaded.
func (s *session) openAQLProfile() (*aqlprofile.Library, error) {
	if order := s.counters.order; !order.Chosen {
		directory := filepath.Dir(aqlprofile.FileOf(uintptr(s.original["hsa_agent_get_info"])))
		for _, name := range []string{aqlprofile.File + ".1", aqlprofile.File} {
			if library, err := aqlprofile.Open(filepath.Join(directory, name)); err == nil {
				return library, nil
			}
		}
	}
	return aqlprofile.Open(s.counters.order.Library)
}

// prepare makes the packets of each group.
func (m *meter) prepare(library *aqlprofile.Library, kind counting.Kind, callbacks aqlprofile.Callbacks) error {
	gpu, err := library.Register(kind.Model)
	if err != nil {
		return err
	}
	for i, planned := range kind.Groups {
		var events []counter.Event
		for _, e := range planned {
			if block, err := gpu.Block(e.Event); err != nil || block.Shape != e.Shape {
				return errors.Join(err, fmt.Errorf("%s differs from the library that the passes were planned with", library.Path))
			}
			events = append(events, e.Event)
		}
		if len(events) == 0 {
			continue
		}
		if m.sampling, err = gpu.NewReader(events, callbacks); err != nil {
			return err
		}
		// The library's statics are made by its first calls. They must be older than the probe's exit
		// handler, or they would be destroyed before the last counters are read.
		m.sampling.Collect()
		m.groups[i].reader = m.sampling
	}
	return nil
}

// choose returns the group that counts a dispatch, or nil.
func (c *counters) choose(m *meter, d *wire.Dispatch) *group {
	if m == nil || c.order.InRange && d.Origin.Flags&wire.FlagInRange == 0 || !c.filter.Choose(d.Kernel, d.ID) {
		return nil
	}
	return m.groups[(m.counted.Add(1)-1)/c.order.Interval%uint64(len(m.groups))]
}

// report sends what a dispatch's read packet has left. Each event is a record, so that it fits the smallest ring.
func (g *group) report(p *probe, dispatch uint64) {
	if g.meter.sampling = g.reader; g.reader == nil || !g.reader.Collect() {
		return
	}
	for i, values := range g.reader.Values {
		send(p, wire.RoleEvents, wire.KindCounters, wire.Counters{ID: dispatch, Event: uint64(i)},
			unsafe.String((*byte)(unsafe.Pointer(&values[0])), 8*len(values)))
	}
}

// sweep returns how many dispatches have passed the turnstiles since it was last called, and how many have yet to.
func (c *counters) sweep() (finished, left int) {
	for _, m := range c.meters {
		finished, left = finished+int(m.over.Swap(0)), left+int(m.pending.Load())
	}
	return finished, left
}

// stop ends counting, while aqlprofile and the runtime still work. Later dispatches run freely.
func (c *counters) stop() {
	if c.stopped.Swap(true) {
		return
	}
	for _, m := range c.meters {
		if idle := m.open(); idle {
			for _, g := range m.groups {
				if g.reader != nil {
					g.reader.Close()
				}
			}
		}
	}
	c.memory.sealed.Store(true)
}
