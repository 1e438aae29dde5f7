package threadtracing

import (
	"errors"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/streaming"
	"wavetap/core/internal/protocol/wire"
)

// A stream is the streaming.Device that drives the GPU.
type stream struct {
	*deviceTrace
	machine streaming.Machine
	pinned  uintptr // The slots, as the GPU addresses them.
	copied  hsa.Signal
	copy    hsa.Function
	args    [8]uintptr

	swapped   bool   // The library's ring has moved since the packets were made.
	announced uint32 // The last capture that was started.
}

func newStream(d *deviceTrace) (*stream, error) {
	s := &stream{deviceTrace: d, copied: d.gpu.HSA.Signals.Take(), copy: d.gpu.HSA.Original["hsa_amd_memory_async_copy"]}
	s.machine = streaming.Machine{Device: s, Slots: &d.slots, Deliver: func(size int, flags streaming.Flags) {
		d.chunk.Record.Time = d.stopTime
		d.deliver(d.settings.Engine(), size, flags)
	}}
	memory := d.slots.Memory
	if s.copied == 0 || d.gpu.HSA.Original["hsa_amd_memory_lock"].Status(uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
		uintptr(unsafe.Pointer(&d.gpu.Handle)), 1, uintptr(unsafe.Pointer(&s.pinned))) != hsa.Success {
		return nil, errors.New("the HSA runtime could not pin the thread trace's slots; try a smaller --att-buffer-size")
	}
	// The first copy sets up the engine, which takes longer than a buffer lasts.
	return s, s.Copy(memory[:8], streaming.Buffer{Address: d.gpu.LastDeviceMemory, Size: 8})
}

func (s *stream) Start() (header uint64, _ error) {
	// The start packet goes back to the first buffer, but not every release of the library resets its own count
	// of swaps. So the packets are made anew.
	if s.swapped {
		s.packets.Close()
		s.swapped = false
		if err := s.makePackets(); err != nil {
			s.ready.Store(false)
			return 0, errors.New("the GPU had no memory left to start the thread trace again; try a smaller --att-buffer-size")
		}
	}
	if id := s.chunk.Record.Capture; id == s.announced { // The capture goes on after an overload.
		probeapi.Send(s.records, wire.KindCapture, wire.Capture{ID: id, Time: wire.Now()}, "")
	}
	s.announced = s.chunk.Record.Capture
	return s.packets.Header, s.sendStart()
}

func (s *stream) Query() (streaming.Status, error) {
	if err := s.command(&s.packets.Query); err != nil {
		return streaming.Status{}, err
	}
	status, err := s.packets.Status()
	s.swapped = s.swapped || status.Due
	return status, err
}

func (s *stream) Swap(number uint64) error {
	return s.command(&s.packets.Swaps[number%uint64(len(s.packets.Swaps))])
}

func (s *stream) command(packet *aqlprofile.Packet) error {
	s.commands.Lock()
	defer s.commands.Unlock()
	return s.send(packet)
}

func (s *stream) Stop() error { return s.sendStop() }

func (s *stream) Rest() (streaming.Buffer, bool, error) {
	full, err := s.survey()
	if len(s.surveyed) == 0 {
		return streaming.Buffer{}, full, err
	}
	return s.surveyed[0], full, err
}

func (s *stream) Copy(to []byte, from streaming.Buffer) error {
	offset := uintptr(unsafe.Pointer(&to[0])) - uintptr(unsafe.Pointer(&s.slots.Memory[0]))
	s.copied.Store(1)
	s.args = [...]uintptr{s.pinned + offset, s.gpu.CPU, from.Address, s.gpu.Handle, uintptr(from.Size), 0, 0, uintptr(s.copied)}
	if s.copy.Status(s.args[:]...) != hsa.Success || !s.copied.Await(commandTimeout) {
		return errors.New("the HSA runtime could not copy the thread trace from the GPU")
	}
	return nil
}

func (s *stream) Idle() { hsa.Sleep(s.order.Poll) }

func (s *stream) close() {
	s.gpu.HSA.Original["hsa_amd_memory_unlock"].Call(uintptr(unsafe.Pointer(&s.slots.Memory[0])))
	s.gpu.HSA.Signals.Give(s.copied)
}
