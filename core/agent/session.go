package agent

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/internal/rocm"
	"wavetap/core/internal/wire"
)

// hsa_status_t
const (
	statusSuccess = 0
	statusError   = 0x1000
)

// Ids last as long as the process, so that they stay unique when HSA is started again.
var ids struct {
	dispatch, copy                            atomic.Uint64
	agent, queue, codeObject, kernel, capture atomic.Uint32
}

// A session lasts from hsa_init to hsa_shut_down.
type session struct {
	probe    *probe
	runtime  rocm.Runtime
	original map[string]function // The runtime's functions, as they were before the agent came.
	hooks    [wire.Hooks]hook
	nextHook int
	visitor  visitor

	agents  map[uintptr]*hsaAgent // By handle. Constant once the session has started.
	code    code
	queues  queues
	copies  copies
	timings timings

	instruments instruments
	observers   observers
	started     atomic.Bool
	harvest     harvester

	stopping, scratchNoted sync.Once
}

func newSession(p wire.Probe) *session {
	return &session{probe: &probe{p}, original: map[string]function{}, nextHook: wire.FirstFreeHook}
}

// start patches the runtime's tables. The program's other threads are still waiting for hsa_init.
func (s *session) start(table uintptr) {
	var err error
	if s.runtime, err = rocm.Load().Bind(unsafe.Pointer(table)); err != nil {
		s.probe.note(gpuWork, err.Error()+", so only HIP calls and markers are traced; upgrade wavetap")
		return
	}
	if s.runtime.Newer {
		s.probe.note(0, wire.NewerRocm)
	}
	for name, slot := range s.runtime.Slots {
		s.original[name] = function(*slot)
	}
	create := s.original["hsa_amd_signal_create"]
	s.harvest.signals.create, s.harvest.signals.attributes = create, signalGPUOnly
	s.copies.signals.create = create
	s.timings.bySignal = map[signal]timing{}
	s.visitor.callback = s.gate(s.visitor.visit, 0)
	s.describeAgents()
	if s.probe.traces(wire.TraceOrder) {
		s.startInstruments()
	}
	s.followCode()
	if s.probe.traces(wire.TraceKernels | wire.TraceScratch) {
		s.interceptQueues()
	}
	if s.probe.traces(wire.TraceCopies) {
		s.interceptCopies()
	}
	if s.probe.traces(wire.TraceKernels | wire.TraceCopies) {
		s.keepProgramTimes()
		s.startHarvest()
	}
	if s.probe.traces(wire.TraceAllocations) {
		s.followAllocations()
	}
	if s.probe.traces(wire.TraceScratch) {
		s.followScratch()
	}
	s.traceCalls()
	s.started.Store(true)
}

// gate returns a C function that runs h; in a forked child it calls original, if any, instead.
func (s *session) gate(h hook, original function) uintptr {
	s.hooks[s.nextHook] = h
	s.nextHook++
	return function(s.probe.Gate).call(uintptr(s.nextHook-1), uintptr(original))
}

// intercept puts h in the place of a function, if this runtime has it. h gets the original too.
func (s *session) intercept(name string, h func(original function, a *arguments) uintptr) {
	if slot := s.runtime.Slots[name]; slot != nil {
		original := s.original[name]
		*slot = s.gate(func(a *arguments) uintptr { return h(original, a) }, original)
	}
}

// traceCalls puts the probe's thunks in front of the functions of the chosen domains. It comes last,
// so that a call's record covers the agent's work in it, and the agent's own calls leave none.
func (s *session) traceCalls() {
	catalog := rocm.Load()
	for name, slot := range s.runtime.Slots {
		number, known := catalog.Number(name)
		if known && *slot != 0 && s.probe.traces(1<<catalog.Functions[number].Domain) {
			*slot = function(s.probe.Thunk).call(uintptr(number), *slot)
		}
	}
}

// query returns an attribute through one of HSA's get_info functions; the zero T if it has none.
func query[T any](getInfo function, handle, attribute uintptr) T {
	var value struct {
		T T
		_ [8]byte // ROCr writes more than it documents for a few narrow attributes.
	}
	getInfo.call(handle, attribute, uintptr(unsafe.Pointer(&value)))
	return value.T
}

// visitor gathers what one of HSA's iterate functions passes to its callback.
type visitor struct {
	sync.Mutex
	callback uintptr
	visits   []arguments
}

func (v *visitor) visit(a *arguments) uintptr {
	v.visits = append(v.visits, *a)
	return statusSuccess
}

// iterate calls an iterate function, and returns the callback's argument at position from each visit.
func (s *session) iterate(f function, position int, args ...uintptr) (handles []uintptr) {
	v := &s.visitor
	v.Lock()
	defer v.Unlock()
	v.visits = nil
	f.call(append(args, v.callback, 0)...)
	for _, a := range v.visits {
		handles = append(handles, a[position])
	}
	return handles
}
