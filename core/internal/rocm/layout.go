package rocm

import (
	"fmt"
	"slices"
	"unsafe"
)

// tableVersion is ApiTableVersion, which begins every table. ROCr stores the table's size as minor_id.
type tableVersion struct{ major, size, step, _ uint32 }

// members returns the pointers that follow the version.
func members[T any](v *tableVersion) []T {
	header := uint32(unsafe.Sizeof(*v))
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(v), header)), (max(v.size, header)-header)/8)
}

// Runtime is the API table that an HSA runtime handed over.
type Runtime struct {
	Major uint32              // Of HsaApiTable.
	Slots map[string]*uintptr // By function; without those whose place is not known.
}

// Bind finds the functions in the HsaApiTable at root.
//
// From version 2 on, AMD changes a table's major version whenever a function moves, so a shorter or
// longer table of a known version is safe as far as it is known. Version 1 moved functions without
// saying so: there the size must match too.
func (c *Catalog) Bind(root unsafe.Pointer) (Runtime, error) {
	version := (*tableVersion)(root)
	r := Runtime{version.major, map[string]*uintptr{}}
	for i, table := range members[*tableVersion](version) {
		for _, l := range slices.Backward(c.Layouts) {
			if l.Major != version.major || i >= len(l.Tables) || table == nil {
				continue
			}
			known, slots := l.Tables[i], members[uintptr](table)
			if known.Major == table.major && (l.Major > 1 || len(known.Slots) == len(slots)) {
				for j := range min(len(slots), len(known.Slots)) {
					r.Slots[known.Slots[j]] = &slots[j]
				}
				break
			}
		}
	}
	if r.Slots["hsa_queue_create"] == nil || r.Slots["hsa_amd_queue_intercept_create"] == nil {
		return r, fmt.Errorf("this ROCm has HSA API tables (version %d) that wavetap does not know", r.Major)
	}
	return r, nil
}
