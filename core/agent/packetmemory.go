package agent

import (
	"cmp"
	"sync/atomic"
	"unsafe"

	"wavetap/core/internal/aqlprofile"
)

const (
	// hsa_amd_memory_pool_info_t
	poolSegment, poolGlobalFlags                    = 0, 1
	segmentGlobal                                   = 0
	flagKernarg, flagFineGrained, flagCoarseGrained = 1, 2, 4

	poolAccess  = 0 // HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS
	accessNever = 0

	allocateExecutable = 1 << 2 // HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG

	// Of aqlprofile_buffer_desc_flags_t.
	hostAccess                        = 1 << 1
	hintShift, hintMask, hintUncached = 2, 0x3f, 2
)

// packetMemory gives aqlprofile memory for its commands and their results.
type packetMemory struct {
	cpu            uintptr     // The agent that has those.
	kernarg, plain uintptr     // Pools.
	sealed         atomic.Bool // The GPU may still use what is left, or the runtime may be gone; so it is not freed.
}

// callbacks returns the library's memory functions. Their data is a position in session.gpus.
func (m *packetMemory) callbacks(s *session) aqlprofile.Callbacks {
	m.findPools(s)
	return aqlprofile.Callbacks{
		Allocate: s.gate(func(a *arguments) uintptr {
			return m.allocate(s, s.gpus[a[3]], at[uintptr](a[0]), a[1], a[2])
		}, 0),
		Free: s.gate(func(a *arguments) uintptr {
			if a[0] == 0 || m.sealed.Load() {
				return statusSuccess
			}
			return s.original["hsa_amd_memory_pool_free"].status(a[0])
		}, 0),
		Copy: s.gate(func(a *arguments) uintptr {
			if a[2] == 0 || s.gpus[a[3]].surveying {
				return statusSuccess
			}
			return s.original["hsa_memory_copy"].status(a[:3]...) // The source may be in VRAM.
		}, 0),
	}
}

func (m *packetMemory) findPools(s *session) {
	var first *hsaAgent
	for _, a := range s.agents {
		if !a.gpu && (first == nil || a.id < first.id) && s.poolOf(a, flagKernarg, 0) != 0 {
			first = a
		}
	}
	if first != nil {
		m.cpu, m.kernarg = first.handle, s.poolOf(first, flagKernarg, 0)
		m.plain = cmp.Or(s.poolOf(first, flagFineGrained, flagKernarg), m.kernarg)
	}
}

// poolOf returns an agent's first global pool that has one flag and lacks another, or 0.
func (s *session) poolOf(a *hsaAgent, with, without uint32) uintptr {
	getInfo := s.original["hsa_amd_memory_pool_get_info"]
	for _, pool := range s.iterate(s.original["hsa_amd_agent_iterate_memory_pools"], 0, a.handle) {
		flags := query[uint32](getInfo, pool, poolGlobalFlags)
		if query[uint32](getInfo, pool, poolSegment) == segmentGlobal && flags&with != 0 && flags&without == 0 {
			return pool
		}
	}
	return 0
}

// allocate takes the flags of aqlprofile. Pools give whole pages, as a thread trace's buffer must be.
func (m *packetMemory) allocate(s *session, gpu *hsaAgent, result *uintptr, size, flags uintptr) uintptr {
	if *result = 0; size == 0 {
		return statusSuccess
	}
	pool, access := m.plain, new(uint32)
	s.original["hsa_amd_agent_memory_pool_get_info"].call(gpu.handle, m.kernarg, poolAccess, uintptr(unsafe.Pointer(access)))
	if flags&hostAccess == 0 {
		pool = s.poolOf(gpu, flagCoarseGrained, 0)
	} else if flags>>hintShift&hintMask == hintUncached && *access != accessNever {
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
	if flags&hostAccess == 0 {
		gpu.lastDeviceMemory = *result
		return statusSuccess
	}
	clear(unsafe.Slice(at[byte](*result), size))
	return s.original["hsa_amd_agents_allow_access"].status(1, uintptr(unsafe.Pointer(&gpu.handle)), 0, *result)
}
