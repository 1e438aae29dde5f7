package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

type functionRow struct {
	Name  text   `col:"name"`
	Count int64  `col:"count"`
	Total int64  `col:"total" unit:"ns"`
	Self  int64  `col:"self" unit:"ns"`
	Share number `col:"share" unit:"fraction"`
}

type sampleRow struct {
	Name    text   `col:"name"`
	Samples int64  `col:"samples"`
	Total   int64  `col:"total" unit:"ns"`
	Self    int64  `col:"self" unit:"ns"`
	Running int64  `col:"running" unit:"ns"`
	Share   number `col:"share" unit:"fraction"`
}

type usageRow struct {
	Process int64 `col:"process"`
	PeakRSS int64 `col:"peak_rss" unit:"bytes"`
	User    int64 `col:"user_time" unit:"ns"`
	System  int64 `col:"system_time" unit:"ns"`
}

type frame struct {
	name   name
	thread int64
}

type functionTally struct {
	byName []functionRow
	paths  map[int64]*[]frame // Of each process, from the root to its last node.
}

func newFunctionTally() *functionTally { return &functionTally{paths: map[int64]*[]frame{}} }

func (t *functionTally) add(b *batch) {
	process, thread, depth, names := b.ints("process"), b.ints("thread_index"), b.ints("depth"), b.names("name")
	count, total, self := b.ints("count"), b.ints("total"), b.ints("self")
	for _, row := range b.rows {
		path, node, f := entry(t.paths, process[row]), frame{names[row], thread[row]}, at(&t.byName, names[row])
		*path = (*path)[:min(max(depth[row], 0), int64(len(*path)))]
		if f.Count, f.Self = f.Count+count[row], f.Self+self[row]; !slices.Contains(*path, node) {
			f.Total += total[row] // A recursive call's time is in its caller's.
		}
		*path = append(*path, node)
	}
}

func (t *functionTally) rows(s *study) arrow.Record { return topFunctions(s, byText(s, t.byName)) }

// byText returns the rows that are not zero.
func byText[Row comparable](s *study, byName []Row) map[text]*Row {
	var zero Row
	rows := map[text]*Row{}
	for n, row := range byName {
		if row != zero {
			rows[s.text(name(n))] = &row
		}
	}
	return rows
}

func readFunctions(s *study) map[text]*functionRow {
	t := newFunctionTally()
	s.scan("call_tree", t.add)
	return byText(s, t.byName)
}

func (f *functionRow) merge(from *functionRow) {
	f.Count, f.Total, f.Self = f.Count+from.Count, f.Total+from.Total, f.Self+from.Self
}

func topFunctions(s *study, functions map[text]*functionRow) arrow.Record {
	var rows []functionRow
	var whole int64
	for label, f := range functions {
		if whole += f.Self; f.Count > 0 && s.matches(s.nameOf(label)) {
			f.Name = label
			rows = append(rows, *f)
		}
	}
	for i := range rows {
		rows[i].Share = ratio(maybe(rows[i].Self), maybe(whole))
	}
	slices.SortFunc(rows, func(a, b functionRow) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(a.Name.Value, b.Name.Value))
	})
	return result(s, rows)
}

type sampleTally struct {
	byName []sampleRow
	last   []int64 // By name: the last sample that had it, which recursion must not count again.
	serial int64
}

func (t *sampleTally) add(b *batch) {
	period, state, stacks, running := b.ints("period"), b.names("state"), b.lists("stack"), b.table.intern("RUNNING")
	for _, row := range b.rows {
		stack := stacks(row)
		if t.serial++; len(stack) == 0 {
			stack = []name{noName}
		}
		for _, n := range stack {
			if f, last := at(&t.byName, n), at(&t.last, n); *last != t.serial {
				*last, f.Samples, f.Total = t.serial, f.Samples+1, f.Total+period[row]
			}
		}
		innermost := &t.byName[stack[len(stack)-1]]
		if innermost.Self += period[row]; state[row] == running {
			innermost.Running += period[row]
		}
	}
}

func (t *sampleTally) rows(s *study) arrow.Record { return topSamples(s, byText(s, t.byName)) }

func readSamples(s *study) map[text]*sampleRow {
	var t sampleTally
	s.scan("samples", t.add)
	return byText(s, t.byName)
}

func (f *sampleRow) merge(from *sampleRow) {
	f.Samples, f.Total, f.Self, f.Running = f.Samples+from.Samples, f.Total+from.Total, f.Self+from.Self, f.Running+from.Running
}

func topSamples(s *study, functions map[text]*sampleRow) arrow.Record {
	var rows []sampleRow
	var running int64
	for label, f := range functions {
		if running += f.Running; s.matches(s.nameOf(label)) {
			f.Name = label
			rows = append(rows, *f)
		}
	}
	for i := range rows {
		rows[i].Share = ratio(maybe(rows[i].Running), maybe(running))
	}
	slices.SortFunc(rows, func(a, b sampleRow) int {
		return cmp.Or(cmp.Compare(b.Running, a.Running), cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total),
			cmp.Compare(a.Name.Value, b.Name.Value))
	})
	return result(s, rows)
}

type usageTally map[int64]usageRow

func (t usageTally) add(b *batch) {
	process, peak, user, system := b.ints("process"), b.ints("peak_rss"), b.ints("user_time"), b.ints("system_time")
	for _, row := range b.rows {
		u := t[process[row]]
		t[process[row]] = usageRow{process[row], max(u.PeakRSS, peak[row]), max(u.User, user[row]), max(u.System, system[row])}
	}
}

func (t usageTally) rows(s *study) arrow.Record {
	return result(s, slices.SortedFunc(maps.Values(t), compareUsage))
}

func readUsage(s *study) []usageRow {
	t := usageTally{}
	s.scan("usage", t.add)
	return slices.Collect(maps.Values(t))
}

func compareUsage(a, b usageRow) int {
	return cmp.Or(cmp.Compare(b.User+b.System, a.User+a.System), cmp.Compare(a.Process, b.Process))
}
