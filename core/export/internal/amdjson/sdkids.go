package amdjson

import (
	"wavetap/core/export/internal/run"
)

// numbering gives the test tool's layout the ids that its readers demand. HSA, HIP and marker records must
// have exactly 1 to N, and every dispatch and copy must have one of those. So it numbers, in this order:
// those records; a stand-in call for each dispatch, then each copy, whose call is not among them; the calls
// of other libraries; and allocations with no call.
type numbering struct {
	api, others, dispatches    idSet
	loneDispatches, loneCopies int64
}

func newNumbering(p *run.Process) *numbering {
	n := &numbering{}
	for c := range p.AllCalls() {
		if d := c.Operation.Domain; d == run.HSA || d == run.HIP {
			n.api.add(c.Correlation)
		} else {
			n.others.add(c.Correlation)
		}
	}
	for m := range p.Markers() {
		n.api.add(m.Correlation)
	}
	n.api.seal()
	n.others.seal()
	for d := range p.Dispatches() {
		if n.dispatches.add(d.Row.Dispatch); n.api.rank(d.Correlation) == 0 {
			n.loneDispatches++
		}
	}
	n.dispatches.seal()
	for c := range p.Copies() {
		if n.api.rank(c.Correlation) == 0 {
			n.loneCopies++
		}
	}
	return n
}

func (n *numbering) lastStandIn() int64 { return n.api.len + n.loneDispatches + n.loneCopies }

// call returns the id of a call or a marker, or 0 if there is no such record.
func (n *numbering) call(correlation int64) int64 {
	if rank := n.others.rank(correlation); rank > 0 {
		return n.lastStandIn() + rank
	}
	return n.api.rank(correlation)
}

// walk returns a function to call with each record of a domain in turn. That gives the record's ids, and
// whether they are its own and not its call's. The external id is the thread's, as the tool has it.
func (n *numbering) walk(d run.Domain) func(*run.Event) (id ids, lone bool) {
	last := map[run.Domain]int64{
		run.Dispatches:  n.api.len,
		run.Copies:      n.api.len + n.loneDispatches,
		run.Allocations: n.lastStandIn() + n.others.len,
	}[d]
	return func(e *run.Event) (ids, bool) {
		if rank := n.api.rank(e.Correlation); rank > 0 {
			return ids{internal: rank, external: e.TID}, false
		}
		last++
		return ids{internal: last, external: e.TID}, true
	}
}
