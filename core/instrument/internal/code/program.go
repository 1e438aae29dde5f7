// Package code finds a file's functions, the branch targets in them, and whatever makes a function unsafe to
// probe.
package code

import (
	"bytes"
	"debug/elf"
	"slices"
	"sort"

	"wavetap/core/instrument/internal/elffile"
	"wavetap/core/instrument/internal/x86"
	"wavetap/core/internal/binaries/unwind"
)

// Function is a stretch of code that a symbol or an unwind entry describes, or that lies between two such.
type Function struct {
	Address, Size   uint64
	Symbols         []elf.Symbol // Its aliases, the best known first; none if it has no name.
	Instructions    int
	CallsIndirectly bool
	Hazard          Hazard // Why no patch can probe it, or empty.

	Site  uint64   // Where a patch goes: after any endbr64.
	Loops []uint64 // Its own branches to Address or Site.

	described       bool     // A symbol or an unwind entry describes it.
	calls, jumps    []uint64 // The targets of its calls, and of jumps that leave it: code, or GOT slots.
	usesReturn      bool
	jumpsIndirectly bool
}

// Symbol returns the function's mangled name, if it has one.
func (f *Function) Symbol() string {
	if len(f.Symbols) == 0 {
		return ""
	}
	return f.Symbols[0].Name
}

// End returns the address after the function.
func (f *Function) End() uint64 { return f.Address + f.Size }

// Gap is padding that is never executed.
type Gap struct{ Start, End uint64 }

// Program is the code of one file.
type Program struct {
	File      *elffile.File
	Functions []*Function // In order.
	Gaps      []Gap       // In order.

	marks
	slots map[uint64]elffile.Relocation // The GOT slots that the dynamic loader fills by symbol name.
}

// Read examines a file, given the symbols from its own table or its debug file's.
func Read(file *elffile.File, symbols []elf.Symbol) *Program {
	frames := unwind.NewTable(file.File).Frames()
	dynamic, _ := file.DynamicSymbols() // A file may have no dynamic symbols.
	p := &Program{File: file, marks: newMarks(file), slots: map[uint64]elffile.Relocation{}}
	s := sweep{Program: p, frames: frames}
	symbols = append(symbols, dynamic...)
	for _, section := range codeSections(file) {
		s.section(section, functionsIn(section, symbols, frames))
	}
	p.markSymbols(symbols)
	p.markLandingPads(frames)
	p.markTables(s.tables)
	p.markPointers()
	p.readRelocations(dynamic)
	p.Gaps = slices.DeleteFunc(p.Gaps, func(g Gap) bool { return p.HasTarget(g.Start, g.End) })
	p.findHazards()
	return p
}

// At returns the function that holds an address, or nil.
func (p *Program) At(address uint64) *Function {
	after := sort.Search(len(p.Functions), func(i int) bool { return p.Functions[i].Address > address })
	if after > 0 && address < p.Functions[after-1].End() {
		return p.Functions[after-1]
	}
	return nil
}

// Instruction returns the instruction at an address, and its bytes. Those are nil if it cannot be decoded.
func (p *Program) Instruction(address uint64) (in x86.Instruction, code []byte) {
	code = p.File.From(address)
	if !in.Decode(code) {
		return in, nil
	}
	return in, code[:in.Size]
}

// Callee is what a direct call leads to: a function of this file, or else only a symbol.
type Callee struct {
	Function *Function
	Symbol   string
}

// callee returns what a call's target leads to, looking through the procedure linkage table.
func (p *Program) callee(target uint64) Callee {
	if f := p.At(target); f != nil {
		return Callee{f, f.Symbol()}
	}
	slot, found := p.slots[target]
	if !found {
		target = p.site(target)
		if in, code := p.Instruction(target); code != nil && in.Flow == x86.IndirectJump && in.Base == x86.RIP {
			slot = p.slots[in.Operand(target)]
		}
	}
	return Callee{p.At(slot.Target), slot.Symbol}
}

// Callees returns what a function and its cold parts call directly, including by tail calls.
func (p *Program) Callees(f *Function) (callees []Callee) {
	parts, seen := []*Function{f}, map[*Function]bool{f: true}
	for ; len(parts) > 0; parts = parts[1:] {
		for _, target := range parts[0].calls {
			callees = append(callees, p.callee(target))
		}
		for _, target := range parts[0].jumps {
			switch c := p.callee(target); {
			case seen[c.Function]:
			case c.Function != nil && c.Function.Hazard == NotCalled:
				parts, seen[c.Function] = append(parts, c.Function), true
			default:
				callees = append(callees, c)
			}
		}
	}
	return callees
}

func (p *Program) site(address uint64) uint64 {
	if bytes.HasPrefix(p.File.From(address), []byte(x86.EndBranch)) {
		return address + uint64(len(x86.EndBranch))
	}
	return address
}
