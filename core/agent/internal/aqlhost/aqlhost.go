// Package aqlhost is the host of AMD's aqlprofile in the profiled process. It finds the library, and gives it
// the callbacks and the answers from HSA that it needs.
package aqlhost

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/streaming"
	"wavetap/core/internal/protocol/order"
)

// Host serves aqlprofile for all the recordings of a session.
type Host struct {
	GPUs       []*GPU      // By GPUIndex.
	KeepMemory atomic.Bool // Set at the end: the GPU may still use what is left, or the runtime may be gone.

	rt             *hsa.Runtime
	extension      atomic.Pointer[aqlprofile.Library] // The library that last traced threads.
	kernarg, plain uintptr                            // The CPU's memory pools.
}

// GPU is a GPU, with the state of aqlprofile's callbacks for it.
type GPU struct {
	*hsa.Agent
	HSA       *hsa.Runtime
	Callbacks aqlprofile.Callbacks // Their data is the GPUIndex.
	CPU       uintptr              // The agent that owns the host's memory pools.

	Sampling         *aqlprofile.Reader                      // It gets the samples that the library delivers.
	OnTrace          func(engine int, data streaming.Buffer) // It gets the thread traces.
	Surveying        bool                                    // The library's copies from the GPU are to be skipped.
	LastDeviceMemory uintptr                                 // The last that the library was given.
}

// Start must be called while HSA starts.
func (h *Host) Start(rt *hsa.Runtime) {
	h.rt = rt
	cpu, c := h.findPools(), h.memoryCallbacks()
	c.Sample = rt.Gate(func(a *hsa.Arguments) uintptr {
		h.GPUs[a[4]].Sampling.Sample(a[0], a[1], a[2], a[3])
		return hsa.Success
	}, 0)
	c.Trace = rt.Gate(func(a *hsa.Arguments) uintptr {
		h.GPUs[a[3]].OnTrace(int(uint32(a[0])), streaming.Buffer{Address: a[1], Size: int(a[2])})
		return hsa.Success
	}, 0)
	for i, gpu := range rt.GPUs {
		c.Data = uintptr(i)
		h.GPUs = append(h.GPUs, &GPU{Agent: gpu, HSA: rt, Callbacks: c, CPU: cpu})
	}

	// aqlprofile's thread trace asks ROCr for aqlprofile's own table, and aborts the process if ROCr finds no library
	// of that name on its own path. So the agent answers with the library that is in use.
	const extensionAQLProfile = 0x202 // HSA_EXTENSION_AMD_AQLPROFILE
	h.rt.Intercept("hsa_system_get_major_extension_table", func(get hsa.Function, a *hsa.Arguments) uintptr {
		library := h.extension.Load()
		if uint16(a[0]) != extensionAQLProfile || a[3] == 0 || library == nil || library.Extension[0] == 0 {
			return get.Status(a[:4]...)
		}
		copy(unsafe.Slice(hsa.At[uintptr](a[3]), a[2]/8), library.Extension)
		return hsa.Success
	})
	// Up to ROCm 7.2.0 the thread trace also aborts the process if it meets an NPU, as on Ryzen AI.
	h.rt.Intercept("hsa_iterate_agents", func(iterate hsa.Function, a *hsa.Arguments) uintptr {
		if library := h.extension.Load(); library == nil || aqlprofile.FileOf(a[0]) != library.Path {
			return iterate.Status(a[:2]...)
		}
		for _, agent := range slices.DeleteFunc(rt.Iterate(iterate, 0), rt.IsNPU) {
			if status := hsa.Function(a[0]).Status(agent, a[1]); status != hsa.Success {
				return status
			}
		}
		return hsa.Success
	})
}

// Library is aqlprofile, or the reason why it could not be loaded.
type Library struct {
	*aqlprofile.Library
	Err error
}

// Open loads aqlprofile, and prefers the library of the ROCm that the program has loaded.
func (h *Host) Open(planned order.Library, tracesThreads bool) (l Library) {
	runtime := h.runtimeFile()
	search := !planned.Chosen && runtime != ""
	if search {
		l.Library = aqlprofile.OpenIn(filepath.Dir(runtime))
	}
	if l.Library == nil {
		l.Library, l.Err = aqlprofile.Open(planned.Path)
		if search && l.Err == nil && l.Runtime != "" && l.Runtime != runtime {
			l = Library{Err: fmt.Errorf("%s has no aqlprofile beside it, and %s would start a second HSA runtime", runtime, l.Path)}
		}
	}
	if tracesThreads {
		h.extension.Store(l.Library)
	}
	return l
}

