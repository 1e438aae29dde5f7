package decode

import "slices"

// An rdnaToken is a type of token of gfx11 and gfx12.
type rdnaToken uint8

const (
	rdnaInvalid rdnaToken = iota
	rdnaIgnored           // It only moves the clock.
	rdnaPadding
	rdnaTime
	rdnaTimestamp
	rdnaInst
	rdnaVALU
	rdnaImmediate
	rdnaImmediates
	rdnaReady
	rdnaNewPC
	rdnaStart
	rdnaStartExtended
	rdnaEnd
	rdnaData
	rdnaShortData
	rdnaMisc
	rdnaRegister
)

func (t rdnaToken) ofInstructions() bool { return rdnaInst <= t && t <= rdnaReady }

// A tokenFormat describes the tokens that begin with the same bits. Tokens are whole nibbles, low one first.
type tokenFormat struct {
	prefix, prefixBits    uint8
	kind                  rdnaToken
	bits                  uint8
	deltaShift, deltaBits uint8 // The field that holds the cycles since the token before.
}

var gfx11Formats = []tokenFormat{
	{0b0000, 4, rdnaPadding, 4, 0, 0},
	{0b1000, 4, rdnaTime, 8, 4, 4},
	{0b0000001, 7, rdnaTimestamp, 48, 12, 36},
	{0b010, 3, rdnaInst, 20, 4, 3},
	{0b011, 3, rdnaVALU, 12, 3, 3},
	{0b1101, 4, rdnaImmediate, 12, 4, 3},
	{0b00100, 5, rdnaImmediates, 24, 5, 3},
	{0b10100, 5, rdnaReady, 24, 5, 3},
	{0b0100001, 7, rdnaNewPC, 64, 8, 3},
	{0b01100, 5, rdnaStart, 32, 5, 2},
	{0b11100, 5, rdnaStartExtended, 48, 5, 2},
	{0b10101, 5, rdnaEnd, 20, 5, 3},
	{0b00110, 5, rdnaData, 52, 5, 3},
	{0b10110, 5, rdnaShortData, 28, 5, 3},
	{0b1010001, 7, rdnaMisc, 24, 7, 9},
	{0b1001, 4, rdnaRegister, 64, 4, 3},
	{0b1110, 4, rdnaIgnored, 8, 4, 2},      // An ALU began to execute.
	{0b1111, 4, rdnaIgnored, 8, 4, 2},      // A memory unit began to execute.
	{0b00101, 5, rdnaIgnored, 20, 5, 3},    // A wave was allocated.
	{0b0110001, 7, rdnaIgnored, 48, 7, 2},  // Utilisation counters.
	{0b01100001, 8, rdnaIgnored, 24, 8, 3}, // An event.
	{0b11100001, 8, rdnaIgnored, 32, 8, 3}, // An event with a synchronisation id.
	{0b1110001, 7, rdnaIgnored, 64, 7, 3},  // A dispatch.
	{0b0010001, 7, rdnaIgnored, 64, 0, 0},  // The header, again after a restart.
}

// gfx12Formats holds gfx11's formats, followed by the ones that replace them.
var gfx12Formats = slices.Concat(gfx11Formats, []tokenFormat{
	{0b0000001, 7, rdnaTimestamp, 64, 12, 52},
	{0b010, 3, rdnaInst, 20, 3, 3},
	{0b0100001, 7, rdnaNewPC, 72, 8, 3},
	{0b11100, 5, rdnaStartExtended, 40, 5, 2},
	{0b0000110, 7, rdnaData, 56, 7, 3},
	{0b1000110, 7, rdnaShortData, 32, 7, 3},
	{0b00101, 5, rdnaIgnored, 24, 5, 3},
	{0b1100110, 7, rdnaIgnored, 24, 7, 3}, // The population count of one EXEC mask.
	{0b010110, 6, rdnaIgnored, 48, 6, 3},  // The population counts of three EXEC masks.
})

// A field is some bits of a token.
type field struct{ first, count uint }

func (f field) of(token uint64) uint64 { return bits(token, f.first&63, f.count&63) }

// slotFields says where a token names a wave slot.
type slotFields struct{ array, simd, wgp, slot field }

func (f *slotFields) of(token uint64) waveSlot {
	return waveSlot{int16(f.array.of(token)<<7 | f.wgp.of(token)), int8(f.simd.of(token)), int8(f.slot.of(token))}
}

// A layout is what differs between the tokens of gfx11 and gfx12.
type layout struct {
	formats    [256]tokenFormat // By a token's first byte.
	operations [256]operation

	start, end, data       slotFields
	startPipe, startEngine field
	instSlot, instOp       field
	dataValue, dataInvalid field
	isRealtime, newPC      field
}

var gfx11Layout = layout{
	formats:    byFirstByte(gfx11Formats),
	operations: byOperation(gfx11Operations),

	start:     slotFields{field{7, 1}, field{8, 2}, field{10, 3}, field{13, 5}},
	end:       slotFields{field{8, 1}, field{9, 2}, field{11, 3}, field{15, 5}},
	data:      slotFields{field{8, 1}, field{9, 2}, field{11, 3}, field{15, 5}},
	startPipe: field{21, 2}, startEngine: field{23, 1},
	instSlot: field{8, 5}, instOp: field{13, 7},
	dataValue: field{20, 32}, dataInvalid: field{14, 1},
	isRealtime: field{9, 1}, newPC: field{8, 46},
}

