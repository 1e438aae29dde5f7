package run

import (
	"cmp"
	"iter"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/rocm"
)

// Event holds the fields that all records have.
type Event struct {
	Operation *Operation
	// Name is what timelines and statistics call it: the kernel's, the marker's, or else the operation's.
	Name        string
	TID         int64 // 0 if it is not known.
	Correlation int64 // It is above 0, except in a ScratchEvent.
	Start, End  int64
}

// Call is a call of one of the APIs.
type Call struct {
	Event
	Parent    int64               // The id of the traced call around it, or else of the range, or 0.
	Arguments []arrowout.Argument // They include "return". The list is nil if they were not recorded.
}

// Dispatch is one run of a kernel.
type Dispatch struct {
	Event
	Row      *arrowout.Kernel // For its id, queue, sizes and time of enqueue.
	Symbol   *Symbol
	Agent    *Agent
	Stream   int64
	External int64 // If it was renamed, 1 + its name's index in Process.Renames; else 0.
}

// Copy is one copy of memory.
type Copy struct {
	Event
	Row                 *arrowout.Copy
	Source, Destination *Agent // Nil if unknown.
	Stream              int64
}

// Allocation is one allocation or free.
type Allocation struct {
	Event
	Row   *arrowout.Allocation
	Agent *Agent // It is nil if unknown, and for a free, as in rocprofv3.
	// Bytes is null if unknown. For a free it is 0, as in rocprofv3.
	Bytes arrowout.Maybe[int64]
}

// ScratchEvent is one change to a queue's scratch memory.
type ScratchEvent struct {
	Event
	Row   *arrowout.Scratch
	Agent *Agent
	Bytes arrowout.Maybe[int64] // As in Allocation.
}

// stream yields the record that convert makes of each row. convert also gets the row's position, from 1.
func stream[Row, Record any](p *Process, convert func(*Row, int64, *Record) bool, of ...Domain) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if !slices.ContainsFunc(of, func(d Domain) bool { return p.Count[d] > 0 }) {
			return
		}
		record, position := new(Record), int64(0)
		for row := range rows[Row](p) {
			position++
			if convert(row, position, record) && !yield(record) {
				return
			}
		}
	}
}

// Calls yields the calls of some of the APIs.
func (p *Process) Calls(of ...Domain) iter.Seq[*Call] {
	return stream(p, func(row *arrowout.Call, _ int64, c *Call) bool {
		if !p.call(row, c) || !slices.Contains(of, c.Operation.Domain) {
			return false
		}
		c.Correlation = p.ranges.call(row.Correlation)
		if row.Parent.Valid {
			c.Parent = p.ranges.call(row.Parent.Value)
		} else {
			c.Parent = idAt(p.ranges.all, row.TID, row.Start)
		}
		return true
	}, of...)
}

// AllCalls yields the calls of every library.
func (p *Process) AllCalls() iter.Seq[*Call] {
	var all []Domain
	for api := range rocm.Domains {
		all = append(all, DomainOf(rocm.Domain(api)))
	}
	return p.Calls(slices.Compact(all)...)
}

func (p *Process) call(row *arrowout.Call, c *Call) bool {
	op := p.Names.operation(row.Domain, row.Name)
	*c = Call{Event: Event{op, row.Name, int64(row.TID), 0, row.Start, row.End.Value}, Arguments: row.Arguments}
	return op != nil && row.End.Valid
}

// Dispatches yields the dispatches.
func (p *Process) Dispatches() iter.Seq[*Dispatch] {
	return stream(p, func(row *arrowout.Kernel, _ int64, d *Dispatch) bool { return p.dispatch(row, d) }, Dispatches)
}

