// Package regions knows the memory that the program has given its GPUs, and who else can write each piece of it.
package regions

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/replay/internal/access"
)

// Sharing says what kind of memory a replay can neither save nor keep others from writing.
type Sharing string

// The kinds of such memory.
const (
	Host      Sharing = "pinned, registered or managed host memory"
	Pageable  Sharing = "pageable host memory"
	Coherent  Sharing = "fine-grained or uncached device memory"
	Peer      Sharing = "memory that another GPU can access"
	Exported  Sharing = "memory that is shared with another process or device"
	ReadOnly  Sharing = "a mapping that is not both readable and writable"
	OfRuntime Sharing = "the runtime's own memory, such as a signal or kernel arguments"
)

// A backing is physical memory. With the virtual-memory API, it may be mapped at several addresses.
type backing struct {
	gpu    *hsa.Agent // Nil for the host's.
	shared Sharing    // Empty if only that GPU's kernels, and what package access holds up, can write it.
	handle uintptr    // Its hsa_amd_vmem_alloc_handle_t, if it has one.
}

type region struct {
	hsa.Extent
	*backing
	closed bool // It is a mapping to which its GPU has no access.
	given  bool // HIP has given it to the program.
}

// A Table follows the runtime's memory functions.
type Table struct {
	rt      *hsa.Runtime
	lock    *access.Lock
	reclaim func() bool
	pools   map[uintptr]backing // What each pool gives, unless that is ordinary host memory. It is constant.

	mu      sync.Mutex
	regions map[uintptr]*region      // By their first address.
	handles map[uintptr]*backing     // Of the virtual-memory API.
	locked  map[uintptr][]hsa.Extent // Where the GPUs see registered memory, by the host's address.
	managed map[uintptr]uintptr      // The end of each range, by its start. Nothing tells when one is unmapped.
	view    *View                    // Nil once something has changed.
}

// Intercept must be called while HSA starts. If an allocation fails, reclaim is called with the lock entered. It gives up
// the agent's own memory, and reports whether there was any.
func Intercept(rt *hsa.Runtime, lock *access.Lock, reclaim func() bool) *Table {
	t := &Table{
		rt: rt, lock: lock, reclaim: reclaim, pools: map[uintptr]backing{}, regions: map[uintptr]*region{},
		handles: map[uintptr]*backing{}, locked: map[uintptr][]hsa.Extent{}, managed: map[uintptr]uintptr{},
	}
	for _, gpu := range rt.GPUs {
		for _, pool := range rt.Pools(gpu, ^uint32(0), 0) {
			t.pools[pool] = backing{gpu: gpu, shared: Coherent}
		}
		for _, pool := range rt.Pools(gpu, hsa.PoolCoarseGrained, 0) {
			t.pools[pool] = backing{gpu: gpu}
		}
	}
	for _, agent := range rt.Agents {
		for _, pool := range rt.Pools(agent, hsa.PoolKernarg, 0) {
			t.pools[pool] = backing{shared: OfRuntime}
		}
	}
	t.followAllocations()
	t.followSharing()
	t.followMappings()
	return t
}

// change runs f on the table.
func (t *Table) change(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	t.view = nil
}

// after returns a hook that changes the table once the function has succeeded.
func (t *Table) after(note func(*hsa.Arguments)) func(hsa.Function, *hsa.Arguments) uintptr {
	return func(f hsa.Function, a *hsa.Arguments) uintptr {
		status := f.Status(a[:]...)
		if status == hsa.Success {
			t.change(func() { note(a) })
		}
		return status
	}
}

// before returns a hook that changes the table and calls the function, with no replay under way. The table changes first,
// since another thread may be given an address as soon as it is free.
func (t *Table) before(note func(*hsa.Arguments)) func(hsa.Function, *hsa.Arguments) uintptr {
	return func(f hsa.Function, a *hsa.Arguments) uintptr {
		t.lock.Enter()
		defer t.lock.Leave()
		t.change(func() { note(a) })
		return f.Status(a[:]...)
	}
}

// beforeIfPrivate is before, for a function whose argument n is an allocation. It waits for no replay if that is shared.
func (t *Table) beforeIfPrivate(n int, note func(*hsa.Arguments)) func(hsa.Function, *hsa.Arguments) uintptr {
	locked := t.before(note)
	return func(f hsa.Function, a *hsa.Arguments) uintptr {
		if !t.isShared(a[n]) {
			return locked(f, a)
		}
		t.change(func() { note(a) })
		return f.Status(a[:]...)
	}
}

func (t *Table) isShared(start uintptr) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.regions[start] != nil && t.regions[start].shared != ""
}

// allocator is after, for a function that must not fail because of the memory that replays keep.
func (t *Table) allocator(note func(*hsa.Arguments)) func(hsa.Function, *hsa.Arguments) uintptr {
	allocate := t.after(note)
	return func(f hsa.Function, a *hsa.Arguments) uintptr {
		status := allocate(f, a)
		if status == hsa.Success {
			return status
		}
		t.lock.Enter()
		defer t.lock.Leave()
		if t.reclaim() {
			return allocate(f, a)
		}
		return status
	}
}

