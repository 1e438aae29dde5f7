// Package efficiency says how close kernels come to a GPU's limits. It joins the counters of all passes, and
// evaluates the metrics of package metric on them.
package efficiency

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// A groupKey names the dispatches of one kernel on one kind of GPU, or a single dispatch.
type groupKey struct {
	Name              maybe.Text
	GPU               string // Its description as text.
	Process, Dispatch maybe.Int
}

// A group adds up the dispatches that were counted.
type group struct {
	GPU       metric.GPU
	Emulated  bool
	Durations stats.Totals
	Counters  map[string]*sum
	Reasons   map[string]string // Why a counter was null.
}

type sum struct {
	Total float64
	Count int64
}

type groups = map[groupKey]*group

func (g *group) merge(from *group) {
	g.GPU, g.Emulated = from.GPU, from.Emulated
	g.Durations.Merge(&from.Durations)
	scan.MergeEach(&g.Counters, from.Counters, func(into, from *sum) {
		into.Total, into.Count = into.Total+from.Total, into.Count+from.Count
	})
	for name, reason := range from.Reasons {
		g.explain(name, reason)
	}
}

func (g *group) explain(counter, reason string) {
	if g.Reasons == nil {
		g.Reasons = map[string]string{}
	}
	g.Reasons[counter] = cmp.Or(g.Reasons[counter], reason)
}

// dispatchColumns are those that `kernels` and `counters` share.
type dispatchColumns struct{ process, dispatch, launch []int64 }

func columnsOf(b *scan.Batch) *dispatchColumns {
	return &dispatchColumns{b.Ints("process"), b.Ints("dispatch_id"), b.Ints("launch")}
}

// id returns what identifies a row's dispatch in every pass.
func (c *dispatchColumns) id(row int) scan.ID {
	if c.launch[row] == maybe.Null {
		return scan.ID{c.process[row], c.dispatch[row]}
	}
	return scan.ID{maybe.Null, c.launch[row]}
}

// begins reports whether a row of `counters` is the first of its dispatch in the batch.
func (c *dispatchColumns) begins(row int) bool {
	return row == 0 || c.dispatch[row] != c.dispatch[row-1] || c.process[row] != c.process[row-1]
}

// A counted is a dispatch that has counters in some pass.
type counted struct {
	process int64         // The first that counted it.
	gpu     *describedGPU // As that process describes it.
	group   *group        // Nil unless the query selects the dispatch.
}

// scanAllPasses visits every row of a table.
func scanAllPasses(r *scan.Reader, table string, visit func(*scan.Batch)) {
	r.IgnoringWindow(func() { r.ScanAll(table, visit) })
}

// findCounted returns the dispatches that have counters, by their ids.
func findCounted(r *scan.Reader) map[scan.ID]*counted {
	all, gpuOf := map[scan.ID]*counted{}, describeGPUs(r)
	scanAllPasses(r, "counters", func(b *scan.Batch) {
		columns := columnsOf(b)
		for row := range b.Size {
			if columns.begins(row) && all[columns.id(row)] == nil {
				all[columns.id(row)] = &counted{process: columns.process[row]}
			}
		}
	})
	scanAllPasses(r, "kernels", func(b *scan.Batch) {
		columns, process, agent := columnsOf(b), b.Ints("process"), b.Ints("agent")
		for _, row := range b.Rows {
			if c := all[columns.id(row)]; c != nil && (c.gpu == nil || c.gpu.Target == "" || c.process == process[row]) {
				c.gpu = better(gpuOf(process[row], agent[row]), c.gpu)
			}
		}
	})
	return all
}

// better returns the first description, unless only the second names the GPU.
func better(first, second *describedGPU) *describedGPU {
	if first.Target == "" && second != nil {
		return second
	}
	return first
}

// read groups the query's dispatches that were counted in any pass, and adds up the counters that some metrics read.
// Besides the groups, it keeps a few words for each of those dispatches, however many counters they have.
func read(r *scan.Reader, byDispatch bool, metrics func(*metric.Table) []*metric.Metric) groups {
	all := groups{}
	if !r.Has("counters") {
		return all
	}
	dispatches, matches, tables := findCounted(r), r.Memoized(r.Matches), map[*metric.Table]bool{}
	r.ScanWithin("kernels", func(b *scan.Batch) {
		process, dispatch, duration := b.Ints("process"), b.Ints("dispatch_id"), b.Ints("duration")
		columns, names := columnsOf(b), b.Names("name")
		for _, row := range b.Rows {
			c := dispatches[columns.id(row)]
			if c == nil || c.group != nil || !matches(names[row]) {
				continue
			}
			key := groupKey{r.Text(names[row]), c.gpu.key, maybe.If(byDispatch, process[row]), maybe.If(byDispatch, dispatch[row])}
			if all[key] == nil {
				all[key] = &group{GPU: c.gpu.GPU, Emulated: r.Trace.Emulated(), Counters: map[string]*sum{}}
				tables[metric.For(c.gpu.Target)] = true
			}
			c.group = all[key]
			c.group.Durations.Add(duration[row])
		}
	})
	wanted := map[string]bool{}
	for table := range tables {
		for _, name := range table.Reads(metrics(table)) {
			wanted[name] = true
		}
	}
	if textOf(all, metrics) > maxText {
		r.Err = cmp.Or(r.Err, fmt.Errorf("%w: the kernels' names in the answer would take more than the limit of %d GiB; "+
			"take fewer dispatches by a pattern, a range or a window of time", scan.ErrQuery, maxText>>30))
	}
	isWanted := r.Memoized(func(name maybe.Text) bool { return wanted[metric.Total(name.Value)] })
	scanAllPasses(r, "counters", func(b *scan.Batch) { addCounters(r, b, dispatches, isWanted) })
	return all
}

