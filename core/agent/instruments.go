package agent

import (
	"encoding/json"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/filter"
	"wavetap/core/internal/aqlprofile"
	"wavetap/core/internal/order"
	"wavetap/core/internal/wire"
)

// instruments is what counters and thread traces share: aqlprofile, its memory, and the GPUs that they use.
type instruments struct {
	library   *aqlprofile.Library
	noLibrary error
	callbacks aqlprofile.Callbacks // Their data is a position in gpus.
	gpus      []*hsaAgent
	filters   []*filter.Filter
	memory    packetMemory
	stopped   atomic.Bool
}

func (s *session) startInstruments() {
	in := &s.instruments
	var o order.Order
	if json.Unmarshal([]byte(unix.BytePtrToString(at[byte](s.probe.Order))), &o) != nil {
		s.probe.note(1<<wire.KindCounters|1<<wire.KindChunk, wire.OrderVariable+" was changed or removed; leave it in the environment")
		return
	}
	in.library, in.noLibrary = s.openAQLProfile(o.Library)
	for _, a := range s.agents {
		if a.gpu {
			a.instrument, in.gpus = uintptr(len(in.gpus)), append(in.gpus, a)
		}
	}
	in.callbacks = in.memory.callbacks(s)
	if o.Counters != nil {
		s.startCounters(o.Counters)
	}
	if o.ThreadTrace != nil {
		s.startThreadTrace(o.ThreadTrace)
	}
}

// openAQLProfile prefers the library of the ROCm that the program has loaded.
func (s *session) openAQLProfile(planned order.Library) (*aqlprofile.Library, error) {
	if !planned.Chosen {
		directory := filepath.Dir(aqlprofile.FileOf(uintptr(s.original["hsa_agent_get_info"])))
		for _, name := range []string{aqlprofile.File + ".1", aqlprofile.File} {
			if library, err := aqlprofile.Open(filepath.Join(directory, name)); err == nil {
				return library, nil
			}
		}
	}
	return aqlprofile.Open(planned.Path)
}

// serveExtension answers requests for aqlprofile's table with the library that is in use. Its thread trace
// asks ROCr for that, and aborts the process if ROCr finds no library of that name on its own path.
func (s *session) serveExtension() {
	const extensionAQLProfile = 0x202 // HSA_EXTENSION_AMD_AQLPROFILE
	s.intercept("hsa_system_get_major_extension_table", func(get function, a *arguments) uintptr {
		library := s.instruments.library
		if uint16(a[0]) != extensionAQLProfile || a[3] == 0 || library == nil || library.Extension[0] == 0 {
			return get.status(a[:4]...)
		}
		copy(unsafe.Slice(at[uintptr](a[3]), a[2]/8), library.Extension)
		return statusSuccess
	})
}

func (in *instruments) callbacksFor(gpu *hsaAgent) aqlprofile.Callbacks {
	c := in.callbacks
	c.Data = gpu.instrument
	return c
}

// newFilter returns a filter that is told of every kernel. The rules were checked before the launch.
func (in *instruments) newFilter(rules filter.Rules) *filter.Filter {
	f, _ := filter.New(rules)
	in.filters = append(in.filters, f)
	return f
}

func chooses(f *filter.Filter, d *wire.Dispatch) bool {
	return f.Choose(d.Kernel, d.ID, d.Origin.Flags&wire.FlagInRange != 0)
}

// serialise gives a GPU a turnstile, for all its dispatches or only for those that need it.
func (s *session) serialise(gpu *hsaAgent, all bool) {
	if gpu.turnstile == nil {
		gpu.turnstile = newTurnstile(s)
	}
	gpu.turnstile.all = gpu.turnstile.all || all
}

// sweep returns how many dispatches have passed the turnstiles since it was last called, and how many have yet to.
func (in *instruments) sweep() (finished, left int) {
	for _, gpu := range in.gpus {
		if t := gpu.turnstile; t != nil {
			finished, left = finished+int(t.over.Swap(0)), left+int(t.pending.Load())
			if t.reporting.Load() {
				finished++ // However long it takes, it is progress.
			}
		}
	}
	return finished, left
}

// stop ends counting and tracing, while aqlprofile and the runtime still work. Later dispatches run freely.
func (in *instruments) stop() {
	if in.stopped.Swap(true) {
		return
	}
	for _, gpu := range in.gpus {
		idle := gpu.turnstile == nil || gpu.turnstile.open()
		if gpu.meter != nil && idle {
			gpu.meter.close()
		}
		if gpu.tracer != nil {
			gpu.tracer.close(idle)
		}
	}
	in.memory.sealed.Store(true)
}
