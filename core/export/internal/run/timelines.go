package run

import (
	"context"
	"iter"
)

// EmulatedLabel is what a timeline shows beside the name of a process that ran on the virtual GPU.
const EmulatedLabel = "emulated: on the virtual GPU, whose times and counters are modelled"

// Context returns what cancels the export, for work that a format does between its streams.
func (p *Process) Context() context.Context { return p.ctx }

// AllCalls yields the calls of every library.
func (p *Process) AllCalls() iter.Seq[*Call] {
	return p.Calls(apis...)
}

// Kernels yields each dispatch of Dispatches or Counted once, with its values if it has any.
func (p *Process) Kernels() iter.Seq[*CountedDispatch] {
	if p.Count[Counted] >= p.Count[Dispatches] {
		return p.Counted()
	}
	return func(yield func(*CountedDispatch) bool) {
		next, stop := iter.Pull(p.Counted())
		defer stop()
		counted, _ := next()
		var plain CountedDispatch
		for d := range p.Dispatches() {
			record := counted
			if counted == nil || counted.Row.Dispatch != d.Row.Dispatch {
				plain.Dispatch, record = *d, &plain
			}
			if !yield(record) {
				return
			}
			if record == counted {
				counted, _ = next()
			}
		}
	}
}
