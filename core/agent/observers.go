package agent

import "wavetap/core/internal/wire"

// observers are synchronous hooks on the dispatches that are recorded. They are added before the first
// queue exists. A hook may start and stop a thread trace, but must not write to the program's queues.
type observers struct {
	// These run as the packet is handed over, before it can reach the GPU: on the launching thread,
	// unless the queue is full or shared. The queue takes no other packet meanwhile.
	enqueue []func(gpu *hsaAgent, d *wire.Dispatch)

	// These run once the dispatch is seen to be done, one at a time.
	complete []func(gpu *hsaAgent, dispatch uint64)
}
