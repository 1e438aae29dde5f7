package build

import (
	"slices"

	"wavetap/arrowout"
)

// Launch is what torch.profiler says of a call that submits work, or of the work, under their correlation id.
type Launch struct {
	External        int64     // The Operator.External of the innermost operator, or 0.
	Grid, Workgroup [3]uint32 // The sizes in work-items, or zeros.
}

// AddLaunch adds to what is known of the work with a correlation id.
func (p *Process) AddLaunch(correlation int64, l *Launch) {
	if correlation <= 0 {
		return
	}
	at := p.byCorrelation.Get(correlation).launch
	if at == 0 {
		at = p.launches.Add(*l)
		p.byCorrelation.Edit(correlation).launch = at
	} else if l.Workgroup[0] > 0 {
		*p.launches.Edit(at) = *l
	} else {
		p.launches.Edit(at).External = l.External
	}
}

// needsExternal reports whether some work has no call on a thread with operators, and names its operator.
func (p *Process) needsExternal() bool {
	for id := range p.byCorrelation.Touched() {
		if c := p.byCorrelation.Get(id); c.launch > 0 && p.operators.of(c.tid) == nil && p.launches.Get(c.launch).External > 0 {
			return true
		}
	}
	return false
}

// An origin is what PyTorch was doing when a thread submitted some work.
type origin struct {
	operator   arrowout.Maybe[string]
	operatorID arrowout.Maybe[int64]
	line       arrowout.Maybe[string]
	collective int64
}

// addOrigin completes a submission with its operator and line, and with the ranges of a backward pass. The times
// of its call tell the operator. If the call is missing, or has a thread id that no operator has, its Launch does.
func (p *Process) addOrigin(table string, s *submission, c *correlationEntry) {
	o, call := &p.operators, Event{TID: c.tid, Start: c.start, End: max(c.start, c.end)}
	ref, t := operatorRef{tid: call.TID}, o.of(call.TID)
	var op span[operator]
	if t != nil {
		ref.at, op = t.around(call.Start, call.End)
	} else {
		ref = o.byExternal.Get(p.launches.Get(c.launch).External)
	}
	if t == nil && ref.at > 0 {
		op = o.get(ref)
		call = Event{TID: ref.tid, Start: op.start, End: op.end}
	}
	if call.TID > 0 {
		s.origin = origin{p.word(op.item.Name), o.id(ref), p.lineOf(&call, &op.item), op.item.collective}
		s.ranges = p.rangesFor(table, &call, &op.item)
	}
}

// lineOfCall returns the Python line that made a call.
func (p *Process) lineOfCall(call *Event) (line arrowout.Maybe[string]) {
	if p.frames.count == 0 {
		return line
	}
	var op span[operator]
	if _, backward := p.operators.autograd[call.TID]; backward {
		_, op = p.operators.of(call.TID).around(call.Start, max(call.Start, call.End))
	}
	return p.lineOf(call, &op.item)
}

// lineOf returns the Python line of an event in an operator. A backward pass has that of the forward operator, or
// else the line that called backward(), unless it runs a function of the user's.
func (p *Process) lineOf(e *Event, op *operator) (line arrowout.Maybe[string]) {
	if p.frames.count == 0 {
		return line
	}
	best := p.frames.at(e.TID, e.Start)
	prefer := func(other Frame) {
		if other.Line != 0 && (best.Line == 0 || other.Users && !best.Users) {
			best = other
		}
	}
	if op.forward.at > 0 {
		if op.caller == 0 { // The pass runs on the thread that called it, so that call would always be the line.
			best = Frame{}
		}
		prefer(p.frames.at(op.forward.tid, p.operators.get(op.forward).start))
	}
	if op.caller > 0 && !best.Users {
		prefer(p.frames.at(op.caller, e.Start))
	}
	return p.word(best.Line)
}

// rangesFor returns the ranges of a launch in an operator. In a backward pass those are the ranges of the forward
// operator, then the others of the thread that waits in backward(), and then those of the launching thread.
func (p *Process) rangesFor(table string, call *Event, op *operator) []string {
	own := p.rangesAt(table, call.TID, call.Start)
	if op.forward.at == 0 && op.caller == 0 {
		return own
	}
	all := []string{}
	add := func(names []string) {
		before := len(all)
		for _, name := range names {
			if !slices.Contains(all[:before], name) {
				all = append(all, name)
			}
		}
	}
	if op.forward.at > 0 {
		add(p.rangesAt(table, op.forward.tid, p.operators.get(op.forward).start))
	}
	add(p.rangesAt(table, op.caller, call.Start))
	add(own)
	return all
}
