package dispatch

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/protocol/wire"
)

// warnAfter is how long a dispatch may hold up others before a note names it.
const warnAfter = 10 * time.Second

// A Serialiser lets one dispatch at a time run on a GPU, across all queues, since counters and
// thread traces are GPU-wide.
//
// Two barriers go in front of each dispatch. The first tells the host that the queue has got that far, so the
// dispatch is ready. The second waits for a gate, a signal that the host opens. A barrier behind the dispatch
// tells the host that it has ended. So no dispatch holds the GPU while its queue waits for another queue.
type Serialiser struct {
	all       bool // Every dispatch is serialised, and not only those whose threads are traced.
	probe     *probeapi.Probe
	wake      chan struct{}
	waiting   atomic.Int64 // Dispatches that have not ended.
	recorded  atomic.Int64 // Those of them that are recorded. The others are only kept out of their way.
	ended     atomic.Int64 // Dispatches that have ended since the last sweep.
	reporting atomic.Bool  // A dispatch's results are on their way to the collector.

	mu              sync.Mutex
	queues          []*serialQueue
	running         *serialQueue // The queue whose first dispatch has the GPU.
	sequence        uint64
	warned, stopped bool
}

// serialQueue is a Serialiser's state for one queue.
type serialQueue struct {
	serialiser *Serialiser
	pending    *pendingList
	progress   hsa.Signal // The GPU decrements it when a dispatch is ready, and again when it has ended.

	// Dispatches alternate between the gates, which are open at 0. So the host can close the next dispatch's gate
	// before it opens this one's; and with both open, all that is queued runs without the host.
	gates [2]hsa.Signal

	ran, hold hsa.Signal // See Held.
	replaying sync.Mutex // Locked while its first dispatch is replayed. It is taken with the serialiser's lock held.
	cancelled atomic.Bool

	dispatches []serialDispatch // Those that have not ended.
	ended      int64
}

type serialDispatch struct {
	pending  // Zero if the dispatch is not recorded.
	counters Counters
	group    uint64 // 0 if it is not counted.
	held     *Held  // Nil unless it may be replayed.
	tracer   Tracer // Nil unless its threads are traced.
	sequence uint64 // Its place among the dispatches of all queues.
}

// NewSerialiser starts the goroutine that opens the gates. If that fails, everything is let through.
func NewSerialiser(probe *probeapi.Probe, all bool) *Serialiser {
	s := &Serialiser{all: all, probe: probe, wake: make(chan struct{}, 1)}
	go func() {
		if !probe.Survive(s.run) {
			s.reporting.Store(false)
			s.Stop()
		}
	}()
	return s
}

// join returns the queue's state in a serialiser. It is nil if that is nil or had stopped, or if no signals are left.
func (q *queue) join(s *Serialiser) *serialQueue {
	if s == nil {
		return nil
	} else if last := q.serial.Load(); last != nil && last.serialiser == s {
		return last
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q.serial.Store(nil)
	if pool := q.pending.signals; !s.stopped {
		joined := &serialQueue{serialiser: s, pending: &q.pending, progress: pool.Take(), gates: [2]hsa.Signal{pool.Take(), pool.Take()}}
		joined.ran, joined.hold = pool.Take(), pool.Take()
		if !slices.Contains(joined.signals(), 0) {
			joined.hold.Store(0)
			s.queues = append(s.queues, joined)
			q.serial.Store(joined)
		}
	}
	return q.serial.Load()
}

func (q *serialQueue) signals() []hsa.Signal {
	return []hsa.Signal{q.progress, q.gates[0], q.gates[1], q.ran, q.hold}
}

// leave reports the last results of a queue that was destroyed, and frees its signals.
func (q *serialQueue) leave() {
	s := q.serialiser
	s.mu.Lock()
	defer s.mu.Unlock()
	q.cancelReplay()
	if s.running == q && !s.endRunning() {
		s.running = nil
	}
	s.abandon(q)
	s.release(func(other *serialQueue) bool { return other == q })
}

// Recycle frees the signals of a stopped serialiser that the GPU is done with, and reports whether none is left.
func (s *Serialiser) Recycle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(func(q *serialQueue) bool { return q.steps() >= 2*q.ended })
	return len(s.queues) == 0
}

// release drops the queues that are unused, and gives their signals back.
func (s *Serialiser) release(unused func(*serialQueue) bool) {
	s.queues = slices.DeleteFunc(s.queues, func(q *serialQueue) bool {
		if !unused(q) {
			return false
		}
		for _, signal := range q.signals() {
			if signal != q.hold || signal.Done() { // A replay that was cancelled may have yet to decrement it.
				q.pending.signals.Give(signal)
			}
		}
		return true
	})
}

