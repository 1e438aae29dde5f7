package agent

import (
	"cmp"
	"maps"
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

	// changing is held while a load or unload is recorded, and while the recording changes.
	changing    sync.Mutex
	executables map[uintptr][]*codeObject

	sync.RWMutex
	kernels map[uint64]*kernel // By kernel object.
}

// A codeObject is kept until it is unloaded, for the captures that begin meanwhile.
type codeObject struct {
	wire.CodeObject
	uri     string
	gpu     *hsaAgent
	file    codeFile
	kernels []*kernel
}

type kernel struct {
	wire.Symbol
	name  string
	waits bool // It is among waitingKernels.
}

var unknownKernel kernel

// waitingKernels are those with which HIP waits for a value that another stream may write. They cannot take turns.
var waitingKernels = []string{"__amd_rocclr_streamOpsWait.kd", "__amd_rocclr_batchMemOp.kd"}

func (c *code) kernel(kernelObject uint64) *kernel {
	c.RLock()
	defer c.RUnlock()
	return cmp.Or(c.kernels[kernelObject], &unknownKernel)
}

func (s *session) followCode() {
	c := &s.code
	c.kernels, c.executables = map[uint64]*kernel{}, map[uintptr][]*codeObject{}
	if s.original["hsa_system_get_major_extension_table"].status(
		extensionLoader, 1, unsafe.Sizeof(c.loader), uintptr(unsafe.Pointer(&c.loader))) != statusSuccess {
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
	var objects []*codeObject
	symbols := s.iterate(s.original["hsa_executable_iterate_symbols"], 1, handle)
	for _, loaded := range s.iterate(c.loader.iterateObjects, 1, handle) {
		getInfo := c.loader.getObjectInfo
		agent := query[uintptr](getInfo, loaded, objectAgent)
		o := &codeObject{uri: queryText(getInfo, loaded, objectURILength, objectURI), gpu: s.agents[agent], CodeObject: wire.CodeObject{
			ID: ids.codeObject.Add(1), Agent: s.agentID(agent), Time: wire.Now(),
			LoadBase:  query[uint64](getInfo, loaded, objectLoadBase),
			LoadSize:  query[uint64](getInfo, loaded, objectLoadSize),
			LoadDelta: query[int64](getInfo, loaded, objectLoadDelta),
		}}
		if o.file = fileOf(c.fileInMemory(loaded)); s.probe.armed() {
			o.file = keepFile(o.uri, c.fileInMemory(loaded))
		}
		for _, symbol := range symbols {
			if k := s.describeKernel(symbol, o); k != nil {
				o.kernels = append(o.kernels, k)
			}
		}
		objects = append(objects, o)
	}
	if s.addCode(handle, objects).traces(wire.TraceCodeHooks) {
		s.probe.tellOfCode("code_object_load", objects)
	}
}

// addCode returns the recording that was told of the objects.
func (s *session) addCode(handle uintptr, objects []*codeObject) *recording {
	c := &s.code
	c.changing.Lock()
	defer c.changing.Unlock()
	r := s.recording.Load()
	s.defineCode(r, objects)
	c.executables[handle] = objects
	c.Lock()
	defer c.Unlock()
	for _, o := range objects {
		for _, k := range o.kernels {
			c.kernels[k.KernelObject] = k
		}
	}
	return r
}

func (s *session) defineCode(r *recording, objects []*codeObject) {
	if r.traced == 0 {
		return
	}
	for _, o := range objects {
		define(s.probe, wire.KindCodeObject, o.CodeObject, o.uri)
		if t := r.instruments.on(o.gpu).tracer; t != nil {
			t.loaded(o.CodeObject, o.file)
		}
		for _, k := range o.kernels {
			for _, f := range r.instruments.filters {
				f.Define(k.ID, k.name)
			}
			define(s.probe, wire.KindSymbol, k.Symbol, k.name)
		}
	}
}

// replayCode tells a new recording of the code that is loaded, and makes it the current one before more can be.
func (s *session) replayCode(r *recording) {
	c := &s.code
	if c.loader.getObjectInfo == 0 {
		s.probe.note(1<<wire.KindSymbol, "this HSA runtime lacks AMD's loader extension, so kernels have no names")
	}
	var objects []*codeObject
	func() {
		c.changing.Lock()
		defer c.changing.Unlock()
		objects = slices.Concat(slices.Collect(maps.Values(c.executables))...)
		slices.SortFunc(objects, func(a, b *codeObject) int { return cmp.Compare(a.ID, b.ID) })
		s.defineCode(r, objects)
		s.recording.Store(r)
	}()
	if r.traces(wire.TraceCodeHooks) {
		s.probe.tellOfCode("code_object_load", objects)
	}
}

// describeKernel returns nil unless the symbol is a kernel of that code object.
func (s *session) describeKernel(symbol uintptr, object *codeObject) *kernel {
	getInfo := s.original["hsa_executable_symbol_get_info"]
	number := func(attribute uintptr) uint32 { return query[uint32](getInfo, symbol, attribute) }
	if number(symbolType) != kindKernel || object.gpu == nil {
		return nil
	}
	address := query[uint64](getInfo, symbol, symbolKernelObject)
	if address-object.LoadBase >= object.LoadSize {
		return nil
	}
	k := wire.Symbol{
		ID: ids.kernel.Add(1), CodeObject: object.ID, KernelObject: address,
		KernargBytes: number(symbolKernargSize), KernargAlign: number(symbolKernargAlign),
		LDS: number(symbolGroupSize), Scratch: number(symbolPrivateSize),
	}
	// The descriptor is in VRAM, which the CPU may not reach; the loader keeps a copy.
	var host uintptr
	if s.code.loader.hostAddress.status(uintptr(address), uintptr(unsafe.Pointer(&host))) == statusSuccess {
		at[descriptor](host).describe(&k, object.gpu.name)
	}
	name := queryText(getInfo, symbol, symbolNameLength, symbolName)
	return &kernel{k, name, slices.Contains(waitingKernels, name)}
}

func (s *session) unloading(handle uintptr) {
	if r, objects := s.removeCode(handle); r.traces(wire.TraceCodeHooks) {
		s.probe.tellOfCode("code_object_unload", objects)
	}
}

func (s *session) removeCode(handle uintptr) (*recording, []*codeObject) {
	c := &s.code
	c.changing.Lock()
	defer c.changing.Unlock()
	r, objects := s.recording.Load(), c.executables[handle]
	delete(c.executables, handle)
	for _, o := range objects {
		c.Lock()
		for _, k := range o.kernels {
			for _, f := range r.instruments.filters {
				f.Forget(k.ID)
			}
			delete(c.kernels, k.KernelObject)
		}
		c.Unlock()
		s.probe.endEpoch()
		define(s.probe, wire.KindUnload, wire.Unload{ID: uint64(o.ID), Time: wire.Now()}, "")
		if t := r.instruments.on(o.gpu).tracer; t != nil && !r.instruments.stopped.Load() {
			t.unloading(o.ID)
		}
	}
	return r, objects
}

// queryText returns a text attribute whose length is another attribute.
func queryText(getInfo function, handle, lengthAttribute, textAttribute uintptr) string {
	n := query[uint32](getInfo, handle, lengthAttribute)
	text := make([]byte, n+1)
	getInfo.call(handle, textAttribute, uintptr(unsafe.Pointer(&text[0])))
	return string(text[:n])
}
