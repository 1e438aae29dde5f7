// Package snapshot saves a GPU's memory and puts it back, with the runtime's own copies.
package snapshot

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/hsa"
)

const (
	chunkBytes   = 64 << 20 // The unit in which space is taken, and the most that one copy moves.
	stagingBytes = 8 << 20
	alignment    = 256 // The runtime's copy kernel is fastest between addresses that are aligned alike.
	inFlight     = 64  // The most copies that are submitted at once.
)

// AgentFreeMemory is HSA_AMD_AGENT_INFO_MEMORY_AVAIL.
const AgentFreeMemory = 0xa015

// The reasons why a dispatch cannot be replayed.
var (
	ErrNoRoom = errors.New("a copy of the GPU's memory fits in neither half of its free memory nor half of the host's")
	ErrCopy   = errors.New("the HSA runtime could not copy the GPU's memory")
)

// A Snapshot keeps its buffers from one replay to the next. Only one goroutine may use it at a time.
type Snapshot struct {
	gpu      *aqlhost.GPU
	chunks   []place
	onDevice atomic.Uint64 // The bytes of those chunks that are in the GPU's memory.
	staging  uintptr
	saved    []transfer
}

// A place is an address, and the agent that owns it.
type place struct{ address, agent uintptr }

type transfer struct {
	to, from place
	bytes    uintptr
}

// New returns a Snapshot that holds no memory yet.
func New(gpu *aqlhost.GPU) *Snapshot { return &Snapshot{gpu: gpu} }

// DeviceBytes returns how much of the GPU's memory it holds. Any goroutine may call it.
func (s *Snapshot) DeviceBytes() uint64 { return s.onDevice.Load() }

// Save copies extents of the GPU's memory. It calls progress now and then.
func (s *Snapshot) Save(extents []hsa.Extent, progress func()) error {
	var needed uintptr
	for _, e := range extents {
		needed += aligned(e.Bytes())
	}
	if err := s.grow(int((needed + chunkBytes - 1) / chunkBytes)); err != nil {
		return err
	}
	s.saved = s.saved[:0]
	var used uintptr
	for _, e := range extents {
		for e.Start < e.End {
			chunk, bytes := s.chunks[used/chunkBytes], min(e.Bytes(), chunkBytes-used%chunkBytes)
			s.saved = append(s.saved, transfer{place{chunk.address + used%chunkBytes, chunk.agent}, place{e.Start, s.gpu.Handle}, bytes})
			e.Start, used = e.Start+bytes, used+aligned(bytes)
		}
	}
	return s.run(s.saved, false, progress)
}

func aligned(bytes uintptr) uintptr { return (bytes + alignment - 1) &^ (alignment - 1) }

// Restore puts back what Save has copied.
func (s *Snapshot) Restore(progress func()) error { return s.run(s.saved, true, progress) }

// Read gives visit the content of an extent of the GPU's memory, piece by piece, until it returns an error.
func (s *Snapshot) Read(e hsa.Extent, visit func([]byte) error) error {
	if s.staging == 0 {
		s.staging = s.allocateOnHost(stagingBytes)
	}
	if s.staging == 0 {
		return ErrNoRoom
	}
	for ; e.Start < e.End; e.Start += stagingBytes {
		bytes := min(e.Bytes(), stagingBytes)
		if err := s.run([]transfer{{place{s.staging, s.gpu.CPU}, place{e.Start, s.gpu.Handle}, bytes}}, false, func() {}); err != nil {
			return err
		}
		if err := visit(unsafe.Slice(hsa.At[byte](s.staging), bytes)); err != nil {
			return err
		}
	}
	return nil
}

// run makes the transfers, or their reverse. Each has a signal of its own, since some engines cannot decrement one.
func (s *Snapshot) run(transfers []transfer, reverse bool, progress func()) (err error) {
	rt := s.gpu.HSA
	for batch := range slices.Chunk(transfers, inFlight) {
		var signals []hsa.Signal
		for _, t := range batch {
			if reverse {
				t.to, t.from = t.from, t.to
			}
			done := rt.Signals.Take()
			if done == 0 {
				err = ErrCopy
				continue
			}
			signals = append(signals, done)
			if rt.Original["hsa_amd_memory_async_copy"].Status(
				t.to.address, t.to.agent, t.from.address, t.from.agent, t.bytes, 0, 0, uintptr(done)) != hsa.Success {
				done.Store(-1)
			}
		}
		for _, done := range signals {
			for start := time.Now(); !done.Done(); {
				hsa.BackOff(start)
			}
			if done.Load() < 0 {
				err = ErrCopy
			}
			rt.Signals.Give(done)
			progress()
		}
	}
	return err
}

// Release frees its buffers, and reports whether it had any.
func (s *Snapshot) Release() bool {
	had := len(s.chunks) > 0 || s.staging != 0
	s.shrink(0)
	s.free(s.staging)
	s.staging = 0
	return had
}
