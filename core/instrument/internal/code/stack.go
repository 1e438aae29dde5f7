package code

import (
	"wavetap/core/instrument/internal/elffile"
	"wavetap/core/instrument/internal/x86"
)

// A stack says where the return address is, as a function is read from start to end. It goes by the
// unwind entries; for a function that has none, by the instructions.
type stack struct {
	rows, all []elffile.Row // The first applies.

	estimate elffile.Slot
	deepest  elffile.Slot // Where code that is reached only by a jump is taken to be.
}

// enter takes frames of which the first ends after the function's start.
func (s *stack) enter(frames []elffile.Frame, f *Function) {
	s.all = s.all[:0]
	if len(frames) > 0 && frames[0].Start <= f.Address {
		for ; len(frames) > 0 && frames[0].Start < f.End(); frames = frames[1:] {
			s.all = frames[0].AppendRows(s.all)
		}
	}
	s.rows, s.estimate, s.deepest = s.all, elffile.Slot{Base: x86.RSP}, elffile.Slot{Base: x86.RSP}
}

func (s *stack) slot(address uint64) elffile.Slot {
	if len(s.rows) == 0 {
		return s.estimate
	}
	for len(s.rows) > 1 && s.rows[1].Address <= address {
		s.rows = s.rows[1:]
	}
	return s.rows[0].Slot
}

func (s *stack) follow(in *x86.Instruction) {
	if len(s.rows) > 0 || s.estimate.Base == x86.RBP {
		return
	}
	if to, from := in.Moves(); to == x86.RBP && from == x86.RSP {
		s.estimate.Base = x86.RBP
	} else if in.Ends() {
		s.estimate = s.deepest
	} else if s.estimate.Offset += in.Growth(); s.estimate.Offset > s.deepest.Offset {
		s.deepest = s.estimate
	}
}
