// Package hipwork finds, in the arguments of HIP's calls, the copies that a program asks for and the graphs that it
// builds. HIP makes copies with an engine, with a kernel or on the CPU, and only the first of those leaves a size and
// a direction. Nor does the work of a graph's launch show which node it is for.
package hipwork

import (
	"strings"
	"sync"
	"unsafe"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/graph"
	"wavetap/core/internal/protocol/wire"
)

// A Place is where one end of a copy lies: wire.Nowhere, wire.OnHost or wire.OnDevice.
type Place = uint8

// Copy is one copy that a call asks for.
type Copy struct {
	Bytes    int64 // Negative if unknown.
	From, To Place
}

// Started is the copies that one call has started.
type Started struct {
	HostMemory uintptr // The pinned or managed memory that the call has given the program, or 0.

	Copies  []Copy
	Nodes   []int32 // In a launch of a graph, the index of each one's graph.Node, or -1. Empty if none is known.
	Ordered bool    // They are made in this order.
}

// Runtime is what a Follower needs of the process.
type Runtime interface {
	// HIP calls one of HIP's functions, unrecorded, and reports whether it exists and succeeded. A failure
	// would become the program's last error, so only calls that must succeed are made.
	HIP(name string, arguments ...uintptr) bool

	// Text calls one of those that return a string. It returns "" if there is no such function, or no string.
	Text(name string, arguments ...uintptr) string

	// Place says where an address lies. The program has declared a place for it, which may be wrong.
	Place(address uintptr, declared Place) Place
}

// A Follower is told of each HIP call that has succeeded, on the calling thread.
type Follower struct {
	runtime Runtime
	readers []func() *reader // By function number; nil for a function that is not followed.
	graphs  graphs
	major   func() int32 // HIP's major version.
}

// New returns a Follower that knows of no graph.
func New(runtime Runtime) *Follower {
	f := &Follower{runtime: runtime, graphs: graphs{byHandle: map[uintptr]*mirror{}, nodes: map[uintptr]*node{}}}
	functions := rocm.Load().Functions
	f.readers = make([]func() *reader, len(functions))
	for i := range functions {
		if function := &functions[i]; Interest(function) != 0 {
			f.readers[i] = sync.OnceValue(func() *reader { return newReader(function) })
		}
	}
	f.major = sync.OnceValue(func() int32 {
		version := new(int32)
		ask(runtime, "hipRuntimeGetVersion", uintptr(unsafe.Pointer(version)))
		return *version / 10_000_000
	})
	return f
}

// ask is Runtime.HIP for arguments that point into Go's memory.
//
//go:uintptrescapes
func ask(runtime Runtime, name string, arguments ...uintptr) bool {
	return runtime.HIP(name, arguments...)
}

// LaunchesKernel reports whether one of HIP's functions launches a kernel.
func LaunchesKernel(name string) bool {
	return strings.Contains(name, "Launch") && strings.Contains(name, "Kernel") || name == "hipLaunchByPtr"
}

func allocatesOnHost(name string) bool {
	return name == "hipHostMalloc" || name == "hipHostAlloc" || name == "hipMallocHost" || name == "hipMemAllocHost" || name == "hipMallocManaged"
}

// Interest says when a Follower must be told of a function's calls, in wire's Follow bits; 0 for never.
func Interest(f *rocm.Function) int {
	switch name := strings.TrimSuffix(f.Name, "_spt"); {
	case f.Domain != rocm.HIPRuntime:
		return 0
	case name == "hipMemcpy" || name == "hipMemcpyAsync" || name == "hipMemcpyWithStream":
		return wire.FollowCopies | wire.FollowCaptured | wire.FollowLinear
	case strings.HasPrefix(name, "hipMemcpy") || strings.HasPrefix(name, "hipDrvMemcpy"):
		return wire.FollowCopies | wire.FollowCaptured
	case LaunchesKernel(name) || strings.HasPrefix(name, "hipMemset") && strings.HasSuffix(name, "Async"):
		return wire.FollowCaptured
	case name == "hipGraphLaunch":
		return wire.FollowLaunches
	case allocatesOnHost(name):
		return wire.FollowAlways
	case editOf(name) == nil:
		return 0
	case strings.Contains(name, "Destroy"):
		return wire.FollowAlways | wire.FollowBefore
	}
	return wire.FollowAlways
}

// Interests returns the Follow bits that the graphs need while copies are recorded.
func (f *Follower) Interests() uint32 {
	if f.graphs.haveCopies.Load() {
		return wire.FollowLaunches
	}
	return 0
}

// Follow takes note of a call. If wanted, it returns the copies that the call has started, which must not be changed.
// It may use the memory of *spare for them.
func (f *Follower) Follow(followed *wire.Followed, wanted bool, spare *[]Copy) Started {
	c := call{f, f.readers[followed.Function](), followed}
	switch {
	case c.edit != nil:
		f.graphs.Lock()
		defer f.graphs.Unlock()
		c.edit(&f.graphs, c)
	case allocatesOnHost(c.name):
		return Started{HostMemory: c.result()}
	case f.graphs.capture(c) || !wanted:
	case c.name == "hipGraphLaunch":
		return f.graphs.launch(c.argument("graphExec"))
	case c.adds == graph.Copy:
		*spare = c.copies((*spare)[:0])
		return Started{Copies: *spare}
	}
	return Started{}
}

// A call is a HIP call that has just succeeded, so whatever its arguments point to can be read.
type call struct {
	*Follower
	*reader
	followed *wire.Followed
}

// word returns a word of the call's frame, or 0 for a negative position.
func (c call) word(i int) uintptr {
	if i < 0 {
		return 0
	} else if i < rocm.FrameWords-rocm.StackWords {
		return element[uintptr](c.followed.Registers, i)
	}
	return element[uintptr](c.followed.Stack, i-(rocm.FrameWords-rocm.StackWords))
}

// argument returns the first argument that has one of these names, or 0.
func (c call) argument(names ...string) uintptr { return c.word(wordOf(c.function, names...)) }

// result returns the handle that the call has stored through its first argument.
func (c call) result() uintptr { return element[uintptr](c.word(0), 0) }

// element returns one of an array of T outside Go's heap.
func element[T any](array uintptr, i int) T {
	return unsafe.Slice((*T)(unsafe.Pointer(array)), i+1)[i]
}