// runtimeFile returns the path of the program's HSA runtime, unless that is linked statically. It looks at every
// function, since any one of them may be another tool's.
func (h *Host) runtimeFile() string {
	for _, f := range h.rt.Original {
		if file := aqlprofile.FileOf(uintptr(f)); strings.HasPrefix(filepath.Base(file), "libhsa-runtime64") {
			return file
		}
	}
	return ""
}

const (
	poolAccess, accessNever           = 0, 0       // hsa_amd_agent_memory_pool_info_t, and its answer
	allocateExecutable                = 1 << 2     // hsa_amd_memory_pool_flag_t
	hintShift, hintMask, hintUncached = 2, 0x3f, 2 // aqlprofile_buffer_desc_flags_t
)

// memoryCallbacks returns the functions that give aqlprofile memory for its commands and their results.
func (h *Host) memoryCallbacks() aqlprofile.Callbacks {
	return aqlprofile.Callbacks{
		Allocate: h.rt.Gate(func(a *hsa.Arguments) uintptr {
			return h.allocate(h.GPUs[a[3]], hsa.At[uintptr](a[0]), a[1], a[2])
		}, 0),
		Free: h.rt.Gate(func(a *hsa.Arguments) uintptr {
			if a[0] == 0 || h.KeepMemory.Load() {
				return hsa.Success
			}
			return h.rt.Original["hsa_amd_memory_pool_free"].Status(a[0])
		}, 0),
		Copy: h.rt.Gate(func(a *hsa.Arguments) uintptr {
			if a[2] == 0 || h.GPUs[a[3]].Surveying {
				return hsa.Success
			}
			return h.rt.Original["hsa_memory_copy"].Status(a[:3]...) // The source may be in VRAM.
		}, 0),
	}
}

// findPools takes the pools of the first CPU that has one for kernel arguments, and returns that CPU.
func (h *Host) findPools() (cpu uintptr) {
	for _, a := range h.rt.Agents {
		if !a.IsGPU() && h.rt.Pool(a, hsa.PoolKernarg, 0) != 0 {
			h.kernarg = h.rt.Pool(a, hsa.PoolKernarg, 0)
			h.plain = cmp.Or(h.rt.Pool(a, hsa.PoolFineGrained, hsa.PoolKernarg), h.kernarg)
			return a.Handle
		}
	}
	return 0
}

// allocate takes aqlprofile's flags. Pools give whole pages, which a thread trace's buffer needs.
func (h *Host) allocate(gpu *GPU, result *uintptr, size, flags uintptr) uintptr {
	*result = 0
	if size == 0 {
		return hsa.Success
	}
	pool, access := h.plain, new(uint32)
	h.rt.Original["hsa_amd_agent_memory_pool_get_info"].Call(gpu.Handle, h.kernarg, poolAccess, uintptr(unsafe.Pointer(access)))
	if flags&aqlprofile.HostAccess == 0 {
		pool = h.rt.Pool(gpu.Agent, hsa.PoolCoarseGrained, 0)
	} else if flags>>hintShift&hintMask == hintUncached && *access != accessNever {
		pool = h.kernarg
	}
	allocate := h.rt.Original["hsa_amd_memory_pool_allocate"]
	status := allocate.Status(pool, size, allocateExecutable, uintptr(unsafe.Pointer(result)))
	if status != hsa.Success { // Runtimes that have no such flag may refuse it.
		status = allocate.Status(pool, size, 0, uintptr(unsafe.Pointer(result)))
	}
	if status != hsa.Success {
		return status
	}
	if flags&aqlprofile.HostAccess == 0 {
		gpu.LastDeviceMemory = *result
		return hsa.Success
	}
	clear(unsafe.Slice(hsa.At[byte](*result), size))
	return h.rt.Original["hsa_amd_agents_allow_access"].Status(1, uintptr(unsafe.Pointer(&gpu.Handle)), 0, *result)
}
