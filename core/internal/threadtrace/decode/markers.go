package decode

import (
	"math"
	"slices"

	"wavetap/core/internal/threadtrace/raw"
)

// markers follows the register writes that say where kernels start and where code objects are loaded.
type markers struct {
	pipes     [8]pipe
	enabled   bool   // The stream uses the markers of AMD's trace_decoder_instrument.h.
	expecting bool   // The next write of USERDATA2 is a marker's value.
	field     uint64 // Which value that is.
	current   []raw.Load
	fromStart []raw.Load // The code objects that were loaded before the trace began.

	counterInterval int64 // Cycles between gfx9's counter samples; 0 if the stream has not said.
	realtimeHertz   int64 // The constant clock's frequency; 0 if the stream has not said.
}

// pipe holds the registers of one compute pipe.
type pipe struct {
	programLow, programHigh uint64
	marker                  [markerFields]uint64
}

const (
	computePgmLo, computePgmHi = 0xc, 0xd
	userdata2, userdata3       = 0xc342, 0xc343

	markersEnabled = 'R'<<8 | 'O'<<16 | 'C'<<24

	// rocprof_trace_decoder_packet_opcode_t
	packetCodeObject, packetRealtime, packetAgentInfo = 4, 5, 6
	infoKilohertz, infoCounterInterval                = 0, 1

	maxLoads = 1 << 14
)

// rocprof_trace_decoder_codeobj_marker_type_t
const (
	markerTail = iota
	markerSizeLow
	markerBaseLow
	markerBaseHigh
	markerSizeHigh
	markerIDLow
	markerIDHigh
	markerFields
)

// pipe returns the registers of a pipe of a micro engine.
func (m *markers) pipe(engine, index uint64) *pipe { return &m.pipes[engine&1<<2|index&3] }

func (p *pipe) writeCompute(register, value uint64) {
	switch register {
	case computePgmLo:
		p.programLow = value
	case computePgmHi:
		p.programHigh = value
	}
}

// entry returns where the waves that a pipe launches start.
func (m *markers) entry(p *pipe) pc {
	return find(m.current, bits(p.programHigh<<40|p.programLow<<8, 0, 48))
}

// resolve finds the code object of an absolute pc. Load markers race with the first waves, so it looks in
// markers that may have come after the pc, and then in the capture's Loads.
func (d *decoder) resolve(at pc) pc {
	for _, loaded := range [...][]raw.Load{d.markers.fromStart, d.sites.code.Loads} {
		if at.Object == 0 && at.Address != 0 {
			at = find(loaded, at.Address)
		}
	}
	return at
}

func find(loaded []raw.Load, address uint64) pc {
	for _, l := range loaded {
		if address-l.Base < l.Size {
			return pc{Object: l.ID, Address: address - l.Base}
		}
	}
	return pc{Object: 0, Address: address}
}

// writeMarker takes a write of USERDATA2.
func (m *markers) writeMarker(p *pipe, value uint64) {
	opcode, kind, data := bits(value, 0, 8), bits(value, 8, 4), bits(value, 12, 20)
	switch {
	case !m.enabled:
		m.enabled = value == markersEnabled
	case m.expecting:
		m.expecting, p.marker[m.field] = false, value
		if m.field == markerTail {
			m.apply(p.marker)
		}
	case opcode == packetCodeObject && data == 0 && kind < markerFields:
		m.expecting, m.field = true, kind
	case opcode == packetAgentInfo && kind == infoKilohertz:
		m.realtimeHertz = 1000 * int64(data)
	case opcode == packetAgentInfo && kind == infoCounterInterval:
		m.counterInterval = int64(data)
	}
}

func (m *markers) apply(fields [markerFields]uint64) {
	unload, fromStart, id := fields[markerTail]&1 != 0, fields[markerTail]&2 != 0, fields[markerTail]>>2
	if id == 0 {
		id = fields[markerIDHigh]<<32 | fields[markerIDLow]
	}
	if id == 0 || id > math.MaxInt32 {
		return // The object's addresses stay absolute.
	}
	base, size := fields[markerBaseHigh]<<32|fields[markerBaseLow], fields[markerSizeHigh]<<32|fields[markerSizeLow]
	next := raw.Load{ID: int32(id), Base: base, Size: size}
	same := func(other raw.Load) bool { return other.ID == next.ID }
	if unload {
		m.current = slices.DeleteFunc(m.current, same)
	} else if len(m.current) < maxLoads && !slices.ContainsFunc(m.current, same) {
		m.current = append(m.current, next)
		if fromStart && len(m.fromStart) < maxLoads {
			m.fromStart = append(m.fromStart, next)
		}
	}
}
