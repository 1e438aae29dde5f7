package jsonfile

import (
	"math"

	"wavetap/arrowout"
	"wavetap/core/load/internal/build"
)

// commonFields holds the members that records of every kind have.
type commonFields struct {
	build.Event
	kind, operation, ancestor, stream int64
}

func newCommonFields() commonFields {
	return commonFields{build.UnknownEvent(), build.Unknown, build.Unknown, build.Unknown, build.Unknown}
}

// common reads a member that belongs in commonFields, and skips any other.
func (r *reader) common(h *commonFields, key []byte) {
	switch string(key) {
	case "kind":
		h.kind = r.Int()
	case "operation":
		h.operation = r.Int()
	case "thread_id":
		h.TID = r.Int()
	case "start_timestamp":
		h.Start = r.Int()
	case "end_timestamp":
		h.End = r.Int()
	case "stream_id":
		h.stream = r.Int()
	case "correlation_id":
		for key := range r.Members() {
			switch string(key) {
			case "internal":
				h.Correlation = r.Int()
			case "ancestor":
				h.ancestor = r.Int()
			default:
				r.Skip()
			}
		}
	default:
		r.Skip()
	}
}

func (r *reader) operation(h *commonFields) build.Operation {
	if h.kind < 0 || h.operation < 0 {
		r.Fail("a record ends that has no kind or no operation")
	}
	return r.p.NumberedOperation(h.kind, h.operation)
}

func (r *reader) call() {
	h, c := newCommonFields(), build.Call{}
	for key := range r.Members() {
		switch string(key) {
		case "args":
			c.Text = r.listedArguments()
		case "retval":
			c.Result = r.result()
		default:
			r.common(&h, key)
		}
	}
	c.Event, c.Parent, c.Operation = h.Event, h.ancestor, r.operation(&h)
	r.p.AddCall(&c)
}

func (r *reader) listedArguments() build.Text {
	r.arguments = r.arguments[:0]
	for range r.Elements() {
		r.name, r.value = r.name[:0], r.value[:0]
		r.Object([]field{
			{"name", func() { r.name = append(r.name, r.Bytes()...) }},
			{"value", func() { r.value = append(r.value, r.Bytes()...) }},
		})
		r.arguments = r.arguments.Add(r.name).Add(r.value)
	}
	return r.storeArguments()
}

// storeArguments returns the zero Text for an empty list, because files also write one where arguments were not recorded.
func (r *reader) storeArguments() build.Text {
	if len(r.arguments) == 0 {
		return build.Text{}
	}
	return r.p.Text(r.arguments)
}

// result reads a return value. That is a C union, written as an object whose one key names the type.
func (r *reader) result() (bits arrowout.Maybe[uint64]) {
	for range r.Members() {
		if r.Peek()-'0' < 10 {
			bits = arrowout.Some(uint64(r.Int()))
		} else {
			r.Skip()
		}
	}
	return bits
}

func (r *reader) dispatch() {
	h, d := newCommonFields(), build.UnknownDispatch()
	r.dispatchData(&h, &d)
	d.Event, d.Stream = h.Event, h.stream
	r.p.AddDispatch(&d)
}

// dispatchData reads the members of a dispatch's record, and returns the id of its kernel.
func (r *reader) dispatchData(h *commonFields, d *build.Dispatch) (kernel int64) {
	for key := range r.Members() {
		if string(key) == "dispatch_info" {
			kernel = r.dispatchInfo(d)
		} else {
			r.common(h, key)
		}
	}
	return kernel
}

func (r *reader) dispatchInfo(d *build.Dispatch) (kernel int64) {
	for key := range r.Members() {
		switch string(key) {
		case "agent_id":
			d.Agent = r.p.Agent(build.ByHandle, r.Int(), "GPU")
		case "queue_id":
			d.Queue = r.Int()
		case "kernel_id":
			kernel = r.Int()
			d.Symbol = r.p.SymbolWithID(kernel)
		case "dispatch_id":
			d.ID = r.Int()
		case "private_segment_size":
			d.Scratch = r.Int()
		case "group_segment_size":
			d.LDS = r.Int()
		case "workgroup_size":
			r.sides(&d.Workgroup)
		case "grid_size":
			r.sides(&d.Grid)
		default:
			r.Skip()
		}
	}
	return kernel
}

func (r *reader) sides(sides *[3]int64) {
	for key := range r.Members() {
		if len(key) == 1 && key[0]-'x' < 3 {
			axis := key[0] - 'x'
			sides[axis] = r.Int()
		} else {
			r.Skip()
		}
	}
}

type term struct {
	counter build.CounterRef
	value   float64
}

func (r *reader) counted() {
	h, d, kernel := newCommonFields(), build.UnknownDispatch(), int64(0)
	registers := [2]int64{build.Unknown, build.Unknown}
	r.terms = r.terms[:0]
	for key := range r.Members() {
		switch string(key) {
		case "dispatch_data":
			kernel = r.dispatchData(&h, &d)
		case "records":
			r.Each(r.term)
		case "arch_vgpr_count":
			registers[0] = r.Int()
		case "sgpr_count":
			registers[1] = r.Int()
		default:
			r.common(&h, key)
		}
	}
	d.Event, d.Stream, r.registers[kernel] = h.Event, h.stream, registers
	if d.ID < 0 {
		r.Fail("a record of counters ends that has no dispatch_id")
	}
	r.p.AddCounted(&d)
	for _, t := range r.terms {
		r.p.AddTerm(d.ID, t.counter, t.value)
	}
}

func (r *reader) term() {
	id, value := int64(build.Unknown), math.NaN()
	for key := range r.Members() {
		switch string(key) {
		case "counter_id":
			id = r.Int()
		case "value":
			value = r.Float()
		default:
			r.Skip()
		}
	}
	r.terms = append(r.terms, term{r.p.CounterWithID(id), value})
	build.Terms.Check(len(r.terms))
}

func (r *reader) copy() {
	h, c := newCommonFields(), build.Copy{Bytes: build.Unknown}
	for key := range r.Members() {
		switch string(key) {
		case "src_agent_id":
			c.Source = r.p.Agent(build.ByHandle, r.Int(), "")
		case "dst_agent_id":
			c.Destination = r.p.Agent(build.ByHandle, r.Int(), "")
		case "bytes":
			c.Bytes = r.Int()
		default:
			r.common(&h, key)
		}
	}
	c.Event, c.Stream, c.Operation = h.Event, h.stream, r.operation(&h)
	r.p.AddCopy(&c)
}

func (r *reader) allocation() {
	h, a := newCommonFields(), build.Allocation{Address: build.Unknown, Bytes: build.Unknown, Queue: build.Unknown, Flags: build.Unknown}
	for key := range r.Members() {
		switch string(key) {
		case "agent_id":
			a.Agent = r.p.Agent(build.ByHandle, r.Int(), "")
		case "address", "starting_address":
			a.Address = r.Int()
		case "allocation_size":
			a.Bytes = r.Int()
		case "queue_id":
			a.Queue = r.Int()
		case "flags":
			a.Flags = r.Int()
		default:
			r.common(&h, key)
		}
	}
	a.Event, a.Operation = h.Event, r.operation(&h)
	r.p.AddAllocation(&a)
}
