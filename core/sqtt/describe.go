package sqtt

import (
	"cmp"

	"wavetap/core/sqtt/internal/comgr"
	"wavetap/core/sqtt/internal/isa"
	"wavetap/core/sqtt/internal/object"
)

// firstTargets stands in for the target of an object whose header names none. gfx9's differ too much.
var firstTargets = map[isa.Family]string{11: "gfx1100", 12: "gfx1200"}

// predecessors names, for a target that an older comgr lacks, one whose instructions it shares.
var predecessors = map[string]string{"gfx950": "gfx942"}

// assembly returns the text of the instruction at a pc, or "".
func (p *program) assembly(at pc, family isa.Family) string {
	o, address, err := p.locate(at)
	if err != nil {
		return ""
	}
	code, target := o.Code(address), cmp.Or(o.Target, firstTargets[family])
	code = code[:family.Decode(code).Size]
	text := comgr.Text(target, code)
	if older := predecessors[target]; text == "" && older != "" {
		return comgr.Text(older, code)
	}
	return text
}

// symbol returns the mangled name of the function that holds a pc, or "".
func (p *program) symbol(at pc) string {
	o, address, err := p.locate(at)
	if err != nil {
		return ""
	}
	f, _ := o.FunctionAt(address)
	return f.Name
}

// sources returns FILE:LINE, or "", for each pc.
func (p *program) sources(pcs []pc) []string {
	objects, addresses := make([]*object.Object, len(pcs)), make([]uint64, len(pcs))
	wanted := map[*object.Object][]uint64{}
	for i, at := range pcs {
		if o, address, err := p.locate(at); err == nil {
			objects[i], addresses[i], wanted[o] = o, address, append(wanted[o], address)
		}
	}
	lines := map[*object.Object]map[uint64]string{}
	for o, addresses := range wanted {
		lines[o] = o.Lines(addresses)
	}
	sources := make([]string, len(pcs))
	for i, o := range objects {
		sources[i] = lines[o][addresses[i]]
	}
	return sources
}
