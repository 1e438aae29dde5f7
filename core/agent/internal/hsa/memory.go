package hsa

import "unsafe"

// An Extent is the addresses from Start up to but not including End.
type Extent struct{ Start, End uintptr }

// ExtentOf returns the extent of so many bytes at an address.
func ExtentOf(start, bytes uintptr) Extent { return Extent{start, start + bytes} }

// Bytes returns its size.
func (e Extent) Bytes() uintptr { return e.End - e.Start }

// Holds reports whether an address lies in it.
func (e Extent) Holds(address uintptr) bool { return address-e.Start < e.Bytes() }

// hsa_amd_memory_pool_global_flag_t
const (
	PoolKernarg = 1 << iota
	PoolFineGrained
	PoolCoarseGrained
)

// Pools returns an agent's global memory pools that have one flag and lack another.
func (r *Runtime) Pools(a *Agent, with, without uint32) (pools []uintptr) {
	const poolSegment, poolGlobalFlags, segmentGlobal = 0, 1, 0 // hsa_amd_memory_pool_info_t and hsa_amd_segment_t
	getInfo := r.Original["hsa_amd_memory_pool_get_info"]
	for _, pool := range r.Iterate(r.Original["hsa_amd_agent_iterate_memory_pools"], 0, a.Handle) {
		flags := Query[uint32](getInfo, pool, poolGlobalFlags)
		if Query[uint32](getInfo, pool, poolSegment) == segmentGlobal && flags&with != 0 && flags&without == 0 {
			pools = append(pools, pool)
		}
	}
	return pools
}

// Pool returns the first of those pools, or 0.
func (r *Runtime) Pool(a *Agent, with, without uint32) uintptr {
	return append(r.Pools(a, with, without), 0)[0]
}

// hsa_amd_pointer_type_t
const (
	PointerUnknown = iota
	PointerAllocated
	PointerLocked
)

// Locate returns what kind of memory the runtime knows an address as, and its owner if that is known.
func (r *Runtime) Locate(address uintptr) (kind uint32, owner *Agent) {
	info := new(struct { // The start of hsa_amd_pointer_info_t.
		size, kind uint32
		_          [4]uintptr
		owner      uintptr
	})
	info.size = uint32(unsafe.Sizeof(*info))
	r.Original["hsa_amd_pointer_info"].Call(address, uintptr(unsafe.Pointer(info)), 0, 0, 0)
	return info.kind, r.ByHandle[info.owner]
}
