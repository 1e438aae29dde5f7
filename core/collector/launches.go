package collector

import (
	"fmt"
	"hash/maphash"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
)

// launches numbers dispatches so that the same one has the same number in every pass: the n-th launch of
// a kernel, in one shape and range, on one GPU, by the same process, is the same launch. With several
// passes it keeps 8 bytes for each dispatch of the first.
type launches struct {
	last  int64
	first map[identity]*series // Nil if no other pass follows.
	cast  []role               // The first pass's processes, as they started HSA.
	set   bool                 // The first pass is over.
	seed  maphash.Seed

	// Of this pass.
	taken     map[int]bool // Positions in cast.
	guessed   string       // A program whose processes were matched by their order alone.
	matched   int64
	unmatched int64
	stranger  string // A kernel that had no match.
	reordered bool
}

// role is what tells a process from the others of its pass.
type role struct {
	program, command string
	rank             arrowout.Maybe[int32]
}

type identity struct {
	role      int // A position in cast, or -1.
	kernel    string
	ranges    uint64 // A hash of their names.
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

// takeRole is called when a process starts HSA. In a later pass it looks for the same command, and
// then for the same program, since arguments may hold ports and temporary names.
func (p *process) takeRole() {
	l, own := &p.launches, role{command: strings.Join(p.row.Command, "\x00"), rank: p.row.Rank}
	if len(p.row.Command) > 0 {
		own.program = filepath.Base(p.row.Command[0])
	}
	if p.role = len(l.cast); l.first == nil {
		return
	} else if !l.set {
		l.cast = append(l.cast, own)
		return
	}
	p.role = -1
	for _, anyArguments := range []bool{false, true} {
		candidates := 0
		for i, r := range l.cast {
			if r.program != own.program || r.rank != own.rank || r.command != own.command && !anyArguments {
				continue
			}
			if candidates++; p.role < 0 && !l.taken[i] {
				p.role, l.taken[i] = i, true
			}
		}
		if p.role >= 0 {
			if candidates > 1 {
				l.guessed = own.program
			}
			return
		}
	}
}

func (p *process) launch(k *arrowout.Kernel) arrowout.Maybe[int64] {
	l := &p.launches
	if l.first == nil {
		l.last++
		return arrowout.Some(p.out.Member().Launch(l.last))
	}
	who := identity{
		p.role, k.Name.Value, maphash.String(l.seed, strings.Join(k.Range, "\x00")),
		p.agentNodes[k.Agent], [...]uint32{k.GridX, k.GridY, k.GridZ},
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
		return arrowout.Some(p.out.Member().Launch(l.last))
	case s == nil || s.used == len(s.numbers):
		l.unmatched, l.stranger = l.unmatched+1, who.kernel
		return arrowout.Maybe[int64]{}
	}
	number := s.numbers[s.used]
	s.used, l.matched = s.used+1, l.matched+1
	l.reordered, p.lastLaunch = l.reordered || number < p.lastLaunch, number
	return arrowout.Some(p.out.Member().Launch(number))
}

// endPass returns how a pass that traced kernels differed from the first that did, if at all.
func (l *launches) endPass(index int32) (notes []string) {
	difference := ""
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
	if difference != "" {
		notes = append(notes, fmt.Sprintf("pass %d differs from the first: %s", index+1, difference))
	}
	if l.guessed != "" {
		notes = append(notes, "the processes of "+l.guessed+" cannot be told apart, so their passes are joined in the "+
			"order in which they started HSA; give each its own arguments, or RANK")
	}
	for _, s := range l.first {
		s.used = 0
	}
	*l = launches{last: l.last, first: l.first, cast: l.cast, seed: l.seed, set: true, taken: map[int]bool{}}
	return notes
}
