// Package dispatch intercepts the program's queues. It records and times each kernel dispatch, and serialises
// the dispatches of a GPU that collects counters or thread traces.
package dispatch

import (
	"sync"
	"sync/atomic"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/protocol/wire"
)

// Recording says what is to be done with dispatches. It does not change once it is the current one.
type Recording struct {
	probeapi.Selection
	GPUs  []Instruments // By GPUIndex, or empty.
	Hooks Hooks         // Nil unless a capture has hooks for dispatches.

	scratchNoted sync.Once
}

// Instruments are those of one GPU. Each is nil unless it is wanted.
type Instruments struct {
	Counters   Counters
	Replayer   Replayer
	Tracer     Tracer
	Serialiser *Serialiser
}

// Counters collects one GPU's counters. Its groups of events are numbered from 1.
type Counters interface {
	Groups() uint64
	Choose(*wire.Dispatch) (group uint64)    // 0 if the dispatch is not to be counted.
	Packets(group uint64) *aqlprofile.Reader // Nil if the group has nothing to read.
	Report(group, dispatch uint64)           // Sends the values, once the dispatch's packets have run.
	Close()                                  // Frees the packets, which the GPU must be done with.
}

// Tracer captures one GPU's thread traces.
type Tracer interface {
	Prepare()                         // The program has a queue on the GPU. Only then is HSA wholly up.
	EnablePacket() *aqlprofile.Packet // If it is not nil, each queue must run it once.
	Close(idle bool)                  // idle says that the GPU is done with all packets.

	// Enqueued is told of each dispatch before the GPU can run it, and says whether to capture it alone.
	Enqueued(d *wire.Dispatch, serialisable bool) (capture bool)
	Completed(dispatch uint64)

	// For a dispatch that is captured alone: its packets, which stay valid until End, and the events of its run.
	Packets(kernelObject uint64) (_ *aqlprofile.Tracer, loadMarkers []*aqlprofile.Packet)
	Begin(dispatch uint64)
	End()
}

// Hooks are the user's. They may do anything, so Enqueued is called with no lock of the agent's.
type Hooks interface {
	Enqueued(d *wire.Dispatch, symbol string)
	Completed(wire.Finish)
}

func (r *Recording) on(gpu *hsa.Agent) Instruments {
	if r.GPUs == nil {
		return Instruments{}
	}
	return r.GPUs[gpu.GPUIndex]
}

func (r *Recording) prepare(gpu *hsa.Agent) {
	if t := r.on(gpu).Tracer; t != nil {
		t.Prepare()
	}
}

// Rewrite is wire.HookPacket. It records a dispatch, and writes the packets that the GPU is to run in its place.
// The caller has already copied the packet to the output, so returning 1 at once passes it on unchanged.
func (qs *Queues) Rewrite(a *hsa.Arguments) uintptr {
	in, q, record := hsa.At[hsa.Packet](a[0]), qs.get(uint32(a[1])), hsa.At[wire.Dispatch](a[2])
	epoch := atomic.LoadUint64(&qs.probe.Dispatches().Epoch) // It is read before all that a new epoch could outdate.
	if q == nil || qs.poller.Stopped.Load() {
		return 1
	}
	r, kernel, packet := qs.recording(), loader.Unknown, *in
	instruments, serial, d := r.on(q.agent), (*serialQueue)(nil), serialDispatch{}
	if record != nil {
		kernel = qs.kernel(in.KernelObject)
		if !kernel.WaitsForOthers {
			serial = q.join(instruments.Serialiser)
		}
		if r.Wants(wire.TraceKernels, &record.Origin) {
			q.dispatch.Record = *record
			d = qs.record(r, q, kernel, in.Completion.WithoutHints(), serial != nil)
		}
	}
	if d.ours != 0 {
		packet.Completion = d.ours
		if instruments == (Instruments{}) && kernel != loader.Unknown && r.Hooks == nil {
			q.pending.openShortcut(&q.tally().Shortcut, r)
			*hsa.At[wire.PlainKernel](a[4]) = wire.PlainKernel{Object: in.KernelObject, Epoch: epoch, ID: kernel.ID, Agent: q.agent.ID}
		}
	}
	out := hsa.At[[wire.RewrittenPackets]hsa.Packet](a[3])[:0]
	if instruments.Tracer != nil {
		if enable := instruments.Tracer.EnablePacket(); enable != nil && enable != q.enabled {
			out, q.enabled = append(out, hsa.VendorPacket(enable)), enable
		}
	}
	if q.fence.Load() != 0 {
		out = append(out, hsa.Barrier(0, hsa.Signal(q.fence.Swap(0))))
	}
	serialised := false
	if serial != nil && (serial.serialiser.all || d.tracer != nil) {
		out, serialised = serial.submit(out, d, packet)
	}
	if !serialised {
		out = append(out, packet)
		q.pending.add(d.pending)
		if record != nil && instruments.Replayer != nil {
			out = append(out, hsa.Barrier(0, instruments.Replayer.Await(q.closed.Load)))
		}
	}
	if d.ours != 0 && in.Completion != 0 {
		out = append(out, in.Completer()) // The GPU completes the program's signal, so the program never waits for the agent.
	} else if in.Completion != 0 {
		qs.rt.Times.Forget(in.Completion.WithoutHints())
	}
	return uintptr(len(out))
}

