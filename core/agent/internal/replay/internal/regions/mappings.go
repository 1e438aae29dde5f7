package regions

import (
	"unsafe"

	"wavetap/core/agent/internal/hsa"
)

// hsa_access_permission_t
const (
	accessNone      = 0
	accessReadWrite = 3
)

// permission is hsa_amd_memory_access_desc_t.
type permission struct {
	access uint32
	agent  uintptr
}

// followMappings follows the virtual-memory API, on which hipMemMap, PyTorch's expandable segments and
// hipMallocAsync's pools are built.
func (t *Table) followMappings() {
	rt := t.rt
	rt.Intercept("hsa_amd_vmem_handle_create", t.allocator(func(a *hsa.Arguments) {
		b := t.backingFrom(a[0], uint32(a[3]))
		b.handle = result(a[4])
		t.handles[b.handle] = b
	}))
	rt.Intercept("hsa_amd_vmem_handle_release", t.before(func(a *hsa.Arguments) { delete(t.handles, a[0]) }))
	rt.Intercept("hsa_amd_vmem_map", t.after(func(a *hsa.Arguments) {
		b := t.backingOf(a[3])
		if b == nil {
			b = &backing{shared: Exported} // It was imported.
		}
		t.regions[a[0]] = &region{Extent: hsa.ExtentOf(a[0], a[1]), backing: b, closed: true}
	}))
	rt.Intercept("hsa_amd_vmem_unmap", t.before(func(a *hsa.Arguments) {
		for _, r := range t.mappings(a[0], a[1]) {
			delete(t.regions, r.Start)
		}
	}))
	setAccess := t.after(t.setAccess)
	rt.Intercept("hsa_amd_vmem_set_access", func(f hsa.Function, a *hsa.Arguments) uintptr {
		t.lock.Enter()
		defer t.lock.Leave()
		return setAccess(f, a)
	})
	for _, name := range []string{"hsa_amd_vmem_export_shareable_handle", "hsa_amd_vmem_export_fabric_handle"} {
		rt.Intercept(name, t.before(func(a *hsa.Arguments) {
			if b := t.backingOf(a[1]); b != nil {
				b.share(Exported)
			}
		}))
	}
}

// backingOf returns nil for a handle that the process did not create. One that was released lasts while it is mapped.
func (t *Table) backingOf(handle uintptr) *backing {
	if b := t.handles[handle]; b != nil {
		return b
	}
	for _, r := range t.regions {
		if r.handle == handle && handle != 0 {
			return r.backing
		}
	}
	return nil
}

// mappings returns those that follow one another in a range.
func (t *Table) mappings(start, bytes uintptr) (found []*region) {
	for r := t.regions[start]; r != nil && r.Start < start+bytes; r = t.regions[r.End] {
		found = append(found, r)
	}
	return found
}

func (t *Table) setAccess(a *hsa.Arguments) {
	for _, r := range t.mappings(a[0], a[1]) {
		for _, p := range unsafe.Slice(hsa.At[permission](a[2]), a[3]) {
			if r.gpu != nil && p.agent == r.gpu.Handle {
				r.closed = p.access == accessNone
			}
			if p.access != accessNone {
				r.grant(t.rt, p.agent)
			}
			if p.access != accessNone && p.access != accessReadWrite {
				r.share(ReadOnly)
			}
		}
	}
}
