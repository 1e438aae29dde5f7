package code

import (
	"debug/elf"
	"slices"
	"strings"

	"wavetap/core/instrument/internal/x86"
)

// Hazard is a reason why a function cannot be probed.
type Hazard string

// The hazards that do not depend on the patch. docs/internals/host-profiler.md explains them.
const (
	NotCalled      Hazard = "not-entered-by-a-call"
	FallenInto     Hazard = "entered-by-falling-through"
	Overlaps       Hazard = "overlapping"
	NoSize         Hazard = "no-size"
	Undecodable    Hazard = "undecodable"
	UsesReturn     Hazard = "uses-its-return-address"
	SwitchesStacks Hazard = "switches-stacks"
	LoopsToEntry   Hazard = "loop-at-entry"
	TextRelocation Hazard = "text-relocation"
	Resolver       Hazard = "ifunc-resolver"
	StartUp        Hazard = "start-up-code"
	Internal       Hazard = "runtime-internal"
	SplitStack     Hazard = "split-stack"
	GoCode         Hazard = "go-function"
)

// Expected reports whether the hazard marks code that no user would take for a function of the program.
func (h Hazard) Expected() bool { return h == NotCalled || h == StartUp || h == Internal }

// refuse gives a function a hazard, unless it already has one. f may be nil.
func (f *Function) refuse(why Hazard) {
	if f != nil && f.Hazard == "" {
		f.Hazard = why
	}
}

var (
	startUpNames = strings.Fields(`_start _init _fini frame_dummy register_tm_clones deregister_tm_clones
		__do_global_dtors_aux __libc_csu_init __libc_csu_fini _dl_relocate_static_pie __gmon_start__`)
	// Retpolines replace only a return address that they pushed themselves.
	retpolinePrefixes = strings.Fields(`__x86_indirect_thunk __x86_return_thunk __llvm_retpoline_ __llvm_external_retpoline_`)
	// The unwinder, the sanitizers, and pieces of functions that follow no calling convention.
	internalPrefixes = append(strings.Fields(`_Unwind_ __gxx_personality_ __gcc_personality_ __cxa_ __morestack
		__asan_ __hwasan_ __lsan_ __msan_ __tsan_ __ubsan_ __sanitizer_ __interceptor_ ___interceptor_
		_ZN6__asan _ZN6__lsan _ZN6__msan _ZN6__tsan _ZN7__ubsan _ZN11__sanitizer _ZN14__interception
		OUTLINED_FUNCTION_`), retpolinePrefixes...)
	// These functions return twice, or act for whichever module their return address is in.
	returnUsers = strings.Fields(`dlopen dlmopen dlsym dlvsym dl_iterate_phdr vfork __vfork
		setjmp _setjmp sigsetjmp __sigsetjmp getcontext swapcontext`)
)

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// splitFrom returns the symbol of the function that the compiler split a part from, if symbol names a part.
func splitFrom(symbol string) (_ string, isPart bool) {
	for _, suffix := range []string{".cold", ".__part.", ".eh"} {
		before, after, found := strings.Cut(symbol, suffix)
		if found && strings.Trim(after, ".0123456789") == "" {
			return before, true
		}
	}
	return symbol, false
}

// findHazards adds the hazards that show in a function's name or in other functions. These explain more than
// a hazard that its instructions showed, so they replace that one.
func (p *Program) findHazards() {
	p.findReturnUsers()
	for _, f := range p.Functions {
		if f.usesReturn {
			f.refuse(UsesReturn)
		}
		if p.splitsStack(f) {
			f.Hazard = SplitStack
		}
		if f.Address == p.File.Entry && !p.File.IsLibrary() {
			f.Hazard = StartUp
		}
		for _, s := range f.Symbols {
			switch _, isPart := splitFrom(s.Name); {
			case isPart:
				f.Hazard = NotCalled
				p.refuseLoopFrom(f)
			case elf.ST_TYPE(s.Info) == elf.STT_GNU_IFUNC:
				f.Hazard = Resolver
			case slices.Contains(startUpNames, s.Name):
				f.Hazard = StartUp
			case hasPrefix(s.Name, internalPrefixes):
				f.Hazard = Internal
			}
		}
	}
	p.refuseGo()
}

// findReturnUsers sets usesReturn on every function that reaches, by jumps, one that uses its return address.
// A function that is entered by a jump shares the jumper's return address.
func (p *Program) findReturnUsers() {
	var found []*Function
	jumpers := map[*Function][]*Function{}
	for _, f := range p.Functions {
		for _, target := range f.jumps {
			c := p.callee(target)
			jumpers[c.Function] = append(jumpers[c.Function], f)
			f.usesReturn = f.usesReturn || slices.Contains(returnUsers, c.Symbol)
		}
		if f.usesReturn && !hasPrefix(f.Symbol(), retpolinePrefixes) {
			found = append(found, f)
		}
	}
	for ; len(found) > 0; found = found[1:] {
		for _, f := range jumpers[found[0]] {
			if !f.usesReturn {
				f.usesReturn, found = true, append(found, f)
			}
		}
	}
}

// refuseLoopFrom refuses a function if a part that was split from it jumps back to its entry.
func (p *Program) refuseLoopFrom(part *Function) {
	symbol, _ := splitFrom(part.Symbol())
	for _, target := range part.jumps {
		if f := p.At(target); f != nil && target == f.Address && f.Symbol() == symbol {
			f.refuse(LoopsToEntry)
		}
	}
}

// splitsStack looks for the prologue of -fsplit-stack: a comparison with the stack's limit at %fs:0x70. For a
// large frame a lea comes first, and the gold linker may turn the prologue into stc.
func (p *Program) splitsStack(f *Function) bool {
	const limit, setCarry = 0x70, 0xf9
	address := f.Site
	for range 2 {
		in, code := p.Instruction(address)
		if code == nil || address >= f.End() {
			break
		} else if code[0] == 0x64 && in.Accesses(x86.None, limit) || code[0] == setCarry && address == f.Site {
			return true
		}
		address += uint64(in.Size)
	}
	return false
}

// refuseGo refuses all but the C functions of a Go program, because Go's runtime moves stacks and reads the
// return addresses on them.
func (p *Program) refuseGo() {
	if p.File.Section(".go.buildinfo") == nil && p.File.Section(".note.go.buildid") == nil {
		return
	}
	start, end := uint64(0), p.File.End()
	for _, f := range p.Functions {
		for _, s := range f.Symbols {
			switch s.Name {
			case "runtime.text":
				start = f.Address
			case "runtime.etext":
				end = f.Address
			}
		}
	}
	for _, f := range p.Functions {
		if f.Address >= start && f.Address < end {
			f.Hazard = GoCode
		}
	}
}
