// Package hostprofile adds up the host's probed calls, stack samples and resource usage, in memory that does
// not grow with their number.
package hostprofile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// The methods of top_functions, top_samples and host_usage.
var (
	Functions = scan.Keyed(func(r *scan.Reader) map[maybe.Text]*functionRow {
		return Read(r, "call_tree").functionsByName()
	}, (*functionRow).merge, topFunctions)
	Samples = scan.Keyed(func(r *scan.Reader) map[maybe.Text]*sampleRow {
		return Read(r, "samples").samplesByName()
	}, (*sampleRow).merge, topSamples)
	Usage = scan.Listed(func(r *scan.Reader) []usageRow { return Read(r, "usage").usageRows() }, compareUsage)
)

type functionRow struct {
	Name  maybe.Text  `col:"name"`
	Count int64       `col:"count"`
	Total int64       `col:"total" unit:"ns"`
	Self  int64       `col:"self" unit:"ns"`
	Share maybe.Float `col:"share" unit:"fraction"`
}

type sampleRow struct {
	Name    maybe.Text  `col:"name"`
	Samples int64       `col:"samples"`
	Total   int64       `col:"total" unit:"ns"`
	Self    int64       `col:"self" unit:"ns"`
	Running int64       `col:"running" unit:"ns"`
	Share   maybe.Float `col:"share" unit:"fraction"`
}

type usageRow struct {
	Process int64 `col:"process"`
	PeakRSS int64 `col:"peak_rss" unit:"bytes"`
	User    int64 `col:"user_time" unit:"ns"`
	System  int64 `col:"system_time" unit:"ns"`
}

// A Profile holds the totals of the batches that were added to it, so it can follow a run in progress.
type Profile struct {
	Probed bool // The call tree has more than the program and its threads, which need no probes.

	names      *scan.Names
	batches    map[string]*scan.Batch // By table.
	functions  []functionRow          // By name.
	paths      map[int64]*[]frame     // For each process, the path from the root to its latest node.
	samples    []sampleRow            // By name.
	lastSample []int64                // By name: the latest sample that had it, so that recursion counts once.
	sample     int64
	usage      map[int64]usageRow
	earlier    map[int64]usageRow // The usage before the window.
}

type frame struct {
	name   scan.Name
	thread int64
}

// New returns an empty Profile.
func New(names *scan.Names) *Profile {
	return &Profile{names: names, batches: map[string]*scan.Batch{}, paths: map[int64]*[]frame{}, usage: map[int64]usageRow{}}
}

var adders = map[string]func(*Profile, *scan.Batch){
	"call_tree": (*Profile).addNodes, "samples": (*Profile).addSamples, "usage": (*Profile).addUsage,
}

// Read returns the Profile of some of the tables call_tree, samples and usage.
func Read(r *scan.Reader, tables ...string) *Profile {
	p := New(&r.Names)
	if windowOf := r.WindowOf(); windowOf != nil && slices.Contains(tables, "usage") {
		r.Lookup("usage", func(b *scan.Batch) {
			process, time := b.Ints("process"), b.Ints("time")
			b.Keep(func(row int) bool { return time[row] < windowOf(process[row]).Start })
			p.addUsage(b)
		})
		p.earlier, p.usage = p.usage, map[int64]usageRow{}
	}
	for _, table := range tables {
		r.Scan(table, func(b *scan.Batch) { adders[table](p, b) })
	}
	return p
}

// Add counts a record batch of call_tree, samples or usage, without the rows of some processes.
func (p *Profile) Add(table string, record arrow.Record, skipped map[int64]bool) {
	if p.batches[table] == nil {
		p.batches[table] = p.names.NewBatch()
	}
	b := p.batches[table]
	b.Load(record)
	process := b.Ints("process")
	b.Keep(func(row int) bool { return !skipped[process[row]] })
	adders[table](p, b)
}

// Top returns the first rows of the answer about one of those tables, and the number of the others.
func (p *Profile) Top(table string, limit int) (rows arrow.Record, omitted int) {
	r := &scan.Reader{Query: scan.Query{Limit: limit}}
	switch table {
	case "call_tree":
		rows = scan.Record(scan.Limited(r, topFunctions(r, p.functionsByName())))
	case "samples":
		rows = scan.Record(scan.Limited(r, topSamples(r, p.samplesByName())))
	default:
		rows = scan.Record(scan.Limited(r, p.usageRows()))
	}
	return rows, r.Omitted
}

