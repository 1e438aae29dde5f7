package hsa

import (
	"unsafe"

	"wavetap/core/internal/amd/aqlprofile"
)

// Packet is an AQL packet, laid out as a kernel dispatch. Every kind of packet has its header and completion signal.
type Packet struct {
	header, setup         uint16
	WorkgroupXY           uint32
	barrierDependency     Signal // A dispatch has the rest of its workgroup size here, and the start of its grid.
	Sizes                 [4]uint32
	KernelObject, Kernarg uint64
	extendedDependency    Signal
	Completion            Signal
}

// PacketBytes is the size of every AQL packet.
const PacketBytes = 64

// hsa_packet_type_t and hsa_packet_header_t
const (
	packetType         = 0xff
	packetVendor       = 0
	packetDispatch     = 2
	packetBarrierAnd   = 3
	headerBarrier      = 1 << 8
	headerReleaseScope = 3 << 11
	headerSystemFences = 2<<9 | 2<<11

	formatExtended = 3 // In a vendor packet's setup, it means hsa_amd_ext_kernel_dispatch_packet_t.
)

// Dependency returns the signal that a dispatch waits for by itself, or 0.
func (p *Packet) Dependency() Signal {
	if p.header&packetType == packetVendor && uint8(p.setup) == formatExtended {
		return p.extendedDependency
	}
	return 0
}

// IsPlain reports whether the packet is an hsa_kernel_dispatch_packet_t.
func (p *Packet) IsPlain() bool { return p.header&packetType == packetDispatch }

// Ordered returns the packet with its barrier bit set, so that it waits for all packets before it.
func (p Packet) Ordered() Packet {
	p.header |= headerBarrier
	return p
}

// Completer returns a barrier that completes the packet's signal, with the packet's release fence.
func (p *Packet) Completer() Packet {
	return Packet{header: packetBarrierAnd | headerBarrier | p.header&headerReleaseScope, Completion: p.Completion}
}

// Barrier returns a packet that waits for all before it and for a signal, and then completes another. Either may be 0.
func Barrier(dependency, done Signal) Packet {
	return Packet{header: packetBarrierAnd | headerBarrier | headerSystemFences, barrierDependency: dependency, Completion: done}
}

// VendorPacket gives one of aqlprofile's packets its header.
func VendorPacket(words *aqlprofile.Packet) Packet {
	p := *(*Packet)(unsafe.Pointer(words))
	p.header, p.Completion = packetVendor|headerBarrier, 0
	return p
}
