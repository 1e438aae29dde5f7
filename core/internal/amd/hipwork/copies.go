package hipwork

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/graph"
	"wavetap/core/internal/protocol/wire"
)

// A reader knows which of one function's arguments describe its copies.
type reader struct {
	function *rocm.Function
	name     string // Without _spt.
	edit     func(*graphs, call)
	adds     graph.Kind // The node that it adds if its stream is capturing.

	// These are positions in the call's frame, or -1. An end that is an array or a symbol has no position.
	source, destination, size, height, kind, described int

	declared  [2]Place // What its name says of the source and the destination.
	structure func(call, uintptr) Copy
}

// In a function's name, H is the host, D is a device, and A is an array, which is on a device.
var (
	lettered   = regexp.MustCompile(`([HDA])to([HDA])`)
	fromDevice = regexp.MustCompile(`Ato|ArrayTo|FromArray|FromSymbol`)
	toDevice   = regexp.MustCompile(`toA|ToArray|ToSymbol`)
	letters    = map[string]Place{"H": wire.OnHost, "D": wire.OnDevice, "A": wire.OnDevice}
)

func newReader(f *rocm.Function) *reader {
	name := strings.TrimSuffix(f.Name, "_spt")
	r := &reader{
		function: f, name: name, edit: editOf(name), adds: kindOf(name),
		source: wordOf(f, "src", "srcHost", "srcDevice"), destination: wordOf(f, "dst", "dstHost", "dstDevice"),
		size: wordOf(f, "sizeBytes", "count", "ByteCount", "width"), height: wordOf(f, "height"), kind: wordOf(f, "kind"),
		described: wordOf(f, "p", "pCopy", "pCopyParams", "copyParams", "pNodeParams", "nodeParams"),
	}
	if ends := lettered.FindStringSubmatch(name); ends != nil {
		r.declared = [2]Place{letters[ends[1]], letters[ends[2]]}
	} else if strings.Contains(name, "Peer") {
		r.declared = [2]Place{wire.OnDevice, wire.OnDevice}
	}
	if fromDevice.MatchString(name) {
		r.source = -1
	}
	if toDevice.MatchString(name) {
		r.destination = -1
	}
	switch {
	case strings.Contains(name, "Param2D") || name == "hipDrvMemcpy2DUnaligned":
		r.structure = call.driver2D
	case strings.HasPrefix(name, "hipDrv"):
		r.structure = call.driver3D
	case strings.Contains(name, "3DPeer"):
		r.structure = call.peer3D
	case strings.Contains(name, "Memcpy"):
		r.structure = call.runtime3D
	default:
		r.structure = call.anyNode
	}
	return r
}

// wordOf returns the word of the first parameter that has one of these names, or -1.
func wordOf(f *rocm.Function, names ...string) int {
	for i := range f.Parameters {
		if slices.Contains(names, f.Parameters[i].Name) {
			return f.Parameters[i].Word
		}
	}
	return -1
}

// copies appends the copies that the call's arguments describe.
func (c call) copies(to []Copy) []Copy {
	switch c.name {
	case "hipMemcpyBatchAsync":
		destinations, sources, sizes := c.argument("dsts"), c.argument("srcs"), c.argument("sizes")
		for i := range int(c.argument("count")) {
			from, into := element[uintptr](sources, i), element[uintptr](destinations, i)
			to = append(to, Copy{element[int64](sizes, i), c.runtime.Place(from, wire.Nowhere), c.runtime.Place(into, wire.Nowhere)})
		}
	case "hipMemcpy3DBatchAsync":
		for i := range int(c.argument("numOps")) {
			o := element[batchOperation](c.argument("opList"), i)
			to = append(to, c.box(o.from.end(), o.to.end(), o.extent, [2]Place{}))
		}
	default:
		to = append(to, c.single())
	}
	return to
}

// single returns the copy of a call that describes one.
func (c call) single() Copy {
	if c.described >= 0 {
		return c.structure(c, c.word(c.described))
	}
	one, declared := Copy{int64(c.word(c.size)), wire.OnDevice, wire.OnDevice}, c.declared
	if c.height >= 0 {
		one.Bytes *= int64(c.word(c.height))
	}
	if c.kind >= 0 {
		declared = kinds[uint32(c.word(c.kind))]
	}
	if c.source >= 0 {
		one.From = c.runtime.Place(c.word(c.source), declared[0])
	}
	if c.destination >= 0 {
		one.To = c.runtime.Place(c.word(c.destination), declared[1])
	}
	return one
}

// kinds has the source and destination of each hipMemcpyKind but hipMemcpyDefault.
var kinds = map[uint32][2]Place{
	0: {wire.OnHost, wire.OnHost}, 1: {wire.OnHost, wire.OnDevice}, 2: {wire.OnDevice, wire.OnHost},
	3: {wire.OnDevice, wire.OnDevice}, 1024: {wire.OnDevice, wire.OnDevice},
}