// record completes and sends the record that the probe has begun, and returns how to time, count and trace the dispatch.
func (qs *Queues) record(r *Recording, q *queue, kernel *loader.Kernel, theirs hsa.Signal, serialisable bool) (d serialDispatch) {
	instruments, record := r.on(q.agent), &q.dispatch.Record
	record.ID, record.Kernel, record.Agent = atomic.AddUint64(&qs.probe.Dispatches().LastID, 1), kernel.ID, q.agent.ID
	if instruments.Counters != nil && serialisable {
		record.Group = instruments.Counters.Choose(record)
	}
	if !q.dispatch.Emit(qs.probe.Events(), wire.KindDispatch) {
		return d
	}
	d.counters, d.group = instruments.Counters, record.Group
	if r.Hooks != nil {
		r.Hooks.Enqueued(record, kernel.Name)
	}
	if t := instruments.Tracer; t != nil && t.Enqueued(record, serialisable) {
		d.tracer = t
	}
	if record.Scratch > 0 {
		qs.scratchUsed(r)
	}
	// If there is no signal to be had, the dispatch never finishes, which the collector counts.
	d.pending = pending{recording: r, id: record.ID, ours: qs.rt.Signals.Take(), theirs: theirs, enqueue: record.Origin.Time}
	if d.ours != 0 && theirs != 0 {
		qs.rt.Times.Set(theirs, hsa.Substitute{Pending: d.ours})
	}
	if d.ours != 0 && d.group != 0 && instruments.Replayer != nil { // With the program's signal, the first run would release it.
		d.held = &Held{
			ID: record.ID, Kernel: kernel, Queue: q.handle, Cooperative: q.cooperative != 0,
			Unseen: qs.missed.Load() != 0, replayer: instruments.Replayer,
		}
	}
	return d
}

// submit appends a kernel's packet between the serialiser's barriers and the packets that count and trace it.
// It appends nothing if the serialiser has stopped.
func (q *serialQueue) submit(out []hsa.Packet, d serialDispatch, kernel hsa.Packet) (_ []hsa.Packet, serialised bool) {
	var trace *aqlprofile.Tracer
	var markers []*aqlprofile.Packet
	if d.tracer != nil { // They are borrowed before the dispatch can end, which gives them back.
		trace, markers = d.tracer.Packets(kernel.KernelObject)
	}
	if d.held != nil {
		d.held.Packet = kernel
	}
	gate := q.enqueue(d)
	if gate == 0 {
		return out, false
	}
	out = append(out, hsa.Barrier(kernel.Dependency(), q.progress), hsa.Barrier(gate, 0))
	if trace != nil {
		out = append(out, hsa.VendorPacket(&trace.Start))
	}
	for _, marker := range markers {
		out = append(out, hsa.VendorPacket(marker))
	}
	if d.group != 0 && d.counters.Packets(d.group) != nil {
		out = Counted(out, kernel, d.counters.Packets(d.group))
	} else {
		out = append(out, kernel.Ordered())
	}
	if trace != nil {
		out = append(out, hsa.VendorPacket(&trace.Stop))
	}
	if d.held != nil {
		return append(out, hsa.Barrier(0, q.ran), hsa.Barrier(q.hold, q.progress)), true
	}
	return append(out, hsa.Barrier(0, q.progress)), true
}

// Counted appends a kernel's packet between those that count it. Stop copies no values, so Read comes first.
func Counted(out []hsa.Packet, kernel hsa.Packet, c *aqlprofile.Reader) []hsa.Packet {
	return append(out, hsa.VendorPacket(&c.Start), kernel.Ordered(), hsa.VendorPacket(&c.Read), hsa.VendorPacket(&c.Stop))
}
