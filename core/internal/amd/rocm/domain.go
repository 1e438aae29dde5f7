package rocm

import "slices"

// Domain is a group of functions that are traced together.
type Domain uint8

// The domains. Each is also the number of a bit in the probe's settings. Those from RCCL on are ROCm's other
// libraries, and need no constant unless some code treats them specially.
const (
	HIPRuntime Domain = iota
	HIPCompiler
	HSACore
	HSAAMD
	HSAImage
	HSAFinalizer
	RCCL
	RocDecode
)

// DomainInfo describes a Domain.
type DomainInfo struct {
	Kind  string // The name that rocprofv3's files give it.
	Name  string // The name in --trace, and in --NAME-trace.
	Table string // The member of HsaApiTable that has its functions, or the library's name in rocprofiler-register.
	Help  string
	Library
}

// Library describes a library that hands its table of functions to rocprofiler-register.
type Library struct {
	// ./extract reads the header, and describes the table of this type and the functions with these prefixes.
	Header, TableType, Prefixes string

	// The size of a callback's payload in rocprofiler-sdk, and the member of it that holds the result.
	PayloadBytes int64
	Result       string
}

// Domains describes each domain. The probe's settings have room for 15.
var Domains = [...]DomainInfo{
	HIPRuntime:   {Kind: "HIP_RUNTIME_API", Name: "hip-runtime", Help: "HIP calls that programs make"},
	HIPCompiler:  {Kind: "HIP_COMPILER_API", Name: "hip-compiler", Help: "HIP calls that the compiler adds (__hip*)"},
	HSACore:      {Kind: "HSA_CORE_API", Name: "hsa-core", Table: "core", Help: "HSA's core calls"},
	HSAAMD:       {Kind: "HSA_AMD_EXT_API", Name: "hsa-amd", Table: "amd_ext", Help: "calls of AMD's HSA extension"},
	HSAImage:     {Kind: "HSA_IMAGE_EXT_API", Name: "hsa-image", Table: "image_ext", Help: "calls of HSA's image extension"},
	HSAFinalizer: {Kind: "HSA_FINALIZE_EXT_API", Name: "hsa-finalizer", Table: "finalizer_ext", Help: "calls of HSA's finalizer extension"},
	RCCL: {"RCCL_API", "rccl", "rccl", "RCCL calls",
		Library{"rccl/amd_detail/api_trace.h", "rcclApiFuncTable", "nccl msccl", 168, "ncclResult_t_retval"}},
	RocDecode: {"ROCDECODE_API", "rocdecode", "rocdecode", "rocDecode calls",
		Library{"rocprofiler-sdk/rocdecode/details/rocdecode_api_trace.h", "RocDecodeDispatchTable", "rocDec", 56, "uint64_t_retval"}},
	{"ROCJPEG_API", "rocjpeg", "rocjpeg", "rocJPEG calls",
		Library{"rocprofiler-sdk/rocjpeg/details/rocjpeg_api_trace.h", "RocJpegDispatchTable", "rocJpeg", 64, "rocJpegStatus_retval"}},
}

// domainOfTable returns the domain of an API table, or 0 if its functions are not traced.
func domainOfTable(table string) Domain {
	return Domain(max(0, slices.IndexFunc(Domains[:], func(d DomainInfo) bool { return d.Table == table })))
}

// String returns the name that rocprofv3 gives the domain.
func (d Domain) String() string { return Domains[d].Kind }
