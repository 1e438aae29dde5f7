package rocm

// Domain is a group of functions that are traced together.
type Domain uint8

// The domains. Each is also the number of a bit in the probe's settings.
const (
	HIPRuntime Domain = iota
	HIPCompiler
	HSACore
	HSAAMD
	HSAImage
	HSAFinalizer
	RCCL
	RocDecode
	RocJPEG
)

// handoverDomains gives the domain of each library that is traced through rocprofiler-register.
var handoverDomains = map[string]Domain{"rccl": RCCL, "rocdecode": RocDecode, "rocjpeg": RocJPEG}

// tableDomains gives the domain of each member of HsaApiTable that holds API functions.
var tableDomains = map[string]Domain{
	"core": HSACore, "amd_ext": HSAAMD, "image_ext": HSAImage, "finalizer_ext": HSAFinalizer,
}

var domainNames = [...]string{
	"HIP_RUNTIME_API", "HIP_COMPILER_API",
	"HSA_CORE_API", "HSA_AMD_EXT_API", "HSA_IMAGE_EXT_API", "HSA_FINALIZE_EXT_API",
	"RCCL_API", "ROCDECODE_API", "ROCJPEG_API",
}

// String returns the name that rocprofv3 gives the domain.
func (d Domain) String() string { return domainNames[d] }
