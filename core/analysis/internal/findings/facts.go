package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/analysis/internal/hangs"
	"wavetap/core/analysis/internal/occupancy"
	"wavetap/core/analysis/internal/repeats"
	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// Facts is what the findings are made from. Its size follows the number of GPUs and of kernels' names.
type Facts struct {
	Trace    string
	Emulated bool
	Midway   bool // The trace begins in the middle of a run, so it shows no start-up.
	Has      [needs]bool

	Chosen []string // The flags of the query's own window, which is then examined in place of the steady state.
	Zero   map[maybe.Text]*Origin
	Loops  []Loop
	GPUs   []*GPU
	Ends   []hangs.Process

	Kernels        map[maybe.Text]*kernelUse
	Configurations map[occupancy.Configuration]*occupancy.Use
	Counted        []efficiency.Kernel
}

// An Origin is the first event on a clock.
type Origin struct{ Time maybe.Int }

func (o *Origin) merge(from *Origin) {
	if !o.Time.Valid || from.Time.Valid && from.Time.Value < o.Time.Value {
		*o = *from
	}
}

// A Loop is the steady state of a process on a GPU.
type Loop struct {
	scan.Interval
	Process                        int64
	Clock                          maybe.Text
	Steps, Warmup, Median, Kernels int64
	Graphs                         bool
	Marked                         int64 // How many steps torch.profiler marked.
}

func read(r *scan.Reader) Facts {
	f := Facts{Trace: r.Trace.Name, Emulated: r.Trace.Emulated(), Zero: map[maybe.Text]*Origin{}}
	t := timeline.Read(r)
	t.OperatorAt = r.OperatorsAt()
	var steady []*repeats.Steady
	var marked map[int64]int64
	if r.Windowed() {
		f.Chosen = windowFlags(r.Start, r.End)
	} else if r.Range == "" {
		steady, marked = repeats.SteadyStates(r, t), profilerSteps(r)
	}
	for _, s := range steady {
		clock := r.ClockOf(r.Passes.Hosts[s.Process])
		f.Loops = append(f.Loops, Loop{s.Interval, s.Process, clock, s.Steps, s.Warmup, s.Median(), s.Kernels, s.Graphs, marked[s.Process]})
	}
	if r.Range != "" {
		f.Chosen = append(f.Chosen, "--range", r.Range)
	}
	if steady != nil || r.Tables != nil {
		for clock, axis := range r.Axes() {
			f.Zero[clock] = &Origin{axis.First}
		}
	}
	r.Lookup("pauses", func(b *scan.Batch) {
		causes := b.Names("cause")
		for _, row := range b.Rows {
			cause := r.Text(causes[row]).Value
			f.Midway = f.Midway || cause == arrowout.PauseWindow || cause == arrowout.PauseDiscarded
		}
	})
	f.readGPUs(r, t, steady)
	f.readKernels(r)
	if !r.Windowed() && r.Range == "" {
		f.Ends = hangs.Read(r)
	}
	return f
}

// profilerSteps counts the ranges of torch.profiler's steps in each process.
func profilerSteps(r *scan.Reader) map[int64]int64 {
	counts := map[int64]int64{}
	if r.Has("operators") {
		r.Lookup("markers", func(b *scan.Batch) {
			process, names := b.Ints("process"), b.Names("name")
			for _, row := range b.Rows {
				if strings.HasPrefix(r.Text(names[row]).Value, "ProfilerStep#") {
					counts[process[row]]++
				}
			}
		})
	}
	return counts
}

func (f *Facts) merge(from Facts) {
	f.Trace, f.Emulated, f.Chosen = cmp.Or(f.Trace, from.Trace), f.Emulated || from.Emulated, slices.Clone(from.Chosen)
	for n := range f.Has {
		f.Has[n] = f.Has[n] || from.Has[n]
	}
	f.Loops, f.GPUs, f.Counted = append(f.Loops, from.Loops...), append(f.GPUs, from.GPUs...), append(f.Counted, from.Counted...)
	f.Ends, f.Midway = append(f.Ends, from.Ends...), f.Midway || from.Midway
	scan.MergeEach(&f.Zero, from.Zero, (*Origin).merge)
	scan.MergeEach(&f.Kernels, from.Kernels, (*kernelUse).merge)
	scan.MergeEach(&f.Configurations, from.Configurations, (*occupancy.Use).Merge)
}

