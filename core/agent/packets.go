package agent

import "wavetap/core/internal/wire"

// The header of an AQL packet.
const (
	packetType         = 0xff
	packetDispatch     = 2
	packetBarrierAnd   = 3
	headerBarrier      = 1 << 8
	headerReleaseScope = 3 << 11
)

// packet is hsa_kernel_dispatch_packet_t. Every kind of packet has its header and signal.
type packet struct {
	header, _      uint16
	workgroup      [4]uint16
	grid           [3]uint32
	private, group uint32
	kernelObject   uint64
	_              [2]uint64
	signal         signal
}

// rewritePacket is wire.HookPacket.
func (s *session) rewritePacket(a *arguments) uintptr {
	in, q := at[packet](a[0]), s.queues.get(uint32(a[1]))
	out := append(at[[wire.RewrittenPackets]packet](a[3])[:0], *in)
	if q == nil || s.harvest.stopped.Load() {
		return 1
	}
	if ours := s.trackDispatch(q, in, at[wire.Origin](a[2])); ours != 0 {
		out[0].signal = ours
		if in.signal != 0 {
			// The GPU itself completes the program's signal, so the program never waits for the agent.
			header := packetBarrierAnd | headerBarrier | in.header&headerReleaseScope
			out = append(out, packet{header: header, signal: in.signal})
		}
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

// trackDispatch records a packet if it is a dispatch that is wanted, and returns the signal to time it with.
func (s *session) trackDispatch(q *queue, p *packet, origin *wire.Origin) signal {
	if p.header&packetType != packetDispatch || hidden(*origin) || !s.probe.traces(wire.TraceKernels) {
		return 0
	}
	id := ids.dispatch.Add(1)
	q.dispatch.record = wire.Dispatch{
		Origin: *origin, ID: id, Kernel: s.code.kernelID(p.kernelObject), Agent: q.agent.id, Queue: q.id,
		LDS: p.group, Scratch: p.private, Grid: p.grid, Workgroup: p.workgroup,
	}
	if !q.dispatch.emit(s.probe, wire.KindDispatch) {
		return 0
	}
	if p.private > 0 {
		s.scratchUsed()
	}
	f := flight{id: id, ours: s.harvest.signals.take(), theirs: p.signal, enqueue: origin.Time}
	if f.ours == 0 {
		return 0 // The collector counts a dispatch that never finishes.
	}
	if f.theirs != 0 {
		s.timings.substitute(f.theirs, timing{ours: f.ours})
	}
	q.flights.add(f)
	return f.ours
}
