package replay

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sort"
	"unsafe"

	"wavetap/core/agent/internal/dispatch"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/replay/internal/access"
	"wavetap/core/agent/internal/replay/internal/image"
	"wavetap/core/agent/internal/replay/internal/regions"
)

const (
	wordBytes     = 8
	addressBits   = 47
	lowestAddress = 1 << 16 // Linux maps nothing below it.
	zoneBits      = 36      // Memory clusters in a few zones of this size, so most words can be dismissed at a glance.
)

// A search finds what a dispatch can reach, as a conservative garbage collector would. It takes every word for a pointer
// that could be one, starting from the arguments and the code object's variables. It fails at memory that others can write.
type search struct {
	*replayer
	held     *dispatch.Held
	view     *regions.View
	objects  []*loader.Object // In the order of their addresses.
	pageable regions.Ranges
	zones    [1 << (addressBits - zoneBits)]bool

	seen    []bool           // By position in the view.
	visited map[uintptr]bool // The code objects that have been reached, and the other pages that have been asked about.
	unread  []hsa.Extent

	reached   []hsa.Extent // The private regions.
	variables []hsa.Extent // The writable segments of code objects.
}

// newSearch takes a search as far as it goes without the content of the GPU's memory.
func (r *replayer) newSearch(t *dispatch.Held) (_ *search, err error) {
	s := &search{replayer: r, held: t, view: r.regions.View(), objects: r.code.Objects(), visited: map[uintptr]bool{}}
	s.seen = make([]bool, len(s.view.Regions))
	slices.SortFunc(s.objects, func(a, b *loader.Object) int { return cmp.Compare(a.LoadBase, b.LoadBase) })
	own := s.objectAt(uintptr(t.Packet.KernelObject))
	if own == nil || r.imageOf(own) == nil || r.imageOf(own).Kernels[t.Kernel.Name] == nil {
		return nil, image.ErrUnreadable
	}
	kernel := r.imageOf(own).Kernels[t.Kernel.Name]
	if r.reachesPageable() {
		if s.pageable, err = regions.Writable(); err != nil {
			return nil, reaches(regions.Pageable)
		}
	}
	s.markZones()
	arguments, err := s.readArguments(max(kernel.ArgumentBytes, t.Kernel.KernargBytes))
	if err != nil {
		return nil, err
	}
	if kernel.Hidden("hidden_printf_buffer", arguments) != 0 {
		return nil, errMayCallHost
	}
	if r.hostcalls, err = watchHostcalls(kernel.Hidden("hidden_hostcall_buffer", arguments)); err != nil {
		return nil, err
	}
	kernel.Blank(arguments)
	for i := 0; i+wordBytes <= len(arguments); i++ { // Arguments may be packed.
		if err := s.scan(arguments[i : i+wordBytes]); err != nil {
			return nil, err
		}
	}
	return s, s.reachObject(own)
}

