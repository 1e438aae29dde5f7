package collector

import (
	"fmt"
	"path/filepath"

	"wavetap/arrowout"
)

// launches numbers dispatches so that the same one has the same number in every pass: the n-th launch of
// a kernel, in one shape, on one GPU, by the same process, is the same launch. With several passes it
// keeps 8 bytes for each dispatch of the first.
type launches struct {
	last  int64
	first map[identity]*series // Nil if no other pass follows.
	set   bool                 // The first pass is over.

	// Of this pass.
	roles     map[role]int // How many processes have had each role, less its ordinal.
	matched   int64
	unmatched int64
	stranger  string // A kernel that had no match.
	reordered bool
}

// role is what a process is in any run. Its arguments are left out, since they may hold ports and temporary names.
type role struct {
	program string
	rank    arrowout.Maybe[int32]
	ordinal int // Among those that are alike, as they start HSA.
}

type identity struct {
	role
	kernel    string
	node      uint32
	grid      [3]uint32
	workgroup [3]int16
	lds       int32
}

// series is the launches of one identity.
type series struct {
	numbers []int64
	used    int
}

// takeRole is called when a process starts HSA.
func (p *process) takeRole() {
	if p.role.rank = p.row.Rank; len(p.row.Command) > 0 {
		p.role.program = filepath.Base(p.row.Command[0])
	}
	p.launches.roles[p.role]++
	p.role.ordinal = p.launches.roles[p.role]
}

func (p *process) launch(k *arrowout.Kernel) arrowout.Maybe[int64] {
	l := &p.launches
	if l.first == nil {
		l.last++
		return arrowout.Some(l.last)
	}
	who := identity{
		p.role, k.Name.Value, p.agentNodes[k.Agent], [...]uint32{k.GridX, k.GridY, k.GridZ},
		[...]int16{k.WorkgroupX, k.WorkgroupY, k.WorkgroupZ}, k.LDSBytes,
	}
	s := l.first[who]
	switch {
	case !l.set:
		if s == nil {
			s = &series{}
			l.first[who] = s
		}
		l.last++
		s.numbers = append(s.numbers, l.last)
		return arrowout.Some(l.last)
	case s == nil || s.used == len(s.numbers):
		l.unmatched, l.stranger = l.unmatched+1, who.kernel
		return arrowout.Maybe[int64]{}
	}
	number := s.numbers[s.used]
	s.used, l.matched = s.used+1, l.matched+1
	l.reordered, p.lastLaunch = l.reordered || number < p.lastLaunch, number
	return arrowout.Some(number)
}

// endPass returns how a pass that traced kernels differed from the first that did, if at all.
func (l *launches) endPass(index int32) (difference string) {
	switch missing := l.last - l.matched; {
	case !l.set:
	case l.unmatched > 0:
		difference = fmt.Sprintf("%d of its dispatches, such as one of %s, have no match there, so their launch is null; "+
			"%d of the first's did not recur", l.unmatched, l.stranger, missing)
	case missing > 0:
		difference = fmt.Sprintf("%d of the first's dispatches did not recur, so they lack its counters", missing)
	case l.reordered:
		difference = "it launched the same kernels in another order; each kernel's n-th launch is joined with its n-th there"
	}
	for _, s := range l.first {
		s.used = 0
	}
	*l = launches{last: l.last, first: l.first, set: true}
	if difference == "" {
		return ""
	}
	return fmt.Sprintf("pass %d differs from the first: %s", index+1, difference)
}
