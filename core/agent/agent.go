// Package agent intercepts the HSA runtime inside the profiled process. The probe loads it when HSA starts, unless
// Python's extension has brought it, and is its only caller. This package starts and ends sessions and recordings; the
// packages under internal do the recording. It is no part of the Go API.
package agent

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/agent/internal/allocations"
	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/copies"
	"wavetap/core/agent/internal/dispatch"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/poller"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/agent/internal/replay"
	"wavetap/core/agent/internal/requests"
	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/wire"
)

// current is the session, or the last one: after hsa_shut_down a program may start HSA again.
var current atomic.Pointer[session]

// Enter runs one of the hooks that package wire lists, or one that the agent handed out.
func Enter(number int, given unsafe.Pointer) (result uintptr) {
	a, s := (*hsa.Arguments)(given), current.Load()
	debug.SetPanicOnFault(true) // Otherwise only addresses near nil can be recovered from.
	defer func() {
		if cause := recover(); cause != nil {
			if s := current.Load(); s != nil {
				s.probe.NotePanic(cause)
			}
			result = hsa.Failure
			if number == wire.HookPacket { // The packet goes on unchanged.
				*hsa.At[hsa.Packet](a[3]), result = *hsa.At[hsa.Packet](a[0]), 1
			}
		}
	}()
	if s == nil && number != wire.HookLoad && number != wire.HookCall {
		return 0
	}
	switch number {
	case wire.HookNothing:
	case wire.HookCall:
		tellOfCall(a)
	case wire.HookLoad:
		// With few Ps, threads that launch one after another wait for each other inside the scheduler.
		runtime.GOMAXPROCS(max(16, runtime.GOMAXPROCS(0)))
		s = newSession(&probeapi.Probe{Probe: *hsa.At[wire.Probe](a[1])})
		current.Store(s)
		s.start(a[0])
	case wire.HookBegin:
		s.begin(*hsa.At[wire.Settings](a[0]), uint16(a[1]), unix.BytePtrToString(hsa.At[byte](a[2])))
	case wire.HookFinish:
		s.finish()
	case wire.HookWindow:
		s.queues.AwaitEarlierWork(&s.recording.Load().Recording)
	case wire.HookDrain:
		s.drain()
	case wire.HookEnd:
		s.stop()
	case wire.HookUnload:
		s.stop()
		s.finish()
		s.queues.CloseAll()
	case wire.HookBacklog:
		s.queues.ClearBacklog(uint32(a[0]))
	case wire.HookCollecting:
		s.recording.Load().updateDeviceTraces()
	case wire.HookFollow:
		if s.requests != nil {
			return s.requests.Follow(hsa.At[wire.Followed](a[0]))
		}
	case wire.HookGraph:
		if s.requests != nil {
			s.requests.DescribeGraph(a[0])
		}
	case wire.HookPacket:
		return s.queues.Rewrite(a)
	default:
		return s.rt.Hooks[number](a)
	}
	return 0
}

// These say how long to wait for the next dispatch or copy to finish, since a kernel may never do so.
const (
	exitTimeout    = 2 * time.Second
	captureTimeout = 20 * time.Second // It is longer, since programs seldom synchronise before a capture ends.
)

// A session lasts from hsa_init to hsa_shut_down. It owns the agent's parts, and connects them.
type session struct {
	probe    *probeapi.Probe
	rt       hsa.Runtime
	unusable error // Why the runtime's tables could not be patched.
	poller   poller.Poller
	code     *loader.Code
	queues   *dispatch.Queues
	copies   *copies.Engines
	replays  *replay.Process    // Nil unless dispatches may be replayed.
	requests *requests.Requests // Nil unless kernels or copies may be traced.
	aql      aqlhost.Host

	recording atomic.Pointer[recording]
	thunks    map[string]thunk       // By function.
	spent     []*dispatch.Serialiser // Those of earlier captures, while the GPU may still use their signals.
	stopping  sync.Once
}

func newSession(p *probeapi.Probe) *session {
	s := &session{probe: p, thunks: map[string]thunk{}}
	s.recording.Store(&recording{})
	s.code = loader.New(&s.rt, p, func() loader.Listener { return s.recording.Load() })
	s.queues = dispatch.New(&s.rt, p, &s.poller, s.code.Kernel, func() *dispatch.Recording { return &s.recording.Load().Recording })
	s.copies = copies.New(&s.rt, p, &s.poller.Stopped, s.selection)
	return s
}

func (s *session) selection() *probeapi.Selection { return &s.recording.Load().Selection }

