package cpython

import (
	"encoding/binary"

	"wavetap/core/internal/protocol/wire"
)

const keptCodes = 1 << 14

// Memory is a process's memory.
type Memory interface {
	Word(address uint64) (uint64, bool)
}

// Reader reads the frames of one process's threads while they wait. It makes the walk of
// core/probe/host/samplepython.c, which explains it.
type Reader struct {
	Layout wire.PythonLayout

	memory Memory
	failed bool
	codes  map[identity]*Code
}

// An identity tells a code object from the earlier ones at its address.
type identity struct {
	address, file, table, size uint64
	firstLine, version         uint32
	name                       string
}

// Thread is a thread whose frames are read.
type Thread struct {
	ID    uint64 // Its pthread_t.
	state uint64 // The PyThreadState that it last had.
}

// Frames returns a thread's frames, and reports whether they could be read.
func (r *Reader) Frames(memory Memory, t *Thread) (frames []Frame, ok bool) {
	l := &r.Layout
	if l.Minor == 0 {
		return nil, true
	}
	r.memory, r.failed = memory, false
	if t.state == 0 || !r.runs(t.state, t) {
		r.failed = false
		if t.state = r.findState(t); t.state == 0 {
			return nil, !r.failed
		}
	}
	var cframe uint64
	if l.Cframe != 0 {
		cframe = r.field(t.state, l.Cframe)
	}
	for at := r.innermost(t.state); at != 0 && len(frames) < wire.PyMaxFrames && !r.failed; at = r.field(at, l.Previous) {
		var f Frame
		switch entry := uint8(r.field(at, l.Entry)); {
		case l.Minor >= wire.PyEntryFramesMin && entry >= wire.PyEntryOwner:
			f.Native = at
		case l.Minor < wire.PyEntryFramesMin && cframe != 0 && (l.Entry == 0 || entry != 0):
			f.Native, cframe = cframe, r.field(cframe, l.CframePrevious)
		}
		if f.Native != at {
			f.Code, f.Offset = r.instruction(at)
		}
		frames = append(frames, f)
	}
	if r.failed {
		t.state = 0
	}
	return frames, !r.failed
}

// field returns a word whose low bytes are those at an offset in an object. A failure sets r.failed.
func (r *Reader) field(object uint64, offset int32) uint64 {
	address := object + uint64(offset)
	word, ok := r.memory.Word(address &^ 7)
	if r.failed = r.failed || !ok; r.failed {
		return 0
	}
	return word >> (address % 8 * 8)
}

func (r *Reader) innermost(state uint64) uint64 {
	if r.Layout.Frame != 0 {
		return r.field(state, r.Layout.Frame)
	}
	return r.field(r.field(state, r.Layout.Cframe), r.Layout.CframeFrame)
}

func (r *Reader) runs(state uint64, t *Thread) bool {
	return r.field(state, r.Layout.ThreadID) == t.ID && r.innermost(state) != 0
}

func (r *Reader) findState(t *Thread) uint64 {
	l, steps := &r.Layout, 0
	more := func(next uint64) bool {
		steps++
		return next != 0 && steps <= wire.PyMaxThreads
	}
	for interpreter := r.field(l.Interpreters, 0); more(interpreter); interpreter = r.field(interpreter, l.NextInterpreter) {
		for state := r.field(interpreter, l.FirstThread); more(state); state = r.field(state, wire.PyNextThread) {
			if r.runs(state, t) {
				return state
			}
		}
	}
	return 0
}

func (r *Reader) instruction(frame uint64) (_ *Code, offset int32) {
	l := &r.Layout
	code, instruction := r.field(frame, l.Code)&^wire.PyReferenceTag, r.field(frame, l.Instruction)
	switch {
	case code == 0 || r.field(code, wire.PyObjectType) != l.CodeType:
		return nil, 0
	case l.Instructions == 0:
		return r.code(code), 2 * int32(instruction)
	}
	return r.code(code), int32(instruction-code) - l.Instructions
}

func (r *Reader) code(address uint64) *Code {
	l := &r.Layout
	id := identity{
		address: address, file: r.field(address, l.Filename), table: r.field(address, l.LineTable),
		size: r.field(address, wire.PyObjectLength), firstLine: uint32(r.field(address, l.FirstLine)),
	}
	if l.Version != 0 {
		id.version = uint32(r.field(address, l.Version))
	} else {
		id.name = decodeStr(l, r.str(r.field(address, l.Name)))
	}
	if known := r.codes[id]; known != nil {
		return known
	}
	table := r.object(id.table, min(wire.PyBytesData+r.field(id.table, wire.PyObjectLength), wire.PyMaxTableBytes))
	code := newCode(l, id.firstLine, r.str(r.field(address, l.Name)), r.str(id.file), table)
	if r.codes == nil || len(r.codes) == keptCodes {
		r.codes = map[identity]*Code{}
	}
	if !r.failed {
		r.codes[id] = code
	}
	return code
}

func (r *Reader) str(address uint64) []byte {
	state := r.field(address, wire.PyStrState)
	if state&wire.PyStrCompact == 0 {
		return nil
	}
	start, width := strShape(&r.Layout, state)
	return r.object(address, min(uint64(start)+r.field(address, wire.PyObjectLength)*uint64(width), wire.PyMaxNameBytes))
}

func (r *Reader) object(address, size uint64) (object []byte) {
	for at := uint64(0); at < size && !r.failed; at += 8 {
		object = binary.LittleEndian.AppendUint64(object, r.field(address+at, 0))
	}
	return object
}
