// Package hsa is the agent's view of the HSA runtime: its functions and how to intercept them, its agents,
// signals and packets. It calls C through purego, so it links to nothing.
package hsa

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/wire"
)

// hsa_status_t
const (
	Success = 0
	Failure = 0x1000
)

// Arguments are those of an intercepted C call. Words beyond the function's last argument mean nothing,
// and nor do the high bits of a narrow argument.
type Arguments = [wire.HookArguments]uintptr

// Function is the address of a C function.
type Function uintptr

// Invoke makes every call of a Function. Package hsatest replaces it, to stand in for HSA and the probe.
var Invoke = purego.SyscallN

// Call calls the function. Pointers must be converted to uintptr in the call's own argument list.
//
//go:uintptrescapes
func (f Function) Call(args ...uintptr) uintptr {
	result, _, _ := Invoke(uintptr(f), args...)
	return result
}

// Status calls a function that returns hsa_status_t.
//
//go:uintptrescapes
func (f Function) Status(args ...uintptr) uintptr { return uintptr(uint32(f.Call(args...))) }

// Bool calls a function that returns bool.
//
//go:uintptrescapes
func (f Function) Bool(args ...uintptr) bool { return uint8(f.Call(args...)) != 0 }

// At returns the T at an address outside Go's heap.
func At[T any](address uintptr) *T { return (*T)(unsafe.Pointer(address)) }

// Query returns an attribute through one of HSA's get_info functions, or the zero T if there is no such attribute.
func Query[T any](getInfo Function, handle, attribute uintptr) T {
	var value struct {
		T T
		_ [8]byte // ROCr writes more than it documents for a few narrow attributes.
	}
	getInfo.Call(handle, attribute, uintptr(unsafe.Pointer(&value)))
	return value.T
}

// Runtime is the HSA runtime from hsa_init to hsa_shut_down. Its agents and functions are constant after Start.
type Runtime struct {
	rocm.Runtime
	Original map[string]Function // The runtime's functions, as they were before the agent came.
	Agents   []*Agent            // The CPUs and GPUs, in the order of their ids.
	GPUs     []*Agent
	ByHandle map[uintptr]*Agent
	Signals  SignalPool // These raise no interrupt, which keeps them cheap. The driver has only 4096 events.
	Times    ProgramTimes
	Hooks    [wire.Hooks]func(*Arguments) uintptr // Those that Gate has handed out, by number.

	gate      Function
	lastHook  uintptr
	iterating sync.Mutex
	visit     uintptr     // The callback that Iterate passes.
	visits    []Arguments // What that callback has been given.
}

// Start keeps the functions in the runtime's tables, and finds the agents. The program's other threads are still
// waiting for hsa_init.
func (r *Runtime) Start(tables rocm.Runtime, probe *wire.Probe) {
	r.Runtime = tables
	r.Original, r.ByHandle, r.gate = map[string]Function{}, map[uintptr]*Agent{}, Function(probe.Gate)
	for name, slot := range r.Slots {
		r.Original[name] = Function(*slot)
	}
	for _, slot := range r.Unknown {
		*slot = Function(probe.Unknown).Call(*slot)
	}
	r.Signals = SignalPool{Runtime: r, attributes: signalGPUOnly}
	r.visit = r.Gate(func(a *Arguments) uintptr {
		r.visits = append(r.visits, *a)
		return Success
	}, 0)
	r.describeAgents()
}

// Gate returns a C function that runs the hook on the calling thread. In a forked child it calls original
// instead, if there is one. Gate may be called only while HSA starts.
func (r *Runtime) Gate(hook func(*Arguments) uintptr, original Function) uintptr {
	r.lastHook = max(r.lastHook+1, wire.FirstFreeHook)
	r.Hooks[r.lastHook] = hook
	return r.gate.Call(r.lastHook, uintptr(original))
}

// Intercept puts a hook in the place of a function, if this runtime has that function. A later hook of the
// same function stands in front of this one.
func (r *Runtime) Intercept(name string, hook func(original Function, a *Arguments) uintptr) {
	if slot := r.Slots[name]; slot != nil {
		original := Function(*slot)
		*slot = r.Gate(func(a *Arguments) uintptr { return hook(original, a) }, original)
	}
}

// Iterate calls one of HSA's iterate functions, and returns the callback's argument at position from each visit.
func (r *Runtime) Iterate(f Function, position int, args ...uintptr) (handles []uintptr) {
	r.iterating.Lock()
	defer r.iterating.Unlock()
	r.visits = nil
	f.Call(append(args, r.visit, 0)...)
	for _, a := range r.visits {
		handles = append(handles, a[position])
	}
	return handles
}

// hsa_agent_info_t and hsa_amd_agent_info_t
const (
	agentName          = 0
	agentWavefrontSize = 6
	agentDevice        = 17
	agentChipID        = 0xa000
	agentComputeUnits  = 0xa002
	agentClock         = 0xa003
	agentDriverNode    = 0xa004
	agentBDF           = 0xa006
	agentProduct       = 0xa009
	agentWavesPerCU    = 0xa00a
	agentSIMDsPerCU    = 0xa00b
	agentShaderEngines = 0xa00c
	agentShaderArrays  = 0xa00d

	deviceGPU = 1 // HSA_DEVICE_TYPE_GPU
)

// agentCount outlasts the runtime, so that ids stay unique when HSA is started again.
var agentCount atomic.Uint32

// Agent is a CPU or a GPU. Its GPUIndex is its position in Runtime.GPUs.
type Agent struct {
	wire.Agent
	Handle        uintptr
	Name, Product string
}

// IsGPU may be called on nil.
func (a *Agent) IsGPU() bool { return a != nil && a.GPUIndex >= 0 }

// AgentNumber returns a numeric attribute of an agent.
func (r *Runtime) AgentNumber(handle, attribute uintptr) uint32 {
	return Query[uint32](r.Original["hsa_agent_get_info"], handle, attribute)
}

// IsNPU reports whether an agent is neither a CPU nor a GPU. Its work is not traced.
func (r *Runtime) IsNPU(handle uintptr) bool { return r.AgentNumber(handle, agentDevice) > deviceGPU }

func (r *Runtime) describeAgents() {
	for _, handle := range slices.DeleteFunc(r.Iterate(r.Original["hsa_iterate_agents"], 0), r.IsNPU) {
		number := func(attribute uintptr) uint32 { return r.AgentNumber(handle, attribute) }
		text := func(attribute uintptr) string {
			value := Query[[64]byte](r.Original["hsa_agent_get_info"], handle, attribute)
			return unix.ByteSliceToString(value[:])
		}
		a := &Agent{Handle: handle, Name: text(agentName), Product: text(agentProduct), Agent: wire.Agent{
			ID: agentCount.Add(1) - 1, GPUIndex: -1, Node: number(agentDriverNode),
			ComputeUnits: number(agentComputeUnits), ClockMHz: number(agentClock),
		}}
		if number(agentDevice) == deviceGPU {
			a.GPUIndex, r.GPUs = int32(len(r.GPUs)), append(r.GPUs, a)
			a.SIMDsPerCU, a.WavesPerCU = number(agentSIMDsPerCU), number(agentWavesPerCU)
			a.ShaderEngines, a.ShaderArrays = number(agentShaderEngines), number(agentShaderArrays)
			a.WavefrontSize, a.DeviceID, a.LocationID = number(agentWavefrontSize), number(agentChipID), number(agentBDF)
		}
		r.Agents, r.ByHandle[handle] = append(r.Agents, a), a
	}
}
