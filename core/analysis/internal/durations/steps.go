package durations

import (
	"cmp"
	"fmt"
	"slices"

	"wavetap/core/analysis/internal/energy"
	"wavetap/core/analysis/internal/repeats"
	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/settings/filter"
)

// Steps is the method of steps.
var Steps = scan.Staged(stepsInWindow, mergeSteps, func(s scan.Scope, found foundSteps) []stepRow {
	if !found.Any && found.Missing != "" {
		s.Note(found.Missing)
	}
	return found.Rows
})

type stepRow struct {
	Process    int64       `col:"process"`
	TID        maybe.Int   `col:"tid"`
	Step       int64       `col:"step"`
	Name       maybe.Text  `col:"name"`
	Start      int64       `col:"start" unit:"timestamp"`
	Duration   maybe.Int   `col:"duration" unit:"ns"`
	Kernels    maybe.Int   `col:"kernels"`
	KernelTime maybe.Int   `col:"kernel_time" unit:"ns"`
	Copies     maybe.Int   `col:"copies"`
	CopyTime   maybe.Int   `col:"copy_time" unit:"ns"`
	GPUStart   maybe.Int   `col:"gpu_start" unit:"timestamp"`
	GPUEnd     maybe.Int   `col:"gpu_end" unit:"timestamp"`
	Untimed    int64       `col:"untimed"`
	Warmup     bool        `col:"warmup"`
	FoundBy    string      `col:"found_by"`
	Energy     maybe.Float `col:"energy" unit:"J"`
}

type foundSteps struct {
	Rows    []stepRow
	Any     bool   // The trace has steps, though perhaps not in the window.
	Missing string // What to say if it has none.
}

func mergeSteps(into *foundSteps, from foundSteps) {
	into.Rows, into.Any, into.Missing = append(into.Rows, from.Rows...), into.Any || from.Any, max(into.Missing, from.Missing)
}

// stepsInWindow gives each step the number that it has in the whole trace.
func stepsInWindow(r *scan.Reader) foundSteps {
	found := readSteps(r)
	found.Rows = slices.DeleteFunc(found.Rows, func(row stepRow) bool { return !r.Window(row.Process).Contains(row.Start) })
	return found
}

// byKernels is the value of Query.By that asks for the steps in the sequence of kernels, though the trace has ranges.
const byKernels = "kernels"

// readSteps returns the steps of the whole trace, whatever the window.
func readSteps(r *scan.Reader) (found foundSteps) {
	if r.By != "" && r.Pattern != "" {
		r.Err = fmt.Errorf("%w: steps are either the ranges that match %q, or are found by %q; give only one", scan.ErrQuery, r.Pattern, r.By)
	}
	r.IgnoringWindow(func() {
		switch {
		case r.By == "" && (r.Pattern != "" || hasRanges(r) || !r.Has("kernels")):
			found.Rows = stepsOf(r, r.MatchingRanges(), "ranges")
		case r.By == "" || r.By == byKernels:
			found.Rows, found.Missing = repeatedSteps(r), repeats.NothingRepeats
		default:
			found.Rows = stepsByCall(r)
			found.Missing = fmt.Sprintf("No call or probed function matches %q; `wavetap show` lists them with --calls and --functions.", r.By)
		}
	})
	markWarmup(found.Rows)
	found.Any = found.Rows != nil
	return found
}

// hasRanges reports whether any process has a marker range. A piece of a trace takes any marker for one.
func hasRanges(r *scan.Reader) bool {
	found := r.Tables != nil && r.Has("markers")
	r.ScanAll("markers", func(b *scan.Batch) {
		b.DropMarks()
		found = found || len(b.Rows) > 0
	})
	return found
}

// stepsOf returns a row for each range, with the work that was launched in it.
func stepsOf(r *scan.Reader, ranges *scan.Ranges, foundBy string) (rows []stepRow) {
	itself := func(i int) int { return i }
	kernels := workByRange(r, "kernels", ranges, len(ranges.All), itself)
	copies := workByRange(r, "copies", ranges, len(ranges.All), itself)
	energyOf := energy.Of(r)
	for i, one := range ranges.All {
		k, c := &kernels[i], &copies[i]
		span, timed := k.span.Widened(c.span), k.timed() || c.timed()
		if !c.timed() {
			span = k.span
		} else if !k.timed() {
			span = c.span
		}
		var step int64
		if i > 0 && rows[i-1].Process == one.Process {
			step = rows[i-1].Step + 1
		}
		rows = append(rows, stepRow{
			one.Process, maybe.Of(one.TID), step, r.Text(one.Name), one.Start, maybe.Of(one.Duration()), k.count(), k.time(),
			c.count(), c.time(), maybe.If(timed, span.Start), maybe.If(timed, span.End), k.Untimed + c.Untimed, false, foundBy, maybe.Float{},
		})
		if energyOf != nil && timed {
			rows[i].Energy = energyOf(one.Process, span)
		}
	}
	return rows
}

