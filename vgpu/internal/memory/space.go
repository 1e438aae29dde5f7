// Package memory is a process's GPU address space: its buffers, and a page
// table for each GPU. Errors that go back to an ioctl are KFD's errnos.
//
// Buffers lie in one sparse file, which the process maps as it would a render
// node. Memory that the process registers (USERPTR) stays its own, and is
// reached by system calls.
package memory

import (
	"os"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sys/unix"
)

// PageBytes is the unit of allocation.
const PageBytes = 4096

// fileBytes is so large that no offset is ever used twice.
const fileBytes = 1 << 60

// Buffer describes an allocation.
type Buffer struct {
	Address, Size uint64
	Writable      bool
}

type buffer struct {
	Buffer
	data   []byte // nil for registered memory
	offset uint64 // in the file, or for registered memory in the Host
	heap   *Heap  // nil if the bytes are not the buffer's own
	pinned bool
}

// Space is the address space of one process.
type Space struct {
	host Host
	file *os.File

	mu         sync.RWMutex
	buffers    map[uint64]*buffer // by handle; nil once closed
	tables     [][]*buffer        // for each GPU, in order of address
	doorbells  [][]byte
	lastHandle uint64
	nextOffset uint64
}

// NewSpace returns an empty address space for a number of GPUs.
func NewSpace(host Host, gpus int) (*Space, error) {
	fd, err := unix.MemfdCreate("wavetap-vgpu", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	s := &Space{
		host:       host,
		file:       os.NewFile(uintptr(fd), "GPU memory"),
		buffers:    map[uint64]*buffer{},
		tables:     make([][]*buffer, gpus),
		nextOffset: DoorbellOffset(gpus),
	}
	err = s.file.Truncate(fileBytes)
	for gpu := 0; gpu < gpus && err == nil; gpu++ {
		var page []byte
		if page, err = s.mmap(DoorbellOffset(gpu), doorbellBytes); err == nil {
			s.doorbells = append(s.doorbells, page)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// File returns the file that the process maps.
func (s *Space) File() *os.File { return s.file }

func (s *Space) mmap(offset, size uint64) ([]byte, error) {
	return unix.Mmap(int(s.file.Fd()), int64(offset), int(size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
}

// UnreachableOffset can be mapped, but raises SIGBUS when it is touched.
const UnreachableOffset = fileBytes

// Allocate takes a zeroed buffer from a heap, and returns where it is in File.
func (s *Space) Allocate(b Buffer, heap *Heap) (handle, offset uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepts(b) {
		return 0, 0, unix.EINVAL
	}
	if !heap.take(b.Size) {
		return 0, 0, unix.ENOMEM
	}
	offset = s.nextOffset
	data, err := s.mmap(offset, b.Size)
	if err != nil {
		heap.give(b.Size)
		return 0, 0, unix.ENOMEM
	}
	s.nextOffset += b.Size
	return s.add(&buffer{Buffer: b, data: data, offset: offset, heap: heap}), offset, nil
}

// Register makes a buffer of the process's own memory at hostAddress.
func (s *Space) Register(b Buffer, hostAddress uint64) (handle uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepts(b) {
		return 0, unix.EINVAL
	}
	for _, end := range []uint64{hostAddress, hostAddress + b.Size - 1} {
		if err := s.host.Read(end, make([]byte, 1)); err != nil {
			return 0, err
		}
	}
	return s.add(&buffer{Buffer: b, offset: hostAddress}), nil
}

func (s *Space) accepts(b Buffer) bool {
	return s.buffers != nil && (b.Address|b.Size)%PageBytes == 0 && b.Address+b.Size > b.Address
}

func (s *Space) add(b *buffer) (handle uint64) {
	s.lastHandle++
	s.buffers[s.lastHandle] = b
	return s.lastHandle
}

// Pin returns a buffer's bytes, which then last until Close.
func (s *Space) Pin(handle uint64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[handle]
	if b == nil || b.data == nil {
		return nil, unix.EINVAL
	}
	b.pinned = true
	return b.data, nil
}

// Free unmaps a buffer from every GPU and gives its memory back.
func (s *Space) Free(handle uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[handle]
	switch {
	case b == nil:
		return unix.EINVAL
	case b.pinned:
		return unix.EPERM
	}
	for gpu := range s.tables {
		s.unmap(b, gpu)
	}
	delete(s.buffers, handle)
	b.release()
	return nil
}

func (b *buffer) release() {
	if b.heap == nil {
		return
	}
	// Others may still have the file open, so its pages must be dropped here.
	_ = unix.Madvise(b.data, unix.MADV_REMOVE)
	_ = unix.Munmap(b.data)
	b.heap.give(b.Size)
}

// position returns the index of the first buffer that ends after address.
func position(table []*buffer, address uint64) int {
	return sort.Search(len(table), func(i int) bool {
		return table[i].Address+table[i].Size > address
	})
}

// Map enters a buffer in a GPU's page table, unless it is there already.
func (s *Space) Map(handle uint64, gpu int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[handle]
	if b == nil || b.Address == 0 {
		return unix.EINVAL
	}
	table := s.tables[gpu]
	i := position(table, b.Address)
	switch {
	case i == len(table) || table[i].Address >= b.Address+b.Size:
		s.tables[gpu] = slices.Insert(table, i, b)
	case table[i] != b:
		return unix.EINVAL
	}
	return nil
}

// Unmap takes a buffer out of a GPU's page table.
func (s *Space) Unmap(handle uint64, gpu int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[handle]
	if b == nil {
		return unix.EINVAL
	}
	s.unmap(b, gpu)
	return nil
}

func (s *Space) unmap(b *buffer, gpu int) {
	table := s.tables[gpu]
	if i := position(table, b.Address); i < len(table) && table[i] == b {
		s.tables[gpu] = slices.Delete(table, i, i+1)
	}
}

// Hold keeps the page tables as they are until Release. Views work in between.
func (s *Space) Hold() { s.mu.RLock() }

// Release ends a Hold.
func (s *Space) Release() { s.mu.RUnlock() }

// Close frees everything.
func (s *Space) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.buffers {
		b.release()
	}
	for _, page := range s.doorbells {
		_ = unix.Munmap(page)
	}
	clear(s.tables)
	s.buffers, s.doorbells = nil, nil
	s.file.Close()
}
