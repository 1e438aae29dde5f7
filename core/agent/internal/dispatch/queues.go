package dispatch

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/poller"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/protocol/wire"
)

// queue is one of the program's queues. ROCr holds the queue's lock around the packet handler, so what only
// Rewrite touches needs no other lock.
type queue struct {
	id          uint32
	handle      uintptr
	agent       *hsa.Agent
	probeData   uintptr      // What Probe.Watch returned.
	cooperative uintptr      // The GPU's cooperative queue, if this queue's packets go there.
	users       int          // How often the program has been given the queue, and has not destroyed it.
	onError     hsa.Function // The program's callback, and its data.
	errorData   uintptr
	dispatch    probeapi.Emitter[wire.Dispatch]
	serial      atomic.Pointer[serialQueue] // Its state in the last Serialiser that it has met, if any.
	enabled     *aqlprofile.Packet          // The last Tracer.EnablePacket that it has run.
	pending     pendingList
	fence       atomic.Uintptr // If not 0, a signal that a barrier in front of the next packet is to complete.

	resuming sync.Mutex // Held while the agent hands over the queue's backlog.
	closed   atomic.Bool
}

func (q *queue) tally() *wire.Tally { return hsa.At[wire.Tally](q.probeData) }

func (q *queue) is(handle uintptr) bool {
	return handle != 0 && (q.handle == handle || q.cooperative == handle)
}

// backlogged reports whether packets that are to be recorded have yet to reach the handler.
func (q *queue) backlogged() bool {
	return atomic.LoadUint64(&q.tally().Handed) < atomic.LoadUint64(&q.tally().Wanted)
}

// Queues holds the program's live queues.
type Queues struct {
	rt        *hsa.Runtime
	probe     *probeapi.Probe
	poller    *poller.Poller
	kernel    func(kernelObject uint64) *loader.Kernel
	recording func() *Recording

	creating sync.Mutex    // Held while the probe's list of queues changes.
	onError  uintptr       // Stands in for the error callbacks of the program's queues.
	missed   atomic.Uint64 // Has a bit for each wire.Kind of work that some queue hides from the agent.

	mu   sync.RWMutex
	byID map[uint32]*queue // Nil unless queues are intercepted.

	interposed map[string]hsa.Function // The probe's queueFunctions.
	sweeper    sweeper
	earlier    earlierWork
}

// New returns Queues that intercept nothing yet. The two functions look up a kernel and the current recording.
func New(rt *hsa.Runtime, p *probeapi.Probe, poll *poller.Poller, kernel func(uint64) *loader.Kernel, recording func() *Recording) *Queues {
	return &Queues{rt: rt, probe: p, poller: poll, kernel: kernel, recording: recording}
}

// Begin prepares the queues that exist for a recording that has just become the current one.
func (qs *Queues) Begin(r *Recording) {
	qs.creating.Lock()
	defer qs.creating.Unlock()
	for _, q := range qs.appendAll(nil) {
		atomic.StoreUint64(&q.tally().Wanted, 0)
		r.prepare(q.agent)
		if replayer := r.on(q.agent).Replayer; replayer != nil {
			qs.fenceEarlierWork(q, replayer, r.on(q.agent).Serialiser)
		}
	}
	qs.noteMissed(r)
}

// Any reports whether the program has a queue.
func (qs *Queues) Any() bool { return len(qs.appendAll(nil)) > 0 }

func (qs *Queues) get(id uint32) *queue {
	qs.mu.RLock()
	defer qs.mu.RUnlock()
	return qs.byID[id]
}

func (qs *Queues) find(wanted func(*queue) bool) *queue {
	qs.mu.RLock()
	defer qs.mu.RUnlock()
	for _, q := range qs.byID {
		if wanted(q) {
			return q
		}
	}
	return nil
}

func (qs *Queues) appendAll(list []*queue) []*queue {
	qs.mu.RLock()
	defer qs.mu.RUnlock()
	return slices.AppendSeq(list, maps.Values(qs.byID))
}

// inUse ignores a queue that is being destroyed, since a new queue may have its address by now.
func (qs *Queues) inUse(handle uintptr) *queue {
	return qs.find(func(q *queue) bool { return q.is(handle) && !q.closed.Load() })
}

// executing returns the queue that executes the packets which the program writes to this one.
func (qs *Queues) executing(handle uintptr) uintptr {
	if q := qs.inUse(handle); q != nil && q.cooperative != 0 {
		return q.cooperative
	}
	return handle
}

// ClearBacklog is wire.HookBacklog. It hands over the packets that wait in an intercept queue for room in the
// hardware queue. The program has rung the doorbell for them, and may not ring again.
func (qs *Queues) ClearBacklog(id uint32) {
	q := qs.get(id)
	go qs.probe.Survive(func() {
		progress, before := time.Now(), uint64(0)
		for handed, more := qs.resume(q); more; handed, more = qs.resume(q) {
			if handed != before {
				progress, before = time.Now(), handed
			}
			hsa.BackOff(progress)
		}
	})
}

func (qs *Queues) resume(q *queue) (handed uint64, more bool) {
	q.resuming.Lock()
	defer q.resuming.Unlock()
	if q.closed.Load() {
		return 0, false
	}
	more = hsa.Function(qs.probe.Resume).Bool(q.probeData)
	return atomic.LoadUint64(&q.tally().Handed), more
}

// close takes a queue away from the probe and from ClearBacklog, before the runtime frees it.
func (qs *Queues) close(q *queue) {
	q.resuming.Lock()
	defer q.resuming.Unlock()
	q.closed.Store(true)
	hsa.Function(qs.probe.Unwatch).Call(q.probeData, 0)
}

// CloseAll forgets the queues that the program has left, which go with the runtime.
func (qs *Queues) CloseAll() {
	for _, q := range qs.appendAll(nil) {
		qs.close(q)
		qs.forget(q)
	}
}
