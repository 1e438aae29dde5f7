package wire

// Entering Go costs as much as a launch does, so the probe records a plain dispatch by itself: one that has no
// signal of the program's, and is only to be timed. It does so for the kernels that the agent has vouched for.

// The sizes of a Shortcut.
const (
	ShortcutKernels = 256
	ShortcutTickets = 128
)

// Dispatching is what the probe and the agent share for all queues. Both change it atomically.
type Dispatching struct {
	LastID uint64
	_      [7]uint64
	Epoch  uint64 // From 1. The agent moves it on to take back all that it has vouched for.
}

// A Ticket is a completion signal, and the dispatch that got it.
type Ticket struct {
	Signal  uintptr
	ID      uint64
	Enqueue int64
}

// A PlainKernel is one whose dispatches the probe may record during an epoch.
type PlainKernel struct {
	Object uint64
	Epoch  uint64
	ID     uint32
	Agent  uint32
}

// A Shortcut is one queue's.
type Shortcut struct {
	// Tickets is a ring. The agent puts signals into it and then stores Stocked; the probe fills in the
	// rest of a ticket and then stores Taken. Each loads the other's count before it reads a ticket.
	Stocked uint64
	Taken   uint64
	Tickets [ShortcutTickets]Ticket

	// Kernels is a cache, which both use only under the queue's lock.
	Kernels [ShortcutKernels]PlainKernel
}
