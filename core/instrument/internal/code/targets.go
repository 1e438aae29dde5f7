package code

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"wavetap/core/instrument/internal/elffile"
	"wavetap/core/internal/binaries/unwind"
)

// A mark is what is known of one byte of code.
type mark uint8

const (
	boundary  mark = 1 << iota // An instruction starts at the byte.
	targeted                   // Something jumps to the byte, or refers to it.
	called                     // A direct call leads to it.
	pointedTo                  // Some number equals its address, perhaps by chance.
	inTable                    // A jump table may lead to it.
)

// marks has a mark for each byte of the segments that hold code.
type marks []markedSegment

type markedSegment struct {
	start uint64
	marks []mark
}

func newMarks(file *elffile.File) (m marks) {
	sections := codeSections(file)
	for _, p := range file.Loads {
		if slices.ContainsFunc(sections, func(s *elf.Section) bool { return s.Addr-p.Vaddr < p.Filesz }) {
			m = append(m, markedSegment{p.Vaddr, make([]mark, p.Filesz)})
		}
	}
	return m
}

func (m marks) from(address uint64) []mark {
	for _, s := range m {
		if address-s.start < uint64(len(s.marks)) {
			return s.marks[address-s.start:]
		}
	}
	return nil
}

func (m marks) mark(address uint64, more mark) {
	if at := m.from(address); at != nil {
		at[0] |= more
	}
}

func (m marks) has(address uint64, want mark) bool {
	at := m.from(address)
	return at != nil && at[0]&want == want
}

// HasTarget reports whether anything may jump into the code from start up to end. Falling through from the
// instruction before does not count, nor do a function's own Loops.
func (m marks) HasTarget(start, end uint64) bool {
	for address := start; address < end; address++ {
		if m.has(address, targeted) || m.has(address, boundary|pointedTo) {
			return true
		}
	}
	return false
}

// Called reports whether code that has no symbol is surely a whole function. It is if it is called directly,
// or if its address is taken and it has an alignment that cold parts do not have.
func (m marks) Called(f *Function) bool {
	const alignment = 16
	taken := m.has(f.Address, pointedTo) && !m.has(f.Address, inTable) && f.Address%alignment == 0
	return f.described && (taken || m.has(f.Address, called))
}

func (p *Program) markSymbols(symbols []elf.Symbol) {
	for i := range symbols {
		if s := &symbols[i]; s.Section != elf.SHN_UNDEF && s.Section != elf.SHN_ABS && elf.ST_TYPE(s.Info) != elf.STT_TLS {
			p.mark(s.Value, targeted)
		}
	}
}

func (p *Program) markLandingPads(frames []unwind.Frame) {
	for _, frame := range frames {
		for _, pad := range frame.LandingPads {
			p.mark(pad, targeted)
		}
	}
}

// A table is an address that a function takes, and that may be the address of a jump table.
type table struct {
	user     *Function
	address  uint64
	absolute bool // The table would hold addresses, not distances from its own start.
}

// markTables reads each table for as long as its entries lead to instructions. It may read past the table's
// end, but never stops before it.
func (p *Program) markTables(tables []table) {
	for _, t := range tables {
		found := pointedTo
		if t.user.jumpsIndirectly {
			found |= inTable
		} else if t.absolute {
			continue // markPointers finds its entries.
		}
		for data := p.File.From(t.address); len(data) >= 4; data = data[4:] {
			target := t.address + uint64(int32(binary.LittleEndian.Uint32(data)))
			if t.absolute && len(data) >= 8 {
				target, data = binary.LittleEndian.Uint64(data), data[4:]
			}
			// For cases that cannot happen, clang points to the function's end.
			if target == t.address || !p.has(target, boundary) && target != t.user.End() {
				break
			}
			if target == t.user.Address && t.user.jumpsIndirectly {
				t.user.refuse(LoopsToEntry)
			}
			p.mark(target, found)
		}
	}
}

func (p *Program) markPointers() {
	if !p.File.HasBarePointers() {
		return
	}
	for _, s := range p.File.Sections {
		if data := p.File.Contents(s); s.Flags&elf.SHF_EXECINSTR == 0 && len(data) >= 8 {
			for data = data[-s.Addr%8:]; len(data) >= 8; data = data[8:] {
				p.mark(binary.LittleEndian.Uint64(data), pointedTo)
			}
		}
	}
}

func (p *Program) readRelocations(dynamic []elf.Symbol) {
	for r := range p.File.Relocations(dynamic) {
		p.mark(r.Target, pointedTo)
		if r.Symbol != "" {
			p.slots[r.Address] = r
		}
		if r.Type == elf.R_X86_64_IRELATIVE {
			p.At(r.Target).refuse(Resolver)
		}
		if p.from(r.Address) != nil && r.Type != elf.R_X86_64_NONE {
			p.At(r.Address).refuse(TextRelocation)
		}
	}
}
