package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/wire"
)

// domains is a set of things to trace.
type domains uint64

const (
	hipRuntime domains = 1 << rocm.HIPRuntime
	hip                = hipRuntime | 1<<rocm.HIPCompiler
	hsa        domains = 1<<rocm.HSACore | 1<<rocm.HSAAMD | 1<<rocm.HSAImage | 1<<rocm.HSAFinalizer
	libraries  domains = 1<<len(rocm.Domains) - 1<<rocm.RCCL
	gpuWork    domains = wire.TraceKernels | wire.TraceCopies
	pytorch    domains = wire.TraceOperators
	graphs             = hipRuntime | wire.TraceKernels
	runtime            = defaultDomains | wire.TraceAllocations | wire.TraceScratch | libraries

	defaultDomains = hipRuntime | gpuWork | wire.TraceMarkers
)

type domainName struct {
	name, alias string
	set         domains
	help        string
}

// domainNames lists the names, each with its flag --NAME-trace. One that stands for part of another comes after it.
var domainNames = slices.Concat([]domainName{
	{"pytorch", "operators", pytorch, "PyTorch's operators and record_function labels, as well as the other domains"},
	{"sys", "all", runtime | hip | hsa, "everything below"},
	{"runtime", "", runtime, "everything but HSA calls and the HIP compiler's calls"},
	{"hip", "", hip, "HIP calls, the compiler's included"},
	{"hsa", "", hsa, "HSA calls"},
}, apiDomainNames(), []domainName{
	{"hip-graph", "", graphs, "launches of HIP graphs and their kernels, as well as the other domains; the default has them"},
	{"kernel", "kernels", wire.TraceKernels, "kernel dispatches"},
	{"marker", "markers", wire.TraceMarkers, "ROCTx ranges and marks"},
	{"memory-copy", "copies", wire.TraceCopies, "copies"},
	{"memory-allocation", "allocations", wire.TraceAllocations, "allocations and frees"},
	{"scratch-memory", "scratch", wire.TraceScratch, "scratch memory"},
})

func apiDomainNames() (names []domainName) {
	for bit, d := range rocm.Domains {
		names = append(names, domainName{d.Name, "", 1 << bit, d.Help})
	}
	return names
}

// parseDomains reads Options.Domains, and reports whether they replace the default. PyTorch's operators and the
// nodes of graphs alone do not, since they serve to explain the rest.
func parseDomains(names []string) (chosen domains, named bool, _ error) {
	removes := func(name string) bool { return strings.HasPrefix(name, "-") }
	replaces := func(name string) bool {
		set, _ := parseDomain(name)
		return !removes(name) && set != pytorch && set != graphs
	}
	named = names != nil && (len(names) == 0 || slices.ContainsFunc(names, replaces))
	if !named {
		chosen = defaultDomains
	}
	for _, name := range names {
		set, err := parseDomain(strings.TrimPrefix(name, "-"))
		if err != nil {
			return 0, false, err
		} else if removes(name) {
			chosen &^= set
		} else {
			chosen |= set
		}
	}
	return chosen, named, nil
}

// parseDomain takes a name in any letter case, and with "-" or "_".
func parseDomain(name string) (domains, error) {
	plain := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	var names []string
	for _, d := range domainNames {
		if plain == d.name || plain == d.alias && plain != "" {
			return d.set, nil
		}
		names = append(names, d.name)
	}
	return 0, fmt.Errorf("unknown domain %q; choose from %s", name, strings.Join(names, ", "))
}

// addDomainFlags returns what makes Options.Domains of the flags. A flag beats those that include it.
func addDomainFlags(flags *pflag.FlagSet) func() []string {
	listed := flags.StringSlice("trace", nil, "trace these `DOMAINS`, named as the flags below less -trace "+
		"(default hip-runtime,kernel,memory-copy,marker)")
	for _, d := range domainNames {
		flags.BoolP(d.name+"-trace", map[string]string{"sys": "s", "runtime": "r"}[d.name], false, "trace "+d.help)
	}
	return func() []string {
		names := slices.Clone(*listed)
		for _, d := range domainNames {
			if on, _ := flags.GetBool(d.name + "-trace"); on {
				names = append(names, d.name)
			} else if flags.Changed(d.name + "-trace") {
				names = append(names, "-"+d.name)
			}
		}
		return names
	}
}
