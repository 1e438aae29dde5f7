// Package copies records the memory copies that a copy engine runs, with their times.
package copies

import (
	"cmp"
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/protocol/wire"
)

const (
	conditionLess              = 2    // HSA_SIGNAL_CONDITION_LT
	hostToDevice, deviceToHost = 1, 2 // hsa_amd_copy_direction_t
)

// copyCount outlasts the runtime, so that ids stay unique when HSA is started again.
var copyCount atomic.Uint64

// Engines times the runtime's asynchronous copies. Each gets a signal of the agent's, because the
// program may share its own between copies, or reuse it at once. No packet can follow a copy, so the
// host completes the program's signal: on ROCr's handler thread, or in a sweep if that thread is busy.
type Engines struct {
	// Completed is told of each of the agent's signals whose copy has ended, before the signal is used again.
	Completed func(hsa.Signal)

	rt        *hsa.Runtime
	probe     *probeapi.Probe
	stopped   *atomic.Bool
	recording func() *probeapi.Selection
	signals   hsa.SignalPool // These raise an interrupt, which wakes ROCr's handler thread.
	callback  uintptr
	arriving  atomic.Int64                  // Copies that may be wanted, and are not yet pending.
	finish    probeapi.Emitter[wire.Finish] // Only a sweep uses it.

	mu      sync.Mutex
	pending map[hsa.Signal]*pendingCopy // By the agent's signal.
}

// A pendingCopy is a submission that the runtime has accepted, until the agent's signal can be reused.
type pendingCopy struct {
	submission
	recording *probeapi.Selection
	enqueue   int64
	rows      []uint64 // The ids of its records.
	times     hsa.Interval

	completed, recorded, notified bool // Its end has reached the program, the collector, and ROCr's handler thread.
}

// A transfer is a copy as the program asks for it: its size, and the address and agent of each end.
type transfer struct {
	bytes                        uint64
	to, toAgent, from, fromAgent uintptr
}

func volume(size [3]uint32) uint64 { return uint64(size[0]) * uint64(size[1]) * uint64(size[2]) }

// A submission is the operations of one call that complete the same signal.
type submission struct {
	theirs, ours hsa.Signal
	operations   int64      // How far it decrements the signal.
	transfers    []transfer // One for each pair of agents.
}

func (sub *submission) add(t transfer) {
	for i := range sub.transfers {
		if same := &sub.transfers[i]; same.toAgent == t.toAgent && same.fromAgent == t.fromAgent {
			same.bytes += t.bytes
			return
		}
	}
	sub.transfers = append(sub.transfers, t)
}

// signal returns the signal to give the runtime.
func (sub *submission) signal() hsa.Signal { return cmp.Or(sub.ours, sub.theirs) }

// New returns Engines that intercept nothing yet. Once stopped is set, nobody sweeps, so copies are left alone.
func New(rt *hsa.Runtime, probe *probeapi.Probe, stopped *atomic.Bool, recording func() *probeapi.Selection) *Engines {
	return &Engines{rt: rt, probe: probe, stopped: stopped, recording: recording, signals: hsa.SignalPool{Runtime: rt}}
}

// Intercept stands in front of the runtime's asynchronous copies.
func (c *Engines) Intercept() {
	c.pending, c.callback = map[hsa.Signal]*pendingCopy{}, c.rt.Gate(c.copyDone, 0)
	c.rt.Original["hsa_amd_profiling_async_copy_enable"].Call(1)
	// HIP would turn profiling off again after each of its own commands that it times.
	c.rt.Intercept("hsa_amd_profiling_async_copy_enable", func(hsa.Function, *hsa.Arguments) uintptr { return hsa.Success })
	linear := func(f hsa.Function, a *hsa.Arguments) uintptr {
		return c.trackCopy(f, *a, 7, transfer{uint64(a[4]), a[0], a[1], a[2], a[3]})
	}
	c.rt.Intercept("hsa_amd_memory_async_copy", linear)
	c.rt.Intercept("hsa_amd_memory_async_copy_on_engine", linear)
	c.rt.Intercept("hsa_amd_memory_async_batch_copy", c.copyBatch)
	c.rt.Intercept("hsa_amd_memory_async_copy_rect", func(f hsa.Function, a *hsa.Arguments) uintptr {
		var t transfer
		if a[0] != 0 && a[2] != 0 && a[4] != 0 {
			t = transfer{volume(*hsa.At[[3]uint32](a[4])), *hsa.At[uintptr](a[0]), a[5], *hsa.At[uintptr](a[2]), a[5]}
		}
		if uint32(a[6]) == hostToDevice {
			t.fromAgent = 0
		} else if uint32(a[6]) == deviceToHost {
			t.toAgent = 0
		}
		return c.trackCopy(f, *a, 9, t)
	})
}

// locate returns the agent whose memory an address is, and 1 if that is a GPU. The agent that the
// caller names only chooses the engine: HIP names the GPU for both ends of some copies from the host.
func (c *Engines) locate(address, named uintptr) (agent int32, gpu uint32) {
	kind, owner := c.rt.Locate(address)
	if kind == hsa.PointerUnknown || owner == nil {
		owner = c.rt.ByHandle[named]
	}
	switch {
	case owner == nil || kind == hsa.PointerLocked && owner.IsGPU(): // The latter is host memory, pinned for that GPU.
		return wire.NoAgent, 0
	case owner.IsGPU():
		return int32(owner.ID), 1
	}
	return int32(owner.ID), 0
}