// maxText keeps a column of names within Arrow's 32-bit offsets.
const maxText = 1 << 30

// textOf returns the most bytes that the names take in an answer, which has at most a row for each group and metric.
func textOf(all groups, metrics func(*metric.Table) []*metric.Metric) (bytes int) {
	for key, g := range all {
		bytes += len(key.Name.Value) * len(metrics(metric.For(g.GPU.Target)))
	}
	return bytes
}

func addCounters(r *scan.Reader, b *scan.Batch, dispatches map[scan.ID]*counted, isWanted func(scan.Name) bool) {
	columns, counters, values := columnsOf(b), b.Names("counter"), b.Column("value").(*array.Float64)
	reasons := sync.OnceValue(func() []scan.Name { return b.Names("reason") })
	var g *group
	for row := range b.Size {
		if columns.begins(row) {
			g = cmp.Or(dispatches[columns.id(row)], &counted{}).group
			if g == nil && columns.launch[row] == maybe.Null && r.Passes.Later[columns.process[row]] && r.Processes == nil {
				r.Note("Dispatches of later passes that the first pass does not have are left out.")
			}
		}
		if g == nil || !isWanted(counters[row]) {
			continue
		}
		name := metric.Total(r.Text(counters[row]).Value)
		if value := values.Value(row); values.IsValid(row) && !math.IsNaN(value) {
			s := scan.Entry(g.Counters, name)
			s.Total, s.Count = s.Total+value, s.Count+1
		} else {
			g.explain(name, r.Text(reasons()[row]).Value)
		}
	}
}

type describedGPU struct {
	metric.GPU
	key string
}

// describeGPUs returns a function from a process's agent to its description.
func describeGPUs(r *scan.Reader) func(process, agent int64) *describedGPU {
	describe := func(a *arrowout.Agent) *describedGPU {
		gpu := metric.Describe(a, r.Target)
		return &describedGPU{gpu, fmt.Sprint(gpu)}
	}
	byAgent, unknown := map[scan.ID]*describedGPU{}, describe(&arrowout.Agent{})
	for _, a := range scan.Whole[arrowout.Agent](r) {
		if a.Type == "CPU" {
			continue
		}
		// Work that names no agent ran on a GPU like the process's others, if those are all alike.
		gpu, unnamed := describe(&a), scan.ID{a.Process, maybe.Null}
		byAgent[scan.ID{a.Process, int64(a.Agent)}], byAgent[unnamed] = gpu, cmp.Or(byAgent[unnamed], gpu)
		if byAgent[unnamed].key != gpu.key {
			byAgent[unnamed] = unknown
		}
	}
	return func(process, agent int64) *describedGPU { return cmp.Or(byAgent[scan.ID{process, agent}], unknown) }
}

// A measured is a group, with its mean dispatch.
type measured struct {
	groupKey
	*group
	mean metric.Dispatch
}

// each visits the groups: dispatches in their order, and kernels with the greatest time first.
func each(s scan.Scope, all groups, visit func(measured)) {
	keys := make([]groupKey, 0, len(all))
	for key := range all {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b groupKey) int {
		if order := cmp.Or(cmp.Compare(a.Process.Value, b.Process.Value), cmp.Compare(a.Dispatch.Value, b.Dispatch.Value)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(all[b].Durations.Sum, all[a].Durations.Sum), cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.GPU, b.GPU))
	})
	for _, key := range keys {
		g := all[key]
		m := measured{key, g, metric.Measure(g.GPU, g.seconds(), g.meanOf, g.Reasons)}
		m.note(s)
		visit(m)
	}
}

// seconds returns the duration of the mean dispatch, or NaN.
func (g *group) seconds() float64 { return float64(g.Durations.Sum) / float64(g.Durations.Timed) / 1e9 }

func (g *group) meanOf(counter string) float64 {
	if s := g.Counters[counter]; s != nil {
		return s.Total / float64(s.Count)
	}
	return math.NaN()
}

func (m measured) note(s scan.Scope) {
	switch {
	case m.group.GPU.Target == "":
		s.Note("The trace does not name its GPU, so most metrics are left out. Give it as the target, such as gfx942.")
	case !m.mean.Known():
		s.Note(fmt.Sprintf("The counters of %s are not known to this wavetap, so most metrics are left out.", m.group.GPU.Target))
	}
	if doubt := m.mean.Doubt(); doubt != "" {
		s.Note(doubt)
	}
	for _, c := range m.Counters {
		if c.Count%m.Durations.Count != 0 {
			s.Note("Some counters cover only some of a kernel's dispatches, and their means stand for all of them.")
		}
	}
}

func ratio(part, whole maybe.Float) maybe.Float {
	return maybe.If(part.Valid && whole.Value > 0, part.Value/whole.Value)
}
