package dispatch

import (
	"math"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/internal/protocol/wire"
)

const (
	queueMulti, queueSingle, queueCooperative = 0, 1, 2 // hsa_queue_type_t
	engineCompute, engineCopy                 = 0, 1    // hsa_amd_queue_engine_t
	priorityNormal                            = 1       // hsa_amd_queue_priority_t, which goes from 0 to 2.
)

// queueFunctions are the functions that the probe stands in front of, in the order of its struct queue_functions.
var queueFunctions = [wire.QueueFunctions]string{
	"hsa_queue_add_write_index_relaxed", "hsa_queue_add_write_index_screlease",
	"hsa_queue_add_write_index_scacquire", "hsa_queue_add_write_index_scacq_screl",
	"hsa_queue_cas_write_index_relaxed", "hsa_queue_cas_write_index_screlease",
	"hsa_queue_cas_write_index_scacquire", "hsa_queue_cas_write_index_scacq_screl",
	"hsa_queue_store_write_index_relaxed", "hsa_queue_store_write_index_screlease",
	"hsa_queue_load_write_index_relaxed", "hsa_queue_load_write_index_scacquire",
	"hsa_signal_store_relaxed", "hsa_signal_store_screlease",
	"hsa_queue_load_read_index_scacquire",
}

// queueCount outlasts the runtime, so that ids stay unique when HSA is started again.
var queueCount atomic.Uint32

// Intercept has the program get intercept queues, whose packets pass through the probe.
func (qs *Queues) Intercept() {
	qs.byID, qs.sweeper.getTime = map[uint32]*queue{}, qs.rt.Original["hsa_amd_profiling_get_dispatch_time"]
	qs.claimRuntimeQueues()
	qs.interceptFaults()
	qs.rt.Intercept("hsa_queue_create", qs.createQueue)
	qs.rt.Intercept("hsa_amd_queue_intercept_create", qs.createQueue) // Another tool calls it on the program's behalf.
	qs.rt.Intercept("hsa_queue_destroy", qs.destroyQueue)
	// Dispatches have no times unless profiling is on, so the program may not turn it off.
	qs.rt.Intercept("hsa_amd_profiling_set_profiler_enabled", func(set hsa.Function, a *hsa.Arguments) uintptr {
		return set.Status(a[0], 1)
	})
	for _, name := range []string{"hsa_amd_queue_set_priority", "hsa_amd_queue_cu_set_mask", "hsa_amd_queue_cu_get_mask"} {
		qs.rt.Intercept(name, func(f hsa.Function, a *hsa.Arguments) uintptr { return f.Status(qs.executing(a[0]), a[1], a[2]) })
	}

	functions := new([wire.QueueFunctions]uintptr)
	for i, name := range queueFunctions {
		functions[i] = *qs.rt.Slots[name]
	}
	hsa.Function(qs.probe.Interpose).Call(uintptr(unsafe.Pointer(functions)))
	qs.interposed = map[string]hsa.Function{}
	for i, name := range queueFunctions {
		*qs.rt.Slots[name], qs.interposed[name] = functions[i], hsa.Function(functions[i])
	}
}

// claimRuntimeQueues tells the probe of the queues that ROCr makes for its own work, which it cannot intercept.
// ROCr holds only one such callback, so the agent calls another tool's from its own.
func (qs *Queues) claimRuntimeQueues() {
	var other atomic.Pointer[hsa.Arguments]
	const register = "hsa_amd_runtime_queue_create_register"
	qs.rt.Original[register].Call(qs.rt.Gate(func(a *hsa.Arguments) uintptr {
		hsa.Function(qs.probe.Claim).Call()
		if o := other.Load(); o != nil {
			hsa.Function(o[0]).Call(a[0], a[1], o[1])
		}
		return 0
	}, 0), 0)
	qs.rt.Intercept(register, func(f hsa.Function, a *hsa.Arguments) uintptr {
		if a[0] != 0 && other.CompareAndSwap(nil, &hsa.Arguments{a[0], a[1]}) {
			return hsa.Success
		}
		return f.Status(a[:2]...)
	})
}

// createQueue is hsa_queue_create. If no intercept queue can be made, the error is the runtime's own.
func (qs *Queues) createQueue(create hsa.Function, a *hsa.Arguments) uintptr {
	gpu := qs.rt.ByHandle[a[0]]
	if !gpu.IsGPU() || a[7] == 0 {
		return create.Status(a[:8]...)
	} else if qs.createWatched(gpu, a) {
		return hsa.Success
	}
	return qs.miss(wire.KindDispatch, create.Status(a[:8]...))
}

