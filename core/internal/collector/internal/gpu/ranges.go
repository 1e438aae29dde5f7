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

	// A started range, or one of PyTorch's labels, may be stopped on another thread, whose ring may be read first.
	// This holds the times of such stops.
	stoppedEarly map[rangeKey]int64

	crossed bool   // A label and another range have overlapped, so a path may hold ranges that have closed.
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
	name     string
	parent   *path
	depth    int      // The number of ranges in the path.
	outer    *path    // The path of the outermost rangenames.AtEachEnd ranges, if this one is deeper.
	broken   bool     // The record that opened one of the outer ranges was lost.
	original *path    // The path that has the range's end, if this one was made by at.
	end      int64    // When the range closed, or 0.
	names    []string // The names of all the ranges, made when they are first needed.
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

// at returns the path less the ranges that had closed by a time.
func (pa *path) at(time int64) *path {
	var open []*path
	for p := pa; p != nil; p = p.parent {
		if end := cmp.Or(p.original, p).end; end == 0 || end >= time {
			open = append(open, p)
		}
	}
	if pa == nil || len(open) == pa.depth {
		return pa
	}
	var rest *path
	for _, p := range slices.Backward(open) {
		rest = rest.push(p.name)
		rest.broken, rest.original = p.broken, cmp.Or(p.original, p)
	}
	return rest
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
		parent := rs.path(r.Parent)
		m.row.Kind, m.path = "PUSH", rs.openAt(parent, r.Time).push(name)
		m.path.broken = r.Parent != 0 && (parent == nil || parent.broken)
		rs.openRange(rangeKey{r.ID, true}, m)
	case r.Head.Flags&wire.FlagStarted != 0:
		m.row.Kind = "START"
		rs.openRange(rangeKey{r.ID, false}, m)
	default:
		m.row.Kind = "MARK"
		rs.closeRange(m, r.Time)
	}
}

func (rs *ranges) openRange(key rangeKey, m *openRange) {
	rs.open[key] = m
	if end, stopped := rs.stoppedEarly[key]; stopped {
		delete(rs.stoppedEarly, key)
		rs.stop(key, end, false)
	}
}

func (rs *ranges) markerEnd(r *wire.MarkerEnd, _ string) {
	rs.crossed = rs.crossed || r.Head.Flags&wire.FlagCrossed != 0
	rs.stop(rangeKey{r.ID, r.Head.Flags&wire.FlagPushed != 0}, r.Time, r.Head.Flags&wire.FlagLaunched != 0)
}

func (rs *ranges) stop(key rangeKey, end int64, launched bool) {
	m := rs.open[key]
	if m == nil {
		rs.stoppedEarly[key] = end
		return
	}
	delete(rs.open, key)
	if key.pushed {
		m.path.end = end
	}
	if key.pushed && (launched || rs.Traces(wire.TraceOperators)) { // A backward pass may refer to any range.
		rs.closed.put(key.id, m.path)
	}
	rs.closeRange(m, end)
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

// openAt returns the part of a path that was open at a time.
func (rs *ranges) openAt(pa *path, time int64) *path {
	if rs.crossed && pa != nil && !rangenames.Cut(pa.depth) {
		return pa.at(time)
	}
	return pa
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
	default:
		return rs.namesOf(kind, rs.openAt(inner, o.Time))
	}
}

func (rs *ranges) namesOf(kind wire.Kind, inner *path) []string {
	switch {
	case inner == nil:
		return []string{}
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
