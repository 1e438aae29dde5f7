package driver

import (
	"fmt"
	"os"

	"wavetap/vgpu/internal/symbol"
)

// createReport makes one of the files that docs/virtual-gpu.md describes.
func createReport(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// skipper returns the engine's Skip. A kernel that cannot be entered in the
// report is executed, so that none is ever skipped in silence.
func (p *process) skipper() func(kernel string) bool {
	if p.Skip == nil {
		return nil
	}
	reported := map[string]bool{}
	return func(kernel string) bool {
		if !reported[kernel] &&
			(p.Skip.MatchString(kernel) || p.Skip.MatchString(symbol.Demangled(kernel))) {
			_, err := fmt.Fprintf(p.skipped, "%d\t%s\n", p.pid, kernel)
			reported[kernel] = err == nil
		}
		return reported[kernel]
	}
}
