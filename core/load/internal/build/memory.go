package build

import (
	"strings"

	"wavetap/arrowout"
)

// Copy is one copy of memory.
type Copy struct {
	Event
	Bytes, Stream       int64
	Source, Destination AgentRef
	Operation           Operation
}

// Allocation is an allocation or a free, of ordinary or of scratch memory. Its operation tells which.
type Allocation struct {
	Event
	Address, Bytes int64
	Queue, Flags   int64 // Only scratch memory has these.
	Agent          AgentRef
	Operation      Operation
}

// AddCopy adds a copy.
func (p *Process) AddCopy(c *Copy) { p.copies.Add(*c) }

// AddAllocation adds an allocation or a free.
func (p *Process) AddAllocation(a *Allocation) {
	p.queues.see(a.Queue)
	p.allocations.Add(*a)
}

func (p *Process) writeCopies() {
	for i, c := range p.copies.All() {
		if p.b.stopped(i) {
			return
		}
		from := p.submission("copies", &c.Event)
		row := arrowout.Copy{
			Process: p.key, TID: from.tid, Correlation: from.call, Direction: p.operations.list[c.Operation].word,
			Source: p.agent(c.Source), Destination: p.agent(c.Destination), Stream: p.stream(c.Stream), Range: from.ranges,
			Line: from.line, Operator: from.operator, OperatorID: from.operatorID,
		}
		row.Lacks.TID, row.Lacks.Direction, row.Lacks.Enqueue = from.noTID, row.Direction == "", true
		row.Bytes, row.Lacks.Bytes = fit[int64](c.Bytes)
		row.Start, row.End, row.Duration = p.times("copies", &c.Event)
		arrowout.Add(p.b.out, row)
	}
}

// writeAllocations gives a free the size and agent of its allocation, which files leave out.
func (p *Process) writeAllocations() {
	p.allocations.Sort(func(a, b Allocation) bool { return a.Start < b.Start })
	type block struct {
		bytes arrowout.Maybe[int64]
		agent arrowout.Maybe[int32]
	}
	live := map[int64]block{}
	for i, a := range p.allocations.All() {
		op, table := &p.operations.list[a.Operation], "allocations"
		if op.kind == KindScratch {
			table = "scratch"
		}
		_, _, duration := p.times(table, &a.Event)
		switch {
		case p.b.stopped(i):
			return
		case op.word == "":
			p.Unread(op.name)
		case !duration.Valid:
			p.Lose(table, noTime)
		case op.kind == KindScratch:
			p.writeScratch(&a, op.word)
		default:
			from, held := p.submission(table, &a.Event), block{maybe[int64](a.Bytes), p.agent(a.Agent)}
			if strings.HasSuffix(op.word, "FREE") {
				held = live[a.Address]
				delete(live, a.Address)
			} else if a.Address != Unknown {
				live[a.Address] = held
				liveAllocations.Check(len(live))
			}
			row := arrowout.Allocation{
				Process: p.key, TID: from.tid, Correlation: from.call, Operation: op.word, Bytes: held.bytes, Agent: held.agent,
				Start: a.Start, End: a.End, Duration: duration.Value,
			}
			row.Lacks.TID = from.noTID
			row.Address, row.Lacks.Address = address(a.Address)
			arrowout.Add(p.b.out, row)
		}
	}
}

func (p *Process) writeScratch(a *Allocation, operation string) {
	row := arrowout.Scratch{
		Process: p.key, Operation: operation, Agent: p.agent(a.Agent).Value, Start: a.Start, End: a.End, Duration: a.End - a.Start,
	}
	row.Lacks.Agent = a.Agent == 0
	if operation == "ALLOCATE" {
		row.Bytes = maybe[int64](a.Bytes)
	}
	row.TID, row.Lacks.TID = p.thread(a.TID)
	row.Queue, row.Lacks.Queue = fit[int32](p.queues.mapped(a.Queue))
	row.Flags, row.Lacks.Flags = fit[int32](a.Flags)
	arrowout.Add(p.b.out, row)
}
