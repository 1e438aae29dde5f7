package run

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"

	"wavetap/arrowout"
)

// Running is the state of a sample that was taken on a CPU.
const Running = "RUNNING"

// A Frame is the time that a function spent on a thread's stack.
type Frame struct {
	Name       string
	TID        int64
	Depth      int32
	Start, End int64
	Unfinished bool  // The probed call never returned, so it ends with its thread or process.
	Samples    int64 // For a sampled frame, the number of consecutive samples that had it.
}

// surveyHost widens the span to the records of host profiling, and to the operators.
func (p *Process) surveyHost() {
	for _, t := range p.Threads {
		if t.Start.Valid {
			p.widen(t.Start.Value, max(t.Start.Value, t.End.Value))
		}
	}
	for row := range wanted[arrowout.HostCall](p) {
		p.widen(row.Start, max(row.Start, row.End.Value))
	}
	for row := range wanted[arrowout.Operator](p) {
		p.widen(row.Start, max(row.Start, row.End.Value))
	}
	for row := range wanted[arrowout.Sample](p) {
		p.widen(row.Time, row.Time)
	}
	for row := range wanted[arrowout.Usage](p) {
		p.widen(row.Time, row.Time)
	}
	for row := range wanted[arrowout.Sensor](p) {
		p.widen(row.Time-row.Period, row.Time)
	}
}

// ThreadAt returns the thread that had a tid at some time, since Linux reuses tids. A thread that has no row,
// as happens when wavetap was killed, gets an index above all others.
func (p *Process) ThreadAt(tid, time int64) arrowout.Thread {
	if p.threads == nil {
		p.threads = map[int64][]arrowout.Thread{}
		byIndex := func(a, b arrowout.Thread) int { return cmp.Compare(a.Index, b.Index) }
		for _, t := range slices.SortedFunc(slices.Values(p.Threads), byIndex) {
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
			if !row.End.Valid {
				f.Unfinished, f.End = true, p.end(p.ThreadAt(f.TID, f.Start), f.Start)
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
			life.End = p.end(t, life.Start)
			if t.Index == 0 {
				life.Name = p.Name()
			}
			if t.Start.Valid && !yield(&life) {
				return
			}
		}
		for f := range p.HostCalls() {
			f.Depth++
			if !yield(f) {
				return
			}
		}
	}
}

// end returns when a thread ended, or else when its process did. The result is never before start.
func (p *Process) end(t arrowout.Thread, start int64) int64 {
	return max(start, cmp.Or(t.End.Value, p.Row.End.Value, p.End))
}

// A Level is a reading of the process's memory or CPU use, or of a GPU's sensor. It holds from its time until the next reading.
type Level struct {
	Gauge, Unit string
	Time, Value int64
}

// Bytes is the Unit of a Level of memory.
const Bytes = "bytes"

// Levels yields the readings in the tables usage and sensors. CPU use is measured between two readings, and has the time of the first.
func (p *Process) Levels() iter.Seq[Level] {
	return func(yield func(Level) bool) {
		var last arrowout.Usage
		for u := range wanted[arrowout.Usage](p) {
			levels := []Level{
				{"Resident memory", Bytes, u.Time, u.RSS}, {"Peak resident memory", Bytes, u.Time, u.PeakRSS},
				{"Virtual memory", Bytes, u.Time, u.Virtual},
			}
			if last.Time > 0 && u.Time > last.Time {
				share := float64(u.User+u.System-last.User-last.System) / float64(u.Time-last.Time)
				levels = append(levels, Level{"CPU use (% of a core)", "percent", last.Time, int64(math.Round(100 * share))})
			}
			for _, level := range levels {
				if !yield(level) {
					return
				}
			}
			last = *u
		}
		for s := range wanted[arrowout.Sensor](p) {
			for _, level := range sensorLevels(s) {
				if !yield(level) {
					return
				}
			}
		}
	}
}

func sensorLevels(s *arrowout.Sensor) (levels []Level) {
	for _, g := range []struct {
		name, unit string
		value      arrowout.Maybe[float64]
		scale      float64
	}{
		{"power (W)", "W", s.Power, 1}, {"clock (MHz)", "MHz", s.Clock, 1}, {"memory clock (MHz)", "MHz", s.MemoryClock, 1},
		{"temperature (C)", "C", cmp.Or(s.Temperature, s.EdgeTemperature), 1}, {"memory temperature (C)", "C", s.MemoryTemperature, 1},
		{"busy (%)", "percent", s.Busy, 100}, {"memory busy (%)", "percent", s.MemoryBusy, 100}, {"throttled (%)", "percent", s.Throttled, 100},
		{"memory used", Bytes, arrowout.Unless(!s.MemoryUsed.Valid, float64(s.MemoryUsed.Value)), 1},
	} {
		if g.value.Valid {
			levels = append(levels, Level{fmt.Sprintf("GPU %d %s", s.GPU, g.name), g.unit, s.Time - s.Period, int64(math.Round(g.value.Value * g.scale))})
		}
	}
	return levels
}
