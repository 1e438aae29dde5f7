package amdgcn

import "slices"

// encodings lists each family's instruction formats. The first one that matches applies.
var encodings = map[Family][]encoding{
	9:  gfx9,
	11: slices.Concat(gfx11, rdna),
	12: slices.Concat(gfx12, rdna),
}

var (
	literal = ranges{{255, 255}}
	ssrc0   = extension{field{0, 8}, literal}
	ssrc1   = extension{field{8, 8}, literal}

	gfx9Src0 = extension{field{0, 9}, ranges{{249, 250}, {255, 255}}}             // SDWA, DPP.
	rdnaSrc0 = extension{field{0, 9}, ranges{{233, 234}, {250, 250}, {255, 255}}} // DPP8, DPP16.
	vop3Srcs = []extension{
		{field{32, 9}, rdnaSrc0.values}, {field{41, 9}, literal}, {field{50, 9}, literal},
	}

	soppOp, sop1Op, sopkOp = field{16, 7}, field{8, 8}, field{23, 5}
	vop2Op                 = field{25, 6}

	formatLoads = ranges{{0, 3}, {8, 11}}
	imageLoads  = ranges{{1, 5}}
	imageBVH    = []override{{BVH, ranges{{25, 26}, {128, 129}}}}
)

var gfx9Loads = ranges{{16, 23}, {32, 42}}

var gfx9 = []encoding{
	{ // SOPP
		mask: 0xff800000, match: 0xbf800000, size: 4, kind: Immediate, opcode: soppOp,
		kinds: []override{
			{Branch, ranges{{2, 2}, {4, 9}, {23, 26}}},
			{Waitcnt, ranges{{12, 12}}},
			{SALU, ranges{{28, 29}}}, // s_set_gpr_idx_off, _mode
		},
	},
	{ // SOPC
		mask: 0xff800000, match: 0xbf000000, size: 4, kind: SALU, opcode: soppOp,
		kinds:  []override{{Immediate, ranges{{16, 16}}}}, // s_setvskip
		longer: []extension{ssrc0, ssrc1},
	},
	{mask: 0xff800000, match: 0xbe800000, size: 4, kind: SALU, longer: []extension{ssrc0}}, // SOP1
	{ // SOPK
		mask: 0xf0000000, match: 0xb0000000, size: 4, kind: SALU,
		longer: []extension{{sopkOp, ranges{{20, 20}}}}, // s_setreg_imm32_b32
	},
	{mask: 0xc0000000, match: 0x80000000, size: 4, kind: SALU, longer: []extension{ssrc0, ssrc1}}, // SOP2
	{ // VOP1, VOP2 and VOPC
		mask: 0x80000000, match: 0, size: 4, kind: VALU,
		longer: []extension{gfx9Src0, {vop2Op, ranges{{23, 24}, {36, 37}}}}, // v_madmk, v_madak
	},
	{mask: 0xffff0000, match: 0xd3ac0000, size: 8, kind: ScaledMFMA},
	{mask: 0xfc000000, match: 0xd0000000, size: 8, kind: VALU},   // VOP3 and VOP3P
	{mask: 0xfc000000, match: 0xd4000000, size: 4, kind: VALU},   // VINTRP
	{mask: 0xfc000000, match: 0xc4000000, size: 8, kind: Silent}, // EXP
	{mask: 0xfc000000, match: 0xd8000000, size: 8, kind: LDS},    // DS
	{ // SMEM
		mask: 0xfc000000, match: 0xc0000000, size: 8, kind: SMEM, opcode: field{18, 8},
		loads: ranges{{0, 4}, {8, 12}},
	},
	// FLAT, SCRATCH and GLOBAL
	{mask: 0xfc00c000, match: 0xdc000000, size: 8, kind: Flat, opcode: field{18, 7}, loads: gfx9Loads},
	{mask: 0xfc00c000, match: 0xdc004000, size: 8, kind: VMEM},
	{mask: 0xfc00c000, match: 0xdc008000, size: 8, kind: VMEM, opcode: field{18, 7}, loads: gfx9Loads},
	{ // MUBUF
		mask: 0xfc000000, match: 0xe0000000, size: 8, kind: VMEM, opcode: field{18, 7},
		loads: ranges{{0, 3}, {8, 11}, {16, 23}, {32, 38}},
	},
	// MTBUF and MIMG
	{mask: 0xfc000000, match: 0xe8000000, size: 8, kind: VMEM, opcode: field{15, 4}, loads: formatLoads},
	{mask: 0xfc000000, match: 0xf0000000, size: 8, kind: VMEM, opcode: field{18, 7}, loads: imageLoads},
}

