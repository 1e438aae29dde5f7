package gpu

import (
	"hash/maphash"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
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

// endPass notes how a pass that traced kernels differed from the first that did, if at all.
func (l *launches) endPass(r *tracee.Recording) {
	d := l.EndPass()
	r.Out.Note(d.Note(r.Pass.Index, d.Example.kernel, l.reordered))
	if guessed := l.roles.EndPass(); guessed != "" {
		r.Out.Note("the processes of " + guessed + " cannot be told apart, so their passes are joined in the " +
			"order in which they started HSA; give each its own arguments, or RANK")
	}
	l.reordered = false
}
