// Package patch plans the jump at each function's entry, and builds the image of trampolines that the jumps
// lead to.
package patch

import (
	"slices"
	"sort"

	"wavetap/core/instrument/internal/code"
	"wavetap/core/instrument/internal/x86"
)

// The hazards of a patch. docs/internals/host-profiler.md explains them.
const (
	TooSmall     code.Hazard = "too-small"
	BranchInside code.Hazard = "branch-into-patch"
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
	end   uint64 // The end of the instructions that the jump displaces.
	relay uint64 // If the jump is short, the address of the long jump in padding that it leads to; otherwise 0.
	loops []loop
}

// A loop is a function's branch to its own entry. It is redirected to the displaced instructions, so that it
// does not count as a call.
type loop struct {
	address uint64
	relay   uint64 // If the branch is short, the address of the long jump in padding that it leads to; otherwise 0.
}

// planner allocates the padding between a program's functions.
type planner struct {
	*code.Program
	gaps []code.Gap
}

// Plan returns the entries of those functions that can be patched, and why the others cannot. Give it all of
// a program's functions, so that the outcome for one does not depend on which others are chosen.
func Plan(program *code.Program, functions []*code.Function) (map[*code.Function]*Entry, map[*code.Function]code.Hazard) {
	p := planner{program, slices.Clone(program.Gaps)}
	entries, hazards := make(map[*code.Function]*Entry, len(functions)), map[*code.Function]code.Hazard{}
	// Tiny functions have the first claim to the padding that follows them.
	for _, f := range functions {
		entries[f], hazards[f] = p.displace(f, longJump)
	}
	for _, f := range functions {
		e := entries[f]
		if e == nil {
			e = p.displaceShort(f)
		}
		if e != nil && !p.redirectLoops(e) {
			e, hazards[f] = nil, code.LoopsToEntry
		}
		entries[f] = e
		if e != nil {
			delete(hazards, f)
		}
	}
	return entries, hazards
}

// displaceShort makes room for a short jump and its relay. It returns nil if it cannot.
func (p *planner) displaceShort(f *code.Function) *Entry {
	e, _ := p.displace(f, shortJump)
	if e == nil {
		return nil
	}
	e.relay = p.takeRelay(f.Site + shortJump)
	if e.relay == 0 {
		return nil
	}
	return e
}

// displace makes room for a jump of that size.
func (p *planner) displace(f *code.Function, size uint64) (*Entry, code.Hazard) {
	if f.Hazard != "" {
		return nil, f.Hazard
	}
	e := &Entry{Function: f, end: f.Site}
	for e.end < min(f.Site+size, f.End()) {
		in, _ := p.Instruction(e.end)
		e.end += uint64(in.Size)
		if !in.Movable() {
			return nil, Unmovable
		} else if in.Calls() && e.end < f.Site+size {
			return nil, ReturnInside
		}
	}
	if p.HasTarget(f.Address+1, e.end) {
		return nil, BranchInside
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

// takeRelay allocates padding for a long jump, within reach of a short jump that ends at from. It returns the
// address, or 0 if there is no room.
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

func (p *planner) redirectLoops(e *Entry) bool {
	for _, address := range e.Loops {
		if address < e.end {
			continue // The branch is displaced itself.
		}
		l := loop{address: address}
		if in, _ := p.Instruction(address); in.ImmediateSize != 4 {
			l.relay = e.relayFor(address, &in)
			if l.relay == 0 {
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

// relayFor returns another loop's relay, if the branch at address can reach it, or else 0.
func (e *Entry) relayFor(address uint64, in *x86.Instruction) uint64 {
	for _, l := range e.loops {
		if distance := int64(l.relay - address - uint64(in.Size)); l.relay != 0 && distance == int64(int8(distance)) {
			return l.relay
		}
	}
	return 0
}