// rdna holds the formats that gfx11 and gfx12 share.
var rdna = []encoding{
	{ // SOPP
		mask: 0xff800000, match: 0xbf800000, size: 4, kind: Immediate, opcode: soppOp,
		kinds: []override{
			{Branch, ranges{{32, 42}}},
			{Waitcnt, ranges{{8, 9}}},
			{BarrierWait, ranges{{20, 20}}},
			{Silent, ranges{{7, 7}, {19, 19}}}, // s_delay_alu, s_singleuse_vdst
			{SALU, ranges{{17, 18}, {31, 31}}}, // s_round_mode, s_denorm_mode, s_code_end
		},
	},
	{mask: 0xff800000, match: 0xbf000000, size: 4, kind: SALU, longer: []extension{ssrc0, ssrc1}}, // SOPC
	{mask: 0xff80fe00, match: 0xbe804c00, size: 4, kind: Immediate},                               // s_sendmsg_rtn
	{ // SOP1
		mask: 0xff800000, match: 0xbe800000, size: 4, kind: SALU, opcode: sop1Op,
		kinds:  []override{{Immediate, ranges{{78, 79}, {81, 82}, {87, 88}}}}, // Barriers, s_sleep_var
		longer: []extension{ssrc0},
	},
	{ // SOPK
		mask: 0xf0000000, match: 0xb0000000, size: 4, kind: SALU, opcode: sopkOp,
		kinds:  []override{{Immediate, ranges{{1, 1}}}, {Waitcnt, ranges{{24, 27}}}}, // s_version
		longer: []extension{{sopkOp, ranges{{19, 19}}}},                              // s_setreg_imm32_b32
	},
	{ // SOP2
		mask: 0xc0000000, match: 0x80000000, size: 4, kind: SALU,
		longer: []extension{ssrc0, ssrc1, {field{23, 7}, ranges{{69, 70}}}}, // s_fmaak, s_fmamk
	},
	{ // VOP1, VOP2 and VOPC
		mask: 0x80000000, match: 0, size: 4, kind: VALU,
		longer: []extension{rdnaSrc0, {vop2Op, ranges{{44, 45}, {55, 56}}}}, // v_fmamk, v_fmaak
	},
	{mask: 0xfc000000, match: 0xd4000000, size: 8, kind: VALU, longer: vop3Srcs}, // VOP3
	{mask: 0xff000000, match: 0xcc000000, size: 8, kind: VALU, longer: vop3Srcs}, // VOP3P
	{ // VOPD
		mask: 0xfc000000, match: 0xc8000000, size: 8, kind: VALU,
		longer: []extension{
			{field{0, 9}, literal}, {field{32, 9}, literal},
			{field{22, 4}, ranges{{1, 2}}}, {field{17, 5}, ranges{{1, 2}}}, // v_dual_fmaak, _fmamk
		},
	},
	{mask: 0xff000000, match: 0xcd000000, size: 8, kind: VALU},   // VINTERP
	{mask: 0xff000000, match: 0xce000000, size: 4, kind: LDS},    // LDSDIR
	{mask: 0xfc000000, match: 0xf8000000, size: 8, kind: Silent}, // EXP
	{ // DS
		mask: 0xfc000000, match: 0xd8000000, size: 8, kind: LDS, opcode: field{18, 8},
		loads: ranges{{54, 60}, {118, 120}, {162, 167}, {177, 177}, {254, 255}},
	},
}

var rdnaLoads = ranges{{16, 23}, {30, 35}, {40, 40}}

var gfx11 = []encoding{
	{ // SMEM
		mask: 0xfc000000, match: 0xf4000000, size: 8, kind: SMEM, opcode: field{18, 8},
		loads: ranges{{0, 4}, {8, 12}},
	},
	// FLAT, SCRATCH and GLOBAL
	{mask: 0xfc030000, match: 0xdc000000, size: 8, kind: Flat, opcode: field{18, 7}, loads: rdnaLoads},
	{mask: 0xfc030000, match: 0xdc010000, size: 8, kind: VMEM},
	{mask: 0xfc030000, match: 0xdc020000, size: 8, kind: VMEM, opcode: field{18, 7}, loads: rdnaLoads},
	{ // MUBUF
		mask: 0xfc000000, match: 0xe0000000, size: 8, kind: VMEM, opcode: field{18, 8},
		loads: ranges{{0, 3}, {8, 11}, {16, 23}, {30, 35}, {38, 38}, {45, 50}},
	},
	// MTBUF
	{mask: 0xfc000000, match: 0xe8000000, size: 8, kind: VMEM, opcode: field{15, 4}, loads: formatLoads},
	{ // MIMG
		mask: 0xfc000000, match: 0xf0000000, size: 8, kind: VMEM, opcode: field{18, 8},
		kinds: imageBVH, loads: imageLoads,
		longer: []extension{{field{0, 1}, ranges{{1, 1}}}}, // Addresses that are not in sequence.
	},
}

var gfx12 = []encoding{
	{mask: 0xffff0000, match: 0xbf880000, size: 4, kind: Silent}, // s_wait_alu
	{ // SMEM
		mask: 0xfc000000, match: 0xf4000000, size: 8, kind: SMEM, opcode: field{13, 6},
		loads: ranges{{0, 5}, {8, 11}, {16, 21}, {24, 27}},
	},
	// VFLAT and VSCRATCH
	{mask: 0xff000000, match: 0xec000000, size: 12, kind: Flat, opcode: field{14, 8}, loads: rdnaLoads},
	{mask: 0xff000000, match: 0xed000000, size: 12, kind: VMEM},
	{ // VGLOBAL
		mask: 0xff000000, match: 0xee000000, size: 12, kind: VMEM, opcode: field{14, 8},
		loads: slices.Concat(rdnaLoads, ranges{{83, 83}, {87, 88}}),
	},
	{ // VBUFFER
		mask: 0xfc000000, match: 0xc4000000, size: 12, kind: VMEM, opcode: field{14, 8},
		loads: ranges{{0, 3}, {8, 11}, {16, 23}, {30, 35}, {38, 38}, {128, 131}, {136, 139}},
	},
	{ // VIMAGE
		mask: 0xfc000000, match: 0xd0000000, size: 12, kind: VMEM, opcode: field{14, 8},
		kinds: imageBVH, loads: imageLoads,
	},
	{mask: 0xfc000000, match: 0xe4000000, size: 12, kind: VMEM}, // VSAMPLE
}
