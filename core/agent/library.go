package agent

import (
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"wavetap/core/internal/aqlprofile"
	"wavetap/core/internal/order"
	"wavetap/core/internal/streaming"
)

// services is what a session offers aqlprofile, for all its recordings.
type services struct {
	memory    packetMemory
	callbacks aqlprofile.Callbacks               // Their data is a position in session.gpus.
	extension atomic.Pointer[aqlprofile.Library] // The one that last traced threads.
}

func (s *session) serveAQLProfile() {
	c := s.services.memory.callbacks(s)
	c.Sample = s.gate(func(a *arguments) uintptr {
		s.gpus[a[4]].sampling.Sample(a[0], a[1], a[2], a[3])
		return statusSuccess
	}, 0)
	c.Trace = s.gate(func(a *arguments) uintptr {
		s.gpus[a[3]].tracing.onData(engineData{int(uint32(a[0])), streaming.Buffer{Address: a[1], Size: int(a[2])}})
		return statusSuccess
	}, 0)
	s.services.callbacks = c

	// Its thread trace asks ROCr for its own table, and aborts the process if ROCr finds no library of that
	// name on its own path. So the answer is the library that is in use.
	const extensionAQLProfile = 0x202 // HSA_EXTENSION_AMD_AQLPROFILE
	s.intercept("hsa_system_get_major_extension_table", func(get function, a *arguments) uintptr {
		library := s.services.extension.Load()
		if uint16(a[0]) != extensionAQLProfile || a[3] == 0 || library == nil || library.Extension[0] == 0 {
			return get.status(a[:4]...)
		}
		copy(unsafe.Slice(at[uintptr](a[3]), a[2]/8), library.Extension)
		return statusSuccess
	})
}

func (s *session) callbacksFor(gpu *hsaAgent) aqlprofile.Callbacks {
	c := s.services.callbacks
	c.Data = gpu.position
	return c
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
