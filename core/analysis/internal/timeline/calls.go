package timeline

import (
	"regexp"
	"strings"

	"wavetap/core/internal/rows/scan"
)

// Brief is the longest time that counts as the ordinary cost of a launch, in nanoseconds. A framework takes
// 10 to 100 µs of the host's time for each kernel, and an idle GPU starts one within about 20 µs.
const Brief = 200_000

// callKinds tell a call's kind from its name, in HIP, CUDA or HSA.
var callKinds = []struct {
	names *regexp.Regexp
	kind  Kind
}{
	{regexp.MustCompile(`Synchronize|^hsa_.*signal_wait`), WaitCall},
	{regexp.MustCompile(`Memcpy|^hsa_memory_copy`), CopyCall},
	{regexp.MustCompile(`^(hip|cu).*([aA]lloc|Free|Mem(Create|Release|Map|Unmap)|Host(Unr|R)egister)|^hsa_.*_(allocate|free)$`), AllocationCall},
}

type callName struct {
	kind   Kind
	blocks bool // It waits for the GPU or the driver, however soon it may return.
}

func describeCall(name string) callName {
	for _, rule := range callKinds {
		if rule.names.MatchString(name) && !strings.Contains(name, "Graph") {
			return callName{rule.kind, !strings.Contains(name, "Async")}
		}
	}
	return callName{OtherCall, false}
}

// Waits reports whether a function does nothing but wait for the GPU.
func Waits(function string) bool { return describeCall(function).kind == WaitCall }

// visitCalls visits the outermost calls that block or are not brief, for each GPU on which their process has work.
func (t *Timeline) visitCalls(b *scan.Batch, known *[]callName, visit visitor) {
	names, start, end, parent := b.Names("name"), b.Ints("start"), b.Ints("end"), b.Ints("parent_id")
	b.Keep(func(row int) bool {
		call := scan.At(known, names[row])
		if call.kind == 0 {
			*call = describeCall(t.r.Text(names[row]).Value)
		}
		return parent[row] == null && end[row] != null && (call.blocks || end[row]-start[row] > Brief)
	})
	if len(b.Rows) == 0 {
		return
	}
	launches, source := t.r.Launches(b), b.Names("source")
	var e Event
	for _, row := range b.Rows {
		e.Interval, e.Launch = scan.Between(start[row], end[row]), launches(row)
		e.Name, e.Source, e.Kind = names[row], source[row], (*known)[names[row]].kind
		if t.OperatorAt != nil {
			e.Operator = t.OperatorAt(e.Launch)
		}
		for _, g := range t.byProcess[e.Process] {
			visit(g, &e)
		}
	}
}

// A Call names a function, and the PyTorch operator and the Python line that called it if those are known.
type Call struct {
	Name, Operator, Source scan.Name
	Kind                   Kind
}

// A thread adds up the calls that it makes while a GPU is idle. The end of that time is not yet known.
type thread struct {
	idleFrom int64 // The rest is about the time from here on.
	times    []Share
	blocking Event // The call that the thread was in at idleFrom; its Kind is 0 if there was none.
	latest   Event // It is not yet added.
}

// clockError allows for a call that seems to return before the work for which it waited has ended.
const clockError = 10_000

func (t *thread) begin(call *Event, idleFrom int64) {
	// rocprofv3 gives no parent to the HSA calls inside a HIP call.
	if t.latest.Kind == 0 || call.End > t.latest.End {
		t.addLatest(scan.Between(idleFrom, scan.Never))
		t.latest = *call
	}
}

// addLatest adds the part of the latest call that lies in the idle time.
func (t *thread) addLatest(idle scan.Interval) {
	if t.idleFrom != idle.Start {
		t.idleFrom, t.times, t.blocking.Kind = idle.Start, t.times[:0], 0
	}
	call := &t.latest
	if call.Kind == 0 || call.End < idle.Start-clockError {
		return
	}
	if call.Start < idle.Start {
		t.blocking = *call
	}
	t.times = addShare(t.times, Share{Cause: InCall, Call: call.Call(), Time: call.Overlap(idle)})
}

// Call returns what names an Event that is a call.
func (e *Event) Call() Call { return Call{e.Name, e.Operator, e.Source, e.Kind} }
