// Package timeline visits each GPU's work in order of time, in memory that does not grow with the trace, and
// accounts for its busy and idle time.
package timeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

const null = maybe.Null

// Kind says what an Event is.
type Kind uint8

// The kinds of work, and then those of calls.
const (
	Compute       Kind = iota + 1
	Communication      // A collective's kernel.
	Fill               // A kernel of HIP's own that does not copy.
	CopyKernel         // A kernel with which HIP copies.
	EngineCopy

	WaitCall
	CopyCall
	AllocationCall
	OtherCall
)

// An Event is a kernel, an engine's copy or a call. A call is launched when it starts.
type Event struct {
	scan.Interval
	scan.Launch
	Correlation int64
	Name        scan.Name // A copy is named by its direction.
	Source      scan.Name // The Python line of a call.
	Operator    scan.Name // Its PyTorch operator.
	Kind        Kind

	queue int32 // It is -1 for an engine's copy.
	row   int32 // In its batch.
	order int64 // The time by which it is sorted.
}

// LaunchOrStart returns when the work was launched, or when it started if the trace does not say.
func (e *Event) LaunchOrStart() int64 {
	if e.Time == null {
		return e.Start
	}
	return e.Time
}

// A GPU is a device that has work in the trace.
type GPU struct {
	*scan.GPU
	Number    int     // Its position in Timeline.GPUs.
	Processes []int64 // Those that have timed work on it.
	Span      scan.Interval

	// These count the work in the query's window that has no times.
	UntimedKernels, UntimedCopies int64

	timed    [EngineCopy + 1]bool  // Whether it has any work of each kind.
	inRanges map[int]scan.Interval // For each of the query's ranges, from its first work to its last.
	floors   [sources][]floor
}

// A Timeline is the work of a query's processes and ranges. It has that of the whole run, whatever the query's window.
type Timeline struct {
	GPUs []*GPU // In order of host and index.

	// If OperatorAt is set, calls get their operators. That takes memory for every operator in the trace.
	OperatorAt func(scan.Launch) scan.Name

	r         *scan.Reader
	gpuOf     func(process, agent int64) *scan.GPU
	byDevice  map[*scan.GPU]*GPU
	byProcess map[int64][]*GPU
	kinds     []Kind // Of kernels, by name.
	surveyed  [sources]bool
}

// Read finds the GPUs that have work, and where in the tables it lies.
func Read(r *scan.Reader) *Timeline {
	t := &Timeline{r: r, gpuOf: r.GPUs(), byDevice: map[*scan.GPU]*GPU{}, byProcess: map[int64][]*GPU{}}
	t.survey(kernels)
	t.survey(copies)
	t.GPUs = slices.SortedFunc(maps.Values(t.byDevice), func(a, b *GPU) int { return a.Compare(b.GPU) })
	for i, g := range t.GPUs {
		g.Number = i
	}
	return t
}

// A source is a table of events.
type source int

const (
	kernels source = iota
	copies
	calls
	sources
)

// A visitor receives the events of one batch. The Event is valid only during the call.
type visitor func(*GPU, *Event)

// scan visits each batch of a source. The function that it gives visits the batch's events, for each GPU that they concern.
func (t *Timeline) scan(s source, visit func(b *scan.Batch, events func(visitor))) {
	switch s {
	case kernels:
		t.r.ScanWithin("kernels", func(b *scan.Batch) { visit(b, func(v visitor) { t.visitKernels(b, v) }) })
	case copies:
		t.r.ScanWithin("copies", func(b *scan.Batch) { visit(b, func(v visitor) { t.visitCopies(b, v) }) })
	default:
		var known []callName
		t.r.Scan("api", func(b *scan.Batch) { visit(b, func(v visitor) { t.visitCalls(b, &known, v) }) })
	}
}

func (t *Timeline) gpu(process, agent int64) *GPU {
	device := t.gpuOf(process, agent)
	if device != nil && t.byDevice[device] == nil {
		t.byDevice[device] = &GPU{GPU: device, Span: scan.Between(null, null), inRanges: map[int]scan.Interval{}}
	}
	return t.byDevice[device]
}

func (t *Timeline) visitKernels(b *scan.Batch, visit visitor) {
	launches, correlation, names := t.r.Launches(b), b.Ints("correlation_id"), b.Names("name")
	process, agent, queue, start, end := b.Ints("process"), b.Ints("agent"), b.Ints("queue"), b.Ints("start"), b.Ints("end")
	var e Event
	var g *GPU
	for i, row := range b.Rows {
		if before := b.Rows[max(i-1, 0)]; i == 0 || process[row] != process[before] || agent[row] != agent[before] {
			g = t.gpu(process[row], agent[row])
		}
		e.Interval, e.Launch, e.Correlation = scan.Between(start[row], end[row]), launches(row), correlation[row]
		e.Name, e.Kind, e.queue, e.row = names[row], t.kindOf(names[row]), int32(queue[row]), int32(row)
		if g != nil && !t.leavesOut(e.Launch) {
			visit(g, &e)
		}
	}
}

