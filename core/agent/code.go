package agent

import (
	"slices"
	"sync"
	"unsafe"

	"wavetap/core/internal/wire"
)

// hsa_ven_amd_loader_loaded_code_object_info_t
const (
	objectAgent     = 3
	objectLoadDelta = 8
	objectLoadBase  = 9
	objectLoadSize  = 10
	objectURILength = 11
	objectURI       = 12
)

// hsa_executable_symbol_info_t
const (
	symbolType         = 0
	symbolNameLength   = 1
	symbolName         = 2
	symbolKernargSize  = 11
	symbolKernargAlign = 12
	symbolGroupSize    = 13
	symbolPrivateSize  = 14
	symbolKernelObject = 22

	kindKernel      = 1     // HSA_SYMBOL_KIND_KERNEL
	extensionLoader = 0x201 // HSA_EXTENSION_AMD_LOADER
)

// loaderTable is hsa_ven_amd_loader_1_01_pfn_t.
type loaderTable struct {
	hostAddress                   function
	_, _                          function
	iterateObjects, getObjectInfo function
}

// code knows the loaded code objects and their kernels.
type code struct {
	loader loaderTable

	sync.RWMutex
	kernels     map[uint64]uint32 // Kernel id by kernel object.
	waiting     map[uint64]bool   // The kernel objects that are among waitingKernels.
	executables map[uintptr]executable
}

// waitingKernels are those with which HIP waits for a value that another stream may write. They cannot take turns.
var waitingKernels = []string{"__amd_rocclr_streamOpsWait.kd", "__amd_rocclr_batchMemOp.kd"}

func (c *code) waits(kernelObject uint64) bool {
	c.RLock()
	defer c.RUnlock()
	return c.waiting[kernelObject]
}

// executable is what an hsa_executable_t has loaded.
type executable struct {
	objects []uint32
	kernels []uint64
}

func (c *code) kernelID(kernelObject uint64) uint32 {
	c.RLock()
	defer c.RUnlock()
	return c.kernels[kernelObject]
}

func (s *session) followCode() {
	c := &s.code
	c.kernels, c.waiting, c.executables = map[uint64]uint32{}, map[uint64]bool{}, map[uintptr]executable{}
	if s.original["hsa_system_get_major_extension_table"].status(
		extensionLoader, 1, unsafe.Sizeof(c.loader), uintptr(unsafe.Pointer(&c.loader))) != statusSuccess {
		s.probe.note(1<<wire.KindSymbol, "this HSA runtime lacks AMD's loader extension, so kernels have no names")
		return
	}
	s.intercept("hsa_executable_freeze", func(freeze function, a *arguments) uintptr {
		status := freeze.status(a[:2]...)
		if status == statusSuccess {
			s.loaded(a[0])
		}
		return status
	})
	s.intercept("hsa_executable_destroy", func(destroy function, a *arguments) uintptr {
		s.unloading(a[0]) // First: once it is gone, another thread may load code at its addresses.
		return destroy.status(a[0])
	})
}

func (s *session) loaded(handle uintptr) {
	c := &s.code
	var e executable
	var kernelIDs []uint32
	symbols := s.iterate(s.original["hsa_executable_iterate_symbols"], 1, handle)
	for _, loaded := range s.iterate(c.loader.iterateObjects, 1, handle) {
		getInfo := c.loader.getObjectInfo
		agent := query[uintptr](getInfo, loaded, objectAgent)
		object := wire.CodeObject{
			ID: ids.codeObject.Add(1), Agent: s.agentID(agent), Time: now(),
			LoadBase:  query[uint64](getInfo, loaded, objectLoadBase),
			LoadSize:  query[uint64](getInfo, loaded, objectLoadSize),
			LoadDelta: query[int64](getInfo, loaded, objectLoadDelta),
		}
		define(s.probe, wire.KindCodeObject, object, queryText(getInfo, loaded, objectURILength, objectURI))
		e.objects = append(e.objects, object.ID)
		if gpu := s.agents[agent]; gpu != nil && gpu.tracer != nil {
			gpu.tracer.loaded(object, loaded)
		}
		for _, symbol := range symbols {
			if k, ok := s.defineKernel(symbol, object, s.agents[agent]); ok {
				e.kernels, kernelIDs = append(e.kernels, k.KernelObject), append(kernelIDs, k.ID)
			}
		}
	}
	c.Lock()
	defer c.Unlock()
	c.executables[handle] = e
	for i, kernelObject := range e.kernels {
		c.kernels[kernelObject] = kernelIDs[i]
	}
}

// defineKernel records a symbol if it is a kernel of that code object.
func (s *session) defineKernel(symbol uintptr, object wire.CodeObject, gpu *hsaAgent) (wire.Symbol, bool) {
	getInfo := s.original["hsa_executable_symbol_get_info"]
	number := func(attribute uintptr) uint32 { return query[uint32](getInfo, symbol, attribute) }
	if number(symbolType) != kindKernel || gpu == nil {
		return wire.Symbol{}, false
	}
	address := query[uint64](getInfo, symbol, symbolKernelObject)
	if address-object.LoadBase >= object.LoadSize {
		return wire.Symbol{}, false
	}
	k := wire.Symbol{
		ID: ids.kernel.Add(1), CodeObject: object.ID, KernelObject: address,
		KernargBytes: number(symbolKernargSize), KernargAlign: number(symbolKernargAlign),
		LDS: number(symbolGroupSize), Scratch: number(symbolPrivateSize),
	}
	// The descriptor is in VRAM, which the CPU may not reach; the loader keeps a copy.
	var host uintptr
	if s.code.loader.hostAddress.status(uintptr(address), uintptr(unsafe.Pointer(&host))) == statusSuccess {
		at[descriptor](host).describe(&k, gpu.name)
	}
	name := queryText(getInfo, symbol, symbolNameLength, symbolName)
	if slices.Contains(waitingKernels, name) {
		s.code.Lock()
		s.code.waiting[address] = true
		s.code.Unlock()
	}
	for _, f := range s.instruments.filters {
		f.Define(k.ID, name)
	}
	define(s.probe, wire.KindSymbol, k, name)
	return k, true
}

func (s *session) unloading(handle uintptr) {
	c := &s.code
	c.Lock()
	e := c.executables[handle]
	delete(c.executables, handle)
	for _, kernelObject := range e.kernels {
		for _, f := range s.instruments.filters {
			f.Forget(c.kernels[kernelObject])
		}
		delete(c.kernels, kernelObject)
		delete(c.waiting, kernelObject)
	}
	c.Unlock()
	for _, id := range e.objects {
		define(s.probe, wire.KindUnload, wire.Unload{ID: uint64(id), Time: now()}, "")
		for _, gpu := range s.instruments.gpus {
			if gpu.tracer != nil && !s.instruments.stopped.Load() {
				gpu.tracer.unloading(id)
			}
		}
	}
}

// queryText returns a text attribute whose length is another attribute.
func queryText(getInfo function, handle, lengthAttribute, textAttribute uintptr) string {
	n := query[uint32](getInfo, handle, lengthAttribute)
	text := make([]byte, n+1)
	getInfo.call(handle, textAttribute, uintptr(unsafe.Pointer(&text[0])))
	return string(text[:n])
}
