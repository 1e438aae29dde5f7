package arrowout

import (
	"bytes"
	"runtime"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/sys/unix"
)

// The most bytes in one arena, and in all that the process has not yet freed.
const arenaBytes, allArenaBytes = 64 << 20, 256 << 20

// hugePage is what an arena may take up beyond the bytes that it has given out.
const hugePage = 2 << 20

// An arena is the memory of one trace's held batches. It is outside Go's heap, so C may keep them. It
// is freed when the arena is garbage and the last array in it is released. It is safe for concurrent use.
type arena struct {
	buffer *memory.Buffer
	share  *arenaShare
}

// allArenas counts the bytes that arenas take up. Its mutex guards their shares too.
var allArenas struct {
	sync.Mutex
	used int
}

// arenaShare is the allocator of an arena's buffer.
type arenaShare struct {
	unmapper
	used int
}

func (s *arenaShare) Free(data []byte) {
	s.unmapper.Free(data)
	allArenas.Lock()
	defer allArenas.Unlock()
	allArenas.used -= s.used + hugePage
}

// newArena returns nil if there is no room for one.
func newArena() *arena {
	allArenas.Lock()
	defer allArenas.Unlock()
	if allArenas.used+hugePage > allArenaBytes {
		return nil
	}
	data, err := unix.Mmap(-1, 0, arenaBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // A fault for each small page costs nearly as much as a file.
	allArenas.used += hugePage
	a := &arena{share: new(arenaShare)}
	a.buffer = memory.NewBufferWithAllocator(data, a.share)
	runtime.AddCleanup(a, (*memory.Buffer).Release, a.buffer)
	return a
}

// add returns a span that begins with data, if there is room. That is an earlier one if it will do, as for
// a column with one value throughout.
func (a *arena) add(data []byte, earlier span) (copied span, fits bool) {
	if earlier.window != nil && bytes.HasPrefix(earlier.bytes(), data) {
		return earlier, true
	}
	const alignment = 64 // As Arrow recommends.
	size := (len(data) + alignment - 1) &^ (alignment - 1)
	allArenas.Lock()
	copied = span{a.buffer, a.share.used, len(data)}
	if fits = a.share.used+size <= arenaBytes && allArenas.used+size <= allArenaBytes; fits {
		a.share.used += size
		allArenas.used += size
	}
	allArenas.Unlock()
	if fits {
		copy(copied.bytes(), data)
	}
	return copied, fits
}
