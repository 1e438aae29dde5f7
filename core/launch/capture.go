package launch

import (
	"slices"
	"syscall"

	"wavetap/arrowout"
	"wavetap/core/collector"
	"wavetap/core/internal/wire"
)

// A Capture collects the trace of a process that is already running, and has loaded the probe itself.
type Capture struct {
	// Variables are what the probe would otherwise find in its environment.
	Variables []string

	plan      Plan
	start     int64
	out       *arrowout.Writer
	collector *collector.Collector
}

// NewCapture starts to listen for a process whose environment is env. The plan must be valid.
func NewCapture(plan Plan, env []string, out *arrowout.Writer) (*Capture, error) {
	c, err := collector.New(1, VirtualGPU(env), out)
	if err != nil {
		return nil, err
	}
	variable, err := c.Listen(plan.pass(0))
	start := wire.Now()
	return &Capture{slices.Concat(plan.variables(start), []string{variable}), plan, start, out, c}, err
}

// Collect collects from the process until `over` is closed. The writer is left open.
func (c *Capture) Collect(pid int, over <-chan struct{}) {
	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		<-over
		ended <- 0
		c.collector.Wake()
	}()
	_, seen := c.collector.Collect(collector.Command{PID: pid, Start: c.start, Ended: ended, Captured: true})
	c.collector.Close()
	c.plan.noteIdleInstruments(seen, c.out)
	switch {
	case seen.Work || c.plan.Domains&gpuWork == 0:
	case seen.GPU:
		c.out.Note(NoWork + "nothing was launched or copied during the capture, or collection was paused")
	default:
		c.out.Note(NoWork + "this process has not started HIP or HSA, or they found no GPU; " +
			"for the virtual GPU, start Python under `wavetap vgpu`")
	}
}
