package access

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"wavetap/core/agent/internal/copies"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
)

// Copies makes each asynchronous copy a use of the Lock.
//
// A copy mostly waits for signals, often that of the very dispatch which is to be replayed. On an engine it could start at
// any moment, and it would block the agent's own copies behind it. So while dispatches are replayed, a copy is kept on
// the host until its signals are done and no replay is under way.
type Copies struct {
	lock  *Lock
	probe *probeapi.Probe
	rt    *hsa.Runtime

	mu                 sync.Mutex
	deferring, polling bool
	deferred           []*request // Oldest first.
}

// A form says which of a function's arguments are what.
type form struct {
	route    []int           // Copies that agree in these go to one engine, which keeps their order.
	pointers map[int]uintptr // The size of what each points to.
	bytes    int             // 0 if no argument gives the size.
	signals  int             // The number of dependencies. Their array and the completion signal follow.
}

// forms are those of hsa_ext_amd.h.
var forms = map[string]*form{
	"hsa_amd_memory_async_copy":           {route: []int{1, 3}, bytes: 4, signals: 5},
	"hsa_amd_memory_async_copy_on_engine": {route: []int{1, 3, 8}, bytes: 4, signals: 5},
	"hsa_amd_memory_async_copy_rect":      {route: []int{5, 6}, pointers: map[int]uintptr{0: 24, 1: 12, 2: 24, 3: 12, 4: 12}, signals: 7},
}

// A request is one call, with copies of all that its arguments point to.
type request struct {
	*form
	function     hsa.Function
	args         hsa.Arguments
	engine       [3]uint32
	dependencies []hsa.Signal // Those that have not been seen to be done.
	kept         [][]byte
}

// InterceptCopies stands in front of the runtime's copies. It defers none yet.
func InterceptCopies(rt *hsa.Runtime, probe *probeapi.Probe, lock *Lock) *Copies {
	c := &Copies{lock: lock, probe: probe, rt: rt}
	for name, f := range forms {
		rt.Intercept(name, func(function hsa.Function, a *hsa.Arguments) uintptr {
			if !f.valid(a) {
				return function.Status(a[:]...)
			}
			return c.accept(f.request(function, a))
		})
	}
	for _, name := range []string{"hsa_memory_copy", "hsa_amd_memory_fill", "hsa_amd_ais_file_read", "hsa_amd_ais_file_write"} {
		rt.Intercept(name, lock.Around)
	}
	rt.Intercept("hsa_amd_memory_async_batch_copy", c.copyBatch)
	rt.Intercept("hsa_signal_destroy", func(destroy hsa.Function, a *hsa.Arguments) uintptr {
		lock.Forget(hsa.Signal(a[0]))
		return destroy.Status(a[0])
	})
	return c
}

// valid is false for the calls that the runtime refuses or ignores at once.
func (f *form) valid(a *hsa.Arguments) bool {
	for n := range f.pointers {
		if a[n] == 0 {
			return false
		}
	}
	return a[0] != 0 && a[2] != 0 && (f.bytes == 0 || a[f.bytes] != 0) &&
		(uint32(a[f.signals]) == 0) == (a[f.signals+1] == 0) && a[f.signals+2] != 0
}

func (f *form) request(function hsa.Function, a *hsa.Arguments) *request {
	r := &request{form: f, function: function, args: *a}
	r.dependencies = slices.Clone(unsafe.Slice(hsa.At[hsa.Signal](a[f.signals+1]), uint32(a[f.signals])))
	for i, n := range f.route {
		r.engine[i] = uint32(a[n])
	}
	for n, size := range f.pointers {
		r.kept = append(r.kept, slices.Clone(unsafe.Slice(hsa.At[byte](a[n]), size)))
		r.args[n] = uintptr(unsafe.Pointer(&r.kept[len(r.kept)-1][0]))
	}
	return r
}

func (r *request) completion() hsa.Signal { return hsa.Signal(r.args[r.signals+2]) }

