package amdjson

import (
	"iter"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
	"wavetap/core/internal/amd/rocm"
)

// Phases and operations of callback records.
const (
	noPhase, enter, exit                     = 0, 1, 2
	loadObject, loadSymbol, loadHostFunction = 1, 2, 3
	enqueue                                  = 1
)

// An apiArray is an array of calls, with the size of a callback's payload and the name of its result.
type apiArray struct {
	domain run.Domain
	size   int64
	result string
}

func apiArrays() []apiArray {
	all := []apiArray{{run.HSA, 208, "uint64_t_retval"}, {run.HIP, 120, "uint64_t_retval"}, {run.Markers, 32, "int64_t_retval"}}
	for i, library := range rocm.Domains[rocm.RCCL:] {
		all = append(all, apiArray{run.DomainOf(rocm.RCCL + rocm.Domain(i)), library.PayloadBytes, library.Result})
	}
	return all
}

type sdkWriter struct {
	*writer
	ids           *numbering
	callbackKinds map[string]int64
	placeholder   *run.Operation
}

// WriteSDK writes PREFIX_sdk.json, in the layout of rocprofiler-sdk's tests/tools/json-tool.cpp.
func WriteSDK(p *run.Process, out *staged.Files) error {
	return write(p, out, "_sdk.json", func(base *writer) {
		w := sdkWriter{writer: base, ids: newNumbering(p), callbackKinds: map[string]int64{}}
		for number, kind := range p.Names.Kinds(run.CallbackRecords) {
			w.callbackKinds[kind] = int64(number)
		}
		if w.ids.lastPlaceholder() > w.ids.api.len {
			w.placeholder = p.Names.UntracedCall()
		}
		w.object("rocprofiler-sdk-json-tool", func() {
			w.object("metadata", func() {
				w.process(p.End + 1) // See ensureDuration.
				maybe(w.writer, "main_tid", p.Row.PID)
			})
			w.agents()
			each(w.writer, "call_stack", slices.Values([]string{"start", "end"}), w.lifecycle)
			w.object(run.CallbackRecords, w.callbackRecords)
			w.object(run.BufferRecords, w.bufferRecords)
		})
	})
}

// lifecycle adds an entry in place of the test tool's log of its own functions.
func (w sdkWriter) lifecycle(step string) {
	w.value("function", "wavetap")
	w.value("file", "")
	w.int("line", 0)
	w.value("context", step+" of the trace")
}

// ensureDuration gives 1 ns to work that took no measurable time, since the layout requires start to be before end.
func ensureDuration(e *run.Event) { e.End = max(e.End, e.Start+1) }

// calls yields the records of one of apiArrays, with their new ids. A marker's message is its argument.
func (w sdkWriter) calls(d run.Domain) iter.Seq2[*run.Call, ids] {
	return func(yield func(*run.Call, ids) bool) {
		more := true
		emit := func(c *run.Call, id int64) bool {
			more = yield(c, ids{id, c.TID, w.ids.call(c.Parent)}) && w.err == nil
			return more
		}
		if d == run.Markers {
			var call run.Call
			w.Markers()(func(m *run.Marker) bool {
				call.Event, call.Parent, call.Arguments = m.Event, m.Parent, call.Arguments[:0]
				if m.HasMessage() {
					call.Arguments = append(call.Arguments, arrowout.Argument{Name: "message", Value: m.Name})
				}
				return emit(&call, w.ids.call(m.Correlation))
			})
			return
		}
		w.Calls(d)(func(c *run.Call) bool { return emit(c, w.ids.call(c.Correlation)) })
		if d != run.HIP || w.placeholder == nil {
			return
		}
		var call run.Call
		placeholder := func(walk func(*run.Event) (ids, bool), e *run.Event, submitted int64) bool {
			if id, untraced := walk(e); untraced && more {
				at := min(submitted, e.Start-1)
				call.Event = run.Event{Operation: w.placeholder, TID: e.TID, Start: at, End: at}
				emit(&call, id.internal)
			}
			return more
		}
		dispatches, copies := w.ids.walk(run.Dispatches), w.ids.walk(run.Copies)
		w.Dispatches()(func(d *run.Dispatch) bool { return placeholder(dispatches, &d.Event, d.Submitted()) })
		w.Copies()(func(c *run.Copy) bool { return placeholder(copies, &c.Event, c.Submitted()) })
	}
}

// callback is what a callback record has besides its payload.
type callback struct {
	time, tid int64
	kind      string
	operation int
	id        ids
}

func (w sdkWriter) callback(c callback, phase int64, rest func()) {
	w.object("", func() {
		w.int("timestamp", c.time)
		w.handle("context_id", 1)
		maybe(w.writer, "thread_id", arrowout.NonZero(c.tid))
		w.int("kind", w.callbackKinds[c.kind])
		w.int("operation", int64(c.operation))
		w.correlation(c.id, false)
		w.int("phase", phase)
		rest()
	})
}

