package copies

import (
	"slices"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/internal/protocol/wire"
)

// hsa_amd_memory_copy_op_type_t
const (
	copyLinear = iota
	copyBroadcast
	copySwap
	copyIndirectSource
	copyIndirectDestination
	copyIndirectBoth
	copyRect
)

// copyOperation is version 1 of hsa_amd_memory_copy_op_t. With entries, most of its members are arrays.
type copyOperation struct {
	version, kind, entries, _    uint16
	signal                       hsa.Signal
	from, fromAgent, toAgent, to uintptr
	size, otherSize              uintptr
	_                            [8]uint64
}

// rectPointer is hsa_amd_memory_copy_rect_ptr_t.
type rectPointer struct {
	base uintptr
	_    [4]uintptr
}

func element[T any](array uintptr, i int) T { return unsafe.Slice(hsa.At[T](array), i+1)[i] }

func (o *copyOperation) understood() bool {
	listed := o.kind == copyBroadcast || o.kind == copyRect
	complete := o.from != 0 && o.to != 0 && o.toAgent != 0 && (o.size != 0 || o.kind == copyBroadcast)
	return o.version == 1 && o.kind <= copyRect && (o.entries == 0 && !listed || o.entries > 0 && complete)
}

// entry returns one of the operation's copies. An address is 0 if only the engine will know it.
func (o *copyOperation) entry(i int) transfer {
	t := transfer{uint64(o.size), o.to, o.toAgent, o.from, o.fromAgent}
	switch {
	case o.kind == copyRect:
		t.bytes, t.to, t.from = volume(element[[3]uint32](o.size, i)), element[rectPointer](o.to, i).base, element[rectPointer](o.from, i).base
	case o.kind == copyBroadcast:
		t.to = element[uintptr](o.to, i)
	case o.entries > 0:
		t.bytes, t.to, t.from = element[uint64](o.size, i), element[uintptr](o.to, i), element[uintptr](o.from, i)
	}
	if o.entries > 0 {
		t.toAgent = element[uintptr](o.toAgent, i)
	}
	if o.kind == copyIndirectSource || o.kind == copyIndirectBoth {
		t.from = 0
	}
	if o.kind == copyIndirectDestination || o.kind == copyIndirectBoth {
		t.to = 0
	}
	return t
}

// addTo adds the operation to the submission of its signal. The runtime skips an operation that is one empty copy.
func (o *copyOperation) addTo(sub *submission) {
	if o.entries == 0 && o.size == 0 {
		return
	}
	sub.operations++
	for i := range max(1, int(o.entries)) {
		t := o.entry(i)
		sub.add(t)
		if o.kind == copySwap {
			back := transfer{t.bytes, t.from, t.fromAgent, t.to, t.toAgent}
			if o.entries == 0 {
				back.bytes = uint64(o.otherSize)
			}
			sub.add(back)
		}
	}
}

// SignalsOfBatch returns the signals that a call of hsa_amd_memory_async_batch_copy will complete.
func SignalsOfBatch(a *hsa.Arguments) (signals []hsa.Signal) {
	for i := 0; a[0] != 0 && i < int(uint32(a[1])); i++ {
		o := element[copyOperation](a[0], i)
		if o.signal != 0 && (o.entries > 0 || o.size != 0) {
			signals = append(signals, o.signal)
		}
		if o.version != 1 { // Not even the size of such an operation is known.
			break
		}
	}
	return signals
}

// copyBatch is hsa_amd_memory_async_batch_copy. Only signals are timed, so all copies that share a signal and
// a pair of agents become one row.
func (c *Engines) copyBatch(submit hsa.Function, a *hsa.Arguments) uintptr {
	if a[0] == 0 || uint32(a[1]) == 0 {
		return submit.Status(a[:4]...)
	}
	given := unsafe.Slice(hsa.At[copyOperation](a[0]), uint32(a[1]))
	var submissions []submission
	bySignal := map[hsa.Signal]int{}
	for i := range given {
		o := &given[i]
		if !o.understood() {
			status := submit.Status(a[:4]...)
			if status == hsa.Success && c.recording().Traces(wire.TraceCopies) {
				c.probe.Note(1<<wire.KindCopy, "a batch had a kind of copy that wavetap does not know; upgrade wavetap")
			}
			return status
		}
		if _, known := bySignal[o.signal]; !known {
			bySignal[o.signal], submissions = len(submissions), append(submissions, submission{theirs: o.signal})
		}
		o.addTo(&submissions[bySignal[o.signal]])
	}
	return c.trackCopies(submissions, func() uintptr {
		operations := slices.Clone(given)
		for i := range operations {
			operations[i].signal = submissions[bySignal[given[i].signal]].signal()
		}
		return submit.Status(uintptr(unsafe.Pointer(&operations[0])), a[1], a[2], a[3])
	})
}
