package gpu

import (
	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

var operations = map[uint32]string{
	wire.OpAllocate: "ALLOCATE", wire.OpFree: "FREE", wire.OpReclaim: "RECLAIM",
	wire.OpVirtualAllocate: "VMEM_ALLOCATE", wire.OpVirtualFree: "VMEM_FREE",
}

// followEvents sets the handlers of the records that are each one whole row.
func (p *Process) followEvents() {
	tracee.On(p.Process, wire.KindAllocation, "allocations", func(r *wire.Allocation, _ string) {
		o := &r.Origin
		arrowout.Add(p.Out, arrowout.Allocation{
			Process: p.ID, TID: p.Thread(o.TID), Correlation: correlation(o), Operation: operations[r.Operation],
			Address: r.Address, Bytes: arrowout.NonZero(int64(r.Bytes)), Agent: agentID(r.Agent),
			Start: o.Time, End: r.End, Duration: r.End - o.Time,
		})
	})
	tracee.On(p.Process, wire.KindScratch, "scratch", func(r *wire.Scratch, _ string) {
		o := &r.Origin
		arrowout.Add(p.Out, arrowout.Scratch{
			Process: p.ID, TID: p.Thread(o.TID), Operation: operations[r.Operation],
			Agent: int32(r.Agent), Queue: int32(r.Queue), Bytes: arrowout.NonZero(int64(r.Bytes)),
			Flags: int32(r.Flags), Start: o.Time, End: r.End, Duration: r.End - o.Time,
		})
	})
}