func (r *request) ready() bool {
	r.dependencies = slices.DeleteFunc(r.dependencies, func(s hsa.Signal) bool { return s == 0 || s.Load() == 0 })
	return len(r.dependencies) == 0
}

// submit gives a copy to the runtime, and leaves the Lock, which the caller has entered.
func (c *Copies) submit(r *request, function hsa.Function) uintptr {
	defer c.lock.Leave()
	r.args[r.signals], r.args[r.signals+1] = uintptr(len(r.dependencies)), 0
	if len(r.dependencies) > 0 {
		r.args[r.signals+1] = uintptr(unsafe.Pointer(&r.dependencies[0]))
	}
	signal := r.completion()
	c.lock.Watch(signal, signal.Done)
	status := function.Status(r.args[:]...)
	if status != hsa.Success {
		c.lock.Forget(signal)
	}
	return status
}

func (c *Copies) accept(r *request) uintptr {
	if c.postpone(r) {
		return hsa.Success
	}
	return c.submit(r, r.function)
}

// postpone either keeps a copy for later, or enters the Lock for it and returns false.
func (c *Copies) postpone(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.deferring {
		c.lock.Enter()
		return false
	}
	behind := slices.ContainsFunc(c.deferred, func(earlier *request) bool { return earlier.engine == r.engine })
	if !behind && c.admit(r) {
		return false
	}
	c.deferred = append(c.deferred, r)
	if !c.polling {
		c.polling = true
		go c.probe.Survive(c.poll)
	}
	return true
}

// admit enters the Lock for a copy, if that can start at once.
func (c *Copies) admit(r *request) bool {
	if !r.ready() {
		return false
	}
	return c.lock.tryEnter()
}

func (c *Copies) poll() {
	for progress, more := time.Now(), true; more; hsa.BackOff(progress) {
		var submitted bool
		if submitted, more = c.submitReady(); submitted {
			progress = time.Now()
		}
	}
}

func (c *Copies) submitReady() (submitted, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, blocked := len(c.deferred), map[[3]uint32]bool{}
	c.deferred = slices.DeleteFunc(c.deferred, func(r *request) bool {
		blocked[r.engine] = blocked[r.engine] || !c.admit(r)
		if !blocked[r.engine] {
			c.submitDeferred(r)
		}
		return !blocked[r.engine]
	})
	c.polling = len(c.deferred) > 0
	return len(c.deferred) < before, c.polling
}

// submitDeferred cannot return an error to the program. So it lets the runtime choose the engine if the program's is
// refused, as HIP does, and reports any other failure as HSA reports that of a copy: by a negative signal.
func (c *Copies) submitDeferred(r *request) {
	status := c.submit(r, r.function)
	if status != hsa.Success && r.form == forms["hsa_amd_memory_async_copy_on_engine"] {
		c.lock.Enter()
		status = c.submit(r, c.rt.Original["hsa_amd_memory_async_copy"])
	}
	if status != hsa.Success {
		c.probe.Note(0, "the HSA runtime refused a copy that had been kept waiting for a replay; use --replay-mode application")
		c.rt.Original["hsa_signal_store_screlease"].Call(uintptr(r.completion()), ^uintptr(0))
	}
}

// Defer begins or ends the deferring of copies. It may be ended only when no more dispatches are replayed.
func (c *Copies) Defer(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.deferred {
		c.lock.Enter()
		c.submitDeferred(r)
	}
	c.deferring, c.deferred = on, nil
}

// copyBatch is hsa_amd_memory_async_batch_copy. A batch is not deferred, so no dispatch that it waits for is replayed.
func (c *Copies) copyBatch(submit hsa.Function, a *hsa.Arguments) uintptr {
	c.lock.Enter()
	defer c.lock.Leave()
	signals := copies.SignalsOfBatch(a)
	for _, signal := range signals {
		c.lock.Watch(signal, signal.Done)
	}
	status := submit.Status(a[:4]...)
	if status != hsa.Success {
		for _, signal := range signals {
			c.lock.Forget(signal)
		}
	}
	return status
}
