package decode

import (
	"fmt"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
)

// A site is an instruction of the program that one stream's waves have reached.
type site struct {
	amdgcn.Instruction
	next, target siteID // The next instruction and a branch's target; unlinked until first needed.
	fits         uint32 // fits[Kind], copied here for speed.
	family       int8
	barrier      barrierTracing
	pc           pc
	cost
}

// A cost is the sums over an instruction's executions.
type cost struct{ hits, duration, stall int64 }

// A siteID is an index into sites.all.
type siteID uint32

const unlinked = ^siteID(0)

// noSite is the site of every step whose pc is unknown. Its kind is Invalid.
const noSite siteID = 0

// sites links the instructions that a stream's waves reach, so that each is decoded once.
type sites struct {
	code *program.Program
	all  []site
	byPC map[pc]siteID
}

// siteAt returns the site at a pc, or noSite and the reason.
func (d *decoder) siteAt(at pc) (siteID, error) {
	if id, known := d.sites.byPC[at]; known {
		return id, nil
	}
	o, address, err := d.sites.code.Locate(at)
	if err != nil {
		return noSite, err
	} else if o.Family != 0 && o.Family != d.family {
		return noSite, fmt.Errorf("the code is for %s, and the stream of gfx%d; %s",
			o.Target, d.family, program.GiveTracedFile)
	}
	in := d.family.Decode(o.Code(address))
	if in.Kind == amdgcn.Invalid {
		return noSite, fmt.Errorf("the code has no instruction where the waves ran; %s", program.GiveTracedFile)
	}
	id := siteID(len(d.sites.all))
	d.sites.all = append(d.sites.all, site{
		Instruction: in, next: unlinked, target: unlinked, fits: fits[in.Kind], family: int8(d.family), pc: at,
	})
	d.sites.byPC[at] = id
	return id, nil
}

// targetSite returns the site of a target, or noSite and the reason.
func (d *decoder) targetSite(t target) (siteID, error) {
	if t.pc == (pc{}) {
		return noSite, errNoTarget
	}
	at := d.resolve(t.pc)
	id, err := d.siteAt(at)
	if err == nil && t.entry {
		o, address, _ := d.sites.code.Locate(at)
		if err := o.CheckEntry(address); err != nil {
			return noSite, fmt.Errorf("the code is not what the waves ran: %w; %s", err, program.GiveTracedFile)
		}
	}
	return id, err
}

// successor returns the site that a step of some category leads to from a site, or noSite.
func (d *decoder) successor(id siteID, c category) siteID {
	s := d.sites.all[id] // A copy, because siteAt may move the slice.
	if s.Kind == amdgcn.Branch && c == catTaken {
		if s.target == unlinked {
			s.target, _ = d.siteAt(pc{Object: s.pc.Object, Address: s.pc.Address + uint64(s.Distance)})
			d.sites.all[id].target = s.target
		}
		return s.target
	}
	if s.next == unlinked {
		s.next, _ = d.siteAt(pc{Object: s.pc.Object, Address: s.pc.Address + uint64(s.Size)})
		d.sites.all[id].next = s.next
	}
	return s.next
}
