package agent

import (
	"sync"

	"wavetap/core/internal/wire"
)

// allocations knows what is allocated, so that a free can say how much and whose it was.
type allocations struct {
	*session
	owners map[uintptr]int32 // Agent id by pool or region. Constant.

	sync.Mutex
	live map[uintptr]wire.Allocation // By address or handle.
}

func (s *session) followAllocations() {
	m := &allocations{session: s, owners: map[uintptr]int32{}, live: map[uintptr]wire.Allocation{}}
	for handle, a := range s.agents {
		// Only a pool's owner lists it. Regions have the same handles, but every agent lists the host's.
		for _, pool := range s.iterate(s.original["hsa_amd_agent_iterate_memory_pools"], 0, handle) {
			m.owners[pool] = int32(a.id)
		}
	}
	s.intercept("hsa_memory_allocate", m.allocator(wire.OpAllocate, 2))
	s.intercept("hsa_amd_memory_pool_allocate", m.allocator(wire.OpAllocate, 3))
	s.intercept("hsa_amd_vmem_handle_create", m.allocator(wire.OpVirtualAllocate, 4))
	s.intercept("hsa_memory_free", m.freer(wire.OpFree))
	s.intercept("hsa_amd_memory_pool_free", m.freer(wire.OpFree))
	s.intercept("hsa_amd_vmem_handle_release", m.freer(wire.OpVirtualFree))
}

// allocator records a function that takes a pool and a size, and whose result is argument n.
func (m *allocations) allocator(operation uint32, n int) func(function, *arguments) uintptr {
	return func(allocate function, a *arguments) uintptr {
		record := wire.Allocation{Origin: m.probe.origin(), Operation: operation, Bytes: uint64(a[1])}
		status := allocate.status(a[:n+1]...)
		if status != statusSuccess {
			return status
		}
		var known bool
		if record.Agent, known = m.owners[a[0]]; !known {
			record.Agent = wire.NoAgent
		}
		record.Address = *at[uint64](a[n])
		m.Lock()
		m.live[uintptr(record.Address)] = record
		m.Unlock()
		m.record(record)
		return status
	}
}

func (m *allocations) freer(operation uint32) func(function, *arguments) uintptr {
	return func(free function, a *arguments) uintptr {
		// Looked up first: once it is free, another thread may be given the address.
		m.Lock()
		record, known := m.live[a[0]]
		delete(m.live, a[0])
		m.Unlock()
		if !known {
			record = wire.Allocation{Agent: wire.NoAgent, Address: uint64(a[0])}
		}
		record.Origin, record.Operation = m.probe.origin(), operation
		status := free.status(a[0])
		if status == statusSuccess && a[0] != 0 {
			m.record(record)
		}
		return status
	}
}

func (m *allocations) record(r wire.Allocation) {
	if m.recording.Load().wants(wire.TraceAllocations, &r.Origin) {
		r.End = wire.Now()
		event(m.probe, wire.KindAllocation, r)
	}
}
