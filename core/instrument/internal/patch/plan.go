// Package patch plans the jump from each function's entry, and builds the image that they lead to.
package patch

import (
	"slices"
	"sort"

	"wavetap/core/instrument/internal/code"
	"wavetap/core/instrument/internal/x86"
)

// The hazards of a patch. docs/instrument.md explains them.
const (
	TooSmall     code.Hazard = "too-small"
	LandsInside  code.Hazard = "branch-into-patch"
	ReturnInside code.Hazard = "return-into-patch"
	Unmovable    code.Hazard = "unmovable-instruction"
)

// The sizes of a jump.
const (
	longJump  = 5
	shortJump = 2
)

// Entry is how one function is patched.
type Entry struct {
	*code.Function
	end   uint64 // Of the instructions that the jump displaces.
	relay uint64 // For a short jump, the long one in padding that it leads to; otherwise 0.
	loops []loop
}

// A loop is a branch to the entry, which is turned to the displaced instructions so as not to count as a call.
type loop struct {
	address uint64
	relay   uint64 // As an Entry's.
}

// planner hands out a program's padding.
type planner struct {
	*code.Program
	gaps []code.Gap
}

// Plan returns the entries of those functions that can be patched, and why the others cannot.
// It takes all of a program's, so that whether one can does not depend on which others are chosen.
func Plan(program *code.Program, functions []*code.Function) (map[*code.Function]*Entry, map[*code.Function]code.Hazard) {
	p := planner{program, slices.Clone(program.Gaps)}
	entries, hazards := make(map[*code.Function]*Entry, len(functions)), map[*code.Function]code.Hazard{}
	// Tiny functions have the first claim to the padding that follows them.
	for _, f := range functions {
		if entries[f], hazards[f] = p.displace(f, longJump); hazards[f] == "" {
			delete(hazards, f)
		}
	}
	for _, f := range functions {
		e := entries[f]
		if e == nil && f.Hazard == "" {
			if e, _ = p.displace(f, shortJump); e != nil {
				if e.relay = p.takeRelay(f.Site + shortJump); e.relay == 0 {
					e = nil
				}
			}
		}
		if e != nil && !p.turnLoops(e) {
			e, hazards[f] = nil, code.LoopsToEntry
		}
		if entries[f] = e; e != nil {
			delete(hazards, f)
		}
	}
	return entries, hazards
}

// displace makes room for a jump of that size.
func (p *planner) displace(f *code.Function, size uint64) (*Entry, code.Hazard) {
	if f.Hazard != "" {
		return nil, f.Hazard
	}
	e := &Entry{Function: f, end: f.Site}
	for e.end < min(f.Site+size, f.End()) {
		in, _ := p.Instruction(e.end)
		if e.end += uint64(in.Size); !in.Movable() {
			return nil, Unmovable
		} else if in.Calls() && e.end < f.Site+size {
			return nil, ReturnInside
		}
	}
	if p.Lands(f.Address+1, e.end) {
		return nil, LandsInside
	}
	if e.end < f.Site+size {
		i := sort.Search(len(p.gaps), func(i int) bool { return p.gaps[i].Start >= e.end })
		if i == len(p.gaps) || p.gaps[i].Start != e.end || p.gaps[i].End < f.Site+size {
			return nil, TooSmall
		}
		p.gaps[i].Start = f.Site + size
	}
	return e, ""
}

// takeRelay returns room for a long jump that a short one, which ends at from, can reach; or 0.
func (p *planner) takeRelay(from uint64) uint64 {
	const back, forward = 128, 127
	i := sort.Search(len(p.gaps), func(i int) bool { return p.gaps[i].End+back >= from+longJump })
	for ; i < len(p.gaps) && p.gaps[i].Start <= from+forward; i++ {
		switch g := &p.gaps[i]; {
		case g.End-g.Start < longJump:
		case g.Start < from:
			g.End -= longJump
			return g.End
		default:
			g.Start += longJump
			return g.Start - longJump
		}
	}
	return 0
}

func (p *planner) turnLoops(e *Entry) bool {
	for _, address := range e.Loops {
		if address < e.end {
			continue // It moves.
		}
		l := loop{address: address}
		if in, _ := p.Instruction(address); in.ImmediateSize != 4 {
			if l.relay = e.relayFor(address, &in); l.relay == 0 {
				l.relay = p.takeRelay(address + uint64(in.Size))
			}
			if l.relay == 0 || in.ImmediateSize != 1 {
				return false
			}
		}
		e.loops = append(e.loops, l)
	}
	return true
}

// relayFor returns one that another loop has, if a branch can reach it; or 0.
func (e *Entry) relayFor(address uint64, in *x86.Instruction) uint64 {
	for _, l := range e.loops {
		if distance := int64(l.relay - address - uint64(in.Size)); l.relay != 0 && distance == int64(int8(distance)) {
			return l.relay
		}
	}
	return 0
}
