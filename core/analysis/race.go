package analysis

import (
	"cmp"
	"maps"
	"slices"
)

// A peer is a rank, or a process that has none.
type peer struct{ rank, process int64 }

// A race holds a value for each peer that has one.
type race map[peer]*entrant

type entrant struct {
	value   int64
	process int64 // The peer's first.
}

// enter gives a process's value to its peer. If that has one already, both decide what it becomes.
func (r race) enter(s *study, process, value int64, both func(a, b int64) int64) {
	who := peer{s.rankOf(process), null}
	if who.rank == null {
		who.process = process
	}
	switch e := r[who]; {
	case e == nil:
		r[who] = &entrant{value, process}
	case e.value == null || value == null:
		e.value, e.process = max(e.value, value), min(e.process, process)
	default:
		e.value, e.process = both(e.value, value), min(e.process, process)
	}
}

func plus(a, b int64) int64    { return a + b }
func greater(a, b int64) int64 { return max(a, b) }
func lesser(a, b int64) int64  { return min(a, b) }

type standings struct {
	least, median, most, skew integer
	imbalance                 number
	rank, process             integer // Of the greatest value; of equals, the first.
}

func (r race) standings() (o standings) {
	var values distributions
	for _, who := range slices.SortedFunc(maps.Keys(r), func(a, b peer) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.process, b.process))
	}) {
		e := r[who]
		if values.add(noName, e.value); e.value != null && (!o.most.Valid || e.value > o.most.Value) {
			o.most, o.rank, o.process = maybe(e.value), maybe(who.rank), maybe(e.process)
		}
	}
	if d := at(&values.byName, noName); d.Timed > 0 {
		o.least, o.median, o.skew = d.least(), d.percentile(50), maybe(d.Max-d.Min)
		o.imbalance = when(d.Total > 0, float64(d.Max)/d.mean().Value-1)
	}
	return o
}
