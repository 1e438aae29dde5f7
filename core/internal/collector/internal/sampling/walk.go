package sampling

import (
	"fmt"
	"sort"

	"wavetap/arrowout"
	"wavetap/core/internal/binaries/cpython"
	"wavetap/core/internal/binaries/unwind"
	"wavetap/core/internal/protocol/wire"
)

// These are the reasons why a stack can lack its outer frames.
var (
	cutAtDepth = fmt.Sprintf("stacks are truncated to their innermost %d frames", arrowout.MaxFrames)
	cutAtRules = "stacks are truncated at code that has neither .eh_frame nor a frame pointer, or whose file is gone"
	cutAtValue = "stacks are truncated where a caller could not be found, as in a coroutine or on a damaged stack"
)

// frame is a place in the code.
type frame struct {
	file    *hostFile   // Nil if the address is in no file.
	address uint64      // The address in the file's own address space.
	signal  bool        // The frame is where a signal handler returns to.
	extent  wire.Extent // Its part of the stack, if that is known.

	code   *cpython.Code // Only a frame of Python has these two, and it has no others.
	offset int32
}

// stack is a thread's frames, innermost first. Samples of a thread that has not moved share one.
type stack struct {
	frames []frame
	cut    string // Why the stack is truncated; empty if it is whole.
	named  *namedStack

	interpreter   *hostFile // The file that runs its Python frames, if it has any.
	withoutPython bool      // Its Python frames could not be read.
}

type memory interface {
	Word(address uint64) (uint64, bool)
}

// space is a process's address space at one time.
type space struct {
	memory
	modules *modules
	time    int64
}

func (s *space) Code(address uint64) (*unwind.Table, uint64) {
	m := s.modules.at(address, s.time)
	if m == nil {
		return nil, 0
	}
	m.read()
	return m.table, m.bias
}

// walk unwinds a stack. It leaves out the frames of the probe and the agent, and of the library calls that the probe
// makes for its own sake. agentFrame is described in wire.SampledState.
func (m *modules) walk(r unwind.Registers, from memory, time int64, agentFrame uint64) *stack {
	s, result := &space{from, m, time}, &stack{}
	handlers := 0 // How many frames are in signal handlers. Those are the program's, whatever the signal interrupted.
	// Function probes can put a stub's two frames between any two others.
	for steps := 0; len(result.frames) < arrowout.MaxFrames && steps < 4*arrowout.MaxFrames; steps++ {
		in := m.at(r.Address(), time)
		if in != nil && holds(in.image, r.Address()) {
			in.leaveTrampoline(&r)
		}
		shown := in == nil || !in.probe && !in.agent
		if in == nil {
			result.frames = append(result.frames, frame{})
		} else if shown {
			in.read()
			result.frames = append(result.frames, frame{file: in.hostFile, address: r.Address() - in.bias})
		} else if in.inOverhead(r.Address()) {
			result.frames = result.frames[:handlers]
		}
		outcome, bottom := unwind.NoRules, r.Get(unwind.SP)
		if in == nil || !in.agent {
			outcome = r.Step(s)
		}
		if outcome > unwind.Outermost && agentFrame != 0 {
			if caller, ok := unwind.Above(agentFrame, s); ok {
				r, outcome, agentFrame = caller, unwind.Stepped, 0
			}
		}
		switch outcome {
		case unwind.Stepped:
			if shown && r.Returning {
				result.frames[len(result.frames)-1].extent = wire.Extent{Start: bottom, End: r.Get(unwind.SP)}
			} else if shown {
				handlers = len(result.frames)
				result.frames[handlers-1].signal = true
			}
			continue
		case unwind.NoRules:
			result.cut = cutAtRules
		case unwind.NoValue:
			result.cut = cutAtValue
		}
		return result
	}
	result.cut = cutAtDepth
	return result
}

// leaveTrampoline turns the registers in a probe's trampoline into those at the instruction that it replaces.
func (m *module) leaveTrampoline(r *unwind.Registers) {
	offset := r.Address() - m.image.Start
	if after := sort.Search(len(m.mirrors), func(i int) bool { return uint64(m.mirrors[i].Offset) > offset }); after > 0 {
		mirror := m.mirrors[after-1]
		r.Returning = false
		r.Set(unwind.PC, mirror.Address+m.bias)
		r.Set(unwind.SP, r.Get(unwind.SP)+uint64(mirror.Pushed))
	}
}
