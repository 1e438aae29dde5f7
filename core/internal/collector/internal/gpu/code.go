package gpu

import (
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/graph"
	"wavetap/core/internal/protocol/wire"
)

// code is what a process has loaded onto its GPUs.
type code struct {
	*tracee.Process
	objects  map[uint32]*loadedObject
	kernels  map[uint32]*kernel
	unloaded recent[uint32, *kernel] // Records of their dispatches may still arrive.
	stubs    map[string][]uint64     // The addresses of the host stubs for each mangled name.
}

type kernel struct {
	arrowout.Symbol
	hash                    uint64 // Of its name, as in graph.Signature.
	ofHIP                   bool   // HIP launches it to copy or fill, and the program does not.
	askedIfSkipped, skipped bool   // See noteSkipped.
}

type loadedObject struct {
	row     arrowout.CodeObject
	kernels []uint32
}

func (c *code) hostFunction(r *wire.HostFunction, mangled string) {
	c.Seen.HIP = true
	if stubs := c.stubs[mangled]; !slices.Contains(stubs, r.Address) {
		c.stubs[mangled] = append(stubs, r.Address)
	}
}

func (c *code) codeObject(r *wire.CodeObject, uri string) {
	c.objects[r.ID] = &loadedObject{row: arrowout.CodeObject{
		Process: c.ID, ID: int32(r.ID), Agent: agentID(r.Agent), URI: uri,
		LoadBase: r.LoadBase, LoadSize: int64(r.LoadSize), LoadDelta: r.LoadDelta, Start: r.Time,
	}}
}

func (c *code) symbol(r *wire.Symbol, name string) {
	mangled, unknown := strings.TrimSuffix(name, ".kd"), r.VGPRs == 0
	row := arrowout.Symbol{
		Process: c.ID, KernelID: int32(r.ID), CodeObject: int32(r.CodeObject),
		Name: kernelname.InTrace(mangled), Mangled: mangled, KernelObject: r.KernelObject, Entry: r.Entry,
		KernargBytes: int32(r.KernargBytes), KernargAlign: int32(r.KernargAlign),
		LDSBytes: int32(r.LDS), ScratchBytes: int32(r.Scratch),
		VGPRs: arrowout.Unless(unknown, int16(r.VGPRs)), AGPRs: arrowout.Unless(unknown, int16(r.AGPRs)),
		SGPRs: arrowout.Unless(unknown, int16(r.SGPRs)), WaveSize: arrowout.Unless(unknown, int16(r.WaveSize)),
		WGPMode: arrowout.Unless(unknown, int8(r.WGPMode)),
	}
	arrowout.Add(c.Out, row)
	if object := c.objects[r.CodeObject]; object != nil {
		c.kernels[r.ID] = &kernel{Symbol: row, hash: graph.HashName(mangled), ofHIP: strings.HasPrefix(row.Name, "__amd_rocclr_")}
		object.kernels = append(object.kernels, r.ID)
	}
	for _, address := range c.stubs[mangled] {
		arrowout.Add(c.Out, arrowout.HostFunction{
			Process: c.ID, Address: address, Name: row.Name, KernelID: row.KernelID, CodeObject: row.CodeObject,
		})
	}
}

func (c *code) unload(r *wire.Unload, _ string) {
	object := c.objects[uint32(r.ID)]
	if object == nil {
		return
	}
	delete(c.objects, uint32(r.ID))
	for _, id := range object.kernels {
		c.unloaded.put(id, c.kernels[id])
		delete(c.kernels, id)
	}
	object.row.End = arrowout.Some(r.Time)
	arrowout.Add(c.Out, object.row)
}

func (c *code) kernel(id uint32) *kernel {
	if k := c.kernels[id]; k != nil {
		return k
	}
	return c.unloaded.get(id)
}
