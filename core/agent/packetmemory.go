package agent

import (
	"sync/atomic"
	"unsafe"

	"wavetap/core/internal/aqlprofile"
)

const (
	// hsa_amd_memory_pool_info_t
	poolSegment, poolGlobalFlags = 0, 1
	segmentGlobal                = 0
	flagKernarg, flagFineGrained = 1, 2

	poolAccess  = 0 // HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS
	accessNever = 0

	allocateExecutable = 1 << 2 // HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG

	// Of aqlprofile_buffer_desc_flags_t.
	hintShift, hintMask, hintUncached = 2, 0x3f, 2
)

// packetMemory gives aqlprofile host memory for its commands and their results.
type packetMemory struct {
	kernarg, plain uintptr     // Pools.
	sealed         atomic.Bool // The GPU may still use what is left, or the runtime may be gone; so it is not freed.
}

// callbacks returns the library's memory functions. Their data is the number of a meter.
func (m *packetMemory) callbacks(s *session) aqlprofile.Callbacks {
	m.findPools(s)
	return aqlprofile.Callbacks{
		Allocate: s.gate(func(a *arguments) uintptr {
			return m.allocate(s, s.counters.meters[a[3]].gpu, at[uintptr](a[0]), a[1], a[2]>>hintShift&hintMask)
		}, 0),
		Free: s.gate(func(a *arguments) uintptr {
			if a[0] == 0 || m.sealed.Load() {
				return statusSuccess
			}
			return s.original["hsa_amd_memory_pool_free"].status(a[0])
		}, 0),
		Copy: s.gate(func(a *arguments) uintptr {
			copy(unsafe.Slice(at[byte](a[0]), a[2]), unsafe.Slice(at[byte](a[1]), a[2]))
			return statusSuccess
		}, 0),
	}
}

func (m *packetMemory) findPools(s *session) {
	getInfo := s.original["hsa_amd_memory_pool_get_info"]
	for _, cpu := range s.agents {
		if cpu.gpu || m.plain != 0 {
			continue
		}
		for _, pool := range s.iterate(s.original["hsa_amd_agent_iterate_memory_pools"], 0, cpu.handle) {
			switch flags := query[uint32](getInfo, pool, poolGlobalFlags); {
			case query[uint32](getInfo, pool, poolSegment) != segmentGlobal:
			case flags&flagKernarg != 0:
				m.kernarg = pool
			case flags&flagFineGrained != 0:
				m.plain = pool
			}
		}
	}
	if m.plain == 0 {
		m.plain = m.kernarg
	}
}

func (m *packetMemory) allocate(s *session, gpu *hsaAgent, result *uintptr, size, hint uintptr) uintptr {
	if *result = 0; size == 0 {
		return statusSuccess
	}
	pool, access := m.plain, new(uint32)
	s.original["hsa_amd_agent_memory_pool_get_info"].call(gpu.handle, m.kernarg, poolAccess, uintptr(unsafe.Pointer(access)))
	if hint == hintUncached && *access != accessNever {
		pool = m.kernarg
	}
	allocate := s.original["hsa_amd_memory_pool_allocate"]
	status := allocate.status(pool, size, allocateExecutable, uintptr(unsafe.Pointer(result)))
	if status != statusSuccess { // Runtimes that have no such flag may refuse it.
		status = allocate.status(pool, size, 0, uintptr(unsafe.Pointer(result)))
	}
	if status != statusSuccess {
		return status
	}
	clear(unsafe.Slice(at[byte](*result), size))
	return s.original["hsa_amd_agents_allow_access"].status(1, uintptr(unsafe.Pointer(&gpu.handle)), 0, *result)
}
