package dispatch

import (
	"fmt"
	"os"
	"slices"
	"time"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/protocol/wire"
)

// earlierWork follows what the queues were given before a window began. Until that has run, a GPU may be busy with work
// that the trace lacks. The poller's lock guards it.
type earlierWork struct {
	recording *Recording // Nil once its earlier work has run.
	marks     []mark
}

// A mark is the place in a queue at which a window began.
type mark struct {
	recording *Recording
	queue     *queue
	index     uintptr
	barrier   hsa.Signal // 0 if the queue could take no barrier. Then only its read index tells how far it has got.
}

func (qs *Queues) writeIndex(q *queue) uintptr {
	return qs.interposed["hsa_queue_load_write_index_relaxed"].Call(q.handle)
}

func (qs *Queues) readIndex(q *queue) uintptr {
	return qs.interposed["hsa_queue_load_read_index_scacquire"].Call(q.handle)
}

// addBarrier writes a barrier that completes a signal, unless the queue is full or is for a single producer.
func (qs *Queues) addBarrier(q *queue, done hsa.Signal) (added bool) {
	for ring := hsa.At[hsa.Queue](q.handle); ring.Kind != queueSingle; {
		read, index := qs.readIndex(q), qs.writeIndex(q)
		if index-read >= uintptr(ring.Size)-1 {
			break
		}
		if qs.interposed["hsa_queue_cas_write_index_scacq_screl"].Call(q.handle, index, index+1) == index {
			ring.Fill(index, hsa.Barrier(0, done))
			qs.interposed["hsa_signal_store_screlease"].Call(ring.Doorbell, index)
			return true
		}
	}
	return false
}

// whileOpen runs f unless the queue has been destroyed, which it cannot be meanwhile.
func (q *queue) whileOpen(f func()) {
	q.resuming.Lock()
	defer q.resuming.Unlock()
	if !q.closed.Load() {
		f()
	}
}

// AwaitEarlierWork is wire.HookWindow. It begins a pause that ends when the earlier work has run. It waits for that
// only briefly, so that the pause is over for idle queues by the time that the window is reported open.
func (qs *Queues) AwaitEarlierWork(r *Recording) {
	if qs.poller.Stopped.Load() {
		return
	}
	probeapi.Send(qs.probe.Definitions(), wire.KindPause, wire.Pause{Head: wire.Head{Flags: wire.FlagHidden}, TID: wire.PauseAtStart}, "")
	var marks []mark
	for _, q := range qs.appendAll(nil) {
		q.whileOpen(func() {
			m := mark{recording: r, queue: q, index: qs.writeIndex(q)}
			if m.index == 0 {
				return
			} else if m.barrier = qs.rt.Signals.Take(); m.barrier != 0 && !qs.addBarrier(q, m.barrier) {
				qs.rt.Signals.Give(m.barrier)
				m.barrier = 0
			}
			marks = append(marks, m)
		})
	}
	qs.poller.BetweenSweeps(func(bool) { qs.earlier = earlierWork{r, append(qs.earlier.marks, marks...)} })
	for began, waiting := time.Now(), true; waiting && time.Since(began) < 5*time.Millisecond; hsa.BackOff(began) {
		qs.poller.BetweenSweeps(func(running bool) { waiting = running && qs.sweepEarlierWork(r) })
	}
}

// sweepEarlierWork reports whether some of the recording's earlier work has yet to run.
func (qs *Queues) sweepEarlierWork(r *Recording) (waiting bool) {
	e := &qs.earlier
	e.marks = slices.DeleteFunc(e.marks, func(m mark) (reached bool) {
		reached = true
		m.queue.whileOpen(func() {
			if m.barrier == 0 {
				reached = qs.readIndex(m.queue) >= m.index
			} else if reached = m.barrier.Done(); reached {
				qs.rt.Signals.Give(m.barrier)
			}
		})
		waiting = waiting || !reached && m.recording == r
		return reached
	})
	if e.recording == r && !waiting {
		e.recording = nil
		probeapi.Send(qs.probe.Definitions(), wire.KindPause, wire.Pause{TID: wire.PauseAtStart, Time: wire.Now()}, "")
	}
	return waiting
}

// NoteEarlierWork names the queues that have spent a whole window on work from before it.
func (qs *Queues) NoteEarlierWork(r *Recording) {
	qs.poller.BetweenSweeps(func(running bool) {
		if !running || !qs.sweepEarlierWork(r) {
			return
		}
		for _, m := range qs.earlier.marks {
			if m.recording == r {
				qs.probe.Note(0, fmt.Sprintf("queue %d of process %d did not finish the work that it had before the window, so that "+
					"time is unrecorded; take a longer window, or if the program hangs, start it with --hang-after", m.queue.id, os.Getpid()))
			}
		}
	})
}