// leavesOut reports whether some work is left over from before the recording, which has only a part of its step.
func (t *Timeline) leavesOut(l scan.Launch) bool {
	if !t.r.Passes.InBacklog(l) {
		return false
	}
	t.r.Note("The GPU's time is counted without the work that was launched before the recording began.")
	return true
}

func (t *Timeline) kindOf(kernel scan.Name) Kind {
	kind := scan.At(&t.kinds, kernel)
	if *kind == 0 {
		switch name := t.r.Text(kernel); {
		case t.r.Category(name) == category.Communication:
			*kind = Communication
		case t.r.Category(name) == category.Copy:
			*kind = CopyKernel
		case strings.HasPrefix(name.Value, "__amd_rocclr_"):
			*kind = Fill
		default:
			*kind = Compute
		}
	}
	return *kind
}

// visitCopies visits a copy between two GPUs once for each.
func (t *Timeline) visitCopies(b *scan.Batch, visit visitor) {
	toDevice, toHost, onHost := t.r.Intern("HOST_TO_DEVICE"), t.r.Intern("DEVICE_TO_HOST"), t.r.Intern("HOST_TO_HOST")
	launches, direction, start, end := t.r.Launches(b), b.Names("direction"), b.Ints("start"), b.Ints("end")
	process, from, to := b.Ints("process"), b.Ints("src_agent"), b.Ints("dst_agent")
	e := Event{Kind: EngineCopy, Correlation: null, queue: -1}
	for _, row := range b.Rows {
		e.Interval, e.Launch, e.Name, e.row = scan.Between(start[row], end[row]), launches(row), direction[row], int32(row)
		if t.leavesOut(e.Launch) {
			continue
		}
		var source, destination *GPU
		if e.Name != toHost && e.Name != onHost {
			destination = t.gpu(process[row], to[row])
		}
		if e.Name != toDevice && e.Name != onHost {
			source = t.gpu(process[row], from[row])
		}
		if destination != nil {
			visit(destination, &e)
		}
		if source != nil && source != destination {
			visit(source, &e)
		}
	}
}

// survey notes the floor of each batch of a source. For work, it also describes the GPUs.
func (t *Timeline) survey(s source) {
	if t.surveyed[s] {
		return
	}
	t.surveyed[s] = true
	windowOf, batch := t.r.WindowOf(), 0
	t.r.IgnoringWindow(func() {
		t.scan(s, func(b *scan.Batch, events func(visitor)) {
			var launchesForRanges func(row int) scan.Launch
			if t.r.Within != nil {
				launchesForRanges = t.r.LaunchesForRanges(b)
			}
			events(func(g *GPU, e *Event) {
				if !e.Timed() {
					if windowOf == nil || t.r.StartsIn(windowOf(e.Process), e.Start, e.Time) {
						g.addUntimed(e)
					}
					return
				}
				g.lower(s, batch, min(e.Start, e.LaunchOrStart()))
				if s == calls {
					return
				}
				t.addWork(g, e)
				if launchesForRanges != nil {
					g.addToRanges(t.r.Within, launchesForRanges(int(e.row)), e.Interval)
				}
			})
			batch++
		})
	})
	for _, g := range t.byDevice {
		g.finishFloors(s)
	}
}

func (g *GPU) addUntimed(e *Event) {
	switch {
	case e.Kind == EngineCopy:
		g.UntimedCopies++
	case e.Kind < EngineCopy:
		g.UntimedKernels++
	}
}

func (t *Timeline) addWork(g *GPU, e *Event) {
	if g.Span.Start == null {
		g.Span = e.Interval
	}
	g.Span, g.timed[e.Kind] = g.Span.Widened(e.Interval), true
	if n := len(g.Processes); (n == 0 || g.Processes[n-1] != e.Process) && !slices.Contains(g.Processes, e.Process) {
		g.Processes, t.byProcess[e.Process] = append(g.Processes, e.Process), append(t.byProcess[e.Process], g)
	}
}

func (g *GPU) addToRanges(ranges *scan.Ranges, l scan.Launch, ran scan.Interval) {
	for i := range ranges.Around(l) {
		g.inRanges[i] = cmp.Or(g.inRanges[i], ran).Widened(ran)
	}
}
