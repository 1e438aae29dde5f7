package driver

import (
	"golang.org/x/sys/unix"

	"wavetap/vgpu/internal/engine"
	"wavetap/vgpu/internal/memory"
)

// queueKinds has the KFD_IOC_QUEUE_TYPE_ values but COMPUTE, which is raw PM4.
var queueKinds = map[uint32]engine.Kind{
	1: engine.SDMA,
	2: engine.AQL,
	3: engine.SDMA, // SDMA_XGMI
	4: engine.SDMA, // SDMA_BY_ENG_ID
}

type createQueueArgs struct {
	ring, writePointer, readPointer, doorbellOffset uint64
	ringBytes, gpuID, kind, _, _, id                uint32
}

func (p *process) createQueue(a *createQueueArgs) error {
	gpu := p.Board.Find(a.gpuID)
	kind, known := queueKinds[a.kind]
	if gpu == nil || !known {
		return unix.EINVAL
	}
	id, err := p.engine.CreateQueue(kind, gpu, engine.Ring{
		Address: a.ring, Size: uint64(a.ringBytes),
		ReadPointer: a.readPointer, WritePointer: a.writePointer,
	})
	a.id = uint32(id)
	a.doorbellOffset = memory.DoorbellOffset(gpu.Index) + 8*uint64(id)
	return err
}

func (p *process) destroyQueue(id *uint32) error { return p.engine.DestroyQueue(int(*id)) }

type updateQueueArgs struct {
	ring                      uint64
	id, ringBytes, percentage uint32
}

// updateQueue follows KFD's QUEUE_IS_ACTIVE. Runtimes never move a ring.
func (p *process) updateQueue(a *updateQueueArgs) error {
	return p.engine.Suspend(int(a.id), a.ring == 0 || a.ringBytes == 0 || a.percentage&0xff == 0)
}
