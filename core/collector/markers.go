package collector

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/wire"
)

// ranges are the ROCTx ranges of a process.
type ranges struct {
	open   map[rangeKey]*openRange
	closed recent[uint64, *path] // Pushed ranges whose GPU work may still be on its way.

	// A started range may be stopped on another thread, whose ring may be read first.
	stoppedEarly map[uint64]int64
}

type rangeKey struct {
	id     uint64
	pushed bool
}

type openRange struct {
	row    arrowout.Marker
	hidden bool
	path   *path
}

// path is a pushed range and those around it.
type path struct {
	name   string
	parent *path
	broken bool     // The start of a range around it was lost.
	names  []string // Made when first asked for.
}

func newRanges() ranges {
	return ranges{open: map[rangeKey]*openRange{}, stoppedEarly: map[uint64]int64{}}
}

func (p *process) marker(r *wire.Marker, name string) {
	m := &openRange{hidden: r.Head.Flags&wire.FlagHidden != 0, row: arrowout.Marker{
		Process: p.id, TID: p.thread(r.TID), Name: name, Start: r.Time, Depth: int32(r.Depth),
	}}
	switch {
	case r.Head.Flags&wire.FlagPushed != 0:
		m.row.Kind, m.path = "PUSH", &path{name: name, parent: p.ranges.path(r.Parent)}
		m.path.broken = r.Parent != 0 && (m.path.parent == nil || m.path.parent.broken)
		p.ranges.open[rangeKey{r.ID, true}] = m
	case r.Head.Flags&wire.FlagStarted != 0:
		m.row.Kind = "START"
		if end, stopped := p.ranges.stoppedEarly[r.ID]; stopped {
			delete(p.ranges.stoppedEarly, r.ID)
			p.closeRange(m, end)
		} else {
			p.ranges.open[rangeKey{r.ID, false}] = m
		}
	default:
		m.row.Kind = "MARK"
		p.closeRange(m, r.Time)
	}
}

func (p *process) markerEnd(r *wire.MarkerEnd, _ string) {
	key := rangeKey{r.ID, r.Head.Flags&wire.FlagPushed != 0}
	m := p.ranges.open[key]
	if m == nil {
		p.ranges.stoppedEarly[r.ID] = r.Time
		return
	}
	delete(p.ranges.open, key)
	if r.Head.Flags&wire.FlagLaunched != 0 {
		p.ranges.closed.put(r.ID, m.path)
	}
	p.closeRange(m, r.Time)
}

func (p *process) closeRange(m *openRange, end int64) {
	if m.row.End, m.row.Duration = ending(m.row.Start, end); !m.hidden {
		p.rows.markers.Add(m.row)
	}
}

func (rs *ranges) addOpen(add func(arrowout.Marker)) {
	byStart := func(a, b *openRange) int { return cmp.Compare(a.row.Start, b.row.Start) }
	for _, m := range slices.SortedFunc(maps.Values(rs.open), byStart) {
		if !m.hidden {
			add(m.row)
		}
	}
}

func (rs *ranges) path(id uint64) *path {
	if m := rs.open[rangeKey{id, true}]; m != nil {
		return m.path
	}
	found, _ := rs.closed.get(id)
	return found
}

// names returns the names of a pushed range and those around it, outermost first; nil if they were lost.
func (rs *ranges) names(id uint64) []string {
	if id == 0 {
		return []string{}
	}
	inner := rs.path(id)
	if inner == nil || inner.broken {
		return nil
	}
	if inner.names == nil {
		for at := inner; at != nil; at = at.parent {
			inner.names = append(inner.names, at.name)
		}
		slices.Reverse(inner.names)
	}
	return inner.names
}
