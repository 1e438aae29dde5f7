package agent

import (
	"encoding/json"
	"slices"
	"sync/atomic"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/counting"
	"wavetap/core/agent/internal/dispatch"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/agent/internal/replay"
	"wavetap/core/agent/internal/threadtracing"
	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/order"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/filter"
)

// lastGeneration is that of the process's latest recording.
var lastGeneration atomic.Uint32

// A recording is what a session records for one collector. Under `wavetap run` there is one, which lasts as long
// as the session. An armed process has one for each capture, and between captures one that wants nothing.
//
// Threads take no lock to use it, so a thread may still act on a recording that has ended. Its instruments
// then let everything through, and the probe drops its events.
type recording struct {
	dispatch.Recording
	probe   *probeapi.Probe
	replays *replay.Process // Nil unless it replays dispatches.
	tracers []*threadtracing.Tracer
	filters []*filter.Filter // Each is told of every kernel.
	stopped atomic.Bool      // The instruments have been stopped.
	gaveUp  atomic.Bool      // A drain has timed out.
}

// begin is wire.HookBegin. The program may be using the GPU meanwhile.
func (s *session) begin(settings wire.Settings, generation uint16, order string) {
	// Dispatch ids begin anew in each capture, because users choose dispatches by number. Other ids never do.
	if lastGeneration.Swap(uint32(generation)) != uint32(generation) {
		atomic.StoreUint64(&s.probe.Dispatches().LastID, 0)
	}
	if s.unusable != nil {
		s.probe.Note(probeapi.GPUWork, s.unusable.Error()+", so only HIP calls and markers are traced; upgrade wavetap")
		return
	}
	r := &recording{probe: s.probe}
	r.Traced, r.Generation = settings.Traced, generation
	for _, a := range s.rt.Agents {
		probeapi.Send(s.probe.Definitions(), wire.KindAgent, a.Agent, a.Name+"\x00"+a.Product)
	}
	s.spent = slices.DeleteFunc(s.spent, (*dispatch.Serialiser).Recycle)
	if r.Traces(wire.TraceReplay) {
		r.replays = s.replays
		ready := r.replays.Begin(s.requests != nil && s.requests.HasHIP())
		defer ready()
	}
	if r.Traces(wire.TraceOrder) {
		r.startInstruments(&s.aql, order)
	}
	if r.Traces(wire.TraceDispatchHooks) {
		r.Hooks = startDispatchHooks(s.probe)
	}
	s.code.Announce(r, func() { s.recording.Store(r) })
	s.queues.Begin(&r.Recording)
	s.traceCalls(r)
}

// finish is wire.HookFinish. It waits for the work that was recorded, and holds up no queue.
func (s *session) finish() {
	r, idle := s.recording.Load(), &recording{}
	timeout := captureTimeout
	if r.Traces(wire.TraceWindow) {
		timeout = exitTimeout
		s.queues.NoteEarlierWork(&r.Recording)
	}
	s.poller.Drain(timeout, &r.gaveUp)
	r.stopInstruments()
	r.closeReplays()
	for _, gpu := range r.GPUs {
		if gpu.Serialiser != nil {
			s.spent = append(s.spent, gpu.Serialiser)
		}
	}
	s.code.Changing.Lock()
	s.poller.BetweenSweeps(func(bool) {
		s.recording.Store(idle)
		s.probe.EndEpoch()
	})
	s.code.Changing.Unlock()
	if hooks, ok := r.Hooks.(*dispatchHooks); ok {
		hooks.stop()
	}
	s.traceCalls(idle)
}

// Loaded is that of loader.Listener.
func (r *recording) Loaded(o *loader.Object) {
	if r.Traced == 0 {
		return
	}
	probeapi.Send(r.probe.Definitions(), wire.KindCodeObject, o.CodeObject, o.URI)
	for _, t := range r.tracers {
		t.Loaded(o)
	}
	for _, k := range o.Kernels {
		for _, f := range r.filters {
			f.Define(k.ID, k.Name)
		}
		probeapi.Send(r.probe.Definitions(), wire.KindSymbol, k.Symbol, k.Name)
	}
}

