package agent

import (
	"unsafe"

	"wavetap/core/internal/wire"
)

// The header of an AQL packet.
const (
	packetType         = 0xff
	packetVendor       = 0
	packetDispatch     = 2
	packetBarrierAnd   = 3
	headerBarrier      = 1 << 8
	headerReleaseScope = 3 << 11
	headerSystemFences = 2<<9 | 2<<11
)

// packet is hsa_kernel_dispatch_packet_t. Every kind of packet has its header and signal.
type packet struct {
	header, setup     uint16
	workgroup         [4]uint16
	grid              [3]uint32
	private, group    uint32
	kernelObject      uint64
	kernarg, reserved uint64
	signal            signal
}

// barrierPacket is the start of hsa_barrier_and_packet_t.
type barrierPacket struct {
	_          uint64
	dependency signal
}

// rewritePacket is wire.HookPacket.
func (s *session) rewritePacket(a *arguments) uintptr {
	in, q := at[packet](a[0]), s.queues.get(uint32(a[1]))
	out := append(at[[wire.RewrittenPackets]packet](a[3])[:0], *in)
	if q == nil || s.harvest.stopped.Load() {
		return 1
	}
	one := s.trackDispatch(q, in, at[wire.Origin](a[2]))
	if one.ours != 0 {
		out[0].signal = one.ours
	}
	var gate signal
	if q.lane != nil && in.header&packetType == packetDispatch {
		gate = q.agent.meter.enter(q.lane, one)
	}
	if gate != 0 {
		out = takeTurn(out, q.lane.progress, gate, one.group)
	} else if one.ours != 0 {
		q.flights.add(one.flight)
	}
	if one.ours != 0 && in.signal != 0 {
		// The GPU itself completes the program's signal, so the program never waits for the agent.
		header := packetBarrierAnd | headerBarrier | in.header&headerReleaseScope
		out = append(out, packet{header: header, signal: in.signal})
	} else if in.signal != 0 {
		s.timings.forget(in.signal)
	}
	if q.throttle != nil {
		out = q.throttle.admit(s, out)
	}
	return uintptr(len(out))
}

// passOn is wire.HookPacket when the agent has failed.
func passOn(a *arguments) uintptr {
	*at[packet](a[3]) = *at[packet](a[0])
	return 1
}

// trackDispatch records a packet if it is a dispatch that is wanted, and returns how to time and count it.
func (s *session) trackDispatch(q *queue, p *packet, origin *wire.Origin) (one turn) {
	if p.header&packetType != packetDispatch || hidden(*origin) || !s.probe.traces(wire.TraceKernels) {
		return turn{}
	}
	record := &q.dispatch.record
	*record = wire.Dispatch{
		Origin: *origin, ID: ids.dispatch.Add(1), Kernel: s.code.kernelID(p.kernelObject), Agent: q.agent.id,
		Queue: q.id, LDS: p.group, Scratch: p.private, Grid: p.grid, Workgroup: p.workgroup,
	}
	if one.group = s.counters.choose(q.agent.meter, record); one.group != nil {
		record.Group = uint64(one.group.number)
	}
	if !q.dispatch.emit(s.probe, wire.KindDispatch) {
		return turn{}
	}
	if p.private > 0 {
		s.scratchUsed()
	}
	// Without a signal it never finishes, which the collector counts.
	one.flight = flight{id: record.ID, ours: s.harvest.signals.take(), theirs: p.signal, enqueue: origin.Time}
	if one.ours != 0 && one.theirs != 0 {
		s.timings.substitute(one.theirs, timing{ours: one.ours})
	}
	return one
}

// takeTurn puts a turnstile's packets around the dispatch in out, and those that count it, if any.
func takeTurn(out []packet, progress, gate signal, g *group) []packet {
	const barrier = packetBarrierAnd | headerBarrier | headerSystemFences
	kernel, wait := out[0], packet{header: barrier}
	kernel.header |= headerBarrier
	(*barrierPacket)(unsafe.Pointer(&wait)).dependency = gate
	out = append(out[:0], packet{header: barrier, signal: progress}, wait)
	if g == nil || g.reader == nil {
		return append(out, kernel, packet{header: barrier, signal: progress})
	}
	// Stop copies no values, so read comes first.
	return append(out, vendorPacket(&g.reader.Start, 0), kernel,
		vendorPacket(&g.reader.Read, 0), vendorPacket(&g.reader.Stop, progress))
}

// vendorPacket completes one of aqlprofile's packets.
func vendorPacket(words *[8]uint64, done signal) packet {
	p := *(*packet)(unsafe.Pointer(words))
	p.header, p.signal = packetVendor|headerBarrier, done
	return p
}
