package build

import (
	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// Operator is a call of one of PyTorch's operators.
type Operator struct {
	Name, Shapes, Types, Strides, Values Word

	Sequence int64 // Autograd's sequence number.
	External int64 // The id by which a Launch may refer to it.
	Backward bool  // The sequence number is that of an earlier operator, whose gradient this one computes.
}

// An operatorRef is an operator's thread, and its position there. The zero operatorRef is none.
type operatorRef struct{ tid, at int64 }

type operator struct {
	Operator
	forward    operatorRef
	caller     int64 // The thread that waits in backward(), or 0.
	collective int64 // Its position in operators.collectives, or 0.
}

// A Moment is a time on a thread. In a Link, it is the start of an operator.
type Moment struct{ TID, Time int64 }

// A link ties an operator of the backward pass to its forward operator.
type link struct{ forward, backward Moment }

type operators struct {
	nesting[operator]
	count       int64
	links       *paged.Array[link]
	byExternal  *paged.Array[operatorRef]
	collectives *paged.Array[collective]
	autograd    map[int64]int64 // For each thread with backward operators, the first thread that was seen to wait for it.
}

// AddOperator adds an operator, and the collective that it submits, if c is not nil.
func (p *Process) AddOperator(e *Event, op *Operator, c *Collective) {
	o := &p.operators
	if e.Start < 0 || e.TID <= 0 {
		p.Lose("operators", noTime)
		return
	}
	item := operator{Operator: *op}
	if c != nil {
		item.collective = o.collectives.Add(collective{Collective: *c})
	}
	o.count++
	o.add(e, o.count, item)
}

// AddLink gives one end of the link with an id, which is from a forward operator to a backward one.
func (p *Process) AddLink(id int64, at Moment, backward bool) {
	if id < 0 {
		return
	}
	if l := p.operators.links.Edit(id); backward {
		l.backward = at
	} else {
		l.forward = at
	}
}

func (o *operators) get(ref operatorRef) span[operator] { return o.of(ref.tid).Get(ref.at) }

func (o *operators) id(ref operatorRef) arrowout.Maybe[int64] {
	if ref.at == 0 {
		return arrowout.Maybe[int64]{}
	}
	return arrowout.Some(o.of(ref.tid).earlier + ref.at)
}

// nestOperators also ties the backward pass to the forward pass. The file's links are exact. If it has none, the
// sequence numbers serve: all operators take the next one, so it belongs to the last that has it.
func (p *Process) nestOperators() {
	o := &p.operators
	const ambiguous = -1 // Several threads have the number.
	bySequence, linked := paged.NewArray[operatorRef](o.store), o.links.Used()
	o.nest(p.Base, func(t *spans[operator], at int64, s, _ *span[operator]) {
		switch op := &s.item; {
		case op.Backward:
			put(&o.autograd, t.tid, 0)
		case op.Sequence >= 0 && !linked:
			if known := bySequence.Edit(op.Sequence); known.tid == 0 || known.tid == t.tid {
				*known = operatorRef{t.tid, at}
			} else {
				*known = operatorRef{tid: ambiguous}
			}
		}
	})
	for id := range o.links.Touched() {
		l := o.links.Get(id)
		o.tie(o.numberedAt(l.forward, p.Base), o.numberedAt(l.backward, p.Base))
	}
	for t := range o.all() {
		if _, backward := o.autograd[t.tid]; backward && !linked {
			for at, s := range t.All() {
				if s.item.Backward && s.item.Sequence >= 0 {
					o.tie(bySequence.Get(s.item.Sequence), operatorRef{t.tid, at})
				}
			}
		}
	}
}

// numberedAt returns the innermost operator with a sequence number that starts at a moment.
func (o *operators) numberedAt(m Moment, shift int64) operatorRef {
	t := o.of(m.TID)
	for at, s := t.around(m.Time+shift, m.Time+shift); at > 0 && s.start == m.Time+shift; at, s = s.parent, t.Get(s.parent) {
		if s.item.Sequence >= 0 {
			return operatorRef{m.TID, at}
		}
	}
	return operatorRef{}
}

// tie links a backward operator, and the engine's step around it, which adds the gradients up.
func (o *operators) tie(forward, backward operatorRef) {
	if forward.at == 0 || backward.at == 0 || o.get(forward).start > o.get(backward).start {
		return
	}
	t := o.of(backward.tid)
	s := t.Get(backward.at)
	t.Edit(backward.at).item.forward = forward
	if step := t.Get(s.parent).item; step.Backward && step.Sequence == s.item.Sequence {
		t.Edit(s.parent).item.forward = forward
	}
	if o.autograd[t.tid] == 0 || o.autograd[t.tid] == t.tid {
		put(&o.autograd, t.tid, forward.tid)
	}
}

// firstCaller returns the thread that waits for a thread's first operators, or 0 if it is not one of autograd's own.
func (p *Process) firstCaller(tid int64) int64 {
	caller, backward := p.operators.autograd[tid]
	if backward && caller == 0 { // The forward pass is not in the file.
		caller = max(p.PID, 0)
	}
	if caller == tid || tid == p.PID {
		return 0
	}
	return caller
}

func (p *Process) writeOperators() {
	o := &p.operators
	if o.count == 0 {
		return
	}
	p.nestOperators()
	byExternal := p.needsExternal()
	rows := arrowout.RowsOf[arrowout.Operator](p.b.out).InSmallBatches()
	rows.Expect(int(o.count))
	for t := range o.all() {
		caller := p.firstCaller(t.tid)
		tid, _ := p.thread(t.tid)
		for at, s := range t.All() {
			if p.b.stopped(at) {
				return
			}
			op := &s.item
			if op.forward.at == 0 && s.parent > 0 {
				op.forward = t.Get(s.parent).item.forward
			} else if caller > 0 && op.forward.at > 0 && op.forward.tid != t.tid {
				caller = op.forward.tid
			}
			op.caller = caller
			if op.caller > 0 || op.forward.at > 0 {
				t.Edit(at).item = *op
			}
			if op.External > 0 && byExternal {
				*o.byExternal.Edit(op.External) = operatorRef{t.tid, at}
			}
			e := Event{TID: t.tid, Start: s.start, End: s.end}
			row := arrowout.Operator{
				Process: p.key, TID: tid, ID: t.earlier + at, Parent: o.id(operatorRef{t.tid, s.parent}), Name: p.word(op.Name).Value,
				Start: s.start, Shapes: p.word(op.Shapes), Types: p.word(op.Types), Strides: p.word(op.Strides), Values: p.word(op.Values),
				Sequence: maybe[int64](op.Sequence), Forward: o.id(op.forward), Caller: arrowout.NonZero(int32(caller)), Line: p.lineOf(&e, op),
			}
			_, row.End, row.Duration = p.times("operators", &e)
			rows.Add(row)
			if op.collective > 0 {
				o.collectives.Edit(op.collective).operator = operatorRef{t.tid, at}
			}
		}
	}
}
