// Package perf is a GPU's performance counters: the registers through which a
// profiler programs and reads them, and the model that turns execution into
// their values. docs/internals/virtual-gpu-model.md states the model.
package perf

import "wavetap/vgpu/internal/isa"

// A quantity is something that the model counts. Several events may count the same one.
type quantity uint8

// These follow from a kernel's grid, so skipped kernels have them too.
const (
	noWaves    quantity = iota // waves that are saved or restored: none is preempted
	waveLevel                  // resident waves; a sample of the counters finds none
	gpuCycles                  // elapsed cycles, which are the same for every block
	busyCycles                 // cycles in which a shader engine has waves
	unitCycles                 // cycles in which a compute unit has waves
	waveQuads                  // each wave's life, in units of four cycles
	workgroups
	waves
	workItems
	fullWaves
	wavesBelow64
	wavesBelow48
	wavesBelow32
	wavesBelow16

	lastOfGrid = wavesBelow16
)

// These need the kernel to be executed.
const (
	never quantity = lastOfGrid + 1 + iota // events that cannot happen in the model
	instructions
	issued // all but what the sequencer handles by itself, such as s_waitcnt
	salu
	smem
	smemWeighted
	scalars // SALU and SMEM
	branches
	messages
	transfers // branches and messages
	gds

	valu
	valuLanes
	addF16
	mulF16
	fmaF16
	transF16
	addF32
	mulF32
	fmaF32
	transF32
	addF64
	mulF64
	fmaF64
	transF64
	int32s
	int64s
	conversions

	mfma
	mfmaCycles
	mfmaI8
	mfmaF8
	mfmaF16
	mfmaBF16
	mfmaF32
	mfmaXF32
	mfmaF64
	mopsI8
	mopsF8
	mopsF16
	mopsBF16
	mopsF32
	mopsXF32
	mopsF64

	lds
	ldsOnlyFlat
	ldsCycles
	ldsConflicts

	vmem
	vmemReads
	vmemWrites
	flats
	flatLoads
	flatStores
	flatAtomics
	buffers
	bufferLoads
	bufferStores
	bufferAtomics
	accesses // instructions that load, store or update
	stores
	atomics
	addressCycles

	lanes
	loadLanes
	storeLanes
	atomicWithReturnLanes
	atomicNoReturnLanes
	lookups
	loadRequests
	storeRequests
	atomicWithReturnRequests
	atomicNoReturnRequests

	// The rest are counted for each L2 channel, not for each compute unit.
	l2Requests
	l2Reads
	l2Writes
	l2Atomics
	l2Hits
	l2Misses
	memoryReads
	memoryReads128
	memoryWrites
	memoryWrites64

	numQuantities
)

type counts [numQuantities]uint64

// absent stands for the number of an event on a target that lacks it.
const absent = 1 << 16

// An event has the name and the numbers of AMD's counter_defs.yaml.
type event struct {
	name    string // without the block's name and the underscore
	numbers [isa.NumTargets]uint32
	shows   quantity
}

func on(gfx90a, gfx942 uint32) [isa.NumTargets]uint32 {
	return [...]uint32{isa.GFX90A: gfx90a, isa.GFX942: gfx942}
}

// SQ_ACCUM_PREV and SQ_ACCUM_PREV_HIRES add up the counter before theirs, every
// fourth cycle or every cycle.
var accumulateQuads, accumulateCycles = on(1, 1), on(185, 184)

