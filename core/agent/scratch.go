package agent

import (
	"sync"

	"wavetap/core/internal/wire"
)

const scratchEvent = "hsa_amd_tool_scratch_event_"

// scratchInfo is hsa_amd_event_scratch_alloc_end_t. The other events end after flags.
type scratchInfo struct {
	_     uint32
	queue uintptr
	flags uint32
	_     uint64
	size  uint64
}

// followScratch listens to ROCr's tool events, whose slots are empty unless another tool listens too.
func (s *session) followScratch() {
	for name, operation := range map[string]uint32{
		"alloc": wire.OpAllocate, "free": wire.OpFree, "async_reclaim": wire.OpReclaim,
	} {
		var begun sync.Map // The origin of the operation in progress, by queue.
		s.listen(name+"_start", func(e *scratchInfo) { begun.Store(e.queue, s.probe.origin()) })
		s.listen(name+"_end", func(e *scratchInfo) {
			stored, _ := begun.LoadAndDelete(e.queue)
			origin, started := stored.(wire.Origin)
			q := s.queues.withHandle(e.queue)
			if !started || q == nil || !s.recording.Load().wants(wire.TraceScratch, &origin) {
				return
			}
			record := wire.Scratch{
				Origin: origin, Operation: operation,
				Agent: q.agent.id, Queue: q.id, Flags: e.flags, End: wire.Now(),
			}
			if operation == wire.OpAllocate {
				record.Bytes = e.size
			}
			event(s.probe, wire.KindScratch, record)
		})
	}
}

func (s *session) listen(name string, handle func(*scratchInfo)) {
	s.intercept(scratchEvent+name, func(other function, a *arguments) uintptr {
		handle(at[scratchInfo](a[0]))
		if other == 0 {
			return statusSuccess
		}
		return other.status(a[0])
	})
}

// scratchUsed tells the user once if they asked for scratch events that this runtime cannot give.
func (s *session) scratchUsed(r *recording) {
	r.scratchNoted.Do(func() {
		if r.traces(wire.TraceScratch) && s.runtime.Slots[scratchEvent+"alloc_start"] == nil {
			s.probe.note(0, "kernels used scratch memory, but only ROCm 6.1 and later report its allocation")
		}
	})
}
