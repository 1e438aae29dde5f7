package collector

import (
	"slices"
	"time"

	"wavetap/core/internal/collector/internal/gpu"
	"wavetap/core/internal/protocol/wire"
)

// watch is the state of a run that is looked at while it goes on.
type watch struct {
	since    int64 // The time from which a flight recorder's trace is whole; 0 if it has discarded nothing.
	drained  int64 // When the rings were last read.
	waiters  chan chan struct{}
	progress progress
}

// progress tells how long the run has stood still.
type progress struct {
	heads    map[gpu.Head]int64 // When each was first seen at the head of its queue.
	launched uint64
	moved    int64 // When launched, or the heads, last changed; 0 before the first launch.
	stuck    bool
}

// AwaitCommit returns when the trace has all that was recorded before the call, or when it has waited for a second.
// Any goroutine may call it.
func (c *Collector) AwaitCommit() {
	done := make(chan struct{})
	select {
	case c.watch.waiters <- done:
		<-done
	case <-time.After(time.Second):
	}
}

func (w *watch) waiter() chan struct{} {
	select {
	case done := <-w.waiters:
		return done
	default:
		return nil
	}
}

// commitAndTell commits while the command runs. It then releases a waiter, if there is one, and reports a hang.
func (c *Collector) commitAndTell(waiter chan struct{}) {
	hangs := c.beginsToHang()
	if hangs || waiter != nil {
		c.sampler.Flush()
	}
	c.flushCalls() // They belong to the segment that is ending.
	c.watch.since = c.recording.Out.Roll(wire.Now())
	c.commit()
	if hangs {
		c.recording.Pass.OnHang()
	}
	if waiter != nil {
		close(waiter)
	}
}

// beginsToHang is true once for each time that the run stands still.
func (c *Collector) beginsToHang() bool {
	after, p := c.recording.Pass.HangAfter, &c.watch.progress
	before := p.stuck
	p.stuck = after != 0 && c.recording.Pass.OnHang != nil && time.Duration(c.watch.drained-c.stillSince()) >= after
	return p.stuck && !before
}

// stillSince returns the earliest of these: since when a queue has finished nothing of what it has, since when a
// thread has been in one call, and since when no process has launched, copied or finished anything. The last is
// unknown while recording is paused, and means nothing once the processes that used a GPU have ended.
func (c *Collector) stillSince() int64 {
	p, now := &c.watch.progress, wire.Now()
	since, heads, launched := now, map[gpu.Head]int64{}, uint64(0)
	if slices.ContainsFunc(c.live, (*process).paused) && p.moved != 0 {
		p.moved = now
	}
	for _, process := range c.live {
		own, count := process.gpu.Heads()
		launched += count
		for _, h := range own {
			if heads[h] = p.heads[h]; heads[h] == 0 {
				heads[h], p.moved = now, now
			}
			since = min(since, heads[h])
		}
		for _, s := range process.rings {
			for _, call := range s.OpenCalls() {
				since = min(since, max(call.Start, p.moved)) // A wait is no hang while the GPUs get on.
			}
		}
	}
	if launched != p.launched || len(heads) != len(p.heads) {
		p.moved = now
	}
	if p.heads, p.launched = heads, launched; launched != 0 {
		since = min(since, p.moved)
	}
	return since
}
