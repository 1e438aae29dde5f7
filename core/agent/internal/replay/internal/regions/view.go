package regions

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sort"
	"strings"

	"wavetap/core/agent/internal/hsa"
)

// A Region is an allocation or a mapping.
type Region struct {
	hsa.Extent
	GPU    *hsa.Agent
	Shared Sharing // Empty if it is private to its GPU.
	Mapped bool    // It was mapped through the virtual-memory API, so an array may go on in its neighbours.
	given  bool
}

// A View is the table at one moment. It does not change.
type View struct {
	Regions []Region // In the order of their addresses.
	host    Ranges   // Registered and managed memory. Where that overlaps a region, it is out of date.
}

// View returns the table as it is now.
func (t *Table) View() *View {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view != nil {
		return t.view
	}
	v := &View{}
	for _, r := range t.regions {
		if !r.closed || r.shared != "" {
			v.Regions = append(v.Regions, Region{r.Extent, r.gpu, r.shared, r.handle != 0, r.given})
		}
	}
	slices.SortFunc(v.Regions, func(a, b Region) int { return cmp.Compare(a.Start, b.Start) })
	for _, locks := range t.locked {
		v.host = append(v.host, locks...)
	}
	for start, end := range t.managed {
		v.host = append(v.host, hsa.Extent{Start: start, End: end})
	}
	v.host, t.view = Join(v.host), v
	return v
}

// Index returns the position of the region that holds an address, or -1.
func (v *View) Index(address uintptr) int {
	i := sort.Search(len(v.Regions), func(i int) bool { return v.Regions[i].End > address })
	if i == len(v.Regions) || v.Regions[i].Start > address {
		return -1
	}
	return i
}

// Find returns the region that holds an address, or nil.
func (v *View) Find(address uintptr) *Region {
	if i := v.Index(address); i >= 0 {
		return &v.Regions[i]
	}
	return nil
}

// Host returns the memory that was registered or is managed.
func (v *View) Host() Ranges { return v.host }

// OnHost returns the host's memory that the GPUs can access. onlyGiven leaves out HIP's own, such as that in which it stages copies.
func (v *View) OnHost(onlyGiven bool) (extents []hsa.Extent) {
	for _, r := range v.Regions {
		if r.Shared == Host && (r.given || r.Mapped || !onlyGiven) {
			extents = append(extents, r.Extent)
		}
	}
	for _, e := range v.host {
		if i := sort.Search(len(v.Regions), func(i int) bool { return v.Regions[i].End > e.Start }); i == len(v.Regions) || v.Regions[i].Start >= e.End {
			extents = append(extents, e)
		}
	}
	return extents
}

// Private returns the memory that a replay on a GPU saves.
func (v *View) Private(gpu *hsa.Agent) (extents []hsa.Extent) {
	for _, r := range v.Regions {
		if r.GPU == gpu && r.Shared == "" {
			extents = append(extents, r.Extent)
		}
	}
	return extents
}

// Ranges are extents in the order of their addresses, no two of which touch.
type Ranges []hsa.Extent

// Join makes Ranges of extents, in place.
func Join(extents []hsa.Extent) Ranges {
	slices.SortFunc(extents, func(a, b hsa.Extent) int { return cmp.Compare(a.Start, b.Start) })
	joined := extents[:0]
	for _, e := range extents {
		if last := len(joined) - 1; last >= 0 && e.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// Hold reports whether an address lies in one of them.
func (r Ranges) Hold(address uintptr) bool {
	i := sort.Search(len(r), func(i int) bool { return r[i].End > address })
	return i < len(r) && r[i].Start <= address
}

// Writable returns all that the CPU can write. With XNACK, a kernel can too.
func Writable() (Ranges, error) {
	text, err := os.ReadFile("/proc/self/maps")
	var extents []hsa.Extent
	for line := range strings.Lines(string(text)) {
		var e hsa.Extent
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &e.Start, &e.End, &permissions); err == nil && strings.Contains(permissions, "w") {
			extents = append(extents, e)
		}
	}
	return Join(extents), err
}