var sqEvents = []event{
	{"CYCLES", on(2, 2), gpuCycles},
	{"BUSY_CYCLES", on(3, 3), busyCycles},
	{"WAVES", on(4, 4), waves},
	{"LEVEL_WAVES", on(5, 5), waveLevel},
	{"WAVES_EQ_64", on(6, 6), fullWaves},
	{"WAVES_LT_64", on(7, 7), wavesBelow64},
	{"WAVES_LT_48", on(8, 8), wavesBelow48},
	{"WAVES_LT_32", on(9, 9), wavesBelow32},
	{"WAVES_LT_16", on(10, 10), wavesBelow16},
	{"BUSY_CU_CYCLES", on(13, 13), unitCycles},
	{"ITEMS", on(14, 14), workItems},
	{"INSTS", on(25, 25), instructions},
	{"INSTS_VALU", on(26, 26), valu},
	{"INSTS_VALU_ADD_F16", on(27, 27), addF16},
	{"INSTS_VALU_MUL_F16", on(28, 28), mulF16},
	{"INSTS_VALU_FMA_F16", on(29, 29), fmaF16},
	{"INSTS_VALU_TRANS_F16", on(30, 30), transF16},
	{"INSTS_VALU_ADD_F32", on(31, 31), addF32},
	{"INSTS_VALU_MUL_F32", on(32, 32), mulF32},
	{"INSTS_VALU_FMA_F32", on(33, 33), fmaF32},
	{"INSTS_VALU_TRANS_F32", on(34, 34), transF32},
	{"INSTS_VALU_ADD_F64", on(35, 35), addF64},
	{"INSTS_VALU_MUL_F64", on(36, 36), mulF64},
	{"INSTS_VALU_FMA_F64", on(37, 37), fmaF64},
	{"INSTS_VALU_TRANS_F64", on(38, 38), transF64},
	{"INSTS_VALU_INT32", on(39, 39), int32s},
	{"INSTS_VALU_INT64", on(40, 40), int64s},
	{"INSTS_VALU_CVT", on(41, 41), conversions},
	{"INSTS_VALU_MFMA_I8", on(42, 42), mfmaI8},
	{"INSTS_VALU_MFMA_F16", on(43, 43), mfmaF16},
	{"INSTS_VALU_MFMA_BF16", on(44, 44), mfmaBF16},
	{"INSTS_VALU_MFMA_F32", on(45, 45), mfmaF32},
	{"INSTS_VALU_MFMA_F64", on(46, 46), mfmaF64},
	{"INSTS_VALU_MFMA_F8", on(absent, 48), mfmaF8},
	{"INSTS_VALU_MFMA_MOPS_I8", on(47, 49), mopsI8},
	{"INSTS_VALU_MFMA_MOPS_F16", on(48, 50), mopsF16},
	{"INSTS_VALU_MFMA_MOPS_BF16", on(49, 51), mopsBF16},
	{"INSTS_VALU_MFMA_MOPS_F32", on(50, 52), mopsF32},
	{"INSTS_VALU_MFMA_MOPS_F64", on(51, 53), mopsF64},
	{"INSTS_VALU_MFMA_MOPS_F8", on(absent, 55), mopsF8},
	{"INSTS_MFMA", on(52, 56), mfma},
	{"INSTS_VMEM_WR", on(53, 57), vmemWrites},
	{"INSTS_VMEM_RD", on(54, 58), vmemReads},
	{"INSTS_VMEM", on(55, 59), vmem},
	{"INSTS_SALU", on(56, 60), salu},
	{"INSTS_SMEM", on(57, 61), smem},
	{"INSTS_FLAT", on(58, 62), flats},
	{"INSTS_FLAT_LDS_ONLY", on(59, absent), ldsOnlyFlat},
	{"INSTS_LDS", on(60, 65), lds},
	{"INSTS_GDS", on(61, 66), gds},
	{"INSTS_EXP_GDS", on(63, 68), gds},
	{"INSTS_BRANCH", on(64, 69), branches},
	{"INSTS_SENDMSG", on(65, 70), messages},
	{"INSTS_VSKIPPED", on(66, 71), never},
	{"VALU_MFMA_BUSY_CYCLES", on(72, 77), mfmaCycles},
	{"WAVE_CYCLES", on(74, 79), waveQuads},
	// An instruction issues in one quad-cycle, so these times are also counts.
	{"ACTIVE_INST_ANY", on(96, 101), issued},
	{"ACTIVE_INST_VMEM", on(97, 102), buffers},
	{"ACTIVE_INST_LDS", on(98, 103), lds},
	{"ACTIVE_INST_VALU", on(99, 104), valu},
	{"ACTIVE_INST_SCA", on(100, 105), scalars},
	{"ACTIVE_INST_EXP_GDS", on(101, 106), gds},
	{"ACTIVE_INST_MISC", on(102, 107), transfers},
	{"ACTIVE_INST_FLAT", on(103, 108), flats},
	{"INST_CYCLES_VMEM_WR", on(104, 109), vmemWrites},
	{"INST_CYCLES_VMEM_RD", on(105, 110), vmemReads},
	{"INST_CYCLES_SMEM", on(111, 116), smem},
	{"INST_CYCLES_SALU", on(112, 117), salu},
	{"THREAD_CYCLES_VALU", on(113, 118), valuLanes},

	{"LDS_BANK_CONFLICT", on(121, 126), ldsConflicts},
	{"LDS_IDX_ACTIVE", on(126, 131), ldsCycles},
	{"WAVES_RESTORED", on(186, 185), noWaves},
	{"WAVES_SAVED", on(187, 186), noWaves},
	{"INSTS_SMEM_NORM", on(188, 187), smemWeighted},
}