// start patches the runtime's tables for all that may be recorded.
func (s *session) start(table uintptr) {
	tables, err := rocm.Load().Bind(unsafe.Pointer(table))
	if err != nil {
		s.unusable = err
		return
	}
	s.rt.Start(tables, &s.probe.Probe)
	possible := probeapi.Selection{Traced: s.probe.Possible}
	if possible.Traces(wire.TraceOrder) {
		s.aql.Start(&s.rt)
	}
	s.countReferences()
	s.code.Intercept()
	if possible.Traces(wire.TraceReplay) { // It comes before the tracing of copies, so that it sees what the runtime sees.
		s.replays = replay.Intercept(&s.rt, s.probe, s.code)
		s.copies.Completed = s.replays.Forget
	}
	if possible.Traces(wire.TraceKernels | wire.TraceScratch) {
		s.queues.Intercept()
	}
	if possible.Traces(wire.TraceKernels | wire.TraceScratch | wire.TraceCopies) {
		s.rt.Intercept("hsa_amd_queue_create", s.queues.CreateDescribed)
	}
	if possible.Traces(wire.TraceKernels | wire.TraceCopies) {
		s.requests = requests.New(&s.rt, s.probe, s.selection)
		if s.replays != nil {
			s.requests.OnHostMemory = s.replays.NoteHostMemory
		}
	}
	if possible.Traces(wire.TraceCopies) {
		s.copies.Intercept()
		s.requests.InterceptCopies(&s.rt)
	}
	if possible.Traces(wire.TraceKernels | wire.TraceCopies) {
		s.rt.KeepProgramTimes()
		s.poller.Start(s.probe, s.sweep, func() {
			if r := s.recording.Load(); r.Traces(wire.TracePeriods) {
				r.updateDeviceTraces()
			}
		})
	}
	if possible.Traces(wire.TraceAllocations) {
		allocations.Intercept(&s.rt, s.probe, s.selection)
	}
	if possible.Traces(wire.TraceScratch) {
		s.queues.InterceptScratch()
	}
}

func (s *session) sweep() (finished, left int) {
	r := s.recording.Load()
	if r.replays != nil {
		r.replays.Sweep()
	}
	copiesFinished, copiesLeft := s.copies.Sweep(&r.Selection)
	finished, left = s.queues.Sweep(&r.Recording)
	return finished + copiesFinished, left + copiesLeft
}

// countReferences finds the hsa_shut_down that ends the session. ROCr tells its tools too, but 7.2 does so
// only when its functions have stopped working.
func (s *session) countReferences() {
	var others atomic.Int64 // The references besides the one that started HSA.
	s.rt.Intercept("hsa_init", func(start hsa.Function, _ *hsa.Arguments) uintptr {
		status := start.Status()
		if status == hsa.Success {
			others.Add(1)
		}
		return status
	})
	s.rt.Intercept("hsa_shut_down", func(shutDown hsa.Function, _ *hsa.Arguments) uintptr {
		if others.Add(-1) >= 0 {
			return shutDown.Status()
		}
		defer others.CompareAndSwap(-1, 0)
		return s.shutDown(shutDown)
	})
}

// shutDown records the last work, and destroys the agent's signals. HSA may go on all the same: a thread
// that called hsa_init while another was starting HSA has a reference that was not counted.
func (s *session) shutDown(shutDown hsa.Function) uintptr {
	r := s.recording.Load()
	s.poller.Drain(exitTimeout, &r.gaveUp)
	r.stopInstruments()
	r.closeReplays()
	polling := s.poller.SetRunning(false)
	if !s.queues.Any() && s.copies.Close() { // Otherwise the program leaks signals itself, and ours may be in use.
		s.spent = nil
		s.rt.Signals.Destroy()
	}
	status := shutDown.Status()
	if !s.poller.Stopped.Load() {
		s.poller.SetRunning(polling)
		if r.Traces(wire.TraceOrder) {
			s.probe.Note(1<<wire.KindCounters|1<<wire.KindChunk, "collection ended at an hsa_shut_down that was not the last; "+
				"let one thread's hsa_init return before others call it")
		}
	}
	return status
}

// drain records the work that is under way and stops the instruments, as the process or HSA ends.
func (s *session) drain() {
	s.poller.Drain(exitTimeout, &s.recording.Load().gaveUp)
	s.recording.Load().stopInstruments()
	s.aql.KeepMemory.Store(true)
}

// stop ends the session. Afterwards nothing touches the runtime's memory, which is about to go.
func (s *session) stop() {
	s.stopping.Do(func() {
		s.drain()
		s.poller.SetRunning(false)
		s.poller.Stopped.Store(true)
		s.probe.EndEpoch()
	})
}
