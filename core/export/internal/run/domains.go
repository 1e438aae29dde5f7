package run

import (
	"strings"

	"wavetap/core/internal/amd/rocm"
)

// Domain is a group of records that rocprofv3 keeps in one file or array. The order is that of its enum domain_type.
type Domain int

// The domains. The libraries that follow rocDecode in rocm.Domains follow it here too. Domains is their number.
const (
	HSA Domain = iota
	HIP
	Markers
	Dispatches
	Copies
	Scratch
	Counted
	RCCL
	Allocations
	RocDecode
	Domains = RocDecode + Domain(len(rocm.Domains)) - Domain(rocm.RocDecode)
)

// domainNames gives each domain's name in statistics, and domainKeys the same in lower case.
var domainNames, domainKeys = func() (names, keys []string) {
	names = strings.Fields("HSA_API HIP_API MARKER_API KERNEL_DISPATCH MEMORY_COPY SCRATCH_MEMORY COUNTER_COLLECTION RCCL_API MEMORY_ALLOCATION")
	for _, library := range rocm.Domains[rocm.RocDecode:] {
		names = append(names, library.Kind)
	}
	return names, strings.Fields(strings.ToLower(strings.Join(names, " ")))
}()

// DomainOf returns the domain that holds the calls of one of rocm.Domains.
func DomainOf(api rocm.Domain) Domain {
	switch {
	case api < rocm.HSACore:
		return HIP
	case api < rocm.RCCL:
		return HSA
	case api == rocm.RCCL:
		return RCCL
	}
	return RocDecode + Domain(api-rocm.RocDecode)
}

// Key returns the name of the domain's array in JSON, which is also its category in Perfetto.
func (d Domain) Key() string { return domainKeys[d] }
