package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/counters/counter"
	"wavetap/core/counters/pmc"
)

// The virtual GPU reports on itself in these ways, which docs/internals/virtual-gpu-model.md describes.
const (
	virtualProduct   = "wavetap virtual GPU" // The product name of each GPU begins with this.
	skipReport       = "skipped"             // A file in its directory, with lines of "PID\tMANGLED_NAME".
	unmodelledReport = "unmodelled"          // A file in its directory, with lines of "BLOCK\tEVENT\tSCOPE".
)

// noteSkipped reports whether the virtual GPU skipped a kernel that has just finished, and labels the kernel if so.
// The report lists a kernel before its first dispatch completes, and the answer holds for all later dispatches.
func (p *Process) noteSkipped(kernelID int32) bool {
	k := p.code.kernel(uint32(kernelID))
	if k == nil || k.askedIfSkipped {
		return k != nil && k.skipped
	}
	k.askedIfSkipped = true
	report, _ := os.ReadFile(filepath.Join(p.machine.virtual.directory, skipReport)) // It may not exist yet.
	k.skipped = strings.Contains("\n"+string(report), fmt.Sprintf("\n%d\t%s\n", p.PID, k.Mangled))
	if k.skipped {
		arrowout.Add(p.Out, arrowout.Skipped{Process: p.ID, KernelID: k.KernelID, Name: k.Name})
	}
	return k.skipped
}

// virtualGPU knows which counter events the virtual GPU does not model. The report lists a group's events before the
// group's first dispatch completes.
type virtualGPU struct {
	directory string // Empty if the GPUs are real.
	asked     map[*pmc.Group]bool
	scopes    map[counter.Event]string // "all", or "skipped" if the event is unmodelled only for skipped kernels.
}

// unmodelled returns the reason why an event that a counter needs has no meaning for a dispatch, or "" if it has one.
func (v *virtualGPU) unmodelled(group *pmc.Group, name string, e counter.Event, skipped bool) string {
	if v.directory == "" {
		return ""
	}
	if !v.asked[group] {
		v.readUnmodelled()
		v.asked[group] = true
	}
	switch scope := v.scopes[counter.Event{Block: e.Block, ID: e.ID}]; {
	case scope == "all":
		return fmt.Sprintf("the virtual GPU does not model event %d of %s, which %s needs; use a real GPU", e.ID, e.Block, name)
	case scope == "skipped" && skipped:
		return name + " is not modelled for a kernel that the virtual GPU skips; take the kernel out of --vgpu-skip"
	}
	return ""
}

func (v *virtualGPU) readUnmodelled() {
	report, _ := os.ReadFile(filepath.Join(v.directory, unmodelledReport)) // It may not exist yet.
	for line := range strings.Lines(string(report)) {
		var e counter.Event
		var scope string
		if _, err := fmt.Sscan(line, &e.Block, &e.ID, &scope); err == nil {
			v.scopes[e] = scope
		}
	}
}