// finish reads all that has been reached, and all that it leads to.
func (s *search) finish() error {
	for len(s.unread) > 0 {
		e := s.unread[len(s.unread)-1]
		s.unread = s.unread[:len(s.unread)-1]
		e.Start &^= wordBytes - 1
		err := s.snapshot.Read(e, func(content []byte) error {
			s.held.Progress()
			return s.scan(content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func reaches(kind regions.Sharing) error { return fmt.Errorf("%w %s", errReaches, kind) }

// reachesPageable reports whether kernels can use any address of the process, as they can with XNACK.
func (p *Process) reachesPageable() bool {
	const accessibleByDefault = 0x202 // HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
	answer := new([wordBytes]byte)
	p.rt.Original["hsa_system_get_info"].Call(accessibleByDefault, uintptr(unsafe.Pointer(answer)))
	return answer[0] != 0
}

// imageOf returns nil if the object cannot be read.
func (r *replayer) imageOf(o *loader.Object) *image.Image {
	if _, tried := r.images[o]; !tried {
		r.images[o] = nil
		if host := r.code.HostCopy(o.LoadBase); host != 0 {
			r.images[o], _ = image.Read(unsafe.Slice(hsa.At[byte](host), o.LoadSize))
		}
	}
	return r.images[o]
}

func (s *search) objectAt(address uintptr) *loader.Object {
	i := sort.Search(len(s.objects), func(i int) bool { return s.objects[i].Extent().End > address })
	if i == len(s.objects) || !s.objects[i].Extent().Holds(address) {
		return nil
	}
	return s.objects[i]
}

// markZones includes the zones on either side, where the runtime's own memory may lie.
func (s *search) markZones() {
	extents := slices.Concat(s.view.Host(), s.pageable)
	for _, r := range s.view.Regions {
		extents = append(extents, r.Extent)
	}
	for _, o := range s.objects {
		extents = append(extents, o.Extent())
	}
	for _, e := range extents {
		for zone := max(1, e.Start>>zoneBits) - 1; zone <= min(e.End>>zoneBits+1, uintptr(len(s.zones)-1)); zone++ {
			s.zones[zone] = s.zones[zone] || zone > 0 || e.Start>>zoneBits == 0 // Small integers lie in zone 0.
		}
	}
}

func (s *search) readArguments(bytes uint32) (arguments []byte, err error) {
	e := hsa.ExtentOf(uintptr(s.held.Packet.Kernarg), uintptr(bytes))
	if e.Start == 0 {
		return nil, nil
	} else if access.Readable(e.Start) {
		return slices.Clone(unsafe.Slice(hsa.At[byte](e.Start), bytes)), nil
	}
	err = s.snapshot.Read(e, func(content []byte) error {
		arguments = append(arguments, content...)
		return nil
	})
	return arguments, err
}

func (s *search) scan(content []byte) error {
	for ; len(content) >= wordBytes; content = content[wordBytes:] {
		word := binary.LittleEndian.Uint64(content)
		if zone := word >> zoneBits; zone < uint64(len(s.zones)) && s.zones[zone] && word >= lowestAddress {
			if err := s.follow(uintptr(word)); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow takes a word for a pointer. One that points at nothing may be the end of an array.
func (s *search) follow(address uintptr) error {
	for _, address := range [...]uintptr{address, address - 1} {
		if i := s.view.Index(address); i >= 0 {
			return s.reachRegion(i)
		} else if o := s.objectAt(address); o != nil {
			return s.reachObject(o)
		} else if s.view.Host().Hold(address) {
			return reaches(regions.Host)
		}
	}
	if s.pageable.Hold(address) {
		return reaches(regions.Pageable)
	}
	page := address &^ uintptr(os.Getpagesize()-1)
	if s.visited[page] {
		return nil
	}
	s.visited[page] = true
	// What the runtime keeps in VRAM, such as the snapshot itself, can only be the target of a pointer that is out of date.
	if kind, owner := s.rt.Locate(address); kind != hsa.PointerUnknown && !owner.IsGPU() {
		return reaches(regions.OfRuntime)
	}
	return nil
}

// reachRegion takes in the mappings that follow one another on both sides of a mapping.
func (s *search) reachRegion(i int) error {
	all := s.view.Regions
	if s.seen[i] {
		return nil
	}
	joined := func(i int) bool { return all[i].End == all[i+1].Start && all[i].Mapped && all[i+1].Mapped }
	for i > 0 && joined(i-1) {
		i--
	}
	for more := true; more; i++ {
		switch r := all[i]; {
		case r.Shared != "":
			return reaches(r.Shared)
		case r.GPU == s.gpu.Agent: // Another GPU's private memory is not mapped on this one.
			s.reached, s.unread = append(s.reached, r.Extent), append(s.unread, r.Extent)
		}
		s.seen[i], more = true, i+1 < len(all) && joined(i)
	}
	return nil
}

// reachObject takes in a code object's writable segments, and its constants, which the host can set to pointers.
func (s *search) reachObject(o *loader.Object) error {
	base := uintptr(o.LoadBase)
	if s.visited[base] || o.GPU != s.gpu.Agent {
		return nil
	}
	s.visited[base] = true
	described := s.imageOf(o)
	if described == nil {
		return image.ErrUnreadable
	}
	var writable []hsa.Extent
	for _, segment := range described.Writable {
		writable = append(writable, hsa.ExtentOf(base+segment.Start, segment.Bytes()))
	}
	s.variables, s.unread = append(s.variables, writable...), append(s.unread, writable...)
	constants := hsa.Extent{Start: o.Extent().End}
	for _, v := range o.Variables {
		if !slices.ContainsFunc(writable, func(e hsa.Extent) bool { return e.Holds(v.Start) }) {
			constants = hsa.Extent{Start: min(constants.Start, v.Start), End: max(constants.End, v.End)}
		}
	}
	if constants.End > constants.Start {
		s.unread = append(s.unread, constants)
	}
	return nil
}
