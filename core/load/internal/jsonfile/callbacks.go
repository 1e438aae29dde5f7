package jsonfile

import (
	"strings"

	"wavetap/core/load/internal/build"
)

// Phases of the test tool's callback records.
const enter, exit = 1, 2

// callbackArrays lists the arrays of callback records that are read, apart from those of calls.
var callbackArrays = []string{"kernel_dispatch", "code_objects", "kernel_symbols", "host_functions"}

// callback reads one of the test tool's callback records. Each event also has a buffered record, so this takes
// only what that record lacks: code objects and symbols, arguments, messages and enqueue times.
func (r *reader) callback(array string) {
	h, d, phase, time := newCommonFields(), build.UnknownDispatch(), int64(0), int64(build.Unknown)
	var object *build.CodeObject
	var text build.Text
	for key := range r.Members() {
		switch name := string(key); {
		case name == "phase":
			phase = r.Int()
		case name == "timestamp":
			time = r.Int()
		case name == "args" && strings.HasPrefix(array, "marker"):
			r.Member("message", func() { text = r.p.Text(r.Bytes()) })
		case name == "args":
			text = r.namedArguments()
		case name != "payload" || isCalls(array):
			r.common(&h, key)
		case array == "kernel_dispatch":
			r.dispatchData(&h, &d)
		case array == "code_objects":
			object = r.codeObject()
		case array == "kernel_symbols":
			r.symbol()
		default:
			r.hostFunction()
		}
	}
	switch {
	case object != nil && phase == exit:
		object.End = time
	case object != nil:
		object.Start = time
	case phase == enter:
		r.p.Enqueued(d.ID, time)
	case phase == exit && isCalls(array):
		r.p.Attach(h.Correlation, text)
	}
}

func (r *reader) namedArguments() build.Text {
	r.arguments = r.arguments[:0]
	for name := range r.Members() {
		r.arguments = r.arguments.Add(name)
		r.arguments = r.arguments.Add(r.Bytes())
	}
	return r.storeArguments()
}