// abandon leaves a queue's dispatches to be timed only, without their counters or thread traces.
func (s *Serialiser) abandon(q *serialQueue) {
	for _, d := range q.dispatches {
		q.pending.add(d.pending)
		if d.tracer != nil {
			s.probe.Note(1<<wire.KindChunk, "a dispatch was not traced: it ran as its process, queue or capture was ending")
		}
		s.count(d, -1)
	}
	q.dispatches, q.ended = nil, q.ended+int64(len(q.dispatches))
}

// count adds a dispatch to those that have not ended, or with -1 takes it away.
func (s *Serialiser) count(d serialDispatch, change int64) {
	s.waiting.Add(change)
	if d.recording != nil {
		s.recorded.Add(change)
	}
}

// enqueue adds a dispatch, and returns the gate that it must wait for; or 0 if the serialiser has stopped.
func (q *serialQueue) enqueue(d serialDispatch) hsa.Signal {
	s := q.serialiser
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return 0
	}
	gate := q.gates[(q.ended+int64(len(q.dispatches)))%2]
	s.sequence++
	d.sequence = s.sequence
	q.dispatches = append(q.dispatches, d)
	s.count(d, 1)
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return gate
}

func (s *Serialiser) run() {
	for range s.wake {
		for progress := time.Now(); s.waiting.Load() > 0; hsa.BackOff(progress) {
			if changed, held := s.step(); changed {
				held.replay()
				progress = time.Now()
			} else if time.Since(progress) > warnAfter {
				s.warn()
			}
		}
	}
}

// warn leaves an explanation for a user who has to end a program that hangs.
func (s *Serialiser) warn() {
	if !s.mu.TryLock() { // Its holder may be waiting for the caller's replay to end.
		return
	}
	defer s.mu.Unlock()
	heldUp := func(q *serialQueue) bool { return q != s.running && q.ready() }
	if s.running != nil && !s.warned && slices.ContainsFunc(s.queues, heldUp) {
		s.warned = true
		s.probe.Note(0, fmt.Sprintf("dispatch %d held its GPU for over %v while others waited for it; "+
			"if it waits for one of them, it cannot be counted or thread-traced by dispatch", s.running.dispatches[0].id, warnAfter))
	}
}

// step ends the running dispatch if it is over, and starts the oldest that is ready. It reports whether it did either.
// If that dispatch may be replayed, it is returned instead, and the caller must replay it.
func (s *Serialiser) step() (changed bool, _ *Held) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasRunning := s.running != nil
	if wasRunning && !s.endRunning() {
		return false, nil
	}
	for _, q := range s.queues {
		if q.ready() && (s.running == nil || q.dispatches[0].sequence < s.running.dispatches[0].sequence) {
			s.running = q
		}
	}
	q := s.running
	if q == nil {
		return wasRunning, nil
	}
	d := q.dispatches[0]
	if d.tracer != nil {
		d.tracer.Begin(d.id)
	}
	q.gates[(q.ended+1)%2].Store(1)
	if gate := q.gates[q.ended%2]; d.held != nil {
		d.held.reserve(q, gate)
	} else {
		gate.Store(0)
	}
	return true, d.held
}

// steps returns how often the GPU has decremented progress, which starts at 1.
func (q *serialQueue) steps() int64 { return 1 - q.progress.Load() }

func (q *serialQueue) ready() bool { return len(q.dispatches) > 0 && q.steps() > 2*q.ended }

// endRunning reports the running dispatch's results and frees the GPU. It returns false if that has not ended.
func (s *Serialiser) endRunning() bool {
	q := s.running
	if q.steps() < 2*q.ended+2 {
		return false
	}
	d := q.dispatches[0]
	s.reporting.Store(true)
	if d.group != 0 {
		d.counters.Report(d.group, d.id)
	}
	if d.tracer != nil {
		d.tracer.End()
	}
	s.reporting.Store(false)
	q.pending.add(d.pending) // Only now, so that its end is recorded after its counters.
	q.dispatches, q.ended, s.running = q.dispatches[1:], q.ended+1, nil
	s.ended.Add(1)
	s.count(d, -1)
	return true
}

// Stop lets everything through from now on, and reports whether no recorded dispatch was waiting or running.
func (s *Serialiser) Stop() (idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return false
	}
	idle, s.stopped, s.running = s.recorded.Load() == 0, true, nil
	for _, q := range s.queues {
		q.cancelReplay()
		s.abandon(q)
		q.gates[0].Store(0)
		q.gates[1].Store(0)
	}
	close(s.wake)
	return idle
}
