package hangs

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

const null = maybe.Null

// state is a process at the end of the trace.
type state struct {
	row      arrowout.Process
	end      int64 // When it ended, or the trace did; null if that is not known.
	usesGPU  bool
	launched int64
	queues   map[int64]*queue // The engines' copies are under -1.
	threads  map[int64]*thread
}

type queue struct {
	head            *Row
	since, finished int64 // When the head was launched, and when the queue last finished something.
	unfinished      int64
}

type thread struct {
	Row
	entered        int64 // When its outermost open call began.
	sampled, lasts int64 // The time of its last sample, and the period of that.
	ranges         map[int64]string
}

type reader struct {
	*scan.Reader
	processes map[int64]*state
}

// Read returns the processes that used a GPU. Those that exited have only the work that they left unfinished.
func Read(from *scan.Reader) (all []Process) {
	r := reader{from, map[int64]*state{}}
	for _, row := range scan.Whole[arrowout.Process](from) {
		if r.Takes(row.Process) {
			r.processes[row.Process] = &state{row: row, end: maybe.OrNull(row.End), queues: map[int64]*queue{}, threads: map[int64]*thread{}}
		}
	}
	for _, a := range scan.Whole[arrowout.Agent](from) {
		r.with(a.Process, func(p *state) { p.usesGPU = true })
	}
	r.Lookup("pauses", func(b *scan.Batch) {
		process, cause, start := b.Ints("process"), b.Names("cause"), b.Ints("start")
		for _, row := range b.Rows {
			if r.Text(cause[row]).Value == arrowout.PauseUnwritten {
				r.with(process[row], func(p *state) { p.end = start[row] })
			}
		}
	})
	r.readWork("kernels", "name", Dispatch)
	r.readWork("copies", "direction", Copy)
	if slices.ContainsFunc(slices.Collect(maps.Values(r.processes)), (*state).cutShort) {
		r.readThreads()
	}
	for _, key := range slices.Sorted(maps.Keys(r.processes)) {
		if p := r.processes[key]; p.usesGPU {
			all = append(all, r.conclude(p))
		}
	}
	return all
}

func (r reader) with(process int64, change func(*state)) {
	if p := r.processes[process]; p != nil {
		change(p)
	}
}

// cutShort reports whether a recorded process was killed, or still ran. An import tells neither that nor a start.
func (p *state) cutShort() bool { return !p.row.ExitCode.Valid && p.row.Start.Valid }

func (r reader) texts(names []scan.Name) (texts []string) {
	for _, name := range names {
		texts = append(texts, r.Text(name).Value)
	}
	return texts
}

func (r reader) readWork(table, name, kind string) {
	r.Lookup(table, func(b *scan.Batch) {
		process, enqueue, end := b.Ints("process"), b.Ints("enqueue"), b.Ints("end")
		var queues, ids []int64
		if kind == Dispatch {
			queues, ids = b.Ints("queue"), b.Ints("dispatch_id")
		}
		var p *state
		var q *queue
		for i, row := range b.Rows {
			if before := b.Rows[max(i-1, 0)]; i == 0 || process[row] != process[before] || queues != nil && queues[row] != queues[before] {
				number := int64(-1)
				if queues != nil {
					number = queues[row]
				}
				if p = r.processes[process[row]]; p != nil {
					q = scan.Entry(p.queues, number)
				}
			}
			if p == nil {
				continue
			} else if ids != nil {
				p.launched = max(p.launched, ids[row])
			}
			if q.finished = max(q.finished, end[row]); end[row] != null || enqueue[row] == null {
				continue
			}
			if q.unfinished++; q.head == nil || enqueue[row] < q.since {
				q.since, q.head = enqueue[row], &Row{
					Kind: kind, TID: maybe.Of(b.Ints("tid")[row]), Name: r.Text(b.Names(name)[row]),
					Range: r.texts(b.Lists("range")(row)), Source: r.Text(b.Names("source")[row]),
				}
			}
		}
	})
}

