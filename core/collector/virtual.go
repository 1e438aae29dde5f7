package collector

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
)

// What the virtual GPU tells about itself; docs/virtual-gpu.md describes it.
const (
	virtualProduct = "wavetap virtual GPU" // Begins each GPU's product name.
	skipReport     = "skipped"             // In its directory: "PID\tMANGLED_NAME" lines.
)

// noteSkipped labels a kernel that has just finished, if the virtual GPU skipped it. The report has
// its line before the first dispatch completes, and the answer is the same for all later ones.
func (p *process) noteSkipped(kernelID int32) {
	k := p.code.kernel(uint32(kernelID))
	if k == nil || k.askedIfSkipped {
		return
	}
	k.askedIfSkipped = true
	report, _ := os.ReadFile(filepath.Join(p.virtualGPU, skipReport)) // It exists once something was skipped.
	if strings.Contains("\n"+string(report), fmt.Sprintf("\n%d\t%s\n", p.pid, k.Mangled)) {
		p.rows.skipped.Add(arrowout.Skipped{Process: p.id, KernelID: k.KernelID, Name: k.Name})
	}
}
