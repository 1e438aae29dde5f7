package run

import (
	"iter"

	"wavetap/arrowout"
)

// Operators yields the calls of PyTorch's operators. One that never returned ends with its thread.
func (p *Process) Operators() iter.Seq[*arrowout.Operator] {
	return func(yield func(*arrowout.Operator) bool) {
		for op := range wanted[arrowout.Operator](p) {
			if !op.End.Valid {
				op.End.Value = p.end(p.ThreadAt(int64(op.TID), op.Start), op.Start)
			}
			if !yield(op) {
				return
			}
		}
	}
}

// Collectives yields the process's parts in collective operations.
func (p *Process) Collectives() iter.Seq[*arrowout.Collective] { return wanted[arrowout.Collective](p) }
