package gpu

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/rows/rangenames"
)

// maxOpenRanges is the most ranges that a checkpoint holds. Some programs never pop theirs, which would slow the run.
const maxOpenRanges = 1 << 16

// ranges holds the ROCTx ranges of a process.
type ranges struct {
	*tracee.Process
	open   map[rangeKey]*openRange
	closed recent[uint64, *path] // Pushed ranges that have closed. Records of their GPU work may still arrive.

	// A started range may be stopped on another thread, whose ring may be read first. This holds the times of such
	// stops.
	stoppedEarly map[uint64]int64

	tooDeep string // The reason for the loss of names from a range that is too deep.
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

// A path is a pushed range together with the ranges around it.
type path struct {
	name   string
	parent *path
	depth  int      // The number of ranges in the path.
	outer  *path    // The path of the outermost rangenames.AtEachEnd ranges, if this one is deeper.
	broken bool     // The record that opened one of the outer ranges was lost.
	names  []string // The names of all the ranges, made when they are first needed.
}

// push returns the path of a range that is pushed inside pa. pa is nil if no range is open.
func (pa *path) push(name string) *path {
	inner := &path{name: name, parent: pa, depth: 1}
	if pa != nil {
		inner.depth, inner.outer = pa.depth+1, pa.outer
		if pa.depth == rangenames.AtEachEnd {
			inner.outer = pa
		}
	}
	return inner
}

func (pa *path) step() (string, *path) { return pa.name, pa.parent }

func (rs *ranges) marker(r *wire.Marker, name string) {
	m := &openRange{hidden: r.Head.Flags&wire.FlagHidden != 0, row: arrowout.Marker{
		Process: rs.ID, TID: rs.Thread(r.TID), Name: name, Start: r.Time, Depth: int32(r.Depth),
	}}
	switch {
	case r.Head.Flags&wire.FlagNamed != 0:
		if slices.Contains([]string{"roctxProfilerPause", "roctxProfilerResume", "roctxGetThreadId"}, name) {
			arrowout.Add(rs.Out, arrowout.ROCTxCall{Process: rs.ID, TID: m.row.TID, Name: name, Time: r.Time})
		}
	case r.Head.Flags&wire.FlagPushed != 0:
		m.row.Kind, m.path = "PUSH", rs.path(r.Parent).push(name)
		m.path.broken = r.Parent != 0 && (m.path.parent == nil || m.path.parent.broken)
		rs.open[rangeKey{r.ID, true}] = m
	case r.Head.Flags&wire.FlagStarted != 0:
		m.row.Kind = "START"
		if end, stopped := rs.stoppedEarly[r.ID]; stopped {
			delete(rs.stoppedEarly, r.ID)
			rs.closeRange(m, end)
		} else {
			rs.open[rangeKey{r.ID, false}] = m
		}
	default:
		m.row.Kind = "MARK"
		rs.closeRange(m, r.Time)
	}
}

func (rs *ranges) markerEnd(r *wire.MarkerEnd, _ string) {
	key := rangeKey{r.ID, r.Head.Flags&wire.FlagPushed != 0}
	m := rs.open[key]
	if m == nil {
		rs.stoppedEarly[r.ID] = r.Time
		return
	}
	delete(rs.open, key)
	if r.Head.Flags&wire.FlagLaunched != 0 {
		rs.closed.put(r.ID, m.path)
	}
	rs.closeRange(m, r.Time)
}

func (rs *ranges) closeRange(m *openRange, end int64) {
	m.row.End, m.row.Duration = tracee.Ending(m.row.Start, end)
	if !m.hidden {
		arrowout.Add(rs.Out, m.row)
	}
}

func (rs *ranges) writeUnfinished() {
	if !rs.Final && len(rs.open) > maxOpenRanges {
		return
	}
	byStart := func(a, b *openRange) int { return cmp.Compare(a.row.Start, b.row.Start) }
	for _, m := range slices.SortedFunc(maps.Values(rs.open), byStart) {
		if !m.hidden {
			tracee.AddUnfinished(rs.Process, m.row)
		}
	}
}

func (rs *ranges) path(id uint64) *path {
	if m := rs.open[rangeKey{id, true}]; m != nil {
		return m.path
	}
	return rs.closed.get(id)
}

// of returns the names of the pushed ranges that were open at a record's origin, outermost first. It returns nil if
// they were lost.
func (rs *ranges) of(kind wire.Kind, o *wire.Origin) []string {
	if o.Range == 0 {
		return []string{}
	}
	switch inner := rs.path(o.Range); {
	case inner == nil && rs.closed.hasForgotten:
		rs.Lose(kind, 1, "they waited in a full queue for so long that their ranges were forgotten, so range is null")
		return nil
	case inner == nil || inner.broken:
		return nil
	case rangenames.Cut(inner.depth):
		names := rangenames.Of(inner.depth, inner, inner.outer, (*path).step)
		if rs.tooDeep == "" {
			rs.tooDeep = rangenames.Reason(names)
		}
		rs.Lose(kind, 1, rs.tooDeep)
		return names
	default:
		if inner.names == nil {
			inner.names = rangenames.Of(inner.depth, inner, nil, (*path).step)
		}
		return inner.names
	}
}
