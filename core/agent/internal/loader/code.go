// Package loader follows the code objects that the program loads, and describes their kernels.
package loader

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/protocol/wire"
)

// hsa_ven_amd_loader_loaded_code_object_info_t
const (
	objectAgent      = 3
	objectMemory     = 5
	objectMemorySize = 6
	objectLoadDelta  = 8
	objectLoadBase   = 9
	objectLoadSize   = 10
	objectURILength  = 11
	objectURI        = 12
)

// hsa_executable_symbol_info_t
const (
	symbolType         = 0
	symbolNameLength   = 1
	symbolName         = 2
	symbolSize         = 9
	symbolKernargSize  = 11
	symbolKernargAlign = 12
	symbolGroupSize    = 13
	symbolPrivateSize  = 14
	symbolAddress      = 21
	symbolKernelObject = 22

	kindVariable, kindKernel = 0, 1  // hsa_symbol_kind_t
	extensionLoader          = 0x201 // HSA_EXTENSION_AMD_LOADER
)

// loaderTable is hsa_ven_amd_loader_1_01_pfn_t.
type loaderTable struct {
	hostAddress                   hsa.Function
	_, _                          hsa.Function
	iterateObjects, getObjectInfo hsa.Function
}

// These counts outlast the runtime, so that ids stay unique when HSA is started again.
var objectCount, kernelCount atomic.Uint32

// Code knows the loaded code objects and their kernels.
type Code struct {
	Changing sync.Mutex // Held while a load or unload is recorded, and while the listener changes.

	rt          *hsa.Runtime
	probe       *probeapi.Probe
	listener    func() Listener
	loader      loaderTable
	executables map[uintptr][]*Object // Changing guards it.
	kernels     sync.Map              // A *Kernel, by kernel object.
}

// A Listener is a recording. Loaded and Unloading are called with Changing held, and RunHooks after them with no lock.
type Listener interface {
	Loaded(*Object)
	Unloading(*Object)
	RunHooks(event string, objects []*Object)
}

// An Object is a code object. It is kept until it is unloaded, for the captures that begin meanwhile.
type Object struct {
	wire.CodeObject
	URI       string
	GPU       *hsa.Agent
	File      File
	Kernels   []*Kernel
	Variables []hsa.Extent
}

// Extent returns where the object is loaded.
func (o *Object) Extent() hsa.Extent { return hsa.ExtentOf(uintptr(o.LoadBase), uintptr(o.LoadSize)) }

// Kernel is a kernel of an Object.
type Kernel struct {
	wire.Symbol
	Name           string
	WaitsForOthers bool // It waits for a value that another stream may write, so serialising it would hang.
}

// Unknown stands for a kernel that no known code object has.
var Unknown = &Kernel{}

// waitingKernels are HIP's kernels that wait for other streams.
var waitingKernels = []string{"__amd_rocclr_streamOpsWait.kd", "__amd_rocclr_batchMemOp.kd"}

// New returns a Code that intercepts nothing yet. The function returns the current listener.
func New(rt *hsa.Runtime, probe *probeapi.Probe, listener func() Listener) *Code {
	return &Code{rt: rt, probe: probe, listener: listener, executables: map[uintptr][]*Object{}}
}

// Kernel returns the kernel that a dispatch packet names, or Unknown.
func (c *Code) Kernel(kernelObject uint64) *Kernel {
	stored, _ := c.kernels.Load(kernelObject)
	kernel, _ := stored.(*Kernel)
	return cmp.Or(kernel, Unknown)
}

// Intercept begins to follow the loading and unloading of code.
func (c *Code) Intercept() {
	if c.rt.Original["hsa_system_get_major_extension_table"].Status(
		extensionLoader, 1, unsafe.Sizeof(c.loader), uintptr(unsafe.Pointer(&c.loader))) != hsa.Success {
		return
	}
	c.rt.Intercept("hsa_executable_freeze", func(freeze hsa.Function, a *hsa.Arguments) uintptr {
		status := freeze.Status(a[:2]...)
		if status == hsa.Success {
			c.add(a[0], c.describe(a[0]))
		}
		return status
	})
	c.rt.Intercept("hsa_executable_destroy", func(destroy hsa.Function, a *hsa.Arguments) uintptr {
		c.remove(a[0]) // This comes first: once the code is gone, another thread may load at its addresses.
		return destroy.Status(a[0])
	})
}

func (c *Code) describe(handle uintptr) (objects []*Object) {
	symbols := c.rt.Iterate(c.rt.Original["hsa_executable_iterate_symbols"], 1, handle)
	for _, loaded := range c.rt.Iterate(c.loader.iterateObjects, 1, handle) {
		getInfo := c.loader.getObjectInfo
		gpu := c.rt.ByHandle[hsa.Query[uintptr](getInfo, loaded, objectAgent)]
		o := &Object{URI: queryText(getInfo, loaded, objectURILength, objectURI), GPU: gpu, CodeObject: wire.CodeObject{
			ID: objectCount.Add(1), Agent: wire.NoAgent, Time: wire.Now(),
			LoadBase:  hsa.Query[uint64](getInfo, loaded, objectLoadBase),
			LoadSize:  hsa.Query[uint64](getInfo, loaded, objectLoadSize),
			LoadDelta: hsa.Query[int64](getInfo, loaded, objectLoadDelta),
		}}
		o.File = c.file(loaded, o.URI)
		if gpu != nil {
			o.Agent = int32(gpu.ID)
			for _, symbol := range symbols {
				c.describeSymbol(symbol, o)
			}
		}
		objects = append(objects, o)
	}
	return objects
}

