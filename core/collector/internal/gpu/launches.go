package gpu

import (
	"fmt"
	"hash/maphash"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/passes"
)

// launches joins the passes of a recording. Dispatches are the same launch if they have the same kernel,
// shape, range and GPU, and come from processes that have the same role.
type launches struct {
	passes.Launches[identity]
	roles     passes.Roles
	reordered bool // The current pass has launched the first's kernels in another order.
}

type identity struct {
	role      int // See passes.Roles.
	kernel    string
	ranges    uint64 // A hash of their names.
	node      uint32
	grid      [3]uint32
	workgroup [3]int16
	lds       int32
}

var rangeSeed = maphash.MakeSeed()

// takeRole is called when a process starts HSA.
func (p *Process) takeRole() {
	if l := &p.machine.launches; l.Later() {
		p.role = l.roles.Take(&p.Row)
	} else if l.Several() {
		p.role = l.roles.Add(&p.Row)
	}
}

func (p *Process) launch(k *arrowout.Kernel) arrowout.Maybe[int64] {
	l := &p.machine.launches
	number := l.Next(func() identity {
		return identity{
			p.role, k.Name.Value, maphash.String(rangeSeed, strings.Join(k.Range, "\x00")),
			p.nodes[k.Agent], [...]uint32{k.GridX, k.GridY, k.GridZ},
			[...]int16{k.WorkgroupX, k.WorkgroupY, k.WorkgroupZ}, k.LDSBytes,
		}
	})
	if number == 0 {
		return arrowout.Maybe[int64]{}
	}
	l.reordered, p.lastLaunch = l.reordered || number < p.lastLaunch, number
	return arrowout.Some(p.Out.Member().Launch(number))
}

// endPass returns how a pass that traced kernels differed from the first that did, if at all.
func (l *launches) endPass(index int32) (notes []string) {
	difference := ""
	switch d := l.EndPass(); {
	case d.Unmatched > 0:
		difference = fmt.Sprintf("%d of its dispatches, such as one of %s, have no match there, so their launch is null; "+
			"%d of the first's did not recur", d.Unmatched, d.Example.kernel, d.Missing)
	case d.Missing > 0:
		difference = fmt.Sprintf("%d of the first's dispatches did not recur, so they lack its counters", d.Missing)
	case l.reordered:
		difference = "it launched the same kernels in another order; each kernel's n-th launch is joined with its n-th there"
	}
	if difference != "" {
		notes = append(notes, fmt.Sprintf("pass %d differs from the first: %s", index+1, difference))
	}
	if guessed := l.roles.EndPass(); guessed != "" {
		notes = append(notes, "the processes of "+guessed+" cannot be told apart, so their passes are joined in the "+
			"order in which they started HSA; give each its own arguments, or RANK")
	}
	l.reordered = false
	return notes
}