func (w sdkWriter) callbackRecords() {
	w.names("names", run.CallbackRecords)
	w.codeCallbacks()
	for _, a := range apiArrays() {
		w.array(a.domain.Key()+"_traces", func() {
			for call, id := range w.calls(a.domain) {
				arguments, returned := splitResult(call.Arguments)
				var result arrowout.Maybe[uint64]
				rest := func() {
					w.object("payload", func() {
						w.int("size", a.size)
						w.object("retval", func() { maybe(w.writer, a.result, result) })
					})
					w.object("args", func() {
						for _, argument := range arguments {
							w.entry(argument.Name, argument.Value)
						}
					})
				}
				c := callback{call.Start, call.TID, plainKind(call.Operation), call.Operation.ID, id}
				w.callback(c, enter, rest)
				c.time, result = call.End, returned
				w.callback(c, exit, rest)
			}
		})
	}
	w.array("kernel_dispatch", w.dispatchCallbacks)
}

// plainKind returns an operation's kind for records that, unlike rocprofv3's, do not hold the arguments.
func plainKind(op *run.Operation) string { return strings.TrimSuffix(op.Kind, "_EXT") }

func (w sdkWriter) dispatchCallbacks() {
	walk := w.ids.walk(run.Dispatches)
	for d := range w.Dispatches() {
		id, _ := walk(&d.Event)
		var start, end int64 // Only the last of the three records has times.
		rest := func() {
			w.object("payload", func() {
				w.int("size", dispatchPayloadSize)
				w.times(start, end)
				w.dispatchInfo(d, w.ids.dispatches.rank(d.Row.Dispatch))
			})
		}
		c := callback{d.Submitted(), d.TID, d.Operation.Kind, enqueue, id}
		w.callback(c, enter, rest)
		w.callback(c, exit, rest)
		ensureDuration(&d.Event)
		start, end, c.time, c.operation = d.Start, d.End, d.End, d.Operation.ID
		w.callback(c, noPhase, rest)
	}
}

// codeCallbacks writes the loads and unloads of code, all on the main thread. Symbols and host functions get the
// times of their code object.
func (w sdkWriter) codeCallbacks() {
	objects := map[int32]arrowout.CodeObject{}
	for _, object := range w.CodeObjects {
		objects[object.ID] = object
	}
	loadAndUnload := func(objectID int32, operation int, payload func()) {
		object := objects[objectID]
		c := callback{time: max(object.Start, w.Start), tid: w.PID(), kind: "CODE_OBJECT", operation: operation}
		rest := func() { w.object("payload", payload) }
		w.callback(c, enter, rest)
		if object.End.Valid && operation != loadHostFunction {
			c.time = object.End.Value
			w.callback(c, exit, rest)
		}
	}
	w.array("code_objects", func() {
		for _, object := range w.CodeObjects {
			loadAndUnload(object.ID, loadObject, func() { w.codeObject(&object) })
		}
	})
	w.array("kernel_symbols", func() {
		for _, s := range w.Symbols {
			loadAndUnload(s.CodeObject, loadSymbol, func() { w.symbol(s) })
		}
	})
	w.array("host_functions", func() {
		for _, f := range w.HostFunctions {
			loadAndUnload(f.Symbol.CodeObject, loadHostFunction, func() { w.hostFunction(&f) })
		}
	})
}

func (w sdkWriter) bufferRecords() {
	w.names("names", run.BufferRecords)
	dispatches, copies, allocations := w.ids.walk(run.Dispatches), w.ids.walk(run.Copies), w.ids.walk(run.Allocations)
	each(w.writer, "kernel_dispatch", w.Dispatches(), func(d *run.Dispatch) {
		id, _ := dispatches(&d.Event)
		ensureDuration(&d.Event)
		w.event(&d.Event, dispatchSize, id)
		w.dispatchInfo(d, w.ids.dispatches.rank(d.Row.Dispatch))
	})
	each(w.writer, "memory_copies", w.Copies(), func(c *run.Copy) {
		id, _ := copies(&c.Event)
		ensureDuration(&c.Event)
		w.copy(c, id)
	})
	each(w.writer, "memory_allocations", w.Allocations(), func(a *run.Allocation) {
		id, _ := allocations(&a.Event)
		w.allocation(a, id)
	})
	each(w.writer, "scratch_memory_traces", w.Scratch(), func(s *run.ScratchEvent) { w.scratch(s, ids{external: s.TID}) })
	kinds := w.Names.Kinds(run.BufferRecords)
	for _, a := range apiArrays() {
		w.array(a.domain.Key()+"_traces", func() {
			var plain run.Operation
			for call, id := range w.calls(a.domain) {
				if kind := plainKind(call.Operation); kind != plain.Kind {
					plain = run.Operation{Domain: a.domain, Kind: kind, KindID: slices.Index(kinds, kind)}
				}
				event := call.Event
				event.Operation, plain.ID = &plain, call.Operation.ID
				w.object("", func() { w.event(&event, callSize, id) })
			}
		})
	}
}
