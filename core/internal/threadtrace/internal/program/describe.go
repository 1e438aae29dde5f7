package program

import (
	"cmp"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/codeobject"
	"wavetap/core/internal/threadtrace/internal/comgr"
)

// firstTargets stands in for the target of an object whose header names none. gfx9 has no entry, because its
// targets differ too much.
var firstTargets = map[amdgcn.Family]string{11: "gfx1100", 12: "gfx1200"}

// predecessors names, for a target that an older comgr lacks, one whose instructions it shares.
var predecessors = map[string]string{"gfx950": "gfx942"}

// Assembly returns the text of the instruction at a pc, or "".
func (p *Program) Assembly(at PC, family amdgcn.Family) string {
	o, address, err := p.Locate(at)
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

// Symbol returns the mangled name of the function that holds a pc, or "".
func (p *Program) Symbol(at PC) string {
	o, address, err := p.Locate(at)
	if err != nil {
		return ""
	}
	f, _ := o.FunctionAt(address)
	return f.Name
}

// Sources returns FILE:LINE, or "", for each pc.
func (p *Program) Sources(pcs []PC) []string {
	objects, addresses := make([]*codeobject.Object, len(pcs)), make([]uint64, len(pcs))
	wanted := map[*codeobject.Object][]uint64{}
	for i, at := range pcs {
		if o, address, err := p.Locate(at); err == nil {
			objects[i], addresses[i], wanted[o] = o, address, append(wanted[o], address)
		}
	}
	lines := map[*codeobject.Object]map[uint64]string{}
	for o, addresses := range wanted {
		lines[o] = o.Lines(addresses)
	}
	sources := make([]string, len(pcs))
	for i, o := range objects {
		sources[i] = lines[o][addresses[i]]
	}
	return sources
}
