package record

import (
	"context"
	"errors"
	"syscall"

	"wavetap/core/internal/collector"
	"wavetap/core/internal/protocol/wire"
)

// Capture records a running process that has loaded the probe itself, until ctx ends. It is the collector of Python's
// wavetap.capture. Once it listens, it gives `ready` the settings that the probe would otherwise find in its environment.
func (p *Plan) Capture(ctx context.Context, pid int, ready func(settings string)) error {
	if err := p.needOnePass("a capture", "wavetap.run, or a capture for each"); err != nil {
		return err
	}
	r, pass := &recording{Plan: p}, p.Passes[0]
	if err := r.begin(); err != nil {
		return err
	}
	address, err := r.collector.Listen(pass.forCollector(0))
	if err != nil {
		return errors.Join(err, r.out.Discard())
	}
	start, ended := wire.Now(), make(chan syscall.WaitStatus, 1)
	message := pass.message()
	message.Settings.Collector, message.Settings.Start = address, start
	ready(message.Encode())
	context.AfterFunc(ctx, func() {
		ended <- 0
		r.collector.Wake()
	})
	_, seen := r.collector.Collect(collector.Command{PID: pid, Start: start, Ended: ended, Captured: true})
	r.collector.Close()
	r.noteNothingChosen(pass, seen)
	switch {
	case seen.Work || pass.job.domains&gpuWork == 0:
	case seen.GPU:
		r.out.Note(NoWork + "nothing was launched or copied during the capture, or collection was paused")
	default:
		r.out.Note(NoWork + "this process has not started HIP or HSA, or they found no GPU; " +
			"for the virtual GPU, start Python under `wavetap vgpu`")
	}
	return r.finish(context.WithoutCancel(ctx))
}
