package build

import (
	"time"

	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// Event holds the fields that all records have.
type Event struct {
	TID, Correlation int64
	Start, End       int64
}

// UnknownEvent returns an event of which nothing is known yet.
func UnknownEvent() Event { return Event{Unknown, Unknown, Unknown, Unknown} }

// times returns an event's start, end and duration. Profilers write 0 for a time that they did not take.
func (p *Process) times(table string, e *Event) (start, end, duration arrowout.Maybe[int64]) {
	switch {
	case e.Start < 0 || e.Start == 0 && (e.End == 0 || e.End > int64(time.Minute)):
		return start, end, duration
	case e.End < e.Start:
		p.Lose(table, "the file gives no end, or one before the start, so the end is null; profile again if it matters")
		return arrowout.Some(e.Start), end, duration
	}
	p.life.start, p.life.end = min(p.life.start, e.Start), max(p.life.end, e.End)
	return arrowout.Some(e.Start), arrowout.Some(e.End), arrowout.Some(e.End - e.Start)
}

// shift adds Base to the times of the calls and the work. The spans get it when they are nested.
func (p *Process) shift() {
	if p.Base != 0 {
		shiftAll(p.calls, p.Base, func(c *Call) *Event { return &c.Event })
		shiftAll(p.dispatches, p.Base, func(d *Dispatch) *Event { return &d.Event })
		shiftAll(p.copies, p.Base, func(c *Copy) *Event { return &c.Event })
	}
}

func shiftAll[T any](records *paged.Array[T], by int64, event func(*T) *Event) {
	for i := range records.Count {
		if e := event(records.Edit(i + 1)); e.Start >= 0 {
			e.Start, e.End = e.Start+by, e.End+by
		}
	}
}

const noTime = "the file gives no proper times for them, so they were left out; profile again if they matter"

// A correlationEntry holds what is known about one correlation id.
type correlationEntry struct {
	traced          bool // A row of the api table has this id.
	tid, start, end int64
	launch          int64 // Its position in Process.launches, or 0.
	text            Text
	span            int64 // The position of the range that has this id, or 0.
	unnumbered      int64 // The position of its first dispatch that lacks a dispatch id, or 0.
}

// A submission says which call, thread and ranges submitted a dispatch, a copy or an allocation.
type submission struct {
	call       arrowout.Maybe[int64]
	tid        int32
	noTID      bool
	ranges     []string
	rangeStart arrowout.Maybe[int64]
	launch     int64
	origin
}

// submission joins a record to its call. If calls were not traced, rocprofv3 gives the record its innermost range's id.
func (p *Process) submission(table string, e *Event) (s submission) {
	const skew = int64(100 * time.Millisecond) // Far more than the GPU's times are ever off.
	tid := e.TID
	o, pytorch := p.byCorrelation.Get(max(e.Correlation, 0)), p.operators.count+p.frames.count > 0
	s.launch = o.launch
	if o.traced || o.span > 0 {
		if tid > 0 && o.tid > 0 && tid != o.tid || e.End > 0 && e.End < o.start-skew {
			p.Lose(table, "the call with their correlation id is on another thread or comes later, so they are joined to none; "+
				"check that all the files are of one run")
		} else if o.traced {
			tid = max(tid, o.tid)
			s.call = arrowout.Some(e.Correlation)
			if pytorch {
				p.addOrigin(table, &s, &o)
			} else {
				s.ranges = p.rangesAt(table, o.tid, o.start)
			}
		} else {
			tid = max(tid, o.tid)
			s.ranges, s.rangeStart = p.rangesOf(table, o.tid, o.span), arrowout.Some(o.start)
		}
	} else if pytorch && o.launch > 0 {
		p.addOrigin(table, &s, &o)
	} else if p.FromWavetap && !p.NoRangeIDs && !p.tracedCalls && p.ranges.markers > 0 { // Inside a range, the record would have the range's id.
		s.ranges = []string{}
	}
	if p.StartsLate && !s.call.Valid && p.backlog.add(e.Correlation, p.FromWavetap) {
		s.ranges = []string{}
	}
	s.tid, s.noTID = p.thread(tid)
	return s
}

// A backlog counts the work that has no call, by whether it was launched before the first call that the file has.
type backlog struct{ firstCall, earlier, others int64 }

// An export of wavetap's gives such work new ids, and starts late only if all of it was launched earlier.
func (b *backlog) add(correlation int64, exported bool) (earlier bool) {
	if exported || correlation > 0 && correlation < b.firstCall {
		b.earlier++
		return true
	}
	b.others++
	return false
}

// count is null if other work lacks its call too, since a trace could not tell the two apart.
func (b *backlog) count() arrowout.Maybe[int64] {
	return arrowout.Unless(b.earlier == 0 || b.others > 0, b.earlier)
}

func (p *Process) stream(id int64) arrowout.Maybe[int32] {
	stream := maybe[int32](id)
	if stream.Valid && !p.streams[id] {
		p.Keep(Streams)
		p.streams[id] = true
	}
	return stream
}