// backingFrom returns what a pool gives with some hsa_amd_memory_pool_flag_t.
func (t *Table) backingFrom(pool uintptr, flags uint32) *backing {
	const contiguous, executable = 1 << 1, 1 << 2
	b, known := t.pools[pool]
	switch {
	case !known:
		b.shared = Host
	case b.gpu == nil:
	case flags&executable != 0:
		b.shared = OfRuntime
	case flags&^contiguous != 0:
		b.shared = Coherent
	}
	return &b
}

func (t *Table) add(start, bytes uintptr, b *backing) {
	t.regions[start] = &region{Extent: hsa.ExtentOf(start, bytes), backing: b}
}

func result(address uintptr) uintptr { return *hsa.At[uintptr](address) }

func (t *Table) followAllocations() {
	rt, remove := t.rt, func(a *hsa.Arguments) { delete(t.regions, a[0]) }
	rt.Intercept("hsa_memory_allocate", t.allocator(func(a *hsa.Arguments) { t.add(result(a[2]), a[1], t.backingFrom(a[0], 0)) }))
	rt.Intercept("hsa_amd_memory_pool_allocate", t.allocator(func(a *hsa.Arguments) {
		t.add(result(a[3]), a[1], t.backingFrom(a[0], uint32(a[2])))
	}))
	for _, name := range []string{"hsa_memory_free", "hsa_amd_memory_pool_free", "hsa_amd_ipc_memory_detach", "hsa_amd_interop_unmap_buffer"} {
		rt.Intercept(name, t.beforeIfPrivate(0, remove))
	}
	for name, n := range map[string]int{"hsa_amd_memory_lock": 4, "hsa_amd_memory_lock_to_pool": 6} {
		rt.Intercept(name, t.after(func(a *hsa.Arguments) { t.locked[a[0]] = append(t.locked[a[0]], hsa.ExtentOf(result(a[n]), a[1])) }))
	}
	rt.Intercept("hsa_amd_memory_unlock", t.after(func(a *hsa.Arguments) {
		if locks := t.locked[a[0]]; len(locks) > 1 {
			t.locked[a[0]] = slices.SortedFunc(slices.Values(locks), bySize)[1:] // Nothing says which, so the largest stay.
		} else {
			delete(t.locked, a[0])
		}
	}))
	rt.Intercept("hsa_amd_svm_attributes_set", t.after(func(a *hsa.Arguments) { t.managed[a[0]] = max(t.managed[a[0]], a[0]+a[1]) }))
}

func bySize(a, b hsa.Extent) int { return cmp.Compare(a.Bytes(), b.Bytes()) }

func (t *Table) followSharing() {
	rt := t.rt
	rt.Intercept("hsa_amd_agents_allow_access", t.beforeIfPrivate(3, func(a *hsa.Arguments) {
		r := t.holding(a[3])
		if r == nil || a[1] == 0 {
			return
		}
		for _, agent := range unsafe.Slice(hsa.At[uintptr](a[1]), uint32(a[0])) {
			r.grant(rt, agent)
		}
	}))
	for _, name := range []string{"hsa_amd_ipc_memory_create", "hsa_amd_portable_export_dmabuf", "hsa_amd_portable_export_dmabuf_v2"} {
		rt.Intercept(name, t.before(func(a *hsa.Arguments) {
			for _, r := range t.regions {
				if r.Start < a[0]+a[1] && a[0] < r.End {
					r.share(Exported)
				}
			}
		}))
	}
	rt.Intercept("hsa_amd_ipc_memory_attach", t.after(func(a *hsa.Arguments) { t.add(result(a[4]), a[1], &backing{shared: Exported}) }))
	for name, n := range map[string]int{"hsa_amd_interop_map_buffer": 4, "hsa_amd_interop_map_buffer_with_size": 5} {
		rt.Intercept(name, t.after(func(a *hsa.Arguments) { t.add(result(a[n+1]), result(a[n]), &backing{shared: Exported}) }))
	}
}

// holding returns the region that holds an address, or nil. It is quick if the address is the region's first.
func (t *Table) holding(address uintptr) *region {
	if r := t.regions[address]; r != nil {
		return r
	}
	for _, r := range t.regions {
		if r.Holds(address) {
			return r
		}
	}
	return nil
}

func (b *backing) share(how Sharing) { b.shared = cmp.Or(b.shared, how) }

// grant notes that an agent has been given access. The CPU does not count, since its accesses can be held up.
func (b *backing) grant(rt *hsa.Runtime, agent uintptr) {
	if to := rt.ByHandle[agent]; to == nil || to.IsGPU() && to != b.gpu {
		b.share(Peer)
	}
}

// NoteGiven is told of an address that HIP has returned to the program.
func (t *Table) NoteGiven(address uintptr) {
	t.change(func() {
		if r := t.holding(address); r != nil {
			r.given = true
		}
	})
}

// NoteArguments is told where a dispatch's arguments are. HIP may keep them in any memory, and writes there at each launch.
func (t *Table) NoteArguments(address uintptr) {
	if r := t.View().Find(address); r != nil && (r.Shared == "" || r.Shared == Host) {
		t.change(func() {
			if held := t.regions[r.Start]; held != nil {
				held.shared = OfRuntime
			}
		})
	}
}
