// Package shader runs the kernels of the virtual GPU: it sets waves up as the
// command processor does and interprets their instructions.
package shader

// Memory is one process's address space as one GPU sees it.
type Memory interface {
	// Window returns the directly addressable mapping that holds addr, or nil
	// data. The CPU shares the bytes. A window is used only until Run returns.
	Window(addr uint64) (base uint64, data []byte, writable bool)
	// Read is the slow path for what has no window. False is a page fault.
	Read(addr uint64, p []byte) bool
	// Write is the slow path for what has no window. False is a page fault.
	Write(addr uint64, p []byte) bool
}

// Packet is hsa_kernel_dispatch_packet_t, without its completion signal.
type Packet struct {
	_            [2]uint16
	Workgroup    [3]uint16
	_            uint16
	Grid         [3]uint32
	PrivateBytes uint32
	GroupBytes   uint32
	KernelObject uint64
	Kernarg      uint64
}

// Launch is what the command processor knows when it starts a kernel.
type Launch struct {
	Target string // "gfx90a" or "gfx942"
	Packet

	PacketAddress, QueueAddress, DispatchID uint64

	Scratch Scratch

	// LDSAperture and ScratchAperture are the bases of the 4 GiB ranges of flat
	// addresses that reach LDS and private memory.
	LDSAperture, ScratchAperture uint64

	// CountedInTrace is the queue's COMPUTE_PERFCOUNT_ENABLE.
	CountedInTrace bool

	// Clock is the GPU's timestamp counter, which s_memrealtime reads.
	Clock func() uint64
	// Interrupt receives M0 when a wave executes s_sendmsg MSG_INTERRUPT.
	Interrupt func(payload uint32)
}

// Scratch is the private memory that the runtime gave the queue.
type Scratch struct {
	Descriptor [4]uint32 // amd_queue_t.scratch_resource_descriptor
	Base       uint64    // the address of the first wave's part
	// WaveBytes and Waves are COMPUTE_TMPRING_SIZE's WAVESIZE, in bytes, and WAVES.
	WaveBytes, Waves uint32
}
