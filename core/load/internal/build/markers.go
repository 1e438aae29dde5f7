package build

import (
	"wavetap/arrowout"
	"wavetap/core/internal/rows/rangenames"
)

// A pushed is a range that was pushed, or whose kind the file does not give.
type pushed struct {
	call  int64 // Its position in Process.calls.
	outer int64 // The position of the enclosing span at depth rangenames.AtEachEnd, or 0.
}

type ranges struct {
	nesting[pushed]
	markers int64

	// These cache the last result of rangesOf.
	names         []string
	innermost     [2]int64
	tooDeepReason string // What losses says when ranges are nested too deeply to keep all their names.
}

func (r *ranges) addMarker(position int64, c *Call, kind string) {
	r.markers++
	if c.TID > 0 && c.End >= c.Start && (kind == "PUSH" || kind == "" && c.End > c.Start) {
		order := -position // If two ranges have the same times, the outer one closed later, and so comes later in the file.
		if c.ListedAtStart {
			order = position
		}
		r.add(&c.Event, order, pushed{call: position})
	}
}

func (p *Process) nestRanges() {
	p.ranges.nest(0, func(t *spans[pushed], at int64, s, parent *span[pushed]) {
		s.item.outer = parent.item.outer
		if parent.depth == rangenames.AtEachEnd {
			s.item.outer = s.parent
		}
		p.calls.Edit(s.item.call).depth = parent.depth
		if id := p.calls.Get(s.item.call).Correlation; id > 0 && !p.byCorrelation.Get(id).traced {
			o := p.byCorrelation.Edit(id)
			o.span, o.tid, o.start = at, t.tid, s.start
		}
	})
}

// rangesAt returns the names of the ranges that were open, outermost first. It is nil if the file cannot tell.
func (p *Process) rangesAt(table string, tid, time int64) []string {
	r := &p.ranges
	if r.markers == 0 && p.operators.count == 0 || tid <= 0 {
		return nil
	}
	at, _ := r.of(tid).around(time, time)
	return p.rangesOf(table, tid, at)
}

// rangesOf returns the names of a span and of those around it, outermost first. Dropped names count as a loss in table.
func (p *Process) rangesOf(table string, tid, at int64) []string {
	if at == 0 {
		return []string{}
	}
	r, t := &p.ranges, p.ranges.of(tid)
	inner := t.Get(at)
	if r.innermost != [2]int64{tid, at} {
		r.innermost, r.names = [2]int64{tid, at}, rangenames.Of(int(inner.depth), at, inner.item.outer, func(at int64) (string, int64) {
			s := t.Get(at)
			c := p.calls.Get(s.item.call)
			return p.text(p.textOf(&c)), s.parent
		})
	}
	if rangenames.Cut(int(inner.depth)) {
		if r.tooDeepReason == "" {
			r.tooDeepReason = rangenames.Reason(r.names)
		}
		p.Lose(table, r.tooDeepReason)
	}
	return r.names
}

func (p *Process) writeMarkers() {
	if p.ranges.markers == 0 {
		return
	}
	p.nestRanges()
	for i, c := range p.calls.All() {
		op := &p.operations.list[c.Operation]
		if p.b.stopped(i) {
			return
		} else if !op.marker || c.Start < 0 {
			continue
		}
		row := arrowout.Marker{Process: p.key, Kind: op.word, Name: p.text(p.textOf(&c)), Start: c.Start, Depth: c.depth}
		_, row.End, row.Duration = p.times("markers", &c.Event)
		row.TID, row.Lacks.TID = p.thread(c.TID)
		row.Lacks.Depth = row.Lacks.TID
		switch {
		case row.Kind != "":
		case c.Start == c.End:
			row.Kind = "MARK"
		case c.TID == 0: // Only roctxRangeStart's ranges belong to no thread.
			row.Kind = "START"
		default:
			row.Lacks.Kind = true
		}
		if row.Kind == "MARK" || row.Kind == "START" || !row.End.Valid {
			if at, s := p.ranges.of(c.TID).around(c.Start, c.Start); at > 0 {
				row.Depth = s.depth
			}
		}
		arrowout.Add(p.b.out, row)
	}
}