// An end is the array, the hipPos and the hipPitchedPtr of one side of hipMemcpy3DParms.
type end struct {
	array   uintptr
	_       [3]uintptr
	pointer uintptr
	_       [3]uintptr
}

// runtime3D reads hipMemcpy3DParms.
func (c call) runtime3D(address uintptr) Copy {
	p := element[struct {
		from, to end
		extent   [3]int64
		kind     uint32
	}](address, 0)
	return c.box(p.from, p.to, p.extent, kinds[p.kind])
}

// peer3D reads hipMemcpy3DPeerParms.
func (c call) peer3D(address uintptr) Copy {
	p := element[struct {
		from   end
		_      int32
		to     end
		_      int32
		extent [3]int64
	}](address, 0)
	return c.box(p.from, p.to, p.extent, c.declared)
}

// anyNode reads the hipGraphNodeParams of a copy. Its type and the copy's flags take 16 bytes each.
func (c call) anyNode(address uintptr) Copy { return c.runtime3D(address + 32) }

// batchOperation is hipMemcpy3DBatchOp.
type batchOperation struct {
	from, to operand
	extent   [3]int64
	_        [2]uint32
}

// operand is hipMemcpy3DOperand.
type operand struct {
	kind   uint32
	handle uintptr
	_      [3]uintptr
}

func (o operand) end() end {
	if o.kind == 2 { // hipMemcpyOperandTypeArray
		return end{array: o.handle}
	}
	return end{pointer: o.handle}
}

// box returns a three-dimensional copy. If an array takes part, the width counts its elements, not bytes.
func (c call) box(from, to end, extent [3]int64, declared [2]Place) Copy {
	one := Copy{extent[0] * extent[1] * extent[2], wire.OnDevice, wire.OnDevice}
	if from.array == 0 {
		one.From = c.runtime.Place(from.pointer, declared[0])
	}
	if to.array == 0 {
		one.To = c.runtime.Place(to.pointer, declared[1])
	}
	if array := cmp.Or(to.array, from.array); array != 0 {
		one.Bytes *= c.elementBytes(array)
	}
	return one
}

// formatBytes has the size of each hipArray_Format.
var formatBytes = map[uint32]int64{0x01: 1, 0x02: 2, 0x03: 4, 0x08: 1, 0x09: 2, 0x0a: 4, 0x10: 2, 0x20: 4}

// elementBytes returns the size of an array's elements, or -1 if HIP does not tell it.
func (c call) elementBytes(array uintptr) int64 {
	d := new(struct { // HIP_ARRAY3D_DESCRIPTOR
		_                   [3]uintptr
		format, channels, _ uint32
	})
	if !ask(c.runtime, "hipArray3DGetDescriptor", uintptr(unsafe.Pointer(d)), array) || formatBytes[d.format] == 0 {
		return -1
	}
	return formatBytes[d.format] * int64(d.channels)
}

// driverEnd is the hipMemoryType, and the pointers that it chooses from, in hip_Memcpy2D and HIP_MEMCPY3D.
type driverEnd struct {
	kind            uint32
	host, device, _ uintptr
}

// driver2D reads hip_Memcpy2D.
func (c call) driver2D(address uintptr) Copy {
	p := element[struct {
		_             [2]uintptr
		from          driverEnd
		_             [3]uintptr
		to            driverEnd
		_             uintptr
		width, height int64
	}](address, 0)
	return Copy{p.width * p.height, c.driverPlace(p.from), c.driverPlace(p.to)}
}

// driver3D reads HIP_MEMCPY3D, whose numbers had 32 bits before HIP 6.
func (c call) driver3D(address uintptr) Copy {
	if c.major() < 6 {
		return readDriver3D[uint32](c, address)
	}
	return readDriver3D[uint64](c, address)
}

func readDriver3D[Number uint32 | uint64](c call, address uintptr) Copy {
	p := element[struct {
		_      [4]Number
		from   driverEnd
		_      [6]Number
		to     driverEnd
		_      [2]Number
		extent [3]Number
	}](address, 0)
	return Copy{int64(p.extent[0]) * int64(p.extent[1]) * int64(p.extent[2]), c.driverPlace(p.from), c.driverPlace(p.to)}
}

// hipMemoryType
const (
	memoryHost    = 1
	memoryDevice  = 2
	memoryArray   = 10
	memoryUnified = 11
)

func (c call) driverPlace(e driverEnd) Place {
	if c.major() < 6 { // HIP 6 renumbered them.
		e.kind = [...]uint32{memoryHost, memoryDevice, memoryArray, memoryUnified}[e.kind&3]
	}
	switch e.kind {
	case memoryHost:
		return c.runtime.Place(e.host, wire.OnHost)
	case memoryDevice:
		return c.runtime.Place(e.device, wire.OnDevice)
	case memoryArray:
		return wire.OnDevice
	case memoryUnified:
		return c.runtime.Place(e.device, wire.Nowhere)
	}
	return wire.Nowhere
}
