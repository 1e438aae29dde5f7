package hsa

import (
	"math"
	"sync/atomic"
	"unsafe"
)

// Queue is the start of hsa_queue_t.
type Queue struct {
	Kind, _        uint32
	Base, Doorbell uintptr
	Size           uint32
}

// Fill writes a packet into the slot of an index that the caller has reserved.
func (q *Queue) Fill(index uintptr, packet Packet) {
	slot := At[[16]uint32](q.Base + index%uintptr(q.Size)*PacketBytes)
	source := (*[16]uint32)(unsafe.Pointer(&packet))
	copy(slot[1:], source[1:])
	atomic.StoreUint32(&slot[0], source[0]) // The header, which hands the slot to the GPU.
}

// OwnQueueSize is how many packets an OwnQueue holds.
const OwnQueueSize = 256

// An OwnQueue is a queue of the agent's, whose packets are not intercepted. Only one goroutine may use it at a time.
type OwnQueue struct {
	rt            *Runtime
	queue         *Queue
	reserve, ring Function
	args          [2]uintptr
}

// NewOwnQueue returns nil if the runtime can make no more queues.
func (r *Runtime) NewOwnQueue(gpu *Agent) *OwnQueue {
	q := &OwnQueue{rt: r, reserve: r.Original["hsa_queue_add_write_index_relaxed"], ring: r.Original["hsa_signal_store_screlease"]}
	if r.Original["hsa_queue_create"].Status(gpu.Handle, OwnQueueSize, 0, 0, 0,
		math.MaxUint32, math.MaxUint32, uintptr(unsafe.Pointer(&q.queue))) != Success {
		return nil
	}
	return q
}

// Handle returns its hsa_queue_t.
func (q *OwnQueue) Handle() uintptr { return uintptr(unsafe.Pointer(q.queue)) }

// Submit hands packets to the GPU. The caller must know that the queue has room for them.
func (q *OwnQueue) Submit(packets ...Packet) {
	q.args = [...]uintptr{q.Handle(), uintptr(len(packets))}
	index := q.reserve.Call(q.args[:]...)
	for i, packet := range packets {
		q.queue.Fill(index+uintptr(i), packet)
	}
	q.args = [...]uintptr{q.queue.Doorbell, index + uintptr(len(packets)) - 1}
	q.ring.Call(q.args[:]...)
}

// Close destroys the queue.
func (q *OwnQueue) Close() { q.rt.Original["hsa_queue_destroy"].Call(q.Handle()) }
