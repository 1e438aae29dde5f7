package timeline

import (
	"maps"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A Sweep goes through each GPU's work and gaps in order. Any of its fields may be left out.
type Sweep struct {
	Window func(*GPU) scan.Interval // The time that counts. The default is the query's window.
	Work   func(*GPU, *Event)       // It visits the work that starts in the window.
	Gap    func(*GPU, *Gap)         // It visits the gaps that reach into the window.
	Causes bool                     // Whether to read the calls, and give each gap its causes.
}

// A Use says how a GPU spent the time between its first work and its last, as far as that lies in the window.
// Work that runs at the same time counts once.
type Use struct {
	*GPU
	Counted          scan.Interval // The part of its span that lies in the window.
	Idle, Unrecorded int64

	// Each of these covers the work of some kinds.
	all, kernels, compute, computeOrCommunication, communication, copies, engineCopies cover

	window  scan.Interval
	spans   []scan.Interval // With a query for ranges, only the time within these counts as idle.
	pauses  map[int64][]scan.Interval
	last    Event // The work that ends latest so far; its Kind is 0 before the first.
	threads map[scan.ID]*thread
}

// A cover measures the union of intervals that come in order of their starts.
type cover struct{ end, length int64 }

func (c *cover) add(i scan.Interval) {
	if c.length == 0 || i.End > c.end {
		if c.length > 0 {
			i.Start = max(i.Start, c.end)
		}
		c.end, c.length = i.End, c.length+i.Length()
	}
}

// Timed reports whether any of the GPU's work has times. If not, the Use has none either.
func (u *Use) Timed() bool { return u.Span.Timed() }

// Busy returns the time in which a kernel or a copy ran.
func (u *Use) Busy() int64 { return u.all.length }

// Total returns the time that was recorded.
func (u *Use) Total() int64 { return u.Busy() + u.Idle }

// Compute returns the time in which a kernel ran that neither communicates nor copies.
func (u *Use) Compute() int64 { return u.compute.length }

// Communication returns the time in which a collective's kernel ran, and the part of it without computing.
func (u *Use) Communication() (all, exposed int64) {
	return u.communication.length, u.computeOrCommunication.length - u.compute.length
}

// Copies returns the time in which an engine or a kernel copied, and the part of it in which nothing else ran.
func (u *Use) Copies() (all, exposed int64) {
	return u.copies.length, u.all.length - u.computeOrCommunication.length
}

// KernelTime returns the time in which any kernel ran. It is null if they all lack times.
func (u *Use) KernelTime() maybe.Int {
	return maybe.If(u.UntimedKernels == 0 || slices.Contains(u.timed[:EngineCopy], true), u.kernels.length)
}

// EngineTime is like KernelTime, for the copies of engines.
func (u *Use) EngineTime() maybe.Int {
	return maybe.If(u.UntimedCopies == 0 || u.timed[EngineCopy], u.engineCopies.length)
}

// Run returns a Use for each of the timeline's GPUs.
func (s Sweep) Run(t *Timeline) []*Use {
	t.r.NoteSerialized()
	uses, pauses := make([]*Use, len(t.GPUs)), ReadPauses(t.r)
	for i, g := range t.GPUs {
		uses[i] = s.newUse(t.r, g, pauses)
	}
	wanted := []source{kernels, copies}
	if s.Causes {
		wanted = append(wanted, calls)
	}
	var gap Gap
	t.inOrder(wanted, false, func(g *GPU, e *Event) {
		u := uses[g.Number]
		if e.Kind > EngineCopy {
			scan.Entry(u.threads, scan.ID{e.Process, e.TID}).begin(e, u.last.End)
			return
		}
		if u.last.Kind != 0 && e.Start > u.last.End {
			s.addGap(u, &gap, e)
		}
		u.addWork(e)
		if s.Work != nil && u.window.Contains(e.Start) {
			s.Work(g, e)
		}
	})
	for _, u := range uses {
		if u.Unrecorded > 0 {
			t.r.Note("Recording was paused at times. Those are left out, up to the start of the next recorded work.")
		}
		if u.UntimedKernels+u.UntimedCopies > 0 {
			t.r.Note("Some kernels or copies have no times, so a GPU may have been busy where it seems idle.")
		}
	}
	return uses
}

func (s Sweep) newUse(r *scan.Reader, g *GPU, pauses map[int64][]scan.Interval) *Use {
	u := &Use{GPU: g, window: scan.Always, pauses: map[int64][]scan.Interval{}, threads: map[scan.ID]*thread{}}
	if !u.Timed() {
		return u
	}
	u.window = r.Window(g.Processes[0])
	if s.Window != nil {
		u.window = s.Window(g)
	}
	u.Counted = g.Span.Clipped(u.window)
	if r.Within != nil {
		u.spans = Union(slices.Collect(maps.Values(g.inRanges)))
	}
	for _, process := range g.Processes {
		if len(pauses[process]) > 0 {
			u.pauses[process] = pauses[process]
		}
	}
	return u
}

func (u *Use) addWork(e *Event) {
	if u.last.Kind == 0 || e.End >= u.last.End {
		u.last = *e
	}
	if len(u.pauses) > 0 {
		u.resume(e)
	}
	ran := e.Clipped(u.window)
	u.all.add(ran)
	switch e.Kind {
	case Compute, Fill:
		u.compute.add(ran)
		u.computeOrCommunication.add(ran)
	case Communication:
		u.communication.add(ran)
		u.computeOrCommunication.add(ran)
	default:
		u.copies.add(ran)
	}
	if e.Kind == EngineCopy {
		u.engineCopies.add(ran)
	} else {
		u.kernels.add(ran)
	}
}

// resume drops the pauses that ended before some work was launched. Until such work starts, the GPU may be
// running what was launched in the pause.
func (u *Use) resume(e *Event) {
	pauses, paused := u.pauses[e.Process]
	for len(pauses) > 0 && pauses[0].End <= e.LaunchOrStart() {
		pauses = pauses[1:]
	}
	if paused {
		u.pauses[e.Process] = pauses
	}
}

func (s Sweep) addGap(u *Use, gap *Gap, next *Event) {
	gap.Interval, gap.Previous, gap.Next = scan.Between(u.last.End, next.Start), &u.last, next
	if !u.window.Reaches(gap.Interval) {
		return
	}
	recorded := gap.Interval
	if len(u.pauses) > 0 {
		for _, pauses := range u.pauses {
			if len(pauses) > 0 {
				recorded.End = max(min(recorded.End, pauses[0].Start), recorded.Start)
			}
		}
	}
	gap.Idle, gap.Unrecorded = u.counting(recorded), recorded != gap.Interval
	u.Idle += gap.Idle
	if gap.Unrecorded {
		u.Unrecorded += u.counting(scan.Between(recorded.End, gap.End))
	}
	if s.Causes {
		gap.findCauses(u.threads[scan.ID{next.Process, next.TID}])
	}
	if s.Gap != nil {
		s.Gap(u.GPU, gap)
	}
}

// counting returns how much of an interval lies in the window and the spans.
func (u *Use) counting(i scan.Interval) int64 {
	if u.spans == nil {
		return i.Overlap(u.window)
	}
	return Covered(u.spans, i.Clipped(u.window))
}

// NoteUntracedWork is for the answers that divide all of a GPU's time.
func NoteUntracedWork(r *scan.Reader) {
	switch {
	case !r.Has("kernels"):
		r.Note("The trace has no kernels, so their time counts as idle. Record them with --kernel-trace.")
	case !r.HasAny("copies") && !r.Trace.Traced("copy_requests"):
		r.Note("The trace has no copies by the copy engines, so any count as idle time. Record them with --memory-copy-trace.")
	}
}