// The counters' clock runs only while there is work, so the GPU is always busy.
var (
	grbmEvents = []event{
		{"COUNT", on(0, 0), gpuCycles},
		{"GUI_ACTIVE", on(2, 2), gpuCycles},
		{"CP_BUSY", on(3, 3), gpuCycles},
	}
	cpcEvents = []event{{"CPC_STAT_BUSY", on(25, 25), gpuCycles}}
	cpfEvents = []event{{"CPF_STAT_BUSY", on(23, 23), gpuCycles}}
	tcaEvents = []event{{"CYCLE", on(1, 1), gpuCycles}}
)

var spiEvents = []event{
	{"CSN_WINDOW_VALID", on(47, 47), gpuCycles},
	{"CSN_BUSY", on(48, 48), busyCycles},
	{"CSN_NUM_THREADGROUPS", on(49, 49), workgroups},
	{"CSN_WAVE", on(52, 52), waves},
}

var taEvents = []event{
	{"TA_BUSY", on(15, 13), addressCycles},
	{"TOTAL_WAVEFRONTS", on(32, 29), accesses},
	{"BUFFER_WAVEFRONTS", on(44, 32), buffers},
	{"BUFFER_READ_WAVEFRONTS", on(45, 33), bufferLoads},
	{"BUFFER_WRITE_WAVEFRONTS", on(46, 34), bufferStores},
	{"BUFFER_ATOMIC_WAVEFRONTS", on(47, 35), bufferAtomics},
	{"FLAT_WAVEFRONTS", on(100, 51), flats},
	{"FLAT_READ_WAVEFRONTS", on(101, 52), flatLoads},
	{"FLAT_WRITE_WAVEFRONTS", on(102, 53), flatStores},
	{"FLAT_ATOMIC_WAVEFRONTS", on(103, 54), flatAtomics},
}

var tdEvents = []event{
	{"LOAD_WAVEFRONT", on(25, 16), accesses},
	{"ATOMIC_WAVEFRONT", on(26, 17), atomics},
	{"STORE_WAVEFRONT", on(27, 18), stores},
}

var tcpEvents = []event{
	{"TA_TCP_STATE_READ", on(27, 25), accesses},
	{"TOTAL_ACCESSES", on(29, 27), lanes},
	{"TOTAL_READ", on(30, 28), loadLanes},
	{"TOTAL_WRITE", on(32, 30), storeLanes},
	{"TOTAL_ATOMIC_WITH_RET", on(38, 36), atomicWithReturnLanes},
	{"TOTAL_ATOMIC_WITHOUT_RET", on(39, 37), atomicNoReturnLanes},
	{"TOTAL_CACHE_ACCESSES", on(60, 60), lookups},
	{"TCC_READ_REQ", on(69, 65), loadRequests},
	{"TCC_WRITE_REQ", on(70, 66), storeRequests},
	{"TCC_ATOMIC_WITH_RET_REQ", on(71, 67), atomicWithReturnRequests},
	{"TCC_ATOMIC_WITHOUT_RET_REQ", on(72, 68), atomicNoReturnRequests},
}

var tccEvents = []event{
	{"CYCLE", on(1, 1), gpuCycles},
	{"REQ", on(3, 3), l2Requests},
	{"READ", on(12, 12), l2Reads},
	{"WRITE", on(13, 13), l2Writes},
	{"ATOMIC", on(14, 14), l2Atomics},
	{"HIT", on(17, 17), l2Hits},
	{"MISS", on(19, 19), l2Misses},
	{"EA_WRREQ", on(26, absent), memoryWrites},
	{"EA0_WRREQ", on(absent, 26), memoryWrites},
	{"EA_WRREQ_64B", on(27, absent), memoryWrites64},
	{"EA0_WRREQ_64B", on(absent, 27), memoryWrites64},
	{"EA_RDREQ", on(38, absent), memoryReads},
	{"EA0_RDREQ", on(absent, 38), memoryReads},
	{"EA_RDREQ_32B", on(39, absent), never},
	{"EA0_RDREQ_32B", on(absent, 39), never},
	{"BUBBLE", on(56, 56), memoryReads128},
}
