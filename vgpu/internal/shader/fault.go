package shader

import "fmt"

// FaultKind says why a kernel stopped.
type FaultKind uint8

// The kinds of Fault.
const (
	// BadAddress is an access to memory that is not mapped, or not writable.
	BadAddress FaultKind = iota + 1
	// IllegalInstruction is an instruction that is invalid or not modelled.
	IllegalInstruction
	// Trap is s_trap, which abort and a failed assert execute.
	Trap
	// MemoryViolation is an access that needs no page table to be refused: a
	// misaligned atomic, or one outside the wave's LDS or private memory.
	MemoryViolation
	// BadLaunch is a packet or kernel descriptor that no GPU could start.
	BadLaunch
)

// Fault is the error that ends a kernel.
type Fault struct {
	Kind        FaultKind
	PC, Address uint64
	Write       bool
	Instruction string // the mnemonic, or the words of an unknown instruction
	TrapID      uint8
	Reason      string // more about the cause; may be empty
}

func (f *Fault) Error() string {
	access := "read"
	if f.Write {
		access = "write"
	}
	var text string
	switch f.Kind {
	case BadAddress:
		text = fmt.Sprintf("page fault on %s of address %#x", access, f.Address)
	case MemoryViolation:
		text = fmt.Sprintf("memory violation on %s of address %#x", access, f.Address)
	case IllegalInstruction:
		text = "illegal instruction"
	case Trap:
		text = fmt.Sprintf("trap %d", f.TrapID)
	case BadLaunch:
		return "invalid dispatch: " + f.Reason
	}
	text += fmt.Sprintf(" at pc %#x", f.PC)
	if f.Instruction != "" {
		text += " (" + f.Instruction + ")"
	}
	if f.Reason != "" {
		text += ": " + f.Reason
	}
	return text
}
