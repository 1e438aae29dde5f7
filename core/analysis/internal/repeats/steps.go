package repeats

import (
	"cmp"
	"slices"

	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// NothingRepeats is the note for a trace without steps.
const NothingRepeats = "No steps were found: no graph is launched twice, and no sequence of kernels that repeats three times covers half of them."

// A launch is one kernel, or the kernels of one graph.
type launch struct {
	name              scan.Name // Of its first kernel.
	kernels           int64
	sum               uint64
	time, correlation int64
	ran               scan.Interval
	busy              int64
}

// A sequence is the kernels of one process on one GPU.
type sequence struct {
	process int64
	gpu     int
}

// visitLaunches visits each sequence's launches in order, with a state for each sequence. It leaves out HIP's own
// kernels, of which a program may run thousands as it loads its data.
func visitLaunches[S any](t *timeline.Timeline, start func(sequence) *S, visit func(*S, *launch)) {
	type reader struct {
		sequence
		state *S
		open  launch
	}
	all, r := map[sequence]*reader{}, (*reader)(nil)
	t.ByLaunch(func(g *timeline.GPU, e *timeline.Event) {
		if key := (sequence{e.Process, g.Number}); r == nil || r.sequence != key {
			if all[key] == nil {
				all[key] = &reader{sequence: key, state: start(key)}
			}
			r = all[key]
		}
		if r.state == nil || e.Kind > timeline.Communication {
			return
		}
		l, time := &r.open, e.LaunchOrStart()
		sameLaunch := e.Correlation != maybe.Null && e.Correlation == l.correlation || e.Time == l.time
		if l.kernels == 0 || !sameLaunch {
			if l.kernels > 0 {
				visit(r.state, l)
			}
			*l = launch{name: e.Name, time: time, correlation: e.Correlation, ran: e.Interval}
		}
		l.kernels, l.sum, l.ran, l.busy = l.kernels+1, l.sum+scramble(e.Name), l.ran.Widened(e.Interval), l.busy+e.Length()
	})
	for _, r := range all {
		if r.open.kernels > 0 {
			visit(r.state, &r.open)
		}
	}
}

// scramble gives each name a number, such that different sets of names are unlikely to have one sum.
func scramble(name scan.Name) uint64 {
	x := uint64(name+1) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * x
}

// A Loop is the steps of one process on one GPU.
type Loop struct {
	Process int64
	GPU     int  // Its timeline.GPU's Number.
	Main    bool // This is the GPU on which most of the process's kernels repeat. Its steps stand for the process's.

	Graphs  bool      // Each step begins with the launch of a graph.
	Kernel  scan.Name // Otherwise it begins with this kernel.
	Kernels int64     // The usual number of kernels in a step, without HIP's own.

	BusyAfter int64 // The time of the kernels that were launched after the last step.

	cut      *cut
	position int64
	previous scan.Name
	open     Step
	length   int64
}

// A Step is one round of a Loop.
type Step struct {
	Launched scan.Interval // From its first launch to that of the next step. The last ends after its own last launch.
	Ran      scan.Interval // From the start of its first kernel to the end of its last.
	Duration int64         // From the start of its first kernel to that of the next step's. The last step has the length of Ran.
	Busy     int64         // The time of its kernels.
}

// Find returns the loops, and visits the steps of each in order.
func Find(t *timeline.Timeline, visit func(*Loop, *Step)) []*Loop {
	searches := map[sequence]*search{}
	visitLaunches(t, func(key sequence) *search { return scan.Entry(searches, key) }, (*search).add)
	var loops []*Loop
	for key, s := range searches {
		if c := s.best(); c != nil {
			loops = append(loops, &Loop{Process: key.process, Graphs: c.graph, Kernel: c.name, Kernels: c.period, cut: c, GPU: key.gpu})
		}
	}
	slices.SortFunc(loops, func(a, b *Loop) int {
		return cmp.Or(cmp.Compare(a.Process, b.Process), cmp.Compare(b.cut.covered, a.cut.covered), cmp.Compare(a.GPU, b.GPU))
	})
	if len(loops) == 0 {
		return nil
	}
	chosen := map[sequence]*Loop{}
	for i, loop := range loops {
		chosen[sequence{loop.Process, loop.GPU}], loop.Main = loop, i == 0 || loops[i-1].Process != loop.Process
	}
	visitLaunches(t, func(key sequence) *Loop { return chosen[key] }, func(loop *Loop, l *launch) { loop.add(l, visit) })
	for _, loop := range loops {
		if 2*loop.length >= loop.Kernels { // Otherwise the anchor came once more, but no step followed.
			loop.open.Duration = loop.open.Ran.Length()
			visit(loop, &loop.open)
		}
	}
	return loops
}

func (loop *Loop) add(l *launch, visit func(*Loop, *Step)) {
	c, s, position := loop.cut, &loop.open, loop.position
	begins := position == c.from || position > c.from && c.matches(l, loop.previous)
	loop.position, loop.previous = position+l.kernels, l.name
	switch {
	case begins:
		if loop.length > 0 {
			s.Launched.End, s.Duration = l.time, max(l.ran.Start-s.Ran.Start, 0)
			visit(loop, s)
		}
		*s, loop.length = Step{Ran: l.ran, Launched: scan.Between(l.time, l.time)}, 0
	case position < c.from:
		return
	case position >= c.latest+c.period:
		loop.BusyAfter += l.busy
		return
	}
	s.Launched.End, s.Ran, s.Busy, loop.length = l.time+1, s.Ran.Widened(l.ran), s.Busy+l.busy, loop.length+l.kernels
}