// steady returns the time from the first process's steady state to the end of the last, counted from the first event.
func (f *Facts) steady() (all scan.Interval) {
	for i, loop := range f.Loops {
		zero := f.Zero[loop.Clock].Time.Value
		own := scan.Between(loop.Start-zero, loop.End-zero)
		if i == 0 {
			all = own
		}
		all = all.Widened(own)
	}
	return all
}

func (f *Facts) onlySteady() bool {
	return f.Loops != nil && !slices.ContainsFunc(f.GPUs, func(g *GPU) bool { return !g.Steady })
}

func (f *Facts) windowFlags() []string {
	if !f.onlySteady() {
		return f.Chosen
	}
	const microsecond = 1000
	s := f.steady()
	return []string{"--start", seconds(s.Start / microsecond * microsecond), "--end", seconds((s.End/microsecond + 1) * microsecond)}
}

func windowFlags(start, end scan.Offset) (flags []string) {
	if start.Valid {
		flags = append(flags, "--start", seconds(int64(start.Value)))
	}
	if end.Valid {
		flags = append(flags, "--end", seconds(int64(end.Value)))
	}
	return flags
}

func seconds(nanoseconds int64) string {
	return strconv.FormatFloat(float64(nanoseconds)/1e9, 'f', -1, 64)
}

// overview returns a few sentences on the steady state, and on how the GPUs spend it.
func (f *Facts) overview() (lines []string) {
	if !f.Has[needsTimeline] {
		return nil
	}
	scope := "Over the whole run"
	switch {
	case f.Chosen != nil:
		scope = "In the part that was asked for"
	case f.Loops == nil:
		lines = append(lines, "No steady state: the kernels do not repeat in steps.")
	default:
		lines = f.describeSteady()
		if f.onlySteady() {
			scope = "In the steady state"
		}
	}
	var all GPU
	for _, g := range f.GPUs {
		all.Total, all.Idle, all.Compute = all.Total+g.Total, all.Idle+g.Idle, all.Compute+g.Compute
		all.ExposedCommunication += g.ExposedCommunication
		all.ExposedCopies += g.ExposedCopies
	}
	who := "the GPU's time"
	if len(f.GPUs) > 1 {
		who = fmt.Sprintf("the time of the %d GPUs", len(f.GPUs))
	}
	return append(lines, fmt.Sprintf("%s, %s is %s compute, %s exposed communication, %s exposed copies and %s idle.",
		scope, who, percent(all.Compute, all.Total), percent(all.ExposedCommunication, all.Total),
		percent(all.ExposedCopies, all.Total), percent(all.Idle, all.Total)))
}

func (f *Facts) describeSteady() []string {
	loop := slices.MaxFunc(f.Loops, func(a, b Loop) int {
		return cmp.Or(cmp.Compare(a.Length(), b.Length()), cmp.Compare(b.Process, a.Process))
	})
	s, each := f.steady(), text.Counted(int(loop.Kernels), "kernel")
	if loop.Graphs {
		each = "a graph of " + each
	}
	line := fmt.Sprintf("Steady state: %s of %s, with %s each, from %s to %s.",
		text.Counted(int(loop.Steps), "step"), text.Duration(loop.Median), each, text.Duration(s.Start), text.Duration(s.End))
	before := "Start-up takes"
	if loop.Warmup > 0 {
		before = "Start-up and " + text.Counted(int(loop.Warmup), "step") + " of warm-up take"
	}
	if loop.Marked > 0 && loop.Steps > loop.Marked && !loop.Graphs {
		line += fmt.Sprintf(" They lie inside %s of torch.profiler's, so they may be the layers of a model.", text.Counted(int(loop.Marked), "step"))
	} else if s.Start > 0 && !f.Midway {
		line += fmt.Sprintf(" %s the %s before it.", before, text.Duration(s.Start))
	}
	return []string{line}
}
