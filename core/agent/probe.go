package agent

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"wavetap/core/internal/wire"
)

// gpuWork is what a wire.Note says is lost when the agent cannot work.
const gpuWork = 1<<wire.KindDispatch | 1<<wire.KindCopy

// probe is the C side of the agent.
type probe struct{ wire.Probe }

// function is the address of a C function.
type function uintptr

// call calls the function. Pointers must be converted to uintptr in the call's own argument list.
//
//go:uintptrescapes
func (f function) call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}

// status calls a function that returns hsa_status_t.
//
//go:uintptrescapes
func (f function) status(args ...uintptr) uintptr { return uintptr(uint32(f.call(args...))) }

func (p *probe) mayTrace(bits uint64) bool { return p.Possible&bits != 0 }

// armed reports whether recordings may begin when the program is already running.
func (p *probe) armed() bool { return p.Possible == math.MaxUint64 }

func (p *probe) dispatching() *wire.Dispatching { return at[wire.Dispatching](p.Dispatching) }

// endEpoch has each queue's next dispatch of each kernel come to the agent. Call it after the change that needs that.
func (p *probe) endEpoch() { atomic.AddUint64(&p.dispatching().Epoch, 1) }

func (p *probe) origin() wire.Origin {
	var o wire.Origin
	function(p.Origin).call(uintptr(unsafe.Pointer(&o)))
	return o
}

// An emitter writes records of one type without allocating. It must be on the heap, where it does not
// move, and only one goroutine may use it at a time.
type emitter[Record any] struct {
	record Record // It begins with a wire.Head.
	args   [4]uintptr
}

// An outlet is a ring, and the function that writes to it.
type outlet struct {
	emit function
	ring uintptr
}

func (p *probe) events() outlet { return outlet{function(p.Emit), wire.RoleEvents} }

// emit writes the record to the ring of events, and reports whether it was stored.
func (e *emitter[Record]) emit(p *probe, kind wire.Kind) bool { return e.emitTo(p.events(), kind) }

func (e *emitter[Record]) emitTo(o outlet, kind wire.Kind) bool {
	head := (*wire.Head)(unsafe.Pointer(&e.record))
	head.Kind, head.Size = kind, uint32(unsafe.Sizeof(e.record))
	e.args[0], e.args[1] = o.ring, uintptr(unsafe.Pointer(head))
	return uint8(o.emit.call(e.args[:]...)) != 0
}

// send writes a record and its text, and reports whether it was stored.
func send[Record any](o outlet, kind wire.Kind, record Record, text string) bool {
	head := (*wire.Head)(unsafe.Pointer(&record))
	head.Kind, head.Size = kind, uint32(unsafe.Sizeof(record))
	return uint8(o.emit.call(o.ring, uintptr(unsafe.Pointer(head)),
		uintptr(unsafe.Pointer(unsafe.StringData(text))), uintptr(len(text)))) != 0
}

func event[Record any](p *probe, kind wire.Kind, record Record) bool {
	return send(p.events(), kind, record, "")
}

func define[Record any](p *probe, kind wire.Kind, record Record, text string) {
	send(outlet{function(p.Emit), wire.RoleDefinitions}, kind, record, text)
}

// note tells the user something. lost has a bit for each kind of record that is missing because of it.
func (p *probe) note(lost uint64, text string) {
	define(p, wire.KindNote, wire.Note{Lost: lost}, text)
}

// notePanic records that the agent recovered from a fault of its own.
func (p *probe) notePanic(cause any) {
	p.note(gpuWork, fmt.Sprint("the agent failed (", cause, "); please report this"))
}
