package agent

import (
	"errors"
	"unsafe"

	"wavetap/core/internal/streaming"
	"wavetap/core/internal/wire"
)

var errCopy = errors.New("the HSA runtime could not copy the thread trace from the GPU")

// A stream is the streaming.Device of a real GPU.
type stream struct {
	*deviceTrace
	machine streaming.Machine
	pinned  uintptr // The slots, as the GPU addresses them.
	cpu     uintptr
	copied  signal
	copy    function
	args    [8]uintptr

	swapped   bool   // The library's ring has moved since the packets were made.
	announced uint32 // The last capture that was started.
}

func newStream(d *deviceTrace) (*stream, error) {
	s := &stream{
		deviceTrace: d, cpu: d.s.services.memory.cpu,
		copied: d.s.harvest.signals.take(), copy: d.s.original["hsa_amd_memory_async_copy"],
	}
	s.machine = streaming.Machine{Device: s, Slots: &d.slots, Deliver: func(size int, flags streaming.Flags) {
		d.chunk.record.Time = d.stopped
		d.deliver(d.settings.Engine(), size, flags)
	}}
	memory := d.slots.Memory
	if s.copied == 0 || d.s.original["hsa_amd_memory_lock"].status(uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
		uintptr(unsafe.Pointer(&d.gpu.handle)), 1, uintptr(unsafe.Pointer(&s.pinned))) != statusSuccess {
		return nil, errors.New("the HSA runtime could not pin the thread trace's slots; try a smaller --att-buffer-size")
	}
	// The first copy sets up the engine, which takes longer than a buffer lasts.
	return s, s.Copy(memory[:8], streaming.Buffer{Address: d.gpu.lastDeviceMemory, Size: 8})
}

func (s *stream) Start() (header uint64, _ error) {
	// The start packet goes back to the first buffer, but not every release takes its own count of swaps back.
	if s.swapped {
		s.packets.Close()
		if s.swapped = false; s.makePackets() != nil {
			s.ready.Store(false)
			return 0, errors.New("the GPU had no memory left to start the thread trace again; try a smaller --att-buffer-size")
		}
	}
	if id := s.chunk.record.Capture; id == s.announced {
		send(s.records, wire.KindCapture, wire.Capture{ID: id, Time: wire.Now()}, "")
	}
	s.announced = s.chunk.record.Capture
	return s.packets.Header, s.sendStart()
}

func (s *stream) Query() (streaming.Status, error) {
	s.commands.Lock()
	err := s.send(&s.packets.Query)
	s.commands.Unlock()
	if err != nil {
		return streaming.Status{}, err
	}
	status, err := s.packets.Status()
	if err != nil {
		return streaming.Status{}, err
	}
	s.swapped = s.swapped || status.NeedsSwap
	return streaming.Status{
		Due: status.NeedsSwap, TooLate: status.TooLate, Swap: status.Swaps,
		Full: streaming.Buffer{Address: status.Data, Size: int(status.Size)},
	}, nil
}

func (s *stream) Swap(number uint64) error {
	s.commands.Lock()
	defer s.commands.Unlock()
	return s.send(&s.packets.Swaps[number%uint64(len(s.packets.Swaps))])
}

func (s *stream) Stop() error { return s.sendStop() }

func (s *stream) Rest() (streaming.Buffer, bool, error) {
	engines, full, err := s.survey()
	if len(engines) == 0 {
		return streaming.Buffer{}, full, err
	}
	return engines[0].Buffer, full, err
}

func (s *stream) Copy(to []byte, from streaming.Buffer) error {
	offset := uintptr(unsafe.Pointer(&to[0])) - uintptr(unsafe.Pointer(&s.slots.Memory[0]))
	s.copied.store(1)
	s.args = [...]uintptr{s.pinned + offset, s.cpu, from.Address, s.gpu.handle, uintptr(from.Size), 0, 0, uintptr(s.copied)}
	if s.copy.status(s.args[:]...) != statusSuccess || !s.copied.await(portPatience) {
		return errCopy
	}
	return nil
}

func (s *stream) Idle() { nap(int64(s.order.Poll)) }

func (s *stream) close() {
	s.s.original["hsa_amd_memory_unlock"].call(uintptr(unsafe.Pointer(&s.slots.Memory[0])))
	s.s.harvest.signals.give(s.copied)
}
