package engine

import (
	"errors"

	"wavetap/vgpu/internal/event"
	"wavetap/vgpu/internal/memory"
	"wavetap/vgpu/internal/shader"
)

// The codes that firmware and the trap handler put in queue_inactive_signal, as
// ROCr's AqlQueue::DynamicQueueEventsHandler reads them.
const (
	codeNeedScratch        = 1
	codeInvalidPacket      = 32
	codeReleaseScratch     = 512
	codeMemoryViolation    = 1 << 29
	codeIllegalInstruction = 1 << 30
	codeTrap               = 1 << 31
)

var shaderCodes = map[shader.FaultKind]int64{
	shader.MemoryViolation:    codeMemoryViolation,
	shader.IllegalInstruction: codeIllegalInstruction,
	shader.Trap:               codeTrap,
}

func errorCode(err error) int64 {
	if f, ok := errors.AsType[*shader.Fault](err); ok && shaderCodes[f.Kind] != 0 {
		return shaderCodes[f.Kind]
	}
	return codeInvalidPacket
}

func pageFault(err error) (address uint64, ok bool) {
	if f, ok := errors.AsType[*memory.Fault](err); ok {
		return f.Address, true
	}
	if f, ok := errors.AsType[*shader.Fault](err); ok && f.Kind == shader.BadAddress {
		return f.Address, true
	}
	return 0, false
}

// fault stops the queue and tells the user, then the runtime.
func (q *queue) fault(err error) {
	q.failed = true
	q.Report(q.gpu.Index, err)
	var heard bool
	if address, ok := pageFault(err); ok {
		heard = q.raisePageFault(address)
	} else {
		heard = q.processor.fail(err)
	}
	if !heard {
		q.Abort()
	}
}

// raisePageFault does as KFD: it evicts all of the process's queues on that GPU,
// and sets the memory events.
func (q *queue) raisePageFault(address uint64) bool {
	for _, other := range q.queues {
		other.failed = other.failed || other.gpu == q.gpu
	}
	x := event.Exception{NotPresent: 1, Address: address &^ (memory.PageBytes - 1), GPU: q.gpu.ID}
	if q.view.Mapped(address) {
		x.NotPresent, x.ReadOnly = 0, 1
	}
	return q.Events.Raise(x)
}