// Unloading is that of loader.Listener.
func (r *recording) Unloading(o *loader.Object) {
	for _, f := range r.filters {
		for _, k := range o.Kernels {
			f.Forget(k.ID)
		}
	}
	for _, t := range r.tracers {
		t.Unloading(o.ID)
	}
}

// A thunk is the probe's function in one of the runtime's slots, and the function that it calls.
type thunk struct{ address, target uintptr }

// traceCalls puts the probe's thunks in front of the functions of the chosen domains, and takes the others away.
// A thunk stands in front of the agent's hook, so a call's record covers the agent's work in it, and the agent's own
// calls leave no record. A thunk that another tool has wrapped since must stay; it records nothing unasked.
func (s *session) traceCalls(r *recording) {
	catalog := rocm.Load()
	for name, slot := range s.rt.Slots {
		number, known := catalog.Number(name)
		wanted := known && *slot != 0 && r.Traces(1<<catalog.Functions[number].Domain)
		if t, present := s.thunks[name]; wanted && !present {
			s.thunks[name] = thunk{hsa.Function(s.probe.Thunk).Call(uintptr(number), *slot), *slot}
			atomic.StoreUintptr(slot, s.thunks[name].address)
		} else if present && !wanted && atomic.CompareAndSwapUintptr(slot, t.address, t.target) {
			delete(s.thunks, name)
		}
	}
}

// startInstruments gives each GPU the counters and thread traces that an order asks for.
func (r *recording) startInstruments(host *aqlhost.Host, text string) {
	var o order.Order
	if json.Unmarshal([]byte(text), &o) != nil {
		r.probe.Note(1<<wire.KindCounters|1<<wire.KindChunk, wire.Variable+" was changed; leave it as it is")
		return
	}
	library := host.Open(o.Library, o.ThreadTrace != nil)
	r.GPUs = make([]dispatch.Instruments, len(host.GPUs))
	if o.Counters != nil {
		chooses := r.newFilter(o.Counters.Filter)
		for _, kind := range o.Counters.Kinds {
			for i, gpu := range host.GPUs {
				if slices.Contains(kind.Nodes, gpu.Node) {
					r.GPUs[i].Counters = counting.New(r.probe, gpu, library, kind, o.Counters.Interval, chooses)
				}
			}
		}
	}
	if o.ThreadTrace != nil {
		chooses := r.newFilter(o.ThreadTrace.Filter)
		for i, gpu := range host.GPUs {
			if t := threadtracing.New(r.probe, gpu, library, o.ThreadTrace, chooses, &r.stopped); t != nil {
				r.GPUs[i].Tracer, r.tracers = t, append(r.tracers, t)
			}
		}
	}
	for i, gpu := range r.GPUs {
		if gpu.Counters != nil && r.replays != nil {
			r.GPUs[i].Replayer = r.replays.On(host.GPUs[i], gpu.Counters)
		}
		if gpu.Counters != nil || gpu.Tracer != nil && !o.ThreadTrace.Device {
			r.GPUs[i].Serialiser = dispatch.NewSerialiser(r.probe, gpu.Counters != nil || o.ThreadTrace.SerializeAll)
		}
	}
}

// newFilter returns a function that chooses dispatches by the rules, which were checked before the launch.
func (r *recording) newFilter(rules filter.Rules) func(*wire.Dispatch) bool {
	f, _ := filter.New(rules)
	r.filters = append(r.filters, f)
	return func(d *wire.Dispatch) bool { return f.Choose(d.Kernel, d.ID, d.Origin.Flags&wire.FlagInRange != 0) }
}

func (r *recording) closeReplays() {
	if r.replays != nil {
		r.replays.Close()
	}
}

func (r *recording) updateDeviceTraces() {
	for _, t := range r.tracers {
		t.Update()
	}
}

// stopInstruments ends counting and tracing, while aqlprofile and the runtime still work. Later dispatches run freely.
func (r *recording) stopInstruments() {
	if r.stopped.Swap(true) {
		return
	}
	for _, gpu := range r.GPUs {
		idle := gpu.Serialiser == nil || gpu.Serialiser.Stop()
		if gpu.Counters != nil && idle {
			gpu.Counters.Close()
		}
		if gpu.Tracer != nil {
			gpu.Tracer.Close(idle)
		}
	}
	if r.replays != nil {
		r.replays.End()
	}
}
