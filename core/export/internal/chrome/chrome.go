// Package chrome writes a process as Chrome trace events, in the layout of Kineto, PyTorch's profiler.
package chrome

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"

	"github.com/klauspost/compress/gzip"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// epoch is about 26 days, and baseTimeNanoseconds is a multiple of it. The ranks of a host therefore share their
// base, and a reader that parses microseconds as a float still gets every nanosecond.
const epoch = 1 << 51

// Write writes PREFIX.pt.trace.json.gz, a name that PyTorch's tools look for.
func Write(p *run.Process, out *staged.Files) error {
	f, err := out.Create(".pt.trace.json.gz")
	if err != nil {
		return err
	}
	base := p.Start / epoch * epoch
	head, err := header(p, base)
	if err != nil {
		return err
	}
	file := bufio.NewWriterSize(f, 1<<18)
	zipped, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return err
	}
	w := &writer{p: p, named: map[row]bool{}, submitted: make([]byte, submittedBits/8)}
	w.events = events{out: bufio.NewWriterSize(zipped, 1<<18), base: base, quoted: map[string][]byte{}}
	w.finish(bytes.TrimSuffix(head, []byte("\n}")), ",\n \"traceEvents\": [")
	w.process()
	w.kernels()
	w.copies()
	w.calls()
	w.markers()
	w.operators()
	w.frames()
	w.usage()
	w.finish(nil, "\n]}\n")
	return cmp.Or(w.out.Flush(), zipped.Close(), file.Flush())
}

type writer struct {
	events
	p     *run.Process
	named map[row]bool // The rows that already have a label. A tid of -1 stands for the GPU itself.

	// submitted has a bit for each call that led to work on a GPU. Calls whose ids are submittedBits apart share
	// a bit, so one of them may get an arrow that leads nowhere. No reader shows such an arrow.
	submitted []byte
}

const submittedBits = 1 << 26

func (w *writer) bit(correlation int64) (in *byte, mask byte) {
	at := uint64(correlation) % submittedBits
	return &w.submitted[at/8], 1 << (at % 8)
}

func (w *writer) thread(tid int64) row { return row{w.p.PID(), tid} }

func (w *writer) nameProcess(on row, label string) {
	if command := w.p.Row.Command; len(command) > 0 {
		w.label(on, w.p.Start, "process_name", "name", path.Base(command[0]))
	}
	if w.p.Emulated {
		label += ", " + run.EmulatedLabel
	}
	w.label(on, w.p.Start, "process_labels", "labels", label)
}

func (w *writer) process() {
	w.nameProcess(row{pid: w.p.PID()}, "CPU")
	for _, t := range w.p.Threads {
		name := fmt.Sprint("thread ", t.TID)
		if t.Name.Valid {
			name += " (" + t.Name.Value + ")"
		}
		w.label(w.thread(int64(t.TID)), w.p.Start, "thread_name", "name", name)
	}
}

// The rows for queues and copy engines have tids above those of all streams.
const firstQueue, copyEngines = 1_000_000_000, 2_000_000_000

// stream returns the row for work on a GPU. Work outside HIP has no stream, and goes by its queue.
func (w *writer) stream(gpu *run.Agent, stream arrowout.Maybe[int32], otherwise int64) row {
	on := row{w.p.PID(), otherwise} // For work whose GPU is unknown.
	if gpu.Known() {
		on.pid = gpu.TypeID
	}
	if stream.Valid && !w.p.Options.GroupByQueue {
		on.tid = int64(stream.Value)
	}
	if whole := (row{on.pid, -1}); gpu.Known() && !w.named[whole] {
		w.named[whole] = true
		w.nameProcess(row{pid: on.pid}, fmt.Sprint("GPU ", on.pid))
	}
	if !w.named[on] {
		w.named[on] = true
		name := fmt.Sprint("stream ", on.tid)
		if on.tid == copyEngines {
			name = "copies"
		} else if on.tid >= firstQueue {
			name = fmt.Sprint("queue ", on.tid-firstQueue)
		}
		w.label(on, w.p.Start, "thread_name", "name", name)
	}
	return on
}

func (w *writer) slice(category, name string, on row, e *run.Event) event {
	return w.start('X', category, name, on, e.Start).microseconds(`,"dur":`, e.End-e.Start)
}

// work begins the event of a kernel or a copy, and its arguments. Readers tell them from calls by the stream.
func (w *writer) work(category, name string, on row, e *run.Event, gpu *run.Agent, stream int64) event {
	work := w.slice(category, name, on, e).number(`,"args":{"correlation":`, e.Correlation).number(`,"stream":`, stream)
	if gpu.Known() {
		work = work.number(`,"device":`, gpu.TypeID)
	}
	return work
}