// createWatched makes a queue whose packets pass through the probe, from hsa_queue_create's arguments.
func (qs *Queues) createWatched(gpu *hsa.Agent, a *hsa.Arguments) (made bool) {
	qs.creating.Lock()
	defer qs.creating.Unlock()
	if uint32(a[2]) == queueCooperative {
		return qs.createCooperative(gpu, *a)
	}
	return qs.watch(&queue{agent: gpu}, a)
}

// createCooperative puts an ordinary intercept queue in front of the GPU's one cooperative queue. ROCr owns that
// queue and gives it to all who ask; an intercept queue around it would own it too, and both would free it.
func (qs *Queues) createCooperative(gpu *hsa.Agent, a hsa.Arguments) (made bool) {
	if qs.rt.Original["hsa_queue_create"].Status(a[:8]...) != hsa.Success {
		return false
	}
	result := hsa.At[uintptr](a[7])
	cooperative := *result
	a[1], a[2] = uintptr(hsa.At[hsa.Queue](cooperative).Size), queueMulti
	if q := qs.inUse(cooperative); q != nil {
		q.users, *result = q.users+1, q.handle
	} else if qs.watch(&queue{agent: gpu, cooperative: cooperative}, &a) {
		hsa.At[hsa.Queue](*result).Kind = queueCooperative // This also tells the probe to forward its packets.
	} else {
		*result = cooperative
		qs.miss(wire.KindDispatch, hsa.Success)
	}
	return true
}

// watch makes an intercept queue from hsa_queue_create's arguments, and reports whether it could.
func (qs *Queues) watch(q *queue, a *hsa.Arguments) bool {
	args := *a
	q.pending.signals = &qs.rt.Signals
	q.id, q.onError, q.errorData = queueCount.Add(1), hsa.Function(a[3]), a[4]
	if q.onError != 0 { // Without one, ROCr uses its own callback, which the agent could not call.
		args[3], args[4] = qs.onError, uintptr(q.id)
	}
	if qs.rt.Original["hsa_amd_queue_intercept_create"].Status(args[:8]...) != hsa.Success {
		return false
	}
	q.handle, q.users = *hsa.At[uintptr](a[7]), 1
	q.probeData = hsa.Function(qs.probe.Watch).Call(q.handle, uintptr(q.id))
	if q.probeData == 0 {
		qs.rt.Original["hsa_queue_destroy"].Call(q.handle)
		return false
	}
	if q.cooperative != 0 {
		q.tally().Hardware = q.cooperative
		qs.rt.Original["hsa_amd_profiling_set_profiler_enabled"].Call(q.cooperative, 1)
	} else if qs.rt.Major == 1 {
		q.tally().Progress = uintptr(qs.rt.Signals.Take())
	}
	qs.rt.Original["hsa_amd_profiling_set_profiler_enabled"].Call(q.handle, 1)
	qs.recording().prepare(q.agent)
	qs.mu.Lock()
	qs.byID[q.id] = q
	qs.mu.Unlock()
	qs.rt.Original["hsa_amd_queue_intercept_register"].Call(q.handle, qs.probe.Packets, q.probeData)
	return true
}

// release counts one user of a queue less, and closes it after the last. It returns nil for a queue that is not watched.
func (qs *Queues) release(handle uintptr) (q *queue, last bool) {
	qs.creating.Lock()
	defer qs.creating.Unlock()
	q = qs.inUse(handle)
	if q == nil {
		return nil, false
	}
	q.users--
	if q.users == 0 {
		qs.close(q)
	}
	return q, q.users == 0
}

// destroyQueue holds no lock while ROCr destroys the queue. ROCr then waits for its handler thread, on which the
// program may be creating another queue.
func (qs *Queues) destroyQueue(destroy hsa.Function, a *hsa.Arguments) uintptr {
	q, last := qs.release(a[0])
	if q == nil {
		return destroy.Status(a[0])
	}
	if !last {
		return destroy.Status(q.cooperative)
	}
	status := destroy.Status(q.handle)
	if q.cooperative != 0 {
		status = destroy.Status(q.cooperative)
	}
	qs.retire(q)
	if progress := hsa.Signal(q.tally().Progress); progress != 0 {
		qs.rt.Signals.Give(progress)
	}
	qs.forget(q)
	return status
}