var gfx12Layout = layout{
	formats:    byFirstByte(gfx12Formats),
	operations: byOperation(gfx12Operations),

	start:     slotFields{field{7, 1}, field{8, 2}, field{10, 4}, field{15, 5}},
	end:       slotFields{field{8, 1}, field{9, 2}, field{11, 4}, field{15, 5}},
	data:      slotFields{field{10, 1}, field{11, 2}, field{13, 4}, field{17, 5}},
	startPipe: field{20, 2}, startEngine: field{22, 1},
	instSlot: field{7, 5}, instOp: field{12, 8},
	dataValue:  field{22, 32},
	isRealtime: field{7, 1}, newPC: field{8, 55},
}

func byFirstByte(formats []tokenFormat) (table [256]tokenFormat) {
	for _, f := range formats {
		for b := int(f.prefix); b < len(table); b += 1 << f.prefixBits {
			table[b] = f
		}
	}
	return table
}

// An operation is what an instruction token of gfx11 or gfx12 says was issued.
type operation struct {
	category category
	cycles   int16 // How long it occupies its unit.
	effect   effect
}

type effect int8

const (
	plain        effect = iota
	otherSIMD           // It was issued by the other SIMD, which shares the memory port.
	jumps               // It jumps to a register.
	traps               // It enters the trap handler.
	returns             // It leaves the trap handler.
	doubleRate          // It takes as long as the header says that double precision does.
	doubleDerate        // It takes a multiple of that time, which the header gives too.
)

// An opRange is operations with consecutive numbers, each of which takes a cycle longer than the one before.
type opRange struct {
	first, last int
	category    category
	cycles      int16
	effect      effect
}

var rdnaOperations = []opRange{
	{0, 0, catSALU, 1, plain}, {1, 1, catSMEM, 1, plain}, {2, 2, catSMEM, 1, plain},
	{3, 3, catTaken, 1, plain}, {4, 4, catNotTaken, 1, plain},
	{5, 5, catSALU, 1, jumps}, {6, 6, catContext, 1, traps}, {117, 117, catNone, 0, returns},
	{7, 7, catSALU, 1, plain}, {8, 8, catContext, 1, plain}, {9, 9, catMessage, 1, plain},
	{10, 10, catVALU, 1, plain}, {11, 11, catVALU, 4, plain}, {12, 13, catVALU, 1, plain},
	{14, 14, catVALU, 4, plain}, {15, 15, catVALU, 16, plain}, {18, 18, catVALU, 1, plain},
	{19, 19, catImmediate, 1, plain}, // A barrier.
	{28, 32, catFlat, 2, plain},
	{33, 34, catVMEM, 1, plain}, {35, 40, catVMEM, 1, plain}, // Global loads and stores.
	{41, 41, catLDS, 1, plain}, {42, 46, catLDS, 1, plain},
	{47, 48, catVMEM, 1, plain}, {49, 54, catVMEM, 1, plain}, // Buffer loads and stores.
	{55, 66, catVMEM, 1, plain}, {68, 71, catVMEM, 1, plain}, {72, 78, catVMEM, 2, plain}, // Images.
	{80, 84, catLDS, 1, otherSIMD}, {85, 89, catFlat, 2, otherSIMD}, {119, 119, catLDS, 6, otherSIMD},
	{103, 104, catBVH, 8, plain}, {105, 106, catBVH, 11, plain},
	{110, 110, catLDS, 1, plain}, {111, 111, catLDS, 1, plain}, // Direct and parameter loads.
	{114, 114, catSALU, 1, plain}, {115, 116, catVALU, 1, plain}, // Writes of EXEC.
}

var gfx11Operations = slices.Concat(rdnaOperations, []opRange{
	{16, 16, catVALU, 1, plain}, {17, 17, catVALU, 1, plain},
	{90, 102, catVMEM, 1, otherSIMD},
	{112, 112, catSALU, 1, plain}, {113, 113, catSALU, 1, plain}, // Subvector loops.
	{118, 118, catLDS, 6, plain}, // ds_bvh_stack_rtn_b32
})

var gfx12Operations = slices.Concat(rdnaOperations, []opRange{
	{85, 89, catLDS, 2, otherSIMD}, // Flat accesses, as AMD's decoder has them.
	{118, 118, catBVH, 6, plain}, {121, 121, catBVH, 10, plain}, {120, 120, catLDS, 10, otherSIMD},
	{122, 122, catMessage, 1, plain}, {138, 138, catMessage, 1, plain}, // Barrier signal and join.
	{135, 135, catSALU, 1, plain}, {136, 136, catSALU, 1, plain}, {137, 137, catSALU, 1, plain},
	{140, 140, catVALU, 8, plain}, {141, 141, catVALU, 16, plain}, // WMMA
	{142, 142, catVALU, 32, plain}, {143, 143, catVALU, 64, plain},
	{146, 146, catVALU, 1, doubleRate}, {147, 147, catVALU, 1, doubleDerate},
	{150, 150, catSMEM, 1, plain}, {151, 151, catSMEM, 1, plain}, // Prefetches.
	{152, 152, catSALU, 3, plain}, {153, 153, catVALU, 1, plain},
	{155, 155, catSALU, 2, plain}, {156, 156, catSALU, 5, plain},
	{188, 221, catVMEM, 1, otherSIMD},
	{222, 255, catVMEM, 1, plain}, // Block stores.
})

func byOperation(ranges []opRange) (table [256]operation) {
	for _, r := range ranges {
		for op := r.first; op <= r.last; op++ {
			table[op] = operation{r.category, r.cycles + int16(op-r.first), r.effect}
		}
	}
	return table
}
