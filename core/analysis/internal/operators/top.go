package operators

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Top is the method of top_operators.
var Top = scan.Staged(read, (*totals).merge, top)

type row struct {
	Name      maybe.Text  `col:"name"`
	Count     int64       `col:"count"`
	Kernels   int64       `col:"kernels"`
	Time      maybe.Int   `col:"kernel_time" unit:"ns"`
	Inclusive maybe.Int   `col:"inclusive_time" unit:"ns"`
	Share     maybe.Float `col:"share" unit:"fraction"`
	Shapes    maybe.Text  `col:"shapes"`
	Types     maybe.Text  `col:"types"`
	Flops     maybe.Float `col:"flops" unit:"FLOP"`
	Bytes     maybe.Float `col:"bytes" unit:"bytes"`
	FlopRate  maybe.Float `col:"flop_rate" unit:"FLOP/s"`
	Bandwidth maybe.Float `col:"bandwidth" unit:"bytes/s"`
	Intensity maybe.Float `col:"intensity" unit:"FLOP/byte"`
	Bound     maybe.Text  `col:"bound"`
	OfRoof    maybe.Float `col:"share_of_roof" unit:"fraction"`
}

type groupKey struct{ Name, Shapes, Types maybe.Text }

type group struct {
	Count    int64
	Own, All stats.Totals
	Cost     cost
}

func (g *group) merge(from *group) {
	g.Count += from.Count
	g.Own.Merge(&from.Own)
	g.All.Merge(&from.All)
	g.Cost.add(from.Cost)
}

type totals struct {
	Groups  map[groupKey]*group
	Others  stats.Totals // The work that no operator launched.
	ByShape bool
}

func (t *totals) merge(from totals) {
	scan.MergeEach(&t.Groups, from.Groups, (*group).merge)
	t.Others.Merge(&from.Others)
	t.ByShape = t.ByShape || from.ByShape
}

func read(r *scan.Reader) totals {
	t, groups := totals{Groups: map[groupKey]*group{}, ByShape: r.ByShape}, map[signature]*group{}
	byProcess := readCalls(r, func(operator scan.Name, duration int64) {
		if operator == scan.NoName {
			t.Others.Add(duration)
			return
		}
		g := scan.Entry(groups, signature{name: operator}) // Its calls are unknown, so each kernel counts as one.
		g.Count, g.Cost.Unmodelled = g.Count+1, true
		g.Own.Add(duration)
		g.All.Add(duration)
	})
	keyOf := func(c *call) signature { return signature{name: c.name} }
	costOf := func(int64, *call) cost { return cost{Unmodelled: true} }
	if r.ByShape {
		keyOf, costOf = func(c *call) signature { return signature{name: c.name, shapes: c.shapes, types: c.types} }, costs(r)
	}
	for _, process := range slices.Sorted(maps.Keys(byProcess)) {
		eachLaunching(*byProcess[process], keyOf, func(c *call, key signature, repeated bool) {
			g := scan.Entry(groups, key)
			g.Own.Merge(&c.own)
			if !repeated {
				g.Count += c.runs()
				g.All.Merge(&c.all)
				g.Cost.add(costOf(process, c).times(c.runs()))
			}
		})
	}
	for key, g := range groups {
		t.Groups[groupKey{r.Text(key.name), r.Text(key.shapes), r.Text(key.types)}] = g
	}
	return t
}

func top(s scan.Scope, t totals) (rows []row) {
	whole, shaped := t.Others.Sum, false
	for key, g := range t.Groups {
		whole, shaped = whole+g.Own.Sum, shaped || key.Shapes.Valid
	}
	for key, g := range t.Groups {
		if !s.Matches(key.Name) {
			continue
		}
		own := maybe.If(g.Own.Count == 0 || g.Own.Timed > 0, g.Own.Sum)
		one := row{
			Name: key.Name, Count: g.Count, Kernels: g.Own.Count, Time: own, Inclusive: g.All.Known(g.All.Sum),
			Share: maybe.Ratio(own, arrowout.Some(whole)), Shapes: key.Shapes, Types: key.Types,
		}
		g.Cost.describe(&one, maybe.If(g.All.Untimed() == 0 && g.All.Sum > 0, float64(g.All.Sum)/1e9))
		rows = append(rows, one)
	}
	if t.Others.Count > 0 {
		s.Note(fmt.Sprintf("No operator in the trace launched %d of the kernels and copies, which took %.1f%% of the time. "+
			"They come from graphs, from other code, or from before the recording.", t.Others.Count, 100*float64(t.Others.Sum)/float64(max(whole, 1))))
	}
	if t.ByShape && !shaped && len(t.Groups) > 0 {
		s.Note("The trace has no shapes. Profile with record_shapes=True.")
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.Time.Value, a.Time.Value), cmp.Compare(b.Inclusive.Value, a.Inclusive.Value),
			cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.Shapes.Value, b.Shapes.Value), cmp.Compare(a.Types.Value, b.Types.Value))
	})
	return rows
}