func (qs *Queues) forget(q *queue) {
	qs.creating.Lock()
	defer qs.creating.Unlock()
	qs.mu.Lock()
	delete(qs.byID, q.id)
	qs.mu.Unlock()
	hsa.Function(qs.probe.Unwatch).Call(q.probeData, 1)
}

// miss takes and returns the status of creating a queue whose dispatches or copies the agent will not see.
func (qs *Queues) miss(kind wire.Kind, status uintptr) uintptr {
	if status == hsa.Success {
		qs.missed.Or(1 << kind)
		qs.noteMissed(qs.recording())
	}
	return status
}

func (qs *Queues) noteMissed(r *Recording) {
	missed := qs.missed.Load()
	if missed&(1<<wire.KindDispatch) != 0 && r.Traces(wire.TraceKernels) {
		qs.probe.Note(1<<wire.KindDispatch, "a queue was made in a way that wavetap cannot intercept; upgrade wavetap")
	}
	if missed&(1<<wire.KindCopy) != 0 && r.Traces(wire.TraceCopies) {
		qs.probe.Note(1<<wire.KindCopy, "the program made a copy engine's queue for itself, and what it writes there is not seen")
	}
}

// queueDescriptor is version 1 of hsa_amd_queue_create_desc_t, as it is for a compute queue.
type queueDescriptor struct {
	version, flags     uint16
	engine             uint8
	reservedHeader     [3]uint8
	bytes, priority    uint32
	callback, data     uintptr
	queue              uintptr
	mask               uintptr
	kind, privateBytes uint32
	maskBits           uint32
	reserved           [9]uint32 // With the traffic class, which must be 0 too.
}

// understood reports whether the descriptor asks for a compute queue, and only for what an intercept queue can offer.
// Its flags do not matter: they only say in whose memory the ring should be.
func (d *queueDescriptor) understood() bool {
	return d.version == 1 && d.engine == engineCompute && d.reservedHeader == [3]uint8{} && d.reserved == [9]uint32{} &&
		d.bytes%hsa.PacketBytes == 0 && d.priority <= priorityNormal+1 && d.maskBits%32 == 0 && (d.mask == 0) == (d.maskBits == 0)
}

// CreateDescribed is hsa_amd_queue_create, with which HIP makes its queues from ROCm 10 on. It may succeed
// in part, and returns the first error.
func (qs *Queues) CreateDescribed(create hsa.Function, a *hsa.Arguments) uintptr {
	gpu, count := qs.rt.ByHandle[a[0]], uint32(a[2])
	if !gpu.IsGPU() || a[1] == 0 || count == 0 {
		return create.Status(a[:3]...)
	}
	result, all := uintptr(hsa.Success), unsafe.Slice(hsa.At[queueDescriptor](a[1]), count)
	if all[0].version != 1 { // Not even the size of such a descriptor is known.
		qs.miss(wire.KindDispatch, hsa.Success)
		return create.Status(a[:3]...)
	}
	for i := range all {
		if status := qs.createDescribed(create, gpu, &all[i]); result == hsa.Success {
			result = status
		}
	}
	return result
}

func (qs *Queues) createDescribed(create hsa.Function, gpu *hsa.Agent, d *queueDescriptor) uintptr {
	a := &hsa.Arguments{
		gpu.Handle, uintptr(d.bytes / hsa.PacketBytes), uintptr(d.kind), d.callback, d.data,
		uintptr(d.privateBytes), math.MaxUint32, uintptr(unsafe.Pointer(&d.queue)),
	}
	if !d.understood() || qs.byID == nil || !qs.createWatched(gpu, a) {
		status := create.Status(gpu.Handle, uintptr(unsafe.Pointer(d)), 1)
		if d.engine == engineCopy {
			return qs.miss(wire.KindCopy, status)
		}
		return qs.miss(wire.KindDispatch, status)
	}
	status, executing := uintptr(hsa.Success), qs.executing(d.queue)
	if d.priority != priorityNormal {
		status = qs.rt.Original["hsa_amd_queue_set_priority"].Status(executing, uintptr(d.priority))
	}
	if d.mask != 0 && status == hsa.Success {
		status = qs.rt.Original["hsa_amd_queue_cu_set_mask"].Status(executing, uintptr(d.maskBits), d.mask)
	}
	if status != hsa.Success {
		qs.destroyQueue(qs.rt.Original["hsa_queue_destroy"], &hsa.Arguments{d.queue})
		d.queue = 0
	}
	return status
}
