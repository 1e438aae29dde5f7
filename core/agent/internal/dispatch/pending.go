package dispatch

import (
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/protocol/wire"
)

// lookahead is how many unfinished dispatches a sweep passes over. A queue's dispatches finish almost in order.
const lookahead = 64

// pending is a dispatch that the GPU has not been seen to finish.
type pending struct {
	recording    *Recording // If that ends first, the dispatch only has its signal recycled.
	id           uint64
	ours, theirs hsa.Signal // The agent's signal, and the program's that it replaced.
	enqueue      int64
}

// pendingList holds a queue's pending dispatches, oldest first. They come from Rewrite, or through the probe's shortcut.
type pendingList struct {
	signals *hsa.SignalPool

	mu        sync.Mutex
	added     []pending      // Since the last sweep.
	shortcut  *wire.Shortcut // Nil unless the shortcut is open.
	recording *Recording     // That of the dispatches which take the shortcut.
	seen      uint64         // How many of the shortcut's slots have been read.

	polled []pending // Only a sweep uses it.
}

// add ignores a dispatch that has no signal of the agent's.
func (l *pendingList) add(d pending) {
	if d.ours != 0 {
		l.update(func() { l.added = append(l.added, d) })
	}
}

// update runs a change under the lock. It first adds what has taken the shortcut, which keeps the order.
func (l *pendingList) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shortcut != nil {
		for taken := atomic.LoadUint64(&l.shortcut.Taken); l.seen < taken; l.seen++ {
			slot := &l.shortcut.Slots[l.seen%wire.ShortcutSlots]
			l.added = append(l.added, pending{recording: l.recording, id: slot.ID, ours: hsa.Signal(slot.Signal), enqueue: slot.Enqueue})
		}
	}
	change()
}

// openShortcut lets the probe add dispatches to a recording. The caller holds the queue's lock.
func (l *pendingList) openShortcut(shortcut *wire.Shortcut, r *Recording) {
	l.update(func() {
		l.shortcut, l.recording = shortcut, r
		l.stockShortcut()
	})
}

// closeShortcut takes back the unused signals of a queue that gets no more packets.
func (l *pendingList) closeShortcut() {
	l.update(func() {
		for ; l.shortcut != nil && l.seen < l.shortcut.Stocked; l.seen++ {
			l.signals.Give(hsa.Signal(l.shortcut.Slots[l.seen%wire.ShortcutSlots].Signal))
		}
		l.shortcut = nil
	})
}

func (l *pendingList) stockShortcut() {
	for s := l.shortcut; s != nil && s.Stocked < l.seen+wire.ShortcutSlots; {
		next := l.signals.Take()
		if next == 0 {
			return
		}
		s.Slots[s.Stocked%wire.ShortcutSlots].Signal = uintptr(next)
		atomic.StoreUint64(&s.Stocked, s.Stocked+1)
	}
}

// sweeper is the memory that a sweep needs on the heap. The poller's lock guards it.
type sweeper struct {
	queues  []*queue
	getTime hsa.Function
	args    [3]uintptr
	times   hsa.Interval
	finish  probeapi.Emitter[wire.Finish]
}

// Sweep is the dispatches' part of the poller's sweep. left is 0 only if the recording awaits no dispatch.
func (qs *Queues) Sweep(r *Recording) (finished, left int) {
	// A dispatch passes from the backlog to a serialiser to a pending list. Looking in that order misses none.
	if qs.find((*queue).backlogged) != nil && r.Traces(wire.TraceKernels) {
		left++
	}
	for _, gpu := range r.GPUs {
		if s := gpu.Serialiser; s != nil {
			finished, left = finished+int(s.ended.Swap(0)), left+int(s.recorded.Load())
			if s.reporting.Load() {
				finished++ // However long it takes, it is progress.
			}
		}
	}
	qs.sweepEarlierWork(r)
	qs.sweeper.queues = qs.appendAll(qs.sweeper.queues[:0])
	for _, q := range qs.sweeper.queues {
		finished += qs.sweepQueue(q, lookahead)
		if list := q.pending.polled; len(list) > 0 && list[len(list)-1].recording == r {
			left += len(list)
		}
	}
	return finished, left
}

func (qs *Queues) sweepQueue(q *queue, lookahead int) (finished int) {
	l := &q.pending
	l.update(func() {
		l.stockShortcut()
		l.polled, l.added = append(l.polled, l.added...), l.added[:0]
	})
	kept, next, seen := 0, 0, int64(0)
	for ; next < len(l.polled) && kept < lookahead; next++ {
		if d := l.polled[next]; d.ours.Done() {
			seen = qs.finish(q, d, seen)
		} else {
			l.polled[kept] = d
			kept++
		}
	}
	if kept < next {
		l.polled = append(l.polled[:kept], l.polled[next:]...)
	}
	return next - kept
}

// finish records a dispatch's times. seen is an earlier reading of the clock, and the result is the
// latest reading: one costs a system call, so it is made only when it could matter.
func (qs *Queues) finish(q *queue, d pending, seen int64) int64 {
	s := &qs.sweeper
	s.args = [...]uintptr{q.agent.Handle, uintptr(d.ours), uintptr(unsafe.Pointer(&s.times))}
	s.finish.Record = wire.Finish{ID: d.id}
	if s.getTime.Status(s.args[:]...) == hsa.Success && d.ours.Timed() {
		if max(s.times.Start, s.times.End) > seen {
			seen = wire.Now()
		}
		s.finish.Record.Start, s.finish.Record.End = s.times.Within(d.enqueue, seen)
	}
	if d.theirs != 0 {
		qs.rt.Times.Finish(d.theirs, d.ours, s.times)
	}
	qs.rt.Signals.Give(d.ours)
	if r := d.recording; r == qs.recording() {
		s.finish.Emit(qs.probe.Events(), wire.KindFinish)
		if t := r.on(q.agent).Tracer; t != nil {
			t.Completed(d.id)
		}
		if r.Hooks != nil {
			r.Hooks.Completed(s.finish.Record)
		}
	}
	return seen
}

// retire records a destroyed queue's finished dispatches. The collector counts the unfinished ones as lost.
func (qs *Queues) retire(q *queue) {
	if serial := q.serial.Load(); serial != nil {
		serial.leave()
	}
	qs.poller.BetweenSweeps(func(running bool) {
		if running {
			q.pending.closeShortcut()
			qs.sweepQueue(q, math.MaxInt)
			q.pending.polled = nil
		}
	})
}
