// Package amdgcn decodes as much of a gfx9, gfx11 or gfx12 instruction as following a thread trace needs: its
// length, its kind, and where it branches to.
package amdgcn

import "encoding/binary"

// Family is a major version of the instruction set: 9, 11 or 12.
type Family int

// Kind says what an instruction leaves in a thread trace.
type Kind uint8

// The kinds.
const (
	Invalid     Kind = iota
	Silent           // It leaves no token.
	SMEM             // Scalar memory.
	SALU             // Scalar arithmetic, and jumps to a register.
	VMEM             // Buffer, image, global and scratch memory.
	Flat             // Memory through a generic address.
	LDS              // Local data share.
	VALU             // Vector arithmetic.
	BVH              // Ray intersection.
	Branch           // A jump by a constant distance.
	Immediate        // The sequencer carries it out itself, or sends it as a message.
	Waitcnt          // s_waitcnt and its variants, which are immediate too.
	BarrierWait      // gfx12's s_barrier_wait, which may be left out of a trace.
	ScaledMFMA       // gfx950's pair of v_mfma_ld_scale_b32 and an MFMA, traced as one.
	Kinds            // How many kinds there are.
)

// Instruction describes one instruction.
type Instruction struct {
	Kind     Kind
	Load     bool  // It loads registers from memory other than scratch.
	Size     uint8 // In bytes.
	Distance int32 // From a Branch to its target, in bytes.
}

// Decode describes the instruction at the start of code. Its Kind is Invalid if there is none.
func (f Family) Decode(code []byte) Instruction {
	var padded [8]byte
	copy(padded[:], code)
	bits := binary.LittleEndian.Uint64(padded[:])
	for i := range encodings[f] {
		e := &encodings[f][i]
		if uint32(bits)&e.mask != e.match {
			continue
		}
		if in := e.decode(bits); int(in.Size) <= len(code) {
			return in
		}
		break
	}
	return Instruction{}
}

// An encoding is one of the microcode formats of AMD's ISA manuals.
type encoding struct {
	mask, match uint32 // The bits of the first word that identify it, and their value.
	size        uint8
	kind        Kind
	opcode      field
	kinds       []override
	loads       ranges
	longer      []extension // If any of these applies, the instruction has one more word.
}

type field struct{ shift, bits int }

func (f field) of(bits uint64) int { return int(bits >> f.shift & (1<<f.bits - 1)) }

// ranges holds pairs of a first and a last value.
type ranges [][2]int

func (r ranges) has(value int) bool {
	for _, pair := range r {
		if pair[0] <= value && value <= pair[1] {
			return true
		}
	}
	return false
}

// An override gives some opcodes a kind other than their encoding's.
type override struct {
	kind    Kind
	opcodes ranges
}

// An extension lists the values of a field that call for a literal, a DPP or an SDWA word.
type extension struct {
	field  field
	values ranges
}

func (e *encoding) decode(bits uint64) Instruction {
	opcode := e.opcode.of(bits)
	in := Instruction{Kind: e.kind, Size: e.size, Load: e.loads.has(opcode)}
	for _, o := range e.kinds {
		if o.opcodes.has(opcode) {
			in.Kind = o.kind
		}
	}
	for _, x := range e.longer {
		if x.values.has(x.field.of(bits)) {
			in.Size = e.size + 4
		}
	}
	switch in.Kind {
	case Branch:
		in.Distance = 4 + 4*int32(int16(bits))
	case ScaledMFMA:
		in.Size *= 2
	}
	return in
}