// endArrow ends the arrow from the call that submitted a kernel or a copy, if that call was traced.
func (w *writer) endArrow(on row, e *run.Event, call arrowout.Maybe[int64]) {
	if w.p.Traced(call) {
		in, mask := w.bit(e.Correlation)
		*in |= mask
		w.finish(w.start('f', "ac2g", "ac2g", on, e.Start).number(`,"id":`, e.Correlation), `,"bp":"e"}`)
	}
}

func (w *writer) kernels() {
	if w.p.Count[run.Dispatches] == 0 {
		return
	}
	groups := func(items uint32, size int16) int64 { return (int64(items) + int64(size) - 1) / max(int64(size), 1) }
	for d := range w.p.AllDispatches() {
		k := d.Row
		on := w.stream(d.Agent, k.Stream, firstQueue+int64(k.Queue))
		e := w.work("kernel", d.Name, on, &d.Event, d.Agent, d.Stream)
		if !k.Lacks.GridY && !k.Lacks.WorkgroupY {
			e = e.triple(`,"grid":[`, groups(k.GridX, k.WorkgroupX), groups(k.GridY, k.WorkgroupY), groups(k.GridZ, k.WorkgroupZ)).
				triple(`,"block":[`, int64(k.WorkgroupX), int64(k.WorkgroupY), int64(k.WorkgroupZ))
		}
		if !k.Lacks.LDSBytes {
			e = e.number(`,"shared memory":`, int64(k.LDSBytes))
		}
		if k.VGPRs.Valid {
			e = e.number(`,"registers per thread":`, int64(k.VGPRs.Value))
		}
		for _, v := range d.Values {
			if !math.IsNaN(v.Sum) && !math.IsInf(v.Sum, 0) { // JSON has neither.
				e = append(append(append(e, ','), w.quote(v.Counter.Counter)...), ':')
				e = strconv.AppendFloat(e, v.Sum, 'g', -1, 64)
			}
		}
		w.finish(e, "}}")
		w.endArrow(on, &d.Event, k.Correlation)
	}
}

var copyNames = map[string]string{
	"HOST_TO_DEVICE": "Memcpy HtoD (Host -> Device)", "DEVICE_TO_HOST": "Memcpy DtoH (Device -> Host)",
	"HOST_TO_HOST": "Memcpy HtoH (Host -> Host)", "DEVICE_TO_DEVICE": "Memcpy DtoD (Device -> Device)",
}

func (w *writer) copies() {
	for c := range w.p.Copies() {
		var gpu *run.Agent // It is the source if that is a GPU, and otherwise the destination.
		for _, a := range []*run.Agent{c.Destination, c.Source} {
			if a != nil && a.IsGPU() {
				gpu = a
			}
		}
		on := w.stream(gpu, c.Row.Stream, copyEngines)
		e := w.work("gpu_memcpy", cmp.Or(copyNames[c.Row.Direction], "Memcpy"), on, &c.Event, gpu, c.Stream)
		if c.Size().Valid {
			e = e.number(`,"bytes":`, c.Row.Bytes)
		}
		if c.Size().Valid && c.End > c.Start {
			e = strconv.AppendFloat(append(e, `,"memory bandwidth (GB/s)":`...), float64(c.Row.Bytes)/float64(c.End-c.Start), 'g', 6, 64)
		}
		w.finish(e, "}}")
		w.endArrow(on, &c.Event, c.Row.Correlation)
	}
}

// categories gives HIP and HSA the categories of CUDA's runtime and driver. Calls of other libraries count as operators.
var categories = [run.Domains]string{run.HIP: "cuda_runtime", run.HSA: "cuda_driver"}

func (w *writer) calls() {
	for c := range w.p.AllCalls() {
		on, category := w.thread(c.TID), cmp.Or(categories[c.Operation.Domain], "cpu_op")
		w.finish(w.slice(category, c.Name, on, &c.Event).number(`,"args":{"correlation":`, c.Correlation), "}}")
		if in, mask := w.bit(c.Correlation); *in&mask != 0 {
			w.finish(w.start('s', "ac2g", "ac2g", on, c.Start).number(`,"id":`, c.Correlation), "}")
		}
	}
}

// markers writes roctxRangeStart's ranges as asynchronous events, since they need not nest.
func (w *writer) markers() {
	const category = "user_annotation"
	for m := range w.p.Markers() {
		if on := w.thread(m.TID); m.Operation.Name == "roctxProcessRangeA" {
			w.finish(w.start('b', category, m.Name, on, m.Start).number(`,"id":`, m.Correlation), "}")
			w.finish(w.start('e', category, m.Name, on, m.End).number(`,"id":`, m.Correlation), "}")
		} else {
			w.finish(w.slice(category, m.Name, on, &m.Event), `,"args":{}}`)
		}
	}
}