// change runs apply with Changing held. Then it runs the listener's hooks for the objects that apply has returned.
func (c *Code) change(event string, apply func() []*Object) {
	objects, listener := func() ([]*Object, Listener) {
		c.Changing.Lock()
		defer c.Changing.Unlock()
		return apply(), c.listener()
	}()
	listener.RunHooks(event, objects)
}

func (c *Code) add(handle uintptr, objects []*Object) {
	c.change("code_object_load", func() []*Object {
		c.executables[handle] = objects
		for _, o := range objects {
			c.listener().Loaded(o)
			for _, k := range o.Kernels {
				c.kernels.Store(k.KernelObject, k)
			}
		}
		return objects
	})
}

func (c *Code) remove(handle uintptr) {
	c.change("code_object_unload", func() []*Object {
		defer delete(c.executables, handle)
		for _, o := range c.executables[handle] {
			for _, k := range o.Kernels {
				c.kernels.Delete(k.KernelObject)
			}
			c.probe.EndEpoch()
			probeapi.Send(c.probe.Definitions(), wire.KindUnload, wire.Unload{ID: uint64(o.ID), Time: wire.Now()}, "")
			c.listener().Unloading(o)
		}
		return c.executables[handle]
	})
}

func (c *Code) objects() []*Object {
	return slices.Concat(slices.Collect(maps.Values(c.executables))...)
}

// Objects returns the code objects that are loaded.
func (c *Code) Objects() []*Object {
	c.Changing.Lock()
	defer c.Changing.Unlock()
	return c.objects()
}

// HostCopy returns the address of the loader's copy of loaded code, or 0. The code is in VRAM, which the CPU may not reach.
func (c *Code) HostCopy(address uint64) (host uintptr) {
	c.loader.hostAddress.Call(uintptr(address), uintptr(unsafe.Pointer(&host)))
	return host
}

// Announce tells a new listener of the code that is loaded, and calls makeCurrent before more code can be loaded.
func (c *Code) Announce(listener Listener, makeCurrent func()) {
	if c.loader.getObjectInfo == 0 {
		c.probe.Note(1<<wire.KindSymbol, "this HSA runtime lacks AMD's loader extension, so kernels have no names")
	}
	c.change("code_object_load", func() []*Object {
		objects := c.objects()
		slices.SortFunc(objects, func(a, b *Object) int { return cmp.Compare(a.ID, b.ID) })
		for _, o := range objects {
			listener.Loaded(o)
		}
		makeCurrent()
		return objects
	})
}

// describeSymbol adds a kernel or variable to the code object, if it lies there.
func (c *Code) describeSymbol(symbol uintptr, o *Object) {
	getInfo := c.rt.Original["hsa_executable_symbol_get_info"]
	switch hsa.Query[uint32](getInfo, symbol, symbolType) {
	case kindKernel:
		if k := c.describeKernel(symbol, o); k != nil {
			o.Kernels = append(o.Kernels, k)
		}
	case kindVariable:
		if address := hsa.Query[uintptr](getInfo, symbol, symbolAddress); o.Extent().Holds(address) {
			o.Variables = append(o.Variables, hsa.ExtentOf(address, uintptr(hsa.Query[uint32](getInfo, symbol, symbolSize))))
		}
	}
}

// describeKernel returns nil unless the kernel is in that code object.
func (c *Code) describeKernel(symbol uintptr, object *Object) *Kernel {
	getInfo := c.rt.Original["hsa_executable_symbol_get_info"]
	number := func(attribute uintptr) uint32 { return hsa.Query[uint32](getInfo, symbol, attribute) }
	address := hsa.Query[uint64](getInfo, symbol, symbolKernelObject)
	if address-object.LoadBase >= object.LoadSize {
		return nil
	}
	k := wire.Symbol{
		ID: kernelCount.Add(1), CodeObject: object.ID, KernelObject: address,
		KernargBytes: number(symbolKernargSize), KernargAlign: number(symbolKernargAlign),
		LDS: number(symbolGroupSize), Scratch: number(symbolPrivateSize),
	}
	if host := c.HostCopy(address); host != 0 {
		hsa.At[descriptor](host).describe(&k, object.GPU.Name)
	}
	name := queryText(getInfo, symbol, symbolNameLength, symbolName)
	return &Kernel{k, name, slices.Contains(waitingKernels, name)}
}

// queryText returns a text attribute whose length is another attribute.
func queryText(getInfo hsa.Function, handle, lengthAttribute, textAttribute uintptr) string {
	n := hsa.Query[uint32](getInfo, handle, lengthAttribute)
	text := make([]byte, n+1)
	getInfo.Call(handle, textAttribute, uintptr(unsafe.Pointer(&text[0])))
	return string(text[:n])
}
