// Package cpython gives the Python frames of a sampled thread, with their functions and lines. The probe sends those of
// a running thread, and those of a waiting thread are read from its process's memory. Neither is trusted.
package cpython

import (
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// Frame is a call of a Python function. Lists of them have the innermost first.
type Frame struct {
	Code   *Code  // Nil if the frame only marks an entry into the interpreter.
	Offset int32  // Of the instruction, in bytes.
	Native uint64 // As in wire.PythonFrame.
}

// Decoder reads the frames of the samples in one ring. It must see every sample.
type Decoder struct {
	slots [wire.PyCodeSlots + 1]*Code // The last stays nil.
}

// Decode reads a list of wire.PythonFrame, and reports whether it was well-formed.
func (d *Decoder) Decode(l *wire.PythonLayout, text []byte) (frames []Frame, ok bool) {
	for len(text) > 0 {
		entry, rest, ok := ring.Parse[wire.PythonFrame](text)
		if !ok || entry.Slot+min(entry.Defines, 1) > wire.PyCodeSlots || entry.Slot > wire.PyCodeSlots {
			return nil, false
		}
		if entry.Defines != 0 {
			if d.slots[entry.Slot], rest = decodeCode(l, rest); d.slots[entry.Slot] == nil {
				return nil, false
			}
		}
		frames, text = append(frames, Frame{d.slots[entry.Slot], entry.Offset, entry.Native}), rest
	}
	return frames, true
}

func decodeCode(l *wire.PythonLayout, text []byte) (_ *Code, rest []byte) {
	head, rest, ok := ring.Parse[wire.PythonCode](text)
	var objects [3][]byte
	for i := range objects {
		if !ok || int(head.Words[i]) > len(rest)/8 {
			return nil, nil
		}
		objects[i], rest = rest[:8*head.Words[i]], rest[8*head.Words[i]:]
	}
	return newCode(l, head.FirstLine, objects[0], objects[1], objects[2]), rest
}
