// Package access keeps everything but the replayed kernel away from the GPUs' memory during a replay: the program's
// copies, its calls that change memory, kernels that are not serialised, and the CPU's own loads and stores.
package access

import (
	"sync"
	"sync/atomic"
	"time"

	"wavetap/core/agent/internal/hsa"
)

// Patience is how long a replay waits for the program's other work, and how long one run of a kernel may keep that
// work waiting. After that the replay is given up, since each may be waiting for the other.
const Patience = 2 * time.Second

// courtesy is how long a replay waits for those whom the last replay kept out to come in.
const courtesy = 10 * time.Millisecond

// A Lock is shared by the program's uses of memory, and is exclusive to one replay in the process.
type Lock struct {
	replay sync.Mutex
	queued atomic.Int64 // The replays that wait for another.

	mu      sync.Mutex
	closed  bool // A replay has the lock, or is waiting for the uses to end.
	refused bool // Since a use last began, another has been kept out.
	calls   int
	work    map[hsa.Signal]*work
}

// work is a use that goes on after its call has returned.
type work struct {
	over    func() bool
	awaited time.Time // When a replay first waited for it.
}

// tryEnter begins a use, unless a replay has the lock.
func (l *Lock) tryEnter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = l.closed
	if !l.closed {
		l.calls++
	}
	return !l.closed
}

// Enter begins a use, once no replay has the lock.
func (l *Lock) Enter() {
	for start := time.Now(); !l.tryEnter(); {
		hsa.BackOff(start)
	}
}

// Leave ends a use.
func (l *Lock) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
}

// Around is a hook for a function whose call is a use.
func (l *Lock) Around(f hsa.Function, a *hsa.Arguments) uintptr {
	l.Enter()
	defer l.Leave()
	return f.Status(a[:]...)
}

// Watch makes a use last until over returns true, or its signal is forgotten. The caller has entered.
func (l *Lock) Watch(signal hsa.Signal, over func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.work == nil {
		l.work = map[hsa.Signal]*work{}
	}
	l.work[signal] = &work{over: over}
}

// Forget ends the use that a signal stands for, if there is one.
func (l *Lock) Forget(signal hsa.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.work, signal)
}

// Sweep forgets the work that is over. Call it often, since the program uses its signals again.
func (l *Lock) Sweep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for signal, w := range l.work {
		if w.over() {
			delete(l.work, signal)
		}
	}
}

// Exclude takes the lock for a replay, and reports whether every use ended in time. Release must follow in either case.
func (l *Lock) Exclude(cancelled func() bool) bool {
	l.queued.Add(1)
	l.replay.Lock()
	l.queued.Add(-1)
	for start := time.Now(); l.keptOut() && time.Since(start) < courtesy; {
		hsa.BackOff(start)
	}
	l.setClosed(true)
	for start := time.Now(); !cancelled(); hsa.BackOff(start) {
		l.Sweep()
		if since, inUse := l.longestAwaited(start); !inUse || time.Since(since) > Patience {
			return !inUse
		}
	}
	return false
}

// longestAwaited returns since when replays have waited for the oldest use. So work that never ends delays only one.
func (l *Lock) longestAwaited(start time.Time) (since time.Time, inUse bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	since = start
	for _, w := range l.work {
		if w.awaited.IsZero() {
			w.awaited = start
		} else if w.awaited.Before(since) {
			since = w.awaited
		}
	}
	return since, l.calls > 0 || len(l.work) > 0
}

// Release ends an Exclude.
func (l *Lock) Release() {
	l.setClosed(false)
	l.replay.Unlock()
}

func (l *Lock) setClosed(closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.refused = closed, l.refused && !closed
}

func (l *Lock) keptOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refused
}

// Wanted reports whether the replay that has the lock keeps a use or another replay waiting.
func (l *Lock) Wanted() bool { return l.keptOut() || l.queued.Load() > 0 }
