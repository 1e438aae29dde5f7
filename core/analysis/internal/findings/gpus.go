package findings

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/core/analysis/internal/repeats"
	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A GPU says how one device spent the time that is examined.
type GPU struct {
	Device scan.GPU
	Steady bool // Only the steady state is examined.

	Total, Idle, Compute                int64
	Communication, ExposedCommunication int64
	Copies, ExposedCopies               int64

	Blame      map[string][]Blame // Idle time by kind of finding.
	Work       map[string][]Blame // The kernels and copies of the kinds communication and copies.
	Workers    []Worker
	Throttling Throttling
}

// Blame is the time that goes to one function, kernel or direction of copies, in one operator and at one line.
type Blame struct {
	Name, Operator, Source maybe.Text
	Time, Count            int64
}

// A Worker is one process's work on one GPU.
type Worker struct {
	Process, Rank                   int64
	Kernels, Compute, Communication int64
	Span                            scan.Interval
	Steps, Warmup                   int64 // Those of its steady state, if only that is examined.
}

// A tally gathers a GPU's facts during the sweep.
type tally struct {
	blame, work map[blameKey]*Blame
	workers     map[int64]*Worker
	worker      *Worker // The one that was used last.

	launchBound Blame // It is apart from blame, because most gaps add to it.

	// Had the host not been held in a call, it would have got ahead of the GPU by credit.
	held   timeline.Call
	credit int64
}

type blameKey struct {
	kind                   string
	name, operator, source scan.Name
}

var callFindings = map[timeline.Kind]string{
	timeline.WaitCall: "synchronization", timeline.CopyCall: "synchronization",
	timeline.AllocationCall: "allocation", timeline.OtherCall: "slow_call",
}

// steadyStates holds those of each process, the main one first.
type steadyStates map[int64][]*repeats.Steady

// of returns a process's steady state on a GPU, or its main one if nothing repeats there. It may be nil.
func (all steadyStates) of(process int64, g *timeline.GPU) (found *repeats.Steady) {
	for _, s := range all[process] {
		if found == nil || s.GPU == g.Number {
			found = s
		}
	}
	return found
}

// examined returns the steady state of a GPU's processes. It returns the whole trace if one has none, or has more
// work after its steps than in them.
func examined(g *timeline.GPU, steady steadyStates) (window scan.Interval, onlySteady bool) {
	for i, process := range g.Processes {
		s := steady.of(process, g)
		if s == nil || s.BusyAfter > s.Busy {
			return scan.Always, false
		}
		if i == 0 {
			window = s.Interval
		}
		window = window.Widened(s.Interval)
	}
	return window, true
}

func (f *Facts) readGPUs(r *scan.Reader, t *timeline.Timeline, states []*repeats.Steady) {
	steady, tallies := steadyStates{}, make([]tally, len(t.GPUs))
	for _, s := range states {
		steady[s.Process] = append(steady[s.Process], s)
	}
	for i := range tallies {
		tallies[i] = tally{blame: map[blameKey]*Blame{}, work: map[blameKey]*Blame{}, workers: map[int64]*Worker{}}
	}
	launches, throttles := false, throttleTallies(r, t)
	sweep := timeline.Sweep{
		Causes: true,
		Gap:    func(g *timeline.GPU, gap *timeline.Gap) { tallies[g.Number].addGap(gap) },
		Work: func(g *timeline.GPU, e *timeline.Event) {
			tallies[g.Number].addWork(e)
			if throttles != nil {
				throttles[g.Number].add(e)
			}
			launches = launches || e.Time != maybe.Null
		},
	}
	if len(states) > 0 {
		sweep.Window = func(g *timeline.GPU) scan.Interval {
			window, _ := examined(g, steady)
			return window
		}
	}
	for i, u := range sweep.Run(t) {
		if u.Total() > 0 {
			g := tallies[i].facts(r, u)
			if throttles != nil {
				g.Throttling = throttles[i].facts(r)
			}
			_, g.Steady = examined(u.GPU, steady)
			for n, w := range g.Workers {
				if s := steady.of(w.Process, u.GPU); g.Steady {
					g.Workers[n].Steps, g.Workers[n].Warmup = s.Steps, s.Warmup
				}
			}
			f.GPUs = append(f.GPUs, g)
		}
	}
	f.Has[needsKernels] = len(f.GPUs) > 0 && r.Has("kernels")
	f.Has[needsTimeline] = f.Has[needsKernels] && !r.Serialized()
	f.Has[needsSensors] = f.Has[needsTimeline] && throttles != nil
	f.Has[needsLaunches] = f.Has[needsTimeline] && launches
	f.Has[needsCalls] = f.Has[needsLaunches] && r.Has("api")
}

