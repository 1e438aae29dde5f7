package repeats

import (
	"cmp"
	"slices"

	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// judged is how many steps at the start decide what is warm-up.
const judged = 1024

// Warmup returns how many of a program's first steps are warm-up, given their durations. It ends where three steps
// in a row take at most one and a half times the median of the later half. No more than half can be warm-up.
func Warmup(durations []int64) int {
	if len(durations) < 3 {
		return 0
	}
	// The last step is shorter than the others by the wait for a next one.
	durations = durations[:min(len(durations)-1, judged)]
	later := slices.Sorted(slices.Values(durations[len(durations)/2:]))
	limit, warmup := later[len(later)/2]*3/2, 0
	for i := 0; i < min(warmup+3, (len(durations)+1)/2); i++ {
		if durations[i] > limit {
			warmup = i + 1
		}
	}
	return warmup
}

// A Steady is the steady state of one Loop: its steps after warm-up.
type Steady struct {
	*Loop
	scan.Interval       // From the start of the first step's kernels to the end of the last one's.
	Steps, Warmup int64 // Steps does not count those of warm-up.
	Busy          int64 // The time of its kernels.

	first     []Step // The steps that decide what is warm-up, until it is decided.
	decided   bool
	durations sample
}

// A sample keeps every 2^n-th value, with n as small as its size allows.
type sample struct {
	values      []int64
	seen, shift int64
}

func (s *sample) add(value int64) {
	const size = 1 << 14
	if len(s.values) == size {
		for i := range size / 2 {
			s.values[i] = s.values[2*i]
		}
		s.values, s.shift = s.values[:size/2], s.shift+1
	}
	if s.seen&(1<<s.shift-1) == 0 {
		s.values = append(s.values, value)
	}
	s.seen++
}

// Median returns the median duration of a step. Beyond 16,384 steps, it is that of an even sample.
func (s *Steady) Median() int64 {
	return slices.Sorted(slices.Values(s.durations.values))[len(s.durations.values)/2]
}

// SteadyStates returns those of the loops that have steps which begin in the query's window.
func SteadyStates(r *scan.Reader, t *timeline.Timeline) (states []*Steady) {
	all, s, windowOf := map[*Loop]*Steady{}, &Steady{}, r.WindowOf()
	loops := Find(t, func(loop *Loop, step *Step) {
		if s.Loop != loop {
			s = scan.Entry(all, loop)
			s.Loop = loop
		}
		if s.decided {
			s.add(step, windowOf)
			return
		}
		s.first = append(s.first, *step)
		if len(s.first) > judged {
			s.decide(windowOf)
		}
	})
	for _, loop := range loops {
		if s := all[loop]; s != nil {
			s.decide(windowOf)
			states = append(states, s)
		}
	}
	return slices.DeleteFunc(states, func(s *Steady) bool { return s.Steps == 0 })
}

func (s *Steady) decide(windowOf func(int64) scan.Interval) {
	durations := make([]int64, len(s.first))
	for i, step := range s.first {
		durations[i] = step.Duration
	}
	warmup := Warmup(durations)
	for i := range s.first {
		if i >= warmup {
			s.add(&s.first[i], windowOf)
		} else if windowOf == nil || windowOf(s.Process).Contains(s.first[i].Launched.Start) {
			s.Warmup++
		}
	}
	s.first, s.decided = nil, true
}

func (s *Steady) add(step *Step, windowOf func(int64) scan.Interval) {
	if windowOf != nil && !windowOf(s.Process).Contains(step.Launched.Start) {
		return
	}
	if s.Steps == 0 {
		s.Interval = step.Ran
	}
	s.Interval, s.Steps, s.Busy = s.Widened(step.Ran), s.Steps+1, s.Busy+step.Busy
	s.durations.add(step.Duration)
}

// FoundBy returns the value of the column found_by.
func (loop *Loop) FoundBy() string {
	if loop.Graphs {
		return "graphs"
	}
	return "kernels"
}

// SteadyState is the method of steady_state.
var SteadyState = scan.Staged(readSteadyRows, scan.Append[steadyRow], func(s scan.Scope, rows []steadyRow) []steadyRow {
	if len(rows) == 0 && s.Has("kernels") {
		s.Note(NothingRepeats)
	}
	slices.SortFunc(rows, func(a, b steadyRow) int { return cmp.Compare(a.Process, b.Process) })
	return rows
})

type steadyRow struct {
	Process  int64      `col:"process"`
	Start    int64      `col:"start" unit:"timestamp"`
	End      int64      `col:"end" unit:"timestamp"`
	Duration int64      `col:"duration" unit:"ns"`
	Steps    int64      `col:"steps"`
	Warmup   int64      `col:"warmup"`
	P50      int64      `col:"p50" unit:"ns"`
	Kernels  int64      `col:"kernels"`
	FoundBy  string     `col:"found_by"`
	First    maybe.Text `col:"name" unit:"kernel"`
}

func readSteadyRows(r *scan.Reader) (rows []steadyRow) {
	for _, s := range SteadyStates(r, timeline.Read(r)) {
		if s.Main {
			rows = append(rows, steadyRow{
				s.Process, s.Start, s.End, s.Length(), s.Steps, s.Warmup, s.Median(), s.Kernels, s.FoundBy(), r.Text(s.Kernel),
			})
		}
	}
	return rows
}