func (p *Profile) addNodes(b *scan.Batch) {
	process, thread, depth, names := b.Ints("process"), b.Ints("thread_index"), b.Ints("depth"), b.Names("name")
	count, total, self := b.Ints("count"), b.Ints("total"), b.Ints("self")
	create, start := p.names.Intern("pthread_create"), p.names.Intern("start_thread")
	for _, row := range b.Rows {
		path, node, f := scan.Entry(p.paths, process[row]), frame{names[row], thread[row]}, scan.At(&p.functions, names[row])
		*path = (*path)[:min(max(depth[row], 0), int64(len(*path)))]
		f.Count, f.Self = f.Count+count[row], f.Self+self[row]
		if !slices.Contains(*path, node) { // A recursive call's time is already in its caller's.
			f.Total += total[row]
		}
		*path = append(*path, node)
		p.Probed = p.Probed || depth[row] > 0 && node.name != create && node.name != start
	}
}

func (p *Profile) functionsByName() map[maybe.Text]*functionRow {
	return scan.ByText(p.names, p.functions, func(f *functionRow) bool { return *f != functionRow{} })
}

func (f *functionRow) merge(from *functionRow) {
	f.Count, f.Total, f.Self = f.Count+from.Count, f.Total+from.Total, f.Self+from.Self
}

func topFunctions(s scan.Scope, functions map[maybe.Text]*functionRow) (rows []functionRow) {
	var all functionRow
	for _, f := range functions {
		all.merge(f)
	}
	for name, f := range functions {
		if f.Count > 0 && s.Matches(name) {
			rows = append(rows, functionRow{name, f.Count, f.Total, f.Self, maybe.Ratio(maybe.Of(f.Self), maybe.Of(all.Self))})
		}
	}
	slices.SortFunc(rows, func(a, b functionRow) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(a.Name.Value, b.Name.Value))
	})
	return rows
}

func (p *Profile) addSamples(b *scan.Batch) {
	period, state, stacks, running := b.Ints("period"), b.Names("state"), b.Lists("stack"), p.names.Intern("RUNNING")
	for _, row := range b.Rows {
		p.sample++
		stack := stacks(row)
		if len(stack) == 0 {
			stack = []scan.Name{scan.NoName}
		}
		for _, n := range stack {
			if f, last := scan.At(&p.samples, n), scan.At(&p.lastSample, n); *last != p.sample {
				*last, f.Samples, f.Total = p.sample, f.Samples+1, f.Total+period[row]
			}
		}
		innermost := &p.samples[stack[len(stack)-1]]
		innermost.Self += period[row]
		if state[row] == running {
			innermost.Running += period[row]
		}
	}
}

func (p *Profile) samplesByName() map[maybe.Text]*sampleRow {
	return scan.ByText(p.names, p.samples, func(f *sampleRow) bool { return f.Samples > 0 })
}

func (f *sampleRow) merge(from *sampleRow) {
	f.Samples, f.Total, f.Self, f.Running = f.Samples+from.Samples, f.Total+from.Total, f.Self+from.Self, f.Running+from.Running
}

func topSamples(s scan.Scope, functions map[maybe.Text]*sampleRow) (rows []sampleRow) {
	var all sampleRow
	for _, f := range functions {
		all.merge(f)
	}
	for name, f := range functions {
		if s.Matches(name) {
			share := maybe.Ratio(maybe.Of(f.Running), maybe.Of(all.Running))
			rows = append(rows, sampleRow{name, f.Samples, f.Total, f.Self, f.Running, share})
		}
	}
	slices.SortFunc(rows, func(a, b sampleRow) int {
		return cmp.Or(cmp.Compare(b.Running, a.Running), cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total),
			cmp.Compare(a.Name.Value, b.Name.Value))
	})
	return rows
}

func (p *Profile) addUsage(b *scan.Batch) {
	process, user, system := b.Ints("process"), b.Ints("user_time"), b.Ints("system_time")
	resident, peak := b.Ints("rss"), b.Ints("peak_rss")
	for _, row := range b.Rows {
		u, earlier, most := p.usage[process[row]], p.earlier[process[row]], peak[row]
		if most <= earlier.PeakRSS { // That peak was before the window.
			most = resident[row]
		}
		p.usage[process[row]] = usageRow{
			process[row], max(u.PeakRSS, most), max(u.User, user[row]-earlier.User), max(u.System, system[row]-earlier.System),
		}
	}
}

func (p *Profile) usageRows() []usageRow {
	return slices.SortedFunc(maps.Values(p.usage), compareUsage)
}

func compareUsage(a, b usageRow) int {
	return cmp.Or(cmp.Compare(b.User+b.System, a.User+a.System), cmp.Compare(a.Process, b.Process))
}
