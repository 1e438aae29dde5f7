package kineto

import (
	"bytes"
	"math"
	"strconv"

	"wavetap/core/load/internal/build"
)

const unknown = build.Unknown

// An event is an element of traceEvents. Its buffers are reused for the next one.
type event struct {
	fields
	category, name []byte
	label          []byte // The argument `name` of a metadata event.
	kind           []byte // The argument `kind` of a call that copies.
}

type fields struct {
	build.Event
	phase                  byte
	pid, id, duration      int64
	operator               build.Operator
	device, stream, queue  int64
	bytes, lds, registers  int64
	parent                 int64
	grid, block            [3]int64
	collective             collective
	autogradThread, others int64 // The latter is the number of arguments that were not recognised.
}

var noFields = fields{
	Event: build.UnknownEvent(), pid: unknown, id: unknown, operator: build.Operator{Sequence: unknown},
	device: unknown, stream: unknown, queue: unknown, bytes: unknown, lds: unknown, registers: unknown, parent: unknown,
}

func (r *reader) event() {
	e := &r.e
	e.fields, e.category, e.name, e.label, e.kind = noFields, e.category[:0], e.name[:0], e.label[:0], e.kind[:0]
	for key := range r.Members() {
		switch string(key) {
		case "ph":
			if phase := r.Bytes(); len(phase) == 1 {
				e.phase = phase[0]
			}
		case "cat":
			e.category = append(e.category[:0], r.Bytes()...)
		case "name":
			e.name = append(e.name[:0], r.Bytes()...)
		case "pid":
			e.pid = r.number()
		case "tid":
			e.TID = r.number()
		case "id":
			e.id = r.number()
		case "ts":
			e.Start = r.time()
		case "dur":
			e.duration = max(r.time(), 0)
		case "args":
			r.arguments()
		default:
			r.Skip()
		}
	}
	// Kineto writes zeros for a time that it did not take.
	if e.Start == 0 && e.duration == 0 && !r.p.FromWavetap || e.Start < 0 {
		e.Start = unknown
	} else {
		e.End = e.Start + e.duration
	}
	r.add(e)
}

// time reads microseconds as nanoseconds. The limit leaves room to add a duration and the file's base.
func (r *reader) time() int64 {
	if ns, ok := r.Thousandths(); ok && ns < math.MaxInt64/3 {
		return ns
	}
	return unknown
}

// number reads a whole number, which may be in a string, as in "128" or "stream 7". Any other value is unknown.
func (r *reader) number() int64 {
	switch first := r.Peek(); {
	case first-'0' < 10 || first == '-':
		return r.Int()
	case first != '"':
		r.Skip()
		return unknown
	}
	n, err := strconv.ParseInt(string(bytes.TrimPrefix(r.Bytes(), []byte("stream "))), 10, 64)
	if err != nil {
		return unknown
	}
	return n
}

func (r *reader) arguments() {
	if r.Peek() != '{' {
		r.Skip()
		return
	}
	e := &r.e
	for key := range r.Members() {
		switch string(key) {
		case "External id", "external id":
			e.operator.External = max(r.number(), 0)
		case "Ev Idx", "Record function id", "Python id", "Python parent id", "cid", "kernel":
			r.Skip()
		case "Sequence number":
			e.operator.Sequence = r.number()
		case "Fwd thread id":
			e.autogradThread = r.number()
		case "Input Dims", "Input dims":
			e.operator.Shapes = r.list()
		case "Input type":
			e.operator.Types = r.list()
		case "Input Strides":
			e.operator.Strides = r.list()
		case "Concrete Inputs":
			e.operator.Values = r.list()
		case "correlation":
			e.Correlation = r.number()
		case "parent":
			e.parent = r.number()
		case "device":
			e.device = r.number()
		case "stream":
			e.stream = r.number()
		case "hsa_queue":
			e.queue = r.number()
		case "bytes", "size":
			e.bytes = r.number()
		case "shared memory":
			e.lds = r.number()
		case "registers per thread":
			e.registers = r.number()
		case "grid", "grid dim":
			e.grid = r.triple()
		case "block", "block dim":
			e.block = r.triple()
		case "name":
			e.label = append(e.label[:0], r.Bytes()...)
		case "kind":
			e.kind = append(e.kind[:0], r.Bytes()...)
		default:
			r.collectiveArgument(key)
		}
	}
}

// triple reads the three sides of a grid or a block. They are zeros unless all are proper.
func (r *reader) triple() (sides [3]int64) {
	if r.Peek() != '[' {
		r.Skip()
		return sides
	}
	n := 0
	for range r.Elements() {
		sides[min(n, 2)] = r.number()
		n++
	}
	if n != 3 || min(sides[0], sides[1], sides[2]) <= 0 || max(sides[0], sides[1], sides[2]) > math.MaxUint32 {
		return [3]int64{}
	}
	return sides
}

func (r *reader) word(text []byte) build.Word { return r.words.get(text, r.p.Word) }

// list reads an array, and stores it with Kineto's spacing, however the file was formatted since.
func (r *reader) list() build.Word {
	written := r.Array()
	if written == nil {
		return 0
	}
	return r.lists.get(written, func(written []byte) build.Word {
		var text []byte
		quoted, escaped := false, false
		for _, c := range written {
			if quoted || c > ' ' {
				text = append(text, c)
			}
			if c == ',' && !quoted {
				text = append(text, ' ')
			}
			quoted, escaped = quoted != (c == '"' && !escaped), c == '\\' && !escaped
		}
		return r.p.Word(text)
	})
}