func (t *tally) addWork(e *timeline.Event) {
	if t.worker == nil || t.worker.Process != e.Process {
		t.workers[e.Process] = cmp.Or(t.workers[e.Process], &Worker{Process: e.Process, Span: e.Interval})
		t.worker = t.workers[e.Process]
	}
	w := t.worker
	w.Span = w.Span.Widened(e.Interval)
	switch e.Kind {
	case timeline.Communication:
		w.Kernels, w.Communication = w.Kernels+1, w.Communication+e.Length()
		scan.Entry(t.work, blameKey{kind: "communication", name: e.Name}).add(e.Length())
	case timeline.CopyKernel, timeline.EngineCopy:
		scan.Entry(t.work, blameKey{kind: "copies", name: e.Name}).add(e.Length())
	default:
		w.Kernels, w.Compute = w.Kernels+1, w.Compute+e.Length()
	}
}

func (b *Blame) add(time int64) {
	if time > 0 {
		b.Time, b.Count = b.Time+time, b.Count+1
	}
}

func (t *tally) blameCall(kind string, call timeline.Call, time int64) {
	if time > 0 {
		scan.Entry(t.blame, blameKey{kind, call.Name, call.Operator, call.Source}).add(time)
	}
}

func (t *tally) addGap(gap *timeline.Gap) {
	if call := gap.Blocking; call != nil && call.Kind != timeline.OtherCall {
		t.held, t.credit = call.Call(), gap.Start-call.Start
	}
	for _, s := range gap.Shares {
		switch {
		case s.Cause == timeline.InCall && s.Call.Kind == timeline.CopyCall:
			// The first part is the round trip that any blocking call costs, and the rest is the copying.
			t.blameCall("synchronization", s.Call, min(s.Time, timeline.Brief))
			t.blameCall("copies", s.Call, s.Time-timeline.Brief)
		case s.Cause == timeline.InCall:
			t.blameCall(callFindings[s.Call.Kind], s.Call, s.Time)
		case s.Cause == timeline.Dependency:
			t.blameCall("dependency", timeline.Call{Name: gap.Next.Name}, s.Time)
		case s.InGraph:
			t.blameCall("short_kernels", timeline.Call{}, s.Time)
		case s.Cause == timeline.Unknown:
			t.blameCall("idle", timeline.Call{Name: gap.Next.Name}, s.Time)
		default:
			t.addHostTime(s, gap.Next.Name)
		}
	}
}

// addHostTime blames the last call that held the host up for as much as the host could have done meanwhile.
func (t *tally) addHostTime(s timeline.Share, next scan.Name) {
	if !s.Queued && t.credit > 0 {
		hidden := min(s.Time, t.credit)
		t.blameCall(callFindings[t.held.Kind], t.held, hidden)
		s.Time, t.credit = s.Time-hidden, t.credit-hidden
	}
	if s.Cause == timeline.LaunchBound {
		t.launchBound.add(s.Time)
	} else {
		t.blameCall("host_work", timeline.Call{Name: next}, s.Time)
	}
}

func (t *tally) facts(r *scan.Reader, u *timeline.Use) *GPU {
	t.blame[blameKey{kind: "launch_bound"}] = &t.launchBound
	g := &GPU{Device: *u.GPU.GPU, Total: u.Total(), Idle: u.Idle, Compute: u.Compute(), Blame: named(r, t.blame), Work: named(r, t.work)}
	g.Communication, g.ExposedCommunication = u.Communication()
	g.Copies, g.ExposedCopies = u.Copies()
	for _, process := range slices.Sorted(maps.Keys(t.workers)) {
		t.workers[process].Rank = r.RankOf(process)
		g.Workers = append(g.Workers, *t.workers[process])
	}
	return g
}

// named returns the blame of each kind, the greatest time first.
func named(r *scan.Reader, all map[blameKey]*Blame) map[string][]Blame {
	byKind := map[string][]Blame{}
	for key, b := range all {
		byKind[key.kind] = append(byKind[key.kind], Blame{r.Text(key.name), r.Text(key.operator), r.Text(key.source), b.Time, b.Count})
	}
	for _, list := range byKind {
		slices.SortFunc(list, mostTime)
	}
	return byKind
}

func mostTime(a, b Blame) int {
	return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.Source.Value, b.Source.Value),
		cmp.Compare(a.Operator.Value, b.Operator.Value))
}
