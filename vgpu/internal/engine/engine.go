// Package engine runs a process's queues: AQL packets, as the command processor does, and SDMA
// packets.
//
// One thread gives each queue a short time slice, and nothing in a slice blocks. So work on one
// queue may wait for work on any other, or for the host.
package engine

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/vgpu/internal/board"
	"wavetap/vgpu/internal/event"
	"wavetap/vgpu/internal/memory"
	"wavetap/vgpu/internal/perf"
	"wavetap/vgpu/internal/sqtt"
)

// Config joins an Engine to its process.
type Config struct {
	Target  board.Target
	Tracers []*sqtt.Tracer // by GPU
	Worked  []atomic.Bool  // by GPU, or nil: each is set whenever a kernel runs
	Space   *memory.Space
	Events  *event.Table
	// Skip, if set, says by mangled name which kernels to leave unexecuted.
	Skip func(kernel string) bool
	// Chaos, if set, seeds the overlapping of packets that lack the barrier bit.
	Chaos *uint64
	// Report tells the user of an error. It is called before a fault is raised.
	Report func(gpu int, err error)
	// Abort ends a process that has no way to learn of its fault.
	Abort func()
}

// Engine runs the queues of one process, on all GPUs.
type Engine struct {
	Config
	idler
	stopped chan struct{}

	mu      sync.Mutex
	queues  []*queue
	closed  bool
	random  *rand.Rand      // nil without Chaos
	skipped map[uint64]bool // Skip's answers, by kernel object
}

// Ring is where a queue is in GPU memory.
type Ring struct {
	Address, Size             uint64
	ReadPointer, WritePointer uint64
	SaveArea                  uint64 // the context save area; only its header is used
}

// Kind is the packet format of a queue.
type Kind int

// The kinds of queue.
const (
	AQL Kind = iota
	SDMA
)

// A processor carries out the packets of one queue.
type processor interface {
	// connect is called once, before the queue runs.
	connect() error
	// rung is called with the value that was written to the doorbell.
	rung(value uint64) error
	// step does a bounded amount of work, and reports whether it did any.
	step() (bool, error)
	// fail tells the runtime of an error other than a page fault, and reports whether it could.
	fail(err error) bool
}

type queue struct {
	*Engine
	Ring
	id        int // also its doorbell's slot
	gpu       *board.GPU
	monitor   *perf.Monitor
	tracer    *sqtt.Tracer
	view      memory.View
	doorbell  *atomic.Uint64
	processor processor
	suspended bool
	failed    bool
}

// notRung is what a doorbell holds until the process next rings it. A store to memory wakes no
// thread, so doorbells are polled.
const notRung = math.MaxUint64

// Start returns a running engine with no queues.
func Start(c Config) *Engine {
	e := &Engine{Config: c, stopped: make(chan struct{}), skipped: map[uint64]bool{}}
	if c.Chaos != nil {
		e.random = rand.New(rand.NewPCG(*c.Chaos, 1))
	}
	go e.run()
	return e
}

// Close abandons all work, and returns when memory is no longer touched.
func (e *Engine) Close() {
	e.mu.Lock()
	e.closed, e.queues = true, nil
	e.mu.Unlock()
	e.Wake()
	<-e.stopped
	e.eachTrace((*sqtt.Tracer).Abandon)
}

// eachTrace visits the GPUs that are being traced, by any process.
func (e *Engine) eachTrace(visit func(*sqtt.Tracer, sqtt.Memory)) {
	for gpu, tracer := range e.Tracers {
		if tracer.Tracing() {
			tracer.Monitor.Lock()
			visit(tracer, e.Space.View(gpu))
			tracer.Monitor.Unlock()
		}
	}
}

func (e *Engine) find(id int) int {
	return slices.IndexFunc(e.queues, func(q *queue) bool { return q.id == id })
}

// CreateQueue adds a queue. Its id is also the slot of its doorbell.
func (e *Engine) CreateQueue(kind Kind, gpu *board.GPU, ring Ring) (id int, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || ring.Size < packetBytes || ring.Size&(ring.Size-1) != 0 {
		return 0, unix.EINVAL
	}
	for e.find(id) >= 0 {
		id++
	}
	if id >= memory.Doorbells {
		return 0, unix.ENOMEM
	}
	q := &queue{
		Engine: e, Ring: ring, id: id, gpu: gpu,
		monitor:  e.Tracers[gpu.Index].Monitor,
		tracer:   e.Tracers[gpu.Index],
		view:     e.Space.View(gpu.Index),
		doorbell: e.Space.Doorbell(gpu.Index, id),
	}
	q.processor = &aqlQueue{queue: q}
	if kind == SDMA {
		q.processor = &sdmaQueue{queue: q}
	}

	e.Space.Hold()
	defer e.Space.Release()
	for _, address := range []uint64{ring.Address, ring.ReadPointer, ring.WritePointer} {
		if _, err := memory.At[uint64](q.view, address); err != nil {
			e.Report(gpu.Index, errForeignRing)
			return 0, unix.EFAULT
		}
	}
	if q.processor.connect() != nil {
		return 0, unix.EFAULT
	}
	q.doorbell.Store(notRung)
	e.queues = append(e.queues, q)
	e.Wake()
	return id, nil
}

// withQueue calls change with a queue's index, under the lock. It fails if there is no such queue.
func (e *Engine) withQueue(id int, change func(i int)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := e.find(id)
	if i < 0 {
		return unix.EINVAL
	}
	change(i)
	return nil
}

// HasQueue reports whether a queue exists.
func (e *Engine) HasQueue(id int) bool { return e.withQueue(id, func(int) {}) == nil }

// Suspend stops a queue from running, or lets it go on.
func (e *Engine) Suspend(id int, suspended bool) error {
	return e.withQueue(id, func(i int) { e.queues[i].suspended = suspended })
}

// DestroyQueue removes a queue with whatever it was running.
func (e *Engine) DestroyQueue(id int) error {
	return e.withQueue(id, func(i int) { e.queues = slices.Delete(e.queues, i, i+1) })
}

func (e *Engine) run() {
	defer close(e.stopped)
	// By default, Linux would lengthen each of this thread's sleeps by 50 microseconds.
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Microsecond), 0, 0, 0)
	for {
		worked, closed := e.round()
		if closed {
			return
		}
		e.pause(worked)
	}
}

// round gives every queue one time slice.
func (e *Engine) round() (worked, closed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Space.Hold()
	defer e.Space.Release()
	for _, q := range e.queues {
		if q.suspended || q.failed {
			continue
		}
		did, err := q.runSlice()
		if err != nil {
			q.fault(err)
		}
		worked = worked || did
	}
	e.eachTrace((*sqtt.Tracer).Drain)
	return worked, e.closed
}

func (q *queue) runSlice() (bool, error) {
	if q.doorbell.Load() != notRung {
		if err := q.processor.rung(q.doorbell.Swap(notRung)); err != nil {
			return false, err
		}
	}
	return q.processor.step()
}

var (
	errUnsupported = errors.New("is not modelled")
	errForeignRing = errors.New(
		"a queue is not in memory from the driver: keep HSA_USERPTR_FOR_PAGED_MEM=0")
)
