// Package counting collects the hardware counters of a GPU's dispatches. It sends raw events, and the collector
// derives the rest.
package counting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/counters/counter"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/protocol/order"
	"wavetap/core/internal/protocol/wire"
)

const agentDomain, agentDriverID = 0xa00f, 0xa112 // hsa_amd_agent_info_t

// Counters is the dispatch.Counters of one GPU.
type Counters struct {
	probe    *probeapi.Probe
	gpu      *aqlhost.GPU
	chooses  func(*wire.Dispatch) bool
	interval uint64
	counted  atomic.Uint64

	// groups has the packets for each group of events that are counted together; nil if there is nothing to read.
	// One set of packets serves all dispatches, because a dispatch's values are read before the next may start.
	groups []*aqlprofile.Reader

	first      sync.Once
	limiterOff atomic.Bool // The driver has been asked to keep the GPU's Peak TOPS Limiter off.
}

// New returns Counters that move to the next group after every interval of chosen dispatches. If it cannot
// make their packets, it leaves a note, and the chosen dispatches get no values.
func New(probe *probeapi.Probe, gpu *aqlhost.GPU, library aqlhost.Library, kind order.Kind, interval uint64,
	chooses func(*wire.Dispatch) bool) *Counters {
	c := &Counters{probe: probe, gpu: gpu, chooses: chooses, interval: interval, groups: make([]*aqlprofile.Reader, len(kind.Groups))}
	if err := c.makePackets(library, kind); err != nil {
		probe.Note(1<<wire.KindCounters, err.Error()+"; name the aqlprofile of the program's ROCm in WAVETAP_AQLPROFILE")
	}
	return c
}

func (c *Counters) makePackets(library aqlhost.Library, kind order.Kind) error {
	if library.Err != nil || len(slices.Concat(kind.Groups...)) == 0 {
		return library.Err
	}
	gpu, err := library.Register(kind.Model, aqlprofile.Address{Domain: c.ask(agentDomain), Location: c.gpu.LocationID})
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
		c.gpu.Sampling, err = gpu.NewReader(events, c.gpu.Callbacks)
		if err != nil {
			return err
		}
		// The library's statics are made by its first calls. They must be older than the probe's exit
		// handler, or they would be destroyed before the last counters are read.
		c.gpu.Sampling.Collect()
		c.groups[i] = c.gpu.Sampling
	}
	return nil
}

func (c *Counters) ask(attribute uintptr) uint32 {
	return c.gpu.HSA.AgentNumber(c.gpu.Handle, attribute)
}

// turnLimiterOff is not called until the first counted dispatch, so that the GPUs of other programs are left alone.
func (c *Counters) turnLimiterOff() {
	if !strings.HasPrefix(c.gpu.Name, "gfx94") && !strings.HasPrefix(c.gpu.Name, "gfx95") {
		return
	}
	err := setPTL(c.ask(agentDriverID), false)
	c.limiterOff.Store(err == nil)
	if err != nil {
		c.probe.Note(0, fmt.Sprintf("the driver would not turn off the Peak TOPS Limiter of a %s (%v), so some counters "+
			"may be wrong if it is on; have the machine's administrator turn it off", c.gpu.Name, err))
	}
}

// Choose returns the group that counts a dispatch, or 0.
func (c *Counters) Choose(d *wire.Dispatch) (group uint64) {
	if !c.chooses(d) {
		return 0
	}
	c.first.Do(c.turnLimiterOff)
	return 1 + (c.counted.Add(1)-1)/c.interval%uint64(len(c.groups))
}

// Groups returns how many groups there are.
func (c *Counters) Groups() uint64 { return uint64(len(c.groups)) }

// Packets returns nil if the group has nothing to read.
func (c *Counters) Packets(group uint64) *aqlprofile.Reader { return c.groups[group-1] }

// Report sends what a dispatch's read packet has left. Each event is a record of its own, so that it fits the smallest ring.
func (c *Counters) Report(group, dispatch uint64) {
	reader := c.Packets(group)
	c.gpu.Sampling = reader
	if reader == nil || !reader.Collect() {
		return
	}
	for i, values := range reader.Values {
		probeapi.Send(c.probe.Events(), wire.KindCounters, wire.Counters{ID: dispatch, Group: uint32(group), Event: uint32(i)},
			unsafe.String((*byte)(unsafe.Pointer(&values[0])), 8*len(values)))
	}
}

// Close frees the packets, and lets the limiter come back.
func (c *Counters) Close() {
	if c.limiterOff.Load() {
		_ = setPTL(c.ask(agentDriverID), true) // Failing that, the driver does it when the process ends.
	}
	for _, reader := range c.groups {
		if reader != nil {
			reader.Close()
		}
	}
}
