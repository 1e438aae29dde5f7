package hipwork

import (
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/wire"
)

// fakeHIP is HIP 7 with arrays of float4. It believes what the program declares of an address.
type fakeHIP struct{}

func (fakeHIP) Place(_ uintptr, declared Place) Place { return declared }

func (fakeHIP) Text(string, ...uintptr) string { return "" }

func (fakeHIP) HIP(name string, arguments ...uintptr) bool {
	switch result := unsafe.Slice((*uint32)(unsafe.Pointer(arguments[0])), 1); name {
	case "hipRuntimeGetVersion":
		result[0] = 70_200_000
	case "hipArray3DGetDescriptor":
		copy(unsafe.Slice(&result[0], 8)[6:], []uint32{0x20, 4})
	default:
		return false
	}
	return true
}

// outside returns the address of a copy of the words, outside Go's heap.
func outside(t *testing.T, words ...uintptr) uintptr {
	page, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(page) })
	copy(unsafe.Slice((*uintptr)(unsafe.Pointer(&page[0])), len(words)), words)
	return uintptr(unsafe.Pointer(&page[0]))
}

func follow(t *testing.T, f *Follower, name string, arguments ...uintptr) []Copy {
	number, known := rocm.Load().Number(name)
	if !known {
		t.Fatal("the catalog lacks ", name)
	}
	frame := outside(t, arguments...)
	call := wire.Followed{Function: uint64(number), Registers: frame, Stack: frame + 6*8} // Six go in registers.
	return f.Follow(&call, true, new([]Copy)).Copies
}

func TestEveryFunctionThatCopiesHasASize(t *testing.T) {
	for _, function := range rocm.Load().Functions {
		if Interest(&function) != 0 && strings.Contains(function.Name, "Memcpy") && !strings.Contains(function.Name, "Batch") {
			if r := newReader(&function); r.size < 0 && r.described < 0 {
				t.Errorf("no argument of %s is known to give its size", function.Name)
			}
		}
	}
}

// The arguments are in the order of hip_runtime_api.h.
func TestCopiesOfArrays(t *testing.T) {
	const array, pointer, up, down, within = 0x1000, 0x2000, 1, 2, 3
	const host, device = wire.OnHost, wire.OnDevice
	box := outside(t, 0, 0, 0, 0, pointer, 256, 256, 8, array, 0, 0, 0, 0, 0, 0, 0, 5, 3, 2, up)
	for name, c := range map[string]struct {
		arguments []uintptr
		want      Copy
	}{
		"hipMemcpyHtoA":           {[]uintptr{array, 8, pointer, 40}, Copy{40, host, device}},
		"hipMemcpyAtoH":           {[]uintptr{pointer, array, 8, 41}, Copy{41, device, host}},
		"hipMemcpyAtoD":           {[]uintptr{pointer, array, 8, 42}, Copy{42, device, device}},
		"hipMemcpyAtoA":           {[]uintptr{array, 8, array, 16, 43}, Copy{43, device, device}},
		"hipMemcpyToArray":        {[]uintptr{array, 1, 2, pointer, 44, up}, Copy{44, host, device}},
		"hipMemcpy2DToArray":      {[]uintptr{array, 1, 2, pointer, 256, 45, 3, up}, Copy{45 * 3, host, device}},
		"hipMemcpy2DFromArray":    {[]uintptr{pointer, 256, array, 1, 2, 46, 3, down}, Copy{46 * 3, device, host}},
		"hipMemcpy2DArrayToArray": {[]uintptr{array, 1, 2, array, 3, 4, 47, 3, within}, Copy{47 * 3, device, device}},
		"hipMemcpy3D":             {[]uintptr{box}, Copy{5 * 3 * 2 * 16, host, device}},
	} {
		if got := follow(t, New(fakeHIP{}), name, c.arguments...); !slices.Equal(got, []Copy{c.want}) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestDestroyedGraphsAndNodesLeaveNothing(t *testing.T) {
	const parent, childNode, child, copyNode = 0x100, 0x200, 0x300, 0x400
	f := New(fakeHIP{})
	follow(t, f, "hipGraphAddChildGraphNode", outside(t, childNode), parent, 0, 0, 0x500)
	follow(t, f, "hipGraphChildGraphNodeGetGraph", childNode, outside(t, child))
	for range 3 {
		follow(t, f, "hipGraphDestroyNode", copyNode)
		follow(t, f, "hipGraphAddMemcpyNode1D", outside(t, copyNode), child, 0, 0, 1, 2, 64, 1)
	}
	if n := len(f.graphs.byHandle[child].nodes); n != 1 {
		t.Errorf("the child graph has %d nodes, want 1", n)
	}
	follow(t, f, "hipGraphDestroy", parent)
	follow(t, f, "hipGraphDestroy", 0x500)
	if len(f.graphs.byHandle)+len(f.graphs.nodes) != 0 {
		t.Errorf("left: %v and %v", f.graphs.byHandle, f.graphs.nodes)
	}
}