func (p *Process) dispatch(row *arrowout.Kernel, d *Dispatch) bool {
	if !row.Start.Valid || !row.End.Valid {
		return false
	}
	*d = Dispatch{Row: row, Symbol: p.symbol(row), Agent: p.gpuOf(row.Lacks.Agent, row.Agent), Stream: int64(row.Stream.Value)}
	d.Event = Event{
		p.Names.operation("kernels", "COMPLETE"), d.Symbol.Formatted, int64(row.TID),
		p.correlation(row.Correlation, row.TID, p.ranges.launched(row), p.ownIDs.dispatches+row.Dispatch), row.Start.Value, row.End.Value,
	}
	if !p.Options.Rename {
		return true
	}
	if name := p.ranges.rename(row); name != "" {
		d.Name = name
		d.External = p.renames[d.Name]
		if d.External == 0 {
			p.Renames = append(p.Renames, d.Name)
			d.External = int64(len(p.Renames))
			p.renames[d.Name] = d.External
		}
	}
	return true
}

// Traced reports whether a row has a traced call, and calls are exported. That call is still omitted if it never returned.
func (p *Process) Traced(call arrowout.Maybe[int64]) bool {
	return call.Valid && p.Options.wants("api")
}

// correlation returns the id of a dispatch, copy or allocation. That is its call's id, or else the id of the range in
// which it was submitted, or else own.
func (p *Process) correlation(call arrowout.Maybe[int64], tid int32, submitted Number, own int64) int64 {
	if p.Traced(call) {
		return p.ranges.call(call.Value)
	} else if submitted.Valid {
		return cmp.Or(idAt(p.ranges.pushed, tid, submitted.Value), own)
	}
	return own
}

// Copies yields the copies.
func (p *Process) Copies() iter.Seq[*Copy] { return stream(p, p.copy, Copies) }

func (p *Process) copy(row *arrowout.Copy, position int64, c *Copy) bool {
	op := p.Names.operation("copies", cmp.Or(row.Direction, "NONE"))
	id := p.correlation(row.Correlation, row.TID, Known(row.Lacks.Enqueue || len(row.Range) == 0, row.Enqueue), p.ownIDs.copies+position)
	*c = Copy{
		Event{op, op.Name, int64(row.TID), id, row.Start.Value, row.End.Value},
		row, p.Agent(row.Source), p.Agent(row.Destination), int64(row.Stream.Value),
	}
	return row.Start.Valid && row.End.Valid
}

// Allocations yields the allocations and frees.
func (p *Process) Allocations() iter.Seq[*Allocation] { return stream(p, p.allocation, Allocations) }

func (p *Process) allocation(row *arrowout.Allocation, position int64, a *Allocation) bool {
	op := p.Names.operation("allocations", row.Operation)
	id := p.correlation(row.Correlation, row.TID, arrowout.Some(row.Start), p.ownIDs.allocations+position)
	*a = Allocation{Event{op, op.Name, int64(row.TID), id, row.Start, row.End}, row, p.Agent(row.Agent), row.Bytes}
	if row.Operation == "FREE" || row.Operation == "VMEM_FREE" {
		a.Agent, a.Bytes = nil, arrowout.Some[int64](0)
	}
	return true
}

// Scratch yields the changes to scratch memory.
func (p *Process) Scratch() iter.Seq[*ScratchEvent] { return stream(p, p.scratch, Scratch) }

func (p *Process) scratch(row *arrowout.Scratch, _ int64, s *ScratchEvent) bool {
	op := p.Names.operation("scratch", row.Operation)
	*s = ScratchEvent{Event{op, op.Name, int64(row.TID), 0, row.Start, row.End}, row, p.gpuOf(row.Lacks.Agent, row.Agent), row.Bytes}
	if row.Operation != "ALLOCATE" {
		s.Bytes = arrowout.Some[int64](0)
	}
	return true
}

// Events yields what the records of a domain have in common.
func (p *Process) Events(d Domain) iter.Seq[*Event] {
	switch d {
	case Markers:
		return events(p.Markers())
	case Dispatches:
		return events(p.Dispatches())
	case Counted:
		return events(p.Counted())
	case Copies:
		return events(p.Copies())
	case Allocations:
		return events(p.Allocations())
	case Scratch:
		return events(p.Scratch())
	}
	return events(p.Calls(d))
}

type record interface{ event() *Event }

func (e *Event) event() *Event { return e }

func events[R record](records iter.Seq[R]) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		records(func(r R) bool { return yield(r.event()) })
	}
}
