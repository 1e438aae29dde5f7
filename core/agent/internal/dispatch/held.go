package dispatch

import (
	"time"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
)

// A Replayer runs one GPU's counted dispatches again, once for each group of counters after the first.
type Replayer interface {
	// Replay is given a dispatch that is ready, while no other is let through. It returns when the dispatch may go on.
	Replay(*Held)

	// Await returns a signal, or 0 if none is to be had. No dispatch is replayed until that is done or gone returns true.
	// It stands for work that runs outside the serialiser, so Await waits for a replay that is under way.
	Await(gone func() bool) hsa.Signal
}

// A Held is a dispatch that waits while a Replayer has its GPU. The dispatch's own run is in the program's queue,
// and counts the first group. Behind it, one barrier tells the host that it has run, and another can hold the queue.
type Held struct {
	ID          uint64
	Packet      hsa.Packet
	Kernel      *loader.Kernel
	Queue       uintptr // The program's hsa_queue_t.
	Cooperative bool
	Unseen      bool // The program has a queue whose work the agent does not see.

	replayer Replayer
	queue    *serialQueue
	gate     hsa.Signal
	before   int64 // The value of the queue's signal ran, before the dispatch has run.
	started  time.Time
}

// reserve is called with the serialiser's lock held.
func (t *Held) reserve(q *serialQueue, gate hsa.Signal) {
	q.replaying.Lock()
	t.queue, t.gate, t.before = q, gate, q.ran.Load()
}

// replay runs without the serialiser's lock, so that the program can go on launching. It may be called on nil.
func (t *Held) replay() {
	if t != nil {
		defer t.queue.replaying.Unlock()
		t.replayer.Replay(t)
		t.gate.Store(0)
	}
}

// Start lets the dispatch run in the program's queue. That queue then waits until the signal, whose value is 1, is 0.
func (t *Held) Start() (hold hsa.Signal) {
	t.started = time.Now()
	t.queue.hold.Store(1)
	t.gate.Store(0)
	return t.queue.hold
}

// Ran reports whether the run that Start began has ended.
func (t *Held) Ran() bool {
	if time.Since(t.started) > warnAfter {
		t.queue.serialiser.warn()
	}
	return t.queue.ran.Load() < t.before
}

// Progress tells those who wait for the recorded work that the replay has got further.
func (t *Held) Progress() { t.queue.serialiser.ended.Add(1) }

// Cancelled reports whether the queue or the recording is ending. Replay must then return without waiting for a kernel.
func (t *Held) Cancelled() bool { return t.queue.cancelled.Load() }

// cancelReplay returns when no dispatch of the queue is being replayed. The caller holds the serialiser's lock.
func (q *serialQueue) cancelReplay() {
	q.cancelled.Store(true)
	q.replaying.Lock()
	defer q.replaying.Unlock()
}

// fenceEarlierWork keeps a Replayer waiting for what a queue was given before the recording began. The barrier that
// tells of it goes into the queue now if a second producer can write there, and otherwise with the next dispatch.
func (qs *Queues) fenceEarlierWork(q *queue, replayer Replayer, s *Serialiser) {
	if q.closed.Load() || qs.writeIndex(q) == 0 {
		return
	}
	if earlier := hsa.Signal(q.fence.Swap(0)); earlier != 0 { // The new fence covers that of an earlier recording.
		earlier.Store(0)
	}
	// A dispatch of this recording may get in before the barrier, which then waits for it. That it is ready tells as much.
	done := replayer.Await(func() bool {
		serial := q.serial.Load()
		return q.closed.Load() || serial != nil && serial.serialiser == s && serial.steps() > 0
	})
	if !qs.addBarrier(q, done) {
		q.fence.Store(uintptr(done))
	}
}
