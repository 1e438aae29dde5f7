package gpu

import (
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/opinputs"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

// operators holds the PyTorch operators of a process.
type operators struct {
	*tracee.Process
	rows   *arrowout.Rows[arrowout.Operator]
	texts  opinputs.Cache
	open   map[uint64]*openOperator
	spare  []*openOperator
	closed recent[uint64, launcher] // Those that launched work, whose records may still arrive.

	endedEarly map[uint64]int64 // The times of ends that another thread wrote, and that were read before the starts.
}

type openOperator struct {
	row arrowout.Operator
	launcher
}

// A launcher is what GPU work takes from its operator.
type launcher struct {
	name                                  string
	forwardRange, againRange, callerRange uint64
}

func newOperators(t *tracee.Process) operators {
	return operators{
		Process: t, rows: arrowout.RowsOf[arrowout.Operator](t.Out).InSmallBatches(),
		open: map[uint64]*openOperator{}, endedEarly: map[uint64]int64{},
	}
}

func (p *Process) startOperator(r *wire.Operator, text []byte) bool {
	os := &p.operators
	call := os.texts.Read(text)
	if call == nil {
		return false
	}
	var op *openOperator
	if last := len(os.spare) - 1; last >= 0 {
		op, os.spare = os.spare[last], os.spare[:last]
	} else {
		op = new(openOperator)
	}
	op.launcher = launcher{call.Name, r.ForwardRange, r.AgainRange, r.CallerRange}
	op.row = arrowout.Operator{
		Process: p.ID, TID: p.Thread(r.TID), ID: int64(r.ID), Parent: arrowout.NonZero(int64(r.Parent)), Name: call.Name,
		Start: r.Time, Shapes: call.Shapes, Types: call.Types, Strides: call.Strides, Values: call.Values,
		Sequence: arrowout.Unless(r.Sequence < 0, r.Sequence), Forward: arrowout.NonZero(int64(r.Forward)),
		Caller: arrowout.NonZero(int32(r.Caller)), Line: p.Lines[r.Line],
	}
	if r.Head.Flags&wire.FlagNode != 0 {
		os.completeStep(os.open[r.Parent], op)
	}
	os.open[r.ID] = op
	if end, ended := os.endedEarly[r.ID]; ended {
		delete(os.endedEarly, r.ID)
		os.end(&wire.OperatorEnd{Head: wire.Head{Flags: wire.FlagLaunched}, ID: r.ID, Time: end}, "")
	}
	return true
}

// completeStep gives a step of autograd's engine what only the start of its node tells.
func (os *operators) completeStep(step, node *openOperator) {
	if step != nil {
		step.row.Sequence, step.row.Forward, step.row.Caller = node.row.Sequence, node.row.Forward, node.row.Caller
		step.row.Line, step.forwardRange, step.againRange, step.callerRange = node.row.Line, node.forwardRange, node.againRange, node.callerRange
	}
}

func (os *operators) end(r *wire.OperatorEnd, _ string) {
	op := os.open[r.ID]
	if op == nil {
		os.endedEarly[r.ID] = r.Time
		return
	}
	delete(os.open, r.ID)
	if r.Head.Flags&wire.FlagLaunched != 0 {
		os.closed.put(r.ID, op.launcher)
	}
	op.row.End, op.row.Duration = tracee.Ending(op.row.Start, r.Time)
	os.rows.Add(op.row)
	os.spare = append(os.spare, op)
}

func (os *operators) writeUnfinished() {
	for _, op := range inOrder(os.open) {
		tracee.AddUnfinished(os.Process, op.row)
	}
}

func (os *operators) launcher(o *wire.Origin) launcher {
	if op := os.open[o.Operator]; op != nil {
		return op.launcher
	}
	return os.closed.get(o.Operator)
}

// of returns the name and the id of the operator that was innermost at a record's origin.
func (os *operators) of(o *wire.Origin) (name arrowout.Maybe[string], id arrowout.Maybe[int64]) {
	if o.Operator == 0 {
		return name, id
	}
	return arrowout.NonZero(os.launcher(o).name), arrowout.Some(int64(o.Operator))
}

// rangesOf returns the column range of a record. In a backward pass it has the ranges of the forward operator, then the
// others of the thread that waits in backward(), and then those of the launching thread.
func (p *Process) rangesOf(kind wire.Kind, o *wire.Origin) []string {
	own := p.ranges.of(kind, o)
	if o.Operator == 0 || own == nil {
		return own
	}
	op := p.operators.launcher(o)
	if op.forwardRange == 0 && op.againRange == 0 && op.callerRange == 0 {
		return own
	}
	all := slices.Clone(p.ranges.namesOf(kind, p.ranges.path(op.forwardRange)))
	again, caller := p.ranges.path(op.againRange), p.ranges.openAt(p.ranges.path(op.callerRange), o.Time)
	for _, names := range [][]string{p.ranges.namesOf(kind, again), p.ranges.namesOf(kind, caller), own} {
		before := len(all)
		for _, name := range names {
			if !slices.Contains(all[:before], name) {
				all = append(all, name)
			}
		}
	}
	return all
}
