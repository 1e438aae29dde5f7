package gpu

import (
	"fmt"

	"wavetap/core/internal/protocol/wire"
)

// loseShortfall compares the recorded dispatches with counts that the probe took without the agent, because a new
// runtime may find a way round the agent's hooks. It records the missing dispatches that no other loss accounts for.
func (p *Process) loseShortfall(headers []*wire.Ring) {
	launched, accounted, unknownQueues := uint64(0), p.dispatched, uint64(0)
	for _, h := range headers {
		launched += h.Launched
		accounted += h.UnknownPackets + h.Dropped[wire.KindDispatch] + h.Oversized[wire.KindDispatch] +
			h.WithoutRing[wire.KindDispatch]
		unknownQueues += h.UnknownQueues
	}
	if !p.Final || !p.Traces(wire.TraceKernels) {
		return
	}
	if unknownQueues > 0 {
		p.Lose(wire.KindDispatch, 0, fmt.Sprintf("the driver made %d of the process's compute queues where wavetap cannot "+
			"intercept them; if the program uses HIP or HSA, upgrade wavetap", unknownQueues))
	}
	if !p.Outlived && launched > accounted {
		p.Lose(wire.KindDispatch, launched-accounted, "HIP accepted these kernels, but they were not seen to go to a GPU; "+
			"unless the process or its capture ended first, upgrade wavetap")
	}
}
