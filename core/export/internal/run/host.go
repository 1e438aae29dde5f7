package run

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"wavetap/arrowout"
)

// HostTables are the tables of host profiling.
var HostTables = []string{"host_calls", "call_tree", "samples", "usage"}

// Running is the state of a sample that was taken on a CPU.
const Running = "RUNNING"

// A Frame is a function's stay on a thread's stack.
type Frame struct {
	Name       string
	TID        int64
	Depth      int32
	Start, End int64
	Unfinished bool  // Of a timed one: it was never left, and ends with its thread or process.
	Samples    int64 // Of a sampled one: how many in a row had it.
}

// surveyHost widens the span to the records of host profiling.
func (p *Process) surveyHost() {
	for _, t := range p.Threads {
		if t.Start.Valid {
			p.span(t.Start.Value, max(t.Start.Value, t.End.Value))
		}
	}
	for row := range wanted[arrowout.HostCall](p) {
		p.span(row.Start, max(row.Start, row.End.Value))
	}
	for row := range wanted[arrowout.Sample](p) {
		p.span(row.Time, row.Time)
	}
	for row := range wanted[arrowout.Usage](p) {
		p.span(row.Time, row.Time)
	}
}

// ThreadAt returns the thread that had a tid at some time, since Linux reuses them. One that the trace has
// no row for, as when wavetap was killed, gets an index above the others'.
func (p *Process) ThreadAt(tid, time int64) arrowout.Thread {
	if p.threads == nil {
		p.threads = map[int64][]arrowout.Thread{}
		for _, t := range slices.SortedFunc(slices.Values(p.Threads), func(a, b arrowout.Thread) int { return cmp.Compare(a.Index, b.Index) }) {
			p.threads[int64(t.TID)], p.lastThread = append(p.threads[int64(t.TID)], t), t.Index
		}
	}
	if p.threads[tid] == nil {
		unknown := arrowout.Thread{TID: int32(tid)}
		if tid != p.PID() {
			p.lastThread++
			unknown.Index = p.lastThread
		}
		p.threads[tid] = []arrowout.Thread{unknown}
	}
	holders := p.threads[tid]
	return holders[sort.Search(len(holders)-1, func(i int) bool { return holders[i+1].Start.Value > time })]
}

// CallTree yields the nodes of the call tree, each after its parent.
func (p *Process) CallTree() iter.Seq[*arrowout.CallNode] { return wanted[arrowout.CallNode](p) }

// Samples yields the samples. Each has at least one frame.
func (p *Process) Samples() iter.Seq[*arrowout.Sample] {
	return func(yield func(*arrowout.Sample) bool) {
		for s := range wanted[arrowout.Sample](p) {
			if len(s.Stack) == 0 {
				s.Stack = []string{"[unknown]"}
			}
			if !yield(s) {
				return
			}
		}
	}
}

// HostCalls yields the probed calls.
func (p *Process) HostCalls() iter.Seq[*Frame] {
	return func(yield func(*Frame) bool) {
		var f Frame
		for row := range wanted[arrowout.HostCall](p) {
			f = Frame{Name: row.Name, TID: int64(row.TID), Depth: row.Depth, Start: row.Start, End: row.End.Value}
			if f.Unfinished = !row.End.Valid; f.Unfinished {
				f.End = p.end(p.ThreadAt(f.TID, f.Start), f.Start)
			}
			if !yield(&f) {
				return
			}
		}
	}
}

// TimedFrames yields the life of each thread that was profiled, named as in the call tree, and then the probed calls.
func (p *Process) TimedFrames() iter.Seq[*Frame] {
	return func(yield func(*Frame) bool) {
		for _, t := range p.Threads {
			life := Frame{Name: "start_thread", TID: int64(t.TID), Start: t.Start.Value, Unfinished: !t.End.Valid}
			if life.End = p.end(t, life.Start); t.Index == 0 {
				life.Name = p.Name()
			}
			if t.Start.Valid && !yield(&life) {
				return
			}
		}
		for f := range p.HostCalls() {
			if f.Depth++; !yield(f) {
				return
			}
		}
	}
}

// end returns when a thread ended, or else its process, and no time before start.
func (p *Process) end(t arrowout.Thread, start int64) int64 {
	return max(start, cmp.Or(t.End.Value, p.Row.End.Value, p.End))
}

// A Level is what a gauge of the process's memory or CPU use shows from some time on.
type Level struct {
	Gauge       string
	Bytes       bool
	Time, Value int64
}

// Levels yields the readings of usage. CPU use is that between two readings, and is given at the first.
func (p *Process) Levels() iter.Seq[Level] {
	return func(yield func(Level) bool) {
		var last arrowout.Usage
		for u := range wanted[arrowout.Usage](p) {
			levels := []Level{
				{"Resident memory", true, u.Time, u.RSS}, {"Peak resident memory", true, u.Time, u.PeakRSS},
				{"Virtual memory", true, u.Time, u.Virtual},
			}
			if last.Time > 0 && u.Time > last.Time {
				share := float64(u.User+u.System-last.User-last.System) / float64(u.Time-last.Time)
				levels = append(levels, Level{"CPU use (% of a core)", false, last.Time, int64(math.Round(100 * share))})
			}
			for _, level := range levels {
				if !yield(level) {
					return
				}
			}
			last = *u
		}
	}
}
