package replay

import (
	"hash/crc32"
	"runtime/debug"
	"slices"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
)

// hostMemory tells whether a kernel's first run changed pinned, registered or managed memory. The search misses a pointer
// that is unaligned, or lies outside its array, or is computed. A change by the CPU looks the same, and costs only a replay.
type hostMemory struct {
	extents []hsa.Extent
	sums    []uint32
}

func watchHostMemory(extents []hsa.Extent, progress func()) hostMemory {
	h := hostMemory{extents: extents}
	h.sums = h.read(progress)
	return h
}

func (h hostMemory) changed(progress func()) bool { return !slices.Equal(h.sums, h.read(progress)) }

func (h hostMemory) read(progress func()) (sums []uint32) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	for _, e := range h.extents {
		sums = append(sums, checksum(e))
		progress()
	}
	return sums
}

// checksum returns 0 for memory that the program has unmapped.
func checksum(e hsa.Extent) uint32 {
	defer func() { _ = recover() }()
	return crc32.Checksum(unsafe.Slice(hsa.At[byte](e.Start), e.Bytes()), crc32.MakeTable(crc32.Castagnoli))
}
