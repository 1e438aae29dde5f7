package build

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Operation says what a record did: which function was called, or which way a copy went.
type Operation int32

type operationKey struct {
	kind, name         string
	kindNumber, number int64 // JSON gives numbers instead of names. NameOperations translates them.
}

type operation struct {
	operationKey
	domain  string // It is "" unless the operation is an API call.
	marker  bool
	control bool   // It is one of the calls in roctx_calls.
	word    string // The trace's word for a marker's kind, a copy's direction or an allocation's operation.
}

type operations struct {
	list   []operation
	index  map[operationKey]Operation
	last   Operation
	tables []Kind
}

// Kind is one of rocprofiler-sdk's kinds of record, with its operations by number.
type Kind struct {
	Name       string
	Operations []string
}

// The kinds of record that are not calls.
const (
	KindMarker     = "MARKER_CORE_RANGE_API"
	KindCopy       = "MEMORY_COPY"
	KindAllocation = "MEMORY_ALLOCATION"
	KindScratch    = "SCRATCH_MEMORY"
)

// Operation returns an operation by rocprofv3's names, such as HIP_RUNTIME_API and hipMalloc. Either may be "".
func (p *Process) Operation(kind, name string) Operation {
	return p.operation(operationKey{kind: kind, name: name, number: Unknown})
}

// NumberedOperation returns an operation by its numbers, which are indices into the tables of NameOperations.
func (p *Process) NumberedOperation(kind, number int64) Operation {
	return p.operation(operationKey{kindNumber: kind, number: number})
}

// NameOperations sets the file's tables of kinds and operations.
func (p *Process) NameOperations(kinds []Kind) { p.operations.tables = kinds }

func (p *Process) operation(key operationKey) Operation {
	o := &p.operations
	if len(o.list) > 0 && o.list[o.last].operationKey == key {
		return o.last
	}
	op, known := o.index[key]
	if !known {
		p.Keep(functionNames, key.kind, key.name)
		key.kind, key.name = strings.Clone(key.kind), strings.Clone(key.name)
		op, o.list = Operation(len(o.list)), append(o.list, operation{operationKey: key})
		put(&o.index, key, op)
	}
	o.last = op
	return op
}

const getThreadID, profilerPause, profilerResume = "roctxGetThreadId", "roctxProfilerPause", "roctxProfilerResume"

var markerKinds = map[string]string{
	"roctxMarkA": "MARK", "roctxThreadRangeA": "PUSH", "roctxRangePushA": "PUSH",
	"roctxProcessRangeA": "START", "roctxRangeStartA": "START",
}

// words gives, for each kind, what the trace calls its operations.
var words = map[string]map[string]string{
	KindCopy: {
		"HOST_TO_HOST": "HOST_TO_HOST", "HOST_TO_DEVICE": "HOST_TO_DEVICE",
		"DEVICE_TO_HOST": "DEVICE_TO_HOST", "DEVICE_TO_DEVICE": "DEVICE_TO_DEVICE",
	},
	KindAllocation: {
		"ALLOCATE": "ALLOCATE", "ALLOC": "ALLOCATE", "FREE": "FREE",
		"VMEM_ALLOCATE": "VMEM_ALLOCATE", "VMEM_ALLOC": "VMEM_ALLOCATE", "VMEM_FREE": "VMEM_FREE",
	},
	KindScratch: {"ALLOC": "ALLOCATE", "ALLOCATE": "ALLOCATE", "FREE": "FREE", "ASYNC_RECLAIM": "RECLAIM", "RECLAIM": "RECLAIM"},
}

// libraries maps the prefix of a function's name to its domain, for files that name no domain or use other names.
var libraries = [][2]string{
	{"__hip", "HIP_COMPILER_API"}, {"hip", "HIP_RUNTIME_API"}, {"hsa_amd_", "HSA_AMD_EXT_API"},
	{"hsa_ext_image_", "HSA_IMAGE_EXT_API"}, {"hsa_ext_sampler_", "HSA_IMAGE_EXT_API"},
	{"hsa_ext_program_", "HSA_FINALIZE_EXT_API"}, {"hsa_", "HSA_CORE_API"}, {"nccl", "RCCL_API"},
	{"rocDec", "ROCDECODE_API"}, {"rocJpeg", "ROCJPEG_API"},
}

// resolve decides what each operation is, once the file has been read.
func (o *operations) resolve(p *Process) {
	domains := map[string]bool{}
	for i := range o.list {
		op := &o.list[i]
		if op.number != Unknown {
			if uint64(op.kindNumber) >= uint64(len(o.tables)) || uint64(op.number) >= uint64(len(o.tables[op.kindNumber].Operations)) {
				p.b.err = fmt.Errorf("a record has operation %d of kind %d, which the file's table of names lacks; "+
					"use the file as the profiler wrote it", op.number, op.kindNumber)
				continue
			}
			op.kind, op.name = o.tables[op.kindNumber].Name, o.tables[op.kindNumber].Operations[op.number]
		}
		op.classify()
		domains[op.domain] = true
	}
	if len(domains) > math.MaxInt8 { // The column's dictionary has 8-bit indices.
		Exceed(math.MaxInt8, "domains of functions")
	}
}

func (op *operation) classify() {
	op.kind = strings.TrimSuffix(strings.ToUpper(op.kind), "_EXT")
	switch {
	case words[op.kind] != nil:
		op.word = words[op.kind][strings.TrimPrefix(strings.ToUpper(op.name), op.kind+"_")]
	case op.name == getThreadID || op.name == profilerPause || op.name == profilerResume:
		op.control = true
	case strings.Contains(op.kind, "MARKER"):
		op.word = markerKinds[op.name]
		op.marker = op.word != "" || op.name == ""
	case strings.HasSuffix(op.kind, "_API") && !strings.HasPrefix(op.kind, "ROCM_"): // ROCM_* are rocprof-sys's categories.
		op.domain = op.kind
	default:
		op.domain = DomainOf(op.name)
	}
}

// DomainOf returns the domain of one of AMD's functions, or "".
func DomainOf(function string) string {
	if i := slices.IndexFunc(libraries, func(l [2]string) bool { return strings.HasPrefix(function, l[0]) }); i >= 0 {
		return libraries[i][1]
	}
	return ""
}