// eachThread visits the rows of a table that are of a process which was cut short, and that have no end if the table has that.
func (r reader) eachThread(table string, visit func(b *scan.Batch) func(row int, t *thread)) {
	r.Lookup(table, func(b *scan.Batch) {
		if b.Has("end") {
			if b.Column("end").NullN() == 0 {
				return
			}
			end := b.Ints("end")
			b.Keep(func(row int) bool { return end[row] == null })
		}
		process, tid, one := b.Ints("process"), b.Ints("tid"), visit(b)
		for _, row := range b.Rows {
			if p := r.processes[process[row]]; p != nil && p.cutShort() {
				one(row, scan.Entry(p.threads, tid[row]))
			}
		}
	})
}

func (r reader) readThreads() {
	r.eachThread("api", func(b *scan.Batch) func(int, *thread) {
		process, name, start, source := b.Ints("process"), b.Names("name"), b.Ints("start"), b.Names("source")
		return func(row int, t *thread) {
			r.processes[process[row]].usesGPU = true // It may hang before it has found one.
			if t.entered == 0 || start[row] < t.entered {
				t.entered, t.Name, t.Source = start[row], r.Text(name[row]), r.Text(source[row])
			}
		}
	})
	r.eachThread("markers", func(b *scan.Batch) func(int, *thread) {
		name, kind, depth := b.Names("name"), b.Names("kind"), b.Ints("depth")
		return func(row int, t *thread) {
			if t.ranges == nil {
				t.ranges = map[int64]string{}
			}
			if r.Text(kind[row]).Value == "PUSH" {
				t.ranges[depth[row]] = r.Text(name[row]).Value
			}
		}
	})
	stacks := map[*thread][]scan.Name{}
	r.eachThread("samples", func(b *scan.Batch) func(int, *thread) {
		time, period, stack := b.Ints("time"), b.Ints("period"), b.Lists("stack")
		return func(row int, t *thread) {
			if time[row] > t.sampled {
				t.sampled, t.lasts, stacks[t] = time[row], period[row], append(stacks[t][:0], stack(row)...)
			}
		}
	})
	for t, stack := range stacks {
		t.Stack = r.texts(stack)
	}
}

func (r reader) conclude(p *state) Process {
	found := Process{Rank: maybe.If(p.row.Rank.Valid, int64(p.row.Rank.Value)), Launched: p.launched}
	add := func(row Row, since int64) {
		row.Rank, row.PID = found.Rank, maybe.If(p.row.PID.Valid, int64(p.row.PID.Value))
		row.Stalled = maybe.If(since != 0 && p.end != null, max(p.end-since, 0))
		found.Rows = append(found.Rows, row)
	}
	moved := int64(0) // When the process last finished something on a GPU.
	for _, number := range slices.Sorted(maps.Keys(p.queues)) {
		q := p.queues[number]
		if moved = max(moved, q.finished); q.head != nil {
			q.head.Queue, q.head.Waiting = maybe.If(number >= 0, number), arrowout.Some(q.unfinished-1)
			found.InCollective = found.InCollective || number >= 0 && r.Category(q.head.Name) == category.Communication
			add(*q.head, max(q.since, q.finished))
		}
	}
	inCallFirst := func(a, b int64) int {
		return cmp.Or(cmp.Compare(min(p.threads[b].entered, 1), min(p.threads[a].entered, 1)), cmp.Compare(a, b))
	}
	for _, tid := range slices.SortedFunc(maps.Keys(p.threads), inCallFirst) {
		t := p.threads[tid]
		// A sample tells nothing of a call that began after it, or of a thread that may have ended since.
		if t.sampled < t.entered || t.entered == 0 && p.end != null && p.end-t.sampled > 3*t.lasts+int64(least) {
			t.Stack = nil
		}
		for _, depth := range slices.Sorted(maps.Keys(t.ranges)) {
			t.Range = append(t.Range, t.ranges[depth])
		}
		if t.Kind, t.TID = Thread, arrowout.Some(tid); t.entered != 0 {
			add(t.Row, max(t.entered, moved))
		} else if t.Stack != nil {
			t.Name = arrowout.Some(t.Stack[len(t.Stack)-1])
			add(t.Row, 0)
		} else if t.Range != nil {
			add(t.Row, 0)
		}
	}
	return found
}
