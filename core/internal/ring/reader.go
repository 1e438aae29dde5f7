// Package ring is the reading end of the rings that the probe writes. The profiled program can
// scribble on a ring, so nothing in one is trusted, and records are copied out before they are parsed.
package ring

import (
	"errors"
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/wire"
)

// ErrCorrupt says that a ring held something that the probe does not write.
var ErrCorrupt = errors.New("the program wrote over the probe's memory")

const futexWake = 1 // FUTEX_WAKE

// Reader reads one ring.
type Reader struct {
	mapping []byte
	header  *wire.Ring
	data    []byte
	tail    uint64
}

func newReader(mapping []byte) *Reader {
	return &Reader{mapping, (*wire.Ring)(unsafe.Pointer(&mapping[0])), mapping[wire.RingHeaderBytes:], 0}
}

// Head returns how far the ring is written. Whatever its writer did before is visible from now on.
func (r *Reader) Head() uint64 { return atomic.LoadUint64(&r.header.Head) }

// Drain frees the ring up to head, and calls visit with each record, which is valid until visit
// returns. It keeps its copy in *scratch. After ErrCorrupt the ring can still be read.
func (r *Reader) Drain(head uint64, scratch *[]byte, visit func(wire.Head, []byte) bool) error {
	size := head - r.tail
	if size == 0 {
		return nil
	}
	if size > uint64(len(r.data)) {
		r.release(head)
		return ErrCorrupt
	}
	first := r.data[r.tail%uint64(len(r.data)):]
	first = first[:min(size, uint64(len(first)))]
	*scratch = append(append((*scratch)[:0], first...), r.data[:size-uint64(len(first))]...)
	r.release(head)
	for rest := *scratch; len(rest) > 0; {
		h, _, ok := Parse[wire.Head](rest)
		if !ok {
			return ErrCorrupt
		}
		padded := (int(h.Size) + 7) &^ 7
		if padded == 0 || padded > len(rest) || !visit(*h, rest[:h.Size]) {
			return ErrCorrupt
		}
		rest = rest[padded:]
	}
	return nil
}

func (r *Reader) release(head uint64) {
	r.tail = head
	atomic.StoreUint64(&r.header.Tail, head)
	if atomic.LoadUint32(&r.header.Waiting) != 0 {
		_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&r.header.Tail)), futexWake, math.MaxInt32)
	}
}

// Slot returns some bytes of memory that holds slots and no records, unless they are not all in it.
func (r *Reader) Slot(offset, size uint64) ([]byte, bool) {
	if size > MaxBytes || offset > uint64(len(r.data)) || size > uint64(len(r.data))-offset {
		return nil, false
	}
	return r.data[offset:][:size], true
}

// FreeSlot gives the oldest slot back to its writer.
func (r *Reader) FreeSlot() { r.release(r.tail + 1) }

// Parse splits a record into its struct and its text, unless it is too short.
func Parse[T any](record []byte) (_ *T, text []byte, ok bool) {
	size := int(unsafe.Sizeof(*new(T)))
	if len(record) < size {
		return nil, nil, false
	}
	return (*T)(unsafe.Pointer(&record[0])), record[size:], true
}

// Close unmaps the ring, and returns its header: the counts of losses, and the calls still open.
func (r *Reader) Close() wire.Ring {
	header := *r.header
	_ = unix.Munmap(r.mapping) // It fails only for a range that is not a mapping.
	return header
}
