package x86

import (
	"encoding/binary"
	"slices"
)

// EndBranch is endbr64, which must stay first in a function that is called through a pointer.
const EndBranch = "\xf3\x0f\x1e\xfa"

// Movable reports whether the instruction can be made to work at another address.
func (i *Instruction) Movable() bool {
	switch {
	case i.Base == RIP && i.narrowAddress:
		return false
	case i.Flow == Branch:
		return i.conditional()
	case i.Flow == IndirectCall: // Its operand is read after the return address has been pushed.
		return i.Reg&7 == 2 && (i.Base != RSP || i.Memory && i.Displacement >= 0 && i.Displacement < 1<<30)
	}
	return true
}

// DisplacementOffset returns where the distance of a RIP-relative operand is in the instruction.
func (i *Instruction) DisplacementOffset() int { return int(i.modRM) + 1 }

// LongOpcode returns the opcode of a jump that takes 4 bytes of distance, on the same condition as a
// movable direct branch, jump or call.
func (i *Instruction) LongOpcode() []byte {
	if i.conditional() {
		return []byte{0x0f, 0x80 | byte(i.Opcode&15)}
	}
	return []byte{0xe9}
}

// AsJump turns the code of a movable indirect call into a jump to the same place, for use once the
// return address has been pushed.
func (i *Instruction) AsJump(code []byte) []byte {
	jump := slices.Clone(code[:i.Size])
	jump[i.modRM] = jump[i.modRM]&^0x38 | 4<<3
	if i.Base != RSP {
		return jump
	}
	jump[i.modRM] = jump[i.modRM]&0x3f | 0x80 // Four bytes of displacement, after the SIB.
	return binary.LittleEndian.AppendUint32(jump[:i.modRM+2], uint32(i.Displacement+8))
}
