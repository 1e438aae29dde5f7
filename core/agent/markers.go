package agent

import (
	"slices"
	"sync"
	"unsafe"

	"wavetap/core/internal/aqlprofile"
	"wavetap/core/internal/wire"
)

// filePiece is the size in which a code object's bytes go to the collector, so that they fit the ring.
const filePiece = 128 << 10

// markers are the packets that tell a thread trace where a GPU's code objects lie.
type markers struct {
	sync.Mutex
	loaded   []marked // Oldest first.
	borrowed int      // By dispatches that are not over.
	retired  []*aqlprofile.Marker
}

type marked struct {
	wire.CodeObject
	*aqlprofile.Marker
}

// loaded copies a code object into the trace, and marks it in this and every later capture.
func (t *tracer) loaded(object wire.CodeObject, file codeFile) {
	if t.in.stopped.Load() {
		return
	}
	content, err := file()
	if err != nil {
		content = nil
		t.s.probe.note(1<<wire.KindCodeBytes, "code that was loaded before the capture could not be read again ("+
			err.Error()+"); keep its file, or load it inside the capture")
	}
	for piece := range slices.Chunk(content, filePiece) {
		define(t.s.probe, wire.KindCodeBytes, wire.CodeBytes{ID: uint64(object.ID), Total: uint64(len(content))},
			unsafe.String(&piece[0], len(piece)))
	}
	load := aqlprofile.Load{ID: uint64(object.ID), Address: uint64(object.LoadDelta), Size: object.LoadSize, FromStart: true}
	marker, err := t.in.library.NewMarker(t.gpu.handle, load, t.s.callbacksFor(t.gpu))
	if err != nil {
		t.s.probe.note(0, err.Error())
		return
	}
	t.markers.Lock()
	t.markers.loaded = append(t.markers.loaded, marked{object, marker})
	t.markers.Unlock()
	if load.FromStart = false; t.device != nil {
		t.device.mark(load)
	}
}

func (t *tracer) unloading(id uint32) {
	m := &t.markers
	m.Lock()
	i := slices.IndexFunc(m.loaded, func(o marked) bool { return o.ID == id })
	if i >= 0 {
		m.retired = append(m.retired, m.loaded[i].Marker)
		m.loaded = slices.Delete(m.loaded, i, i+1)
		m.freeRetired()
	}
	m.Unlock()
	if i >= 0 && t.device != nil {
		t.device.mark(aqlprofile.Load{ID: uint64(id), Unload: true})
	}
}

// borrow returns up to limit markers, which stay valid until giveBack. If there are more, they are that
// of the object at an address, and the newest.
func (m *markers) borrow(address uint64, limit int) (packets []*aqlprofile.Packet) {
	m.Lock()
	defer m.Unlock()
	m.borrowed++
	for i, o := range m.loaded {
		if address-o.LoadBase < o.LoadSize || len(m.loaded)-i < limit || len(m.loaded) <= limit {
			packets = append(packets, &o.Packet)
		}
	}
	return packets
}

func (m *markers) giveBack() {
	m.Lock()
	defer m.Unlock()
	m.borrowed--
	m.freeRetired()
}

func (m *markers) freeRetired() {
	if m.borrowed == 0 {
		for _, marker := range m.retired {
			marker.Close()
		}
		m.retired = nil
	}
}

func (m *markers) close() {
	m.Lock()
	defer m.Unlock()
	for _, o := range m.loaded {
		m.retired = append(m.retired, o.Marker)
	}
	m.loaded = nil
	m.freeRetired()
}
