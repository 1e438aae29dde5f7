package agent

import (
	"sync"
	"sync/atomic"

	"wavetap/core/internal/wire"
)

// A flight is a dispatch that the GPU has not been seen to finish.
type flight struct {
	recording    *recording // Once that has ended, the flight is only seen to its end.
	id           uint64
	ours, theirs signal
	enqueue      int64
}

// flights are a queue's, oldest first. They come from the agent, or through the probe's shortcut.
type flights struct {
	sync.Mutex
	added     []flight       // Since the last sweep.
	shortcut  *wire.Shortcut // Nil unless it is open.
	recording *recording     // Of the dispatches that take it.
	signals   *signalPool
	seen      uint64 // How many of its tickets have become flights.

	list []flight // The harvester's.
}

func (f *flights) add(one flight) {
	f.Lock()
	defer f.Unlock()
	f.takeTickets()
	f.added = append(f.added, one)
}

// gather moves the new flights to the list.
func (f *flights) gather() {
	f.Lock()
	defer f.Unlock()
	f.takeTickets()
	f.stockTickets()
	f.list, f.added = append(f.list, f.added...), f.added[:0]
}

// openShortcut lets the probe add flights to a recording. It needs the queue's lock.
func (f *flights) openShortcut(shortcut *wire.Shortcut, r *recording, signals *signalPool) {
	f.Lock()
	defer f.Unlock()
	f.takeTickets()
	f.shortcut, f.recording, f.signals = shortcut, r, signals
	f.stockTickets()
}

// closeShortcut is for a queue that gets no more packets.
func (f *flights) closeShortcut() {
	f.Lock()
	defer f.Unlock()
	f.takeTickets()
	for ; f.shortcut != nil && f.seen < f.shortcut.Stocked; f.seen++ {
		f.signals.give(signal(f.shortcut.Tickets[f.seen%wire.ShortcutTickets].Signal))
	}
	f.shortcut = nil
}

func (f *flights) takeTickets() {
	if f.shortcut == nil {
		return
	}
	for taken := atomic.LoadUint64(&f.shortcut.Taken); f.seen < taken; f.seen++ {
		t := &f.shortcut.Tickets[f.seen%wire.ShortcutTickets]
		f.added = append(f.added, flight{recording: f.recording, id: t.ID, ours: signal(t.Signal), enqueue: t.Enqueue})
	}
}

func (f *flights) stockTickets() {
	for s := f.shortcut; s != nil && s.Stocked < f.seen+wire.ShortcutTickets; {
		next := f.signals.take()
		if next == 0 {
			return
		}
		s.Tickets[s.Stocked%wire.ShortcutTickets].Signal = uintptr(next)
		atomic.StoreUint64(&s.Stocked, s.Stocked+1)
	}
}
