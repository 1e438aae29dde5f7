package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"wavetap/arrowout"
)

const unknownName = "(unknown)"

// Symbol is a kernel of a code object, with the four names that rocprofv3 gives it.
type Symbol struct {
	arrowout.Symbol
	Descriptor string // kernel_name: mangled, with ".kd".
	Formatted  string // As Options has it.
	Demangled  string // Descriptor demangled, so a C++ name ends in " [clone .kd]".
	Truncated  string // The last identifier of Demangled.
}

// LDSBlock returns the kernel's static LDS in whole blocks of 512 bytes, as LDS_Block_Size is given.
func (s *Symbol) LDSBlock() arrowout.Maybe[int64] {
	return arrowout.Maybe[int64]{Value: (int64(s.LDSBytes) + 511) &^ 511, Valid: s.Known()}
}

// Known is false for the symbol that stands for those which the trace lacks. Only its id and names hold.
func (s *Symbol) Known() bool { return s.Descriptor != unknownName }

// HostFunction ties a stub in the host program to a symbol.
type HostFunction struct {
	ID      int64 // From 1.
	Address uint64
	Symbol  *Symbol

	Formatted, Demangled, Truncated string // As in Symbol, but of the name without ".kd".
}

func (p *Process) readCode() {
	p.CodeObjects = all[arrowout.CodeObject](p)
	slices.SortFunc(p.CodeObjects, func(a, b arrowout.CodeObject) int { return cmp.Compare(a.ID, b.ID) })
	p.symbols = map[int32]*Symbol{}
	for row := range rows[arrowout.Symbol](p) {
		s := &Symbol{Symbol: *row, Descriptor: row.Mangled + ".kd"}
		s.Formatted, s.Demangled = p.Options.format(row.Mangled, s.Descriptor), demangled(s.Descriptor)
		s.Truncated = truncated(s.Demangled)
		p.symbols[s.KernelID], p.Symbols = s, append(p.Symbols, s)
	}
	slices.SortFunc(p.Symbols, func(a, b *Symbol) int { return cmp.Compare(a.KernelID, b.KernelID) })
	for row := range rows[arrowout.HostFunction](p) {
		if s := p.symbols[row.KernelID]; s != nil {
			f := HostFunction{ID: int64(len(p.HostFunctions) + 1), Address: row.Address, Symbol: s}
			f.Formatted, f.Demangled = p.Options.format(s.Mangled, s.Mangled), demangled(s.Mangled)
			f.Truncated = truncated(f.Demangled)
			p.HostFunctions = append(p.HostFunctions, f)
		}
	}
}

// symbol returns a dispatch's symbol, or the one that stands for all that the trace lacks.
func (p *Process) symbol(k *arrowout.Kernel) *Symbol {
	if s := p.symbols[k.KernelID.Value]; s != nil && k.KernelID.Valid {
		return s
	}
	if p.unknown == nil {
		p.unknown = &Symbol{arrowout.Symbol{KernelID: 1}, unknownName, unknownName, unknownName, unknownName}
		if len(p.Symbols) > 0 {
			p.unknown.KernelID += p.Symbols[len(p.Symbols)-1].KernelID
		}
		p.Symbols = append(p.Symbols, p.unknown)
	}
	return p.unknown
}

// format returns a name as the options want it. Truncation wins over mangling, as in rocprofv3.
func (o Options) format(mangled, asStored string) string {
	switch {
	case o.Truncate:
		return truncated(demangled(mangled))
	case o.Mangled:
		return asStored
	}
	return demangled(mangled)
}

// demangled prints a C++ name as rocprofv3 does, in the style of GNU. The trace's names are in LLVM's.
func demangled(name string) string {
	const log2Limit = 20 // A short mangled name can stand for an enormous one.
	return demangle.Filter(name, demangle.MaxLength(log2Limit))
}

// truncated returns the bare name of a function: "fill" for "void ns::fill<int>(int*) [clone .kd]".
func truncated(name string) string {
	const closers, openers = ")>]", "(<["
	for name = strings.TrimRight(name, " "); name != ""; name = strings.TrimRight(name, " ") {
		bracket := strings.IndexByte(closers, name[len(name)-1])
		if bracket < 0 {
			break
		}
		name = beforeGroup(name, openers[bracket], closers[bracket])
	}
	return name[strings.LastIndexAny(name, " :")+1:]
}

// beforeGroup returns what precedes the bracketed group that text ends with.
func beforeGroup(text string, opener, closer byte) string {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		if text[i] == closer {
			depth++
		} else if text[i] == opener {
			if depth--; depth == 0 {
				return text[:i]
			}
		}
	}
	return ""
}
