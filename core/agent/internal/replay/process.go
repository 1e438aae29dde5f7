// Package replay runs a counted dispatch once for each group of counters, and restores the GPU's memory between the runs.
//
// The dispatch first runs as it always does, in the program's queue. The further runs are in a queue of the agent's, and
// the last one's results stay. So a replay can be given up during any run: that run is then the last, and what was kept
// waiting meets a kernel that is running once, as it would unprofiled.
package replay

import (
	"sync"
	"sync/atomic"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/dispatch"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/agent/internal/replay/internal/access"
	"wavetap/core/agent/internal/replay/internal/regions"
	"wavetap/core/agent/internal/replay/internal/snapshot"
	"wavetap/core/internal/protocol/wire"
)

// A Process is what replays need to know of a process from the start of HSA, whether or not any is asked for yet.
type Process struct {
	rt      *hsa.Runtime
	probe   *probeapi.Probe
	code    *loader.Code
	lock    access.Lock
	guard   access.Guard
	copies  *access.Copies
	regions *regions.Table
	hasHIP  atomic.Bool

	mu        sync.Mutex
	replayers map[uintptr]*replayer // Those of the current recording, by their GPU's handle.
}

// Intercept must be called while HSA starts, after the code's own Intercept.
func Intercept(rt *hsa.Runtime, probe *probeapi.Probe, code *loader.Code) *Process {
	p := &Process{rt: rt, probe: probe, code: code, replayers: map[uintptr]*replayer{}}
	p.guard.Shared = hsa.At[wire.Guard](probe.Guard)
	p.copies = access.InterceptCopies(rt, probe, &p.lock)
	p.regions = regions.Intercept(rt, &p.lock, p.reclaim)
	rt.Intercept("hsa_executable_destroy", p.lock.Around)
	rt.Intercept("hsa_agent_get_info", p.agentInfo)
	return p
}

// agentInfo counts a snapshot as free memory, since it gives way to the program. Many programs size their work by that.
func (p *Process) agentInfo(get hsa.Function, a *hsa.Arguments) uintptr {
	if uint32(a[1]) != snapshot.AgentFreeMemory {
		return get.Status(a[:3]...)
	}
	p.lock.Enter() // A snapshot grows only during a replay.
	defer p.lock.Leave()
	p.mu.Lock()
	defer p.mu.Unlock()
	status := get.Status(a[:3]...)
	if r := p.replayers[a[0]]; r != nil && status == hsa.Success {
		*hsa.At[uint64](a[2]) += r.snapshot.DeviceBytes()
	}
	return status
}

// reclaim frees the snapshots, and reports whether there were any. The caller has entered the lock.
func (p *Process) reclaim() (freed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.replayers {
		released := r.snapshot.Release()
		freed = freed || released
	}
	return freed
}

// NoteHostMemory is told of an address in pinned or managed memory that HIP has given the program.
func (p *Process) NoteHostMemory(address uintptr) { p.regions.NoteGiven(address) }

// Begin begins a recording. Nothing is replayed until ready is called, when the Replayers know of all earlier work.
// If the process has HIP, pinned memory is taken for HIP's own unless NoteHostMemory was told of it.
func (p *Process) Begin(hasHIP bool) (ready func()) {
	p.hasHIP.Store(hasHIP)
	p.lock.Enter()
	p.lock.Sweep()
	p.copies.Defer(true)
	return p.lock.Leave
}

// On returns the recording's Replayer for a GPU.
func (p *Process) On(gpu *aqlhost.GPU, counters dispatch.Counters) dispatch.Replayer {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replayers[gpu.Handle] = newReplayer(p, gpu, counters)
	return p.replayers[gpu.Handle]
}

// End ends the recording, whose serialisers must have stopped.
func (p *Process) End() {
	p.copies.Defer(false)
	p.reclaim()
}

// Close destroys the queues of a recording that has ended. That waits for ROCr's handler thread, so it is not done at exit,
// which the program may have called on that thread.
func (p *Process) Close() {
	p.mu.Lock()
	ended := p.replayers
	p.replayers = map[uintptr]*replayer{}
	p.mu.Unlock()
	for _, r := range ended {
		r.close()
	}
}

// Sweep notices which of the program's copies have ended.
func (p *Process) Sweep() { p.lock.Sweep() }

// Forget is told of a signal whose copy has ended, if it may be used again before the next Sweep.
func (p *Process) Forget(signal hsa.Signal) { p.lock.Forget(signal) }

// Await is that of dispatch.Replayer.
func (p *Process) Await(gone func() bool) hsa.Signal {
	p.lock.Enter()
	defer p.lock.Leave()
	signal := p.rt.Signals.Take()
	p.lock.Watch(signal, func() bool {
		if signal == 0 || !signal.Done() {
			return gone()
		}
		p.rt.Signals.Give(signal)
		return true
	})
	return signal
}
