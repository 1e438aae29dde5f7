package agent

import (
	"sync"
	"sync/atomic"

	"wavetap/core/internal/wire"
)

const queueCooperative = 2 // HSA_QUEUE_TYPE_COOPERATIVE

// hsaQueue is the start of hsa_queue_t.
type hsaQueue struct {
	_              uint64
	base, doorbell uintptr
	size           uint32
}

// queue is one of the program's queues. ROCr holds the queue's lock around each packet, so what only
// rewritePacket touches needs no other.
type queue struct {
	id          uint32
	handle      uintptr
	agent       *hsaAgent
	watched     uintptr // The probe's side.
	cooperative bool
	dispatch    emitter[wire.Dispatch]
	throttle    *throttle    // On ROCm 5.
	lane        *lane        // Through the last turnstile that it has met, if any.
	enabled     *deviceTrace // The last whose enable packet it has had.
	flights     flights
}

// tally is wire.Tally.
type tally struct {
	wanted, handed atomic.Uint64
	spare          uint64
	shortcut       wire.Shortcut
}

func (q *queue) tally() *tally { return at[tally](q.watched) }

// laneThrough returns nil if the queue cannot take turns there.
func (q *queue) laneThrough(t *turnstile) *lane {
	if t == nil {
		return nil
	}
	if q.lane == nil || q.lane.turnstile != t {
		q.lane = t.join(q)
	}
	return q.lane
}

// queues holds the live queues.
type queues struct {
	creating sync.Mutex // Held while the probe's list changes.

	sync.RWMutex
	byID map[uint32]*queue
}

func (qs *queues) get(id uint32) *queue {
	qs.RLock()
	defer qs.RUnlock()
	return qs.byID[id]
}

func (qs *queues) find(wanted func(*queue) bool) *queue {
	qs.RLock()
	defer qs.RUnlock()
	for _, q := range qs.byID {
		if wanted(q) {
			return q
		}
	}
	return nil
}

func (qs *queues) withHandle(handle uintptr) *queue {
	return qs.find(func(q *queue) bool { return q.handle == handle })
}

// backlogged reports whether ROCr still holds back packets that a capture wants.
func (qs *queues) backlogged() bool {
	return qs.find(func(q *queue) bool { return q.tally().handed.Load() < q.tally().wanted.Load() }) != nil
}

func (qs *queues) appendAll(list []*queue) []*queue {
	qs.RLock()
	defer qs.RUnlock()
	for _, q := range qs.byID {
		list = append(list, q)
	}
	return list
}

func (s *session) interceptQueues() {
	s.queues.byID = map[uint32]*queue{}
	s.intercept("hsa_queue_create", s.createQueue)
	s.intercept("hsa_amd_queue_intercept_create", s.createQueue) // Another tool's, in the program's stead.
	s.intercept("hsa_queue_destroy", s.destroyQueue)
	// Dispatches have no times without it, so the program may not turn it off.
	s.intercept("hsa_amd_profiling_set_profiler_enabled", func(set function, a *arguments) uintptr {
		return set.status(a[0], 1)
	})
	variant := uintptr(0)
	for _, operation := range []string{"add", "cas"} {
		for _, order := range [wire.WriteIndexVariants]string{"scacq_screl", "scacquire", "relaxed", "screlease"} {
			slot := s.runtime.Slots["hsa_queue_"+operation+"_write_index_"+order]
			*slot = function(s.probe.Reserver).call(variant, *slot)
			variant++
		}
	}
}

// createQueue gives the program a queue whose packets pass through the agent.
func (s *session) createQueue(create function, a *arguments) uintptr {
	s.queues.creating.Lock()
	defer s.queues.creating.Unlock()
	q := &queue{agent: s.agents[a[0]], cooperative: uint32(a[2]) == queueCooperative}
	if q.agent == nil || !q.agent.gpu || a[7] == 0 {
		return create.status(a[:8]...)
	}
	// ROCr has one cooperative queue per GPU, which it hands to all who ask; so there is one proxy too.
	if q.cooperative {
		if same := s.queues.find(func(o *queue) bool { return o.cooperative && o.agent == q.agent }); same != nil {
			*at[uintptr](a[7]) = same.handle
			return statusSuccess
		}
	}
	args := *a
	args[1] = s.queueSize(q.agent, uint32(a[1]))
	if s.original["hsa_amd_queue_intercept_create"].status(args[:8]...) != statusSuccess {
		status := create.status(a[:8]...)
		if status == statusSuccess {
			s.probe.note(1<<wire.KindDispatch, "the HSA runtime refused to let a queue be intercepted")
		}
		return status
	}
	q.id, q.handle = ids.queue.Add(1), *at[uintptr](a[7])
	size := at[hsaQueue](q.handle).size
	s.recording.Load().instruments.prepare(q.agent)
	s.original["hsa_amd_profiling_set_profiler_enabled"].call(q.handle, 1)
	q.watched = function(s.probe.Watch).call(q.handle, uintptr(size), uintptr(q.id))
	if q.watched == 0 {
		return statusError
	}
	if s.needsThrottle() {
		q.throttle = &throttle{size: uint64(size), spare: &q.tally().spare}
		q.throttle.grant()
	}
	s.queues.Lock()
	s.queues.byID[q.id] = q
	s.queues.Unlock()
	return s.original["hsa_amd_queue_intercept_register"].status(q.handle, s.probe.Packets, q.watched)
}

func (s *session) destroyQueue(destroy function, a *arguments) uintptr {
	s.queues.creating.Lock() // Or a new queue could get this one's address while that is still listed.
	defer s.queues.creating.Unlock()
	q := s.queues.withHandle(a[0])
	if q == nil {
		return destroy.status(a[0])
	}
	if q.cooperative {
		return statusSuccess // Destroying the proxy would free the queue that ROCr still holds.
	}
	status := destroy.status(a[0])
	if status != statusSuccess {
		return status
	}
	s.retire(q)
	s.queues.Lock()
	delete(s.queues.byID, q.id)
	s.queues.Unlock()
	function(s.probe.Unwatch).call(q.watched)
	return status
}

// queueSize returns the size to ask ROCr for. A throttled queue cannot be filled to the brim, and
// dispatches gain packets, so it is made larger: it must hold all that the program expects.
func (s *session) queueSize(gpu *hsaAgent, wanted uint32) uintptr {
	limit := query[uint32](s.original["hsa_agent_get_info"], gpu.handle, agentQueueMaxSize)
	switch {
	case !s.needsThrottle() || wanted > limit:
		return uintptr(wanted)
	case s.probe.armed() || s.recording.Load().instruments.on(gpu).turnstile != nil:
		return uintptr(min(16*wanted, limit))
	}
	return uintptr(min(4*wanted, limit))
}
