package sampling

import (
	"encoding/binary"
	"fmt"
	"syscall"

	"wavetap/arrowout"
	"wavetap/core/internal/binaries/cpython"
	"wavetap/core/internal/binaries/unwind"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// Attach takes a ring of samples, and returns the function that reads it up to a head.
func (p *Process) Attach(r *ring.Reader) func(head uint64) {
	p.rings = append(p.rings, r)
	var stackCopy []byte // Each sample holds only the blocks of the stack that changed since the one before.
	var python cpython.Decoder
	take := func(h wire.Head, record []byte) bool {
		if stackCopy == nil {
			stackCopy = make([]byte, wire.StackCopyBytes)
		}
		s, text, ok := ring.Parse[wire.Sample](record)
		if !ok || h.Kind != wire.KindSample || int(s.PythonBytes) > len(text) {
			return false
		}
		changes := text[:len(text)-int(s.PythonBytes)]
		frames, ok := python.Decode(&p.python.Layout, text[len(changes):])
		ok = ok && p.applyChanges(stackCopy, changes)
		if ok && h.Flags&wire.FlagHidden == 0 {
			p.runningSample(s, stackCopy, frames)
		}
		return ok
	}
	return func(head uint64) {
		if err := r.Drain(head, &p.Scratch, take); err != nil {
			p.Lose(wire.KindSample, 0, err.Error())
		}
	}
}

// applyChanges updates the copy of the stack and the constants, and reports whether the changes were well-formed.
func (p *Process) applyChanges(stackCopy, changes []byte) bool {
	for len(changes) >= 16 {
		place, rest := binary.LittleEndian.Uint64(changes), changes[8:]
		switch {
		case place >= wire.StackCopyBytes:
			p.constants[place], changes = binary.LittleEndian.Uint64(rest), rest[8:]
		case len(rest) >= wire.StackBlockBytes:
			changes = rest[copy(stackCopy[place:], rest[:wire.StackBlockBytes]):]
		default:
			return false
		}
	}
	return len(changes) == 0
}

// copiedMemory is the part of a process's memory that came with a sample.
type copiedMemory struct {
	*wire.Sample
	copy      []byte
	constants map[uint64]uint64
}

func (m *copiedMemory) Word(address uint64) (uint64, bool) {
	switch aligned := address%8 == 0; {
	case aligned && holds(m.Side, address):
		return binary.LittleEndian.Uint64(m.copy[wire.StackWindow+address%wire.SideWindow:]), true
	case aligned && holds(m.Stack, address):
		return binary.LittleEndian.Uint64(m.copy[address%wire.StackWindow:]), true
	}
	word, known := m.constants[address]
	return word, known
}

func (p *Process) runningSample(s *wire.Sample, stackCopy []byte, python []cpython.Frame) {
	var registers unwind.Registers
	for number, value := range s.Registers {
		registers.Set(number, value)
	}
	stack := p.modules.walk(registers, &copiedMemory{s, stackCopy, p.constants}, s.Time, s.AgentFrame)
	switch {
	case stack.cut == "":
	case s.Error != 0:
		stack.cut = fmt.Sprintf("stacks are truncated: the process may not read its own (%v); "+
			"allow process_vm_readv in the container's seccomp profile", syscall.Errno(s.Error))
	case stack.cut == cutAtValue && s.Stack.End-s.Stack.Start >= wire.StackWindow:
		stack.cut = fmt.Sprintf("stacks are truncated to their innermost %d KiB", wire.StackWindow>>10)
	}
	stack.addPython(python, s.PythonFailed == 0)
	p.addSample(arrowout.Sample{TID: int32(s.TID), Time: s.Time, Period: s.Period, State: "RUNNING"}, stack)
}
