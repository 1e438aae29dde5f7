package kineto

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/internal/pytorch"
	"wavetap/core/load/internal/build"
)

// add gives an event to the builder. The capitalised categories are those of PyTorch 1.8 to 1.12.
func (r *reader) add(e *event) {
	switch e.phase {
	case 'X':
		r.addComplete(e)
	case 's', 'f':
		if category := string(e.category); category == "fwdbwd" || category == "forward_backward" {
			r.p.AddLink(e.id, build.Moment{TID: threadID(e.TID), Time: e.Start}, e.phase == 'f')
		}
	case 'M':
		r.addMetadata(e)
	case 'b', 'e':
		r.addAsynchronous(e)
	case 'i', 'I':
		if len(e.category) > 0 || string(e.name) == "[memory]" { // The others mark the start and the end of the recording.
			r.p.Unread(string(e.name))
		}
	case 'C':
		r.p.Unread(string(e.category))
	}
}

func (r *reader) addComplete(e *event) {
	switch string(e.category) {
	case "cpu_op", "Operator":
		r.addOperator(e)
	case "python_function", "host":
		if e.TID != 0 { // Kineto has no id for a thread that only waited while it recorded.
			r.p.AddFrame(r.onHost(e), r.frames.get(e.name, r.frame))
		}
	case "cuda_runtime", "cuda_driver", "Runtime", "xpu_runtime", "xpu_driver", "mtia_runtime", "privateuse1_runtime", "privateuse1_driver":
		r.addCall(e)
	case "kernel", "Kernel", "gpu_memset", "Memset":
		r.addKernel(e)
	case "gpu_memcpy", "Memcpy":
		r.addCopy(e)
	case "user_annotation":
		r.addRange(e)
	case "Trace":
		if p := r.p; e.Start >= 0 && (p.Start < 0 || e.Start < p.Start) {
			p.Start, p.End = e.Start, max(p.End, e.End)
		}
	case "gpu_user_annotation", "cuda_sync": // These only repeat ranges and calls on the GPU's rows.
	default:
		r.p.Unread(string(e.category))
	}
}

// threadID fits an id into the column. Some releases give a pthread_t, or its low bits with a sign.
func threadID(tid int64) int64 {
	if tid == unknown {
		return unknown
	}
	return max(tid, -tid) & math.MaxInt32
}

// onHost returns an event of one of the process's threads.
func (r *reader) onHost(e *event) *build.Event {
	r.events++
	e.TID = threadID(e.TID)
	if e.pid != r.p.PID && e.pid > 0 {
		if r.p.PID == unknown {
			r.p.PID = e.pid
		} else if !r.mixed {
			r.mixed = true
			r.b.Note("the file has the threads of several processes, and they were read as one; if it was merged, open the ranks' own files")
		}
	}
	return &e.Event
}

func (r *reader) addOperator(e *event) {
	switch {
	case e.Correlation > 0 && r.p.FromWavetap: // The export has no other category for the calls of RCCL and the like.
		r.addCall(e)
	case bytes.HasPrefix(e.name, []byte("ProfilerStep#")): // Before PyTorch 1.12, labels were operators.
		r.addRange(e)
	default:
		e.operator.Name = r.word(e.name)
		e.operator.Backward = e.autogradThread > 0 || pytorch.IsBackwardStep(e.name)
		r.p.AddOperator(r.onHost(e), &e.operator, r.collectiveOf(e))
	}
}

func (r *reader) marker(e *event, function string) build.Call {
	c := build.Call{Event: *r.onHost(e), Text: r.p.Text(e.name), Operation: r.p.Operation(build.KindMarker, function)}
	c.Correlation, c.ListedAtStart = unknown, !r.p.FromWavetap
	return c
}

func (r *reader) addRange(e *event) {
	function := "roctxRangePushA"
	if r.p.FromWavetap && e.duration == 0 {
		function = "roctxMarkA"
	}
	c := r.marker(e, function)
	r.p.AddCall(&c)
}

func (r *reader) addAsynchronous(e *event) {
	if c, open := r.started[e.id]; open {
		if e.phase == 'e' {
			c.End = e.Start
		}
		r.p.AddCall(&c)
		delete(r.started, e.id)
	}
	if e.phase == 'b' {
		e.End = unknown
		r.started[e.id] = r.marker(e, "roctxRangeStartA")
		build.OpenRanges.Check(len(r.started))
	}
}

var threadLabel = lazy.Regexp(`^thread -?\d+(?: \((.*)\))?$`)

func (r *reader) addMetadata(e *event) {
	match := threadLabel().FindSubmatch(e.label)
	if string(e.name) == "thread_name" && match != nil {
		r.p.Keep(build.Names, string(match[1]))
		r.p.NameThread(threadID(e.TID), string(match[1]))
	}
}

// A function is what the name of a call tells.
type function struct {
	operation   build.Operation
	inWorkItems bool   // Its grid is in work-items, and not in workgroups.
	size        string // The name of its parameter for a number of bytes, if it has one.
}

// domains gives the domain of another vendor's functions, by their prefix. The builder knows AMD's.
var domains = [][2]string{{"cuda", "CUDA_RUNTIME_API"}, {"cu", "CUDA_DRIVER_API"}}

func (r *reader) function(written []byte) function {
	name, kind := string(written), "RUNTIME_API"
	if build.DomainOf(name) != "" {
		kind = ""
	}
	for i := len(domains) - 1; i >= 0; i-- {
		if strings.HasPrefix(name, domains[i][0]) {
			kind = domains[i][1]
		}
	}
	f := function{operation: r.p.Operation(kind, name), inWorkItems: name == "hipExtModuleLaunchKernel" || name == "hipHccModuleLaunchKernel"}
	if strings.HasPrefix(name, "hipMemcpy") {
		f.size = "sizeBytes"
	} else if name == "hipMalloc" {
		f.size = "size"
	}
	return f
}

// copyKinds are the values of hipMemcpyKind.
var copyKinds = map[string]string{
	"0": "hipMemcpyHostToHost", "1": "hipMemcpyHostToDevice", "2": "hipMemcpyDeviceToHost", "3": "hipMemcpyDeviceToDevice",
	"4": "hipMemcpyDefault",
}

func (r *reader) addCall(e *event) {
	f := r.functions.get(e.name, r.function)
	c := build.Call{Event: *r.onHost(e), Parent: e.parent, Operation: f.operation}
	if f.size != "" && e.bytes >= 0 {
		var digits [20]byte
		r.given = r.given[:0].Add([]byte(f.size)).Add(strconv.AppendInt(digits[:0], e.bytes, 10))
		if kind := copyKinds[string(e.kind)]; kind != "" {
			r.given = r.given.Add([]byte("kind")).Add([]byte(kind))
		}
		c.Text = r.p.Text(r.given)
	}
	r.p.AddCall(&c)
	if grid, known := e.workItems(f.inWorkItems); known { // On ROCm, only the call tells the grid's unit.
		l := build.Launch{External: e.external()}
		for axis := range grid {
			l.Grid[axis], l.Workgroup[axis] = uint32(grid[axis]), uint32(e.block[axis])
		}
		r.p.AddLaunch(e.Correlation, &l)
	}
}