// trackCopy submits a copy whose completion signal is argument n.
func (c *Engines) trackCopy(submit hsa.Function, args hsa.Arguments, n int, t transfer) uintptr {
	one := []submission{{theirs: hsa.Signal(args[n]), transfers: []transfer{t}}}
	one[0].operations = int64(min(1, t.bytes)) // ROCr returns from an empty copy without touching its signal.
	return c.trackCopies(one, func() uintptr {
		args[n] = uintptr(one[0].signal())
		return submit.Status(args[:]...)
	})
}

// trackCopies gives the submissions that are wanted a signal of the agent's, and then submits them all.
func (c *Engines) trackCopies(all []submission, submit func() uintptr) uintptr {
	c.arriving.Add(1)
	origin, r := c.probe.ThreadOrigin(), c.recording()
	wanted := r.Wants(wire.TraceCopies, &origin) && !c.stopped.Load()
	if wanted {
		defer c.arriving.Add(-1)
	} else {
		c.arriving.Add(-1)
	}
	for i := range all {
		sub := &all[i]
		if !wanted || sub.operations == 0 || sub.theirs == 0 {
			c.rt.Times.Forget(sub.theirs)
			continue
		}
		sub.ours = c.signals.Take()
		if sub.ours != 0 {
			sub.ours.Store(sub.operations)
		} else {
			c.rt.Times.Forget(sub.theirs)
			c.probe.Note(1<<wire.KindCopy, "the HSA runtime had no signal to time a copy with")
		}
	}
	status := submit()
	for _, sub := range all {
		if sub.ours != 0 && status != hsa.Success {
			c.signals.Give(sub.ours)
		} else if sub.ours != 0 {
			c.await(r, origin, sub)
		}
	}
	return status
}

// await records a submission that the runtime has accepted, and awaits its end.
func (c *Engines) await(r *probeapi.Selection, origin wire.Origin, sub submission) {
	p := &pendingCopy{submission: sub, recording: r, enqueue: origin.Time}
	for _, t := range sub.transfers {
		record := wire.Copy{Origin: origin, ID: copyCount.Add(1), Bytes: t.bytes}
		record.Destination, record.DestinationGPU = c.locate(t.to, t.toAgent)
		record.Source, record.SourceGPU = c.locate(t.from, t.fromAgent)
		if probeapi.Send(c.probe.Events(), wire.KindCopy, record, "") {
			p.rows = append(p.rows, record.ID)
		}
	}
	c.mu.Lock()
	c.pending[p.ours] = p
	c.mu.Unlock()
	c.rt.Original["hsa_amd_signal_async_handler"].Call(uintptr(p.ours), conditionLess, 1, c.callback, uintptr(p.ours))
}

// copyDone is an hsa_amd_signal_handler. It writes no record, so it never waits for the collector.
func (c *Engines) copyDone(a *hsa.Arguments) uintptr {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pending[hsa.Signal(a[1])]; p != nil {
		c.completeCopy(p)
		p.notified = true
	}
	return 0 // The handler is not to be called again.
}

// completeCopy passes a finished copy on to the program. The caller holds the lock.
func (c *Engines) completeCopy(p *pendingCopy) {
	if p.completed {
		return
	}
	p.completed = true
	if c.Completed != nil {
		c.Completed(p.ours)
	}
	c.rt.Original["hsa_amd_profiling_get_async_copy_time"].Call(uintptr(p.ours), uintptr(unsafe.Pointer(&p.times)))
	c.rt.Times.Set(p.theirs, hsa.Substitute{Copy: true, Interval: p.times})
	c.rt.Original["hsa_signal_subtract_screlease"].Call(uintptr(p.theirs), uintptr(p.operations))
}

// Close forgets all copies, destroys their signals and reports true, unless a copy has yet to finish.
func (c *Engines) Close() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pending {
		if !p.completed {
			return false
		}
	}
	clear(c.pending)
	c.signals.Destroy()
	return true
}

// Sweep is the copies' part of the poller's sweep.
func (c *Engines) Sweep(r *probeapi.Selection) (finished, left int) {
	left = int(c.arriving.Load())
	var done []*pendingCopy
	c.mu.Lock()
	for ours, p := range c.pending {
		if !ours.Done() {
			if p.recording == r {
				left++
			}
			continue
		}
		c.completeCopy(p)
		if !p.recorded && p.recording == r {
			p.recorded, done = true, append(done, p)
		}
		if p.notified {
			delete(c.pending, ours)
			c.signals.Give(ours)
		}
	}
	c.mu.Unlock()
	for _, p := range done {
		record := &c.finish.Record
		*record = wire.Finish{Head: wire.Head{Flags: wire.FlagCopy}}
		if p.times.End != 0 {
			record.Start, record.End = p.times.Within(p.enqueue, wire.Now())
		}
		for _, record.ID = range p.rows {
			c.finish.Emit(c.probe.Events(), wire.KindFinish)
		}
	}
	return len(done), left
}