func repeatedSteps(r *scan.Reader) []stepRow {
	var all []scan.Range
	name, durations, foundBy := r.Intern("step"), map[int64][]int64{}, map[int64]string{}
	repeats.Find(timeline.Read(r), func(loop *repeats.Loop, step *repeats.Step) {
		if loop.Main {
			all = append(all, scan.Range{Process: loop.Process, TID: null, Interval: step.Launched, Name: name, AllThreads: true})
			durations[loop.Process], foundBy[loop.Process] = append(durations[loop.Process], step.Duration), loop.FoundBy()
		}
	})
	ranges := scan.NewRanges(all)
	ranges.ByStart = true
	rows := stepsOf(r, ranges, "")
	for i, row := range rows {
		rows[i].Duration, rows[i].FoundBy = maybe.Of(durations[row.Process][row.Step]), foundBy[row.Process]
	}
	return rows
}

// stepsByCall makes a step of each outermost call of a probed function that matches Query.By. If there is none, a
// step lasts from one matching call of the API to the next. A call that waits for the GPU ends a step, and any other begins one.
func stepsByCall(r *scan.Reader) []stepRow {
	pattern, err := filter.Compile(r.By)
	if pattern.Regexp == nil {
		r.Err = fmt.Errorf("%w: %w", scan.ErrQuery, err)
		return nil
	}
	matches := r.Memoized(func(name maybe.Text) bool { return pattern.MatchString(name.Value) })
	if calls := outermostCalls(r, "host_calls", matches); calls != nil {
		return stepsOf(r, r.IndexRanges(calls), "function")
	}
	calls := outermostCalls(r, "api", matches)
	firstLaunch := firstLaunches(r)
	steps, ends := slices.Clone(calls), r.Memoized(func(name maybe.Text) bool { return timeline.Waits(name.Value) })
	for i, call := range calls {
		step := &steps[i]
		step.AllThreads = true
		switch {
		case ends(call.Name) && i > 0 && calls[i-1].Process == call.Process:
			step.Start = min(calls[i-1].End, call.Start)
		case ends(call.Name):
			step.Start = min(cmp.Or(firstLaunch[call.Process], call.Start), call.Start)
		case i+1 < len(calls) && calls[i+1].Process == call.Process:
			step.End = calls[i+1].Start
		default:
			step.End = scan.Never
		}
	}
	rows := stepsOf(r, scan.NewRanges(steps), "call")
	for i, row := range rows {
		if !row.Duration.Valid && row.GPUEnd.Valid { // The last step lasts until its work ends.
			rows[i].Duration = maybe.Of(max(row.GPUEnd.Value-row.Start, 0))
		}
	}
	return rows
}

// firstLaunches returns when each process first launched a kernel.
func firstLaunches(r *scan.Reader) map[int64]int64 {
	first := map[int64]int64{}
	r.Scan("kernels", func(b *scan.Batch) {
		launches := r.Launches(b)
		for _, row := range b.Rows {
			if l := launches(row); l.Time != null && l.Time < cmp.Or(first[l.Process], scan.Never) {
				first[l.Process] = l.Time
			}
		}
	})
	return first
}

// outermostCalls returns, in order, the calls that match and lie in no other such call of their thread.
func outermostCalls(r *scan.Reader, table string, matches func(scan.Name) bool) (calls []scan.Range) {
	r.Scan(table, func(b *scan.Batch) {
		process, tid, names, start, end := b.Ints("process"), b.Ints("tid"), b.Names("name"), b.Ints("start"), b.Ints("end")
		for _, row := range b.Rows {
			if matches(names[row]) && start[row] != null {
				during := scan.UntilEnd(start[row], end[row])
				calls = append(calls, scan.Range{Process: process[row], TID: tid[row], Interval: during, Name: names[row], AllThreads: r.AnyThread})
			}
		}
	})
	slices.SortStableFunc(calls, scan.Range.Compare)
	busyUntil := map[scan.ID]int64{}
	return slices.DeleteFunc(calls, func(c scan.Range) bool {
		until, seen := busyUntil[scan.ID{c.Process, c.TID}]
		if seen && c.Start < until {
			return true
		}
		busyUntil[scan.ID{c.Process, c.TID}] = c.End
		return false
	})
}

// markWarmup judges the steps of each process and name by themselves.
func markWarmup(rows []stepRow) {
	series := map[processKey][]int{}
	for i, row := range rows {
		key := processKey{Process: row.Process, Name: row.Name}
		series[key] = append(series[key], i)
	}
	for _, indices := range series {
		durations := make([]int64, len(indices))
		for n, i := range indices {
			durations[n] = rows[i].Duration.Value
		}
		for _, i := range indices[:repeats.Warmup(durations)] {
			rows[i].Warmup = true
		}
	}
}
