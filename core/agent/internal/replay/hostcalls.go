package replay

import (
	"sync/atomic"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/replay/internal/access"
)

// hostcallBuffer is the start of buffer_t in the device libraries' hostcall_impl.cl. A wave calls the host by moving a packet
// from the free stack to the ready stack. It then frees the packet with a new tag, so the free stack's top never recurs.
type hostcallBuffer struct {
	_           [3]uint64
	free, ready atomic.Uint64
}

// hostcalls tells whether a kernel has called the host. Any kernel with an assert has a buffer for that, and few use it.
// A run that has called the host is the last, so the host hears from one run only.
type hostcalls struct {
	buffer *hostcallBuffer // Nil if the kernel has none.
	free   uint64
}

// watchHostcalls must be called while no kernel uses the buffer. Its ready stack is then empty, whereas a later layout,
// whose calls leave no mark, has a pointer there.
func watchHostcalls(address uintptr) (hostcalls, error) {
	if address == 0 {
		return hostcalls{}, nil
	}
	buffer := hsa.At[hostcallBuffer](address)
	if !access.Readable(address) || buffer.ready.Load() != 0 {
		return hostcalls{}, errMayCallHost
	}
	return hostcalls{buffer, buffer.free.Load()}, nil
}

func (h hostcalls) made() bool { return h.buffer != nil && h.buffer.free.Load() != h.free }
