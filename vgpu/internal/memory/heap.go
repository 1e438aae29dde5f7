package memory

import "sync"

// Heap counts what all processes have taken of one GPU's memory, or the host's.
type Heap struct {
	mu   sync.Mutex
	free uint64
}

// NewHeap returns a heap of size bytes.
func NewHeap(size uint64) *Heap { return &Heap{free: size} }

// Free returns how many bytes are left.
func (h *Heap) Free() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.free
}

func (h *Heap) take(size uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if size > h.free {
		return false
	}
	h.free -= size
	return true
}

func (h *Heap) give(size uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.free += size
}
