package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// adapters are how the device files of network adapters begin that can write a GPU's memory by RDMA: those of
// InfiniBand, RoCE and EFA, and those of Slingshot.
var adapters = []string{"/dev/infiniband/uverbs", "/dev/cxi"}

var machineHasAdapter = sync.OnceValue(func() bool {
	return slices.ContainsFunc(adapters, func(prefix string) bool {
		files, _ := filepath.Glob(prefix + "*") // The pattern is valid.
		return len(files) > 0
	})
})

// AdapterOpen reports whether the process has such an adapter open. Nothing can hold up its writes, and the driver may
// have given it any memory without a word to HSA.
func AdapterOpen() bool { return machineHasAdapter() && hasOpen(adapters) }

func hasOpen(prefixes []string) bool {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		file, _ := os.Readlink(descriptor) // It may have been closed since.
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
	})
}
