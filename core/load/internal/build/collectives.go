package build

import "wavetap/arrowout"

// Collective is a collective operation, a send or a receive, as one rank sees it.
type Collective struct {
	Name, Communicator, Type           Word
	Rank, Ranks, Bytes, Sequence, Peer int64
}

type collective struct {
	Collective
	operator operatorRef
	dispatch int64
}

// launchedFor notes that a kernel carries out the collective at a position, which may be 0.
func (o *operators) launchedFor(at, dispatch int64) {
	if at > 0 && o.collectives.Get(at).dispatch == 0 {
		o.collectives.Edit(at).dispatch = dispatch
	}
}

// writeCollectives numbers those that lack a number, by the order of their starts in each communicator.
func (p *Process) writeCollectives() {
	o, counts := &p.operators, map[string]int64{}
	o.collectives.Sort(func(a, b collective) bool { return o.get(a.operator).start < o.get(b.operator).start })
	for _, c := range o.collectives.All() {
		op := o.get(c.operator)
		row := arrowout.Collective{
			Process: p.key, TID: int32(c.operator.tid), Name: p.word(c.Name).Value, Communicator: p.word(c.Communicator),
			Rank: maybe[int32](c.Rank), Ranks: maybe[int32](c.Ranks), Bytes: maybe[int64](c.Bytes), Type: p.word(c.Type),
			Peer: maybe[int32](c.Peer), Start: op.start, End: arrowout.Some(op.end), Duration: arrowout.Some(op.end - op.start),
			Dispatch: arrowout.NonZero(c.dispatch), Operator: o.id(c.operator),
		}
		if !row.Peer.Valid {
			counts[row.Communicator.Value]++
			communicators.Check(len(counts))
			row.Sequence = maybe[int64](c.Sequence)
			if !row.Sequence.Valid {
				row.Sequence = arrowout.Some(counts[row.Communicator.Value])
			}
		}
		arrowout.Add(p.b.out, row)
	}
}
