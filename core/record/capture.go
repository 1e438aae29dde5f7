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
	r := &recording{Plan: p}
	message, err := r.listenToRunning(0)
	if err != nil {
		return err
	}
	ready(message.Encode())
	seen := r.collectRunning(pid, message, func() { <-ctx.Done() })
	r.noteRunning(seen, "capture", "this process has not started HIP or HSA, or they found no GPU; "+
		"for the virtual GPU, start Python under `wavetap vgpu`")
	return r.finish(context.WithoutCancel(ctx))
}

// listenToRunning begins the trace of a capture or a window, and returns what the probes must be told. traced is added
// to what the options choose.
func (r *recording) listenToRunning(traced uint64) (message wire.Message, err error) {
	if err := r.begin(); err != nil {
		return message, err
	}
	message, collected := r.Passes[0].message(), r.Passes[0].forCollector(0)
	collected.Settings.Traced |= traced
	message.Settings = collected.Settings
	if message.Settings.Collector, err = r.collector.Listen(collected); err != nil {
		return message, errors.Join(err, r.out.Discard())
	}
	message.Settings.Start = wire.Now()
	return message, nil
}

// collectRunning collects until wait, which runs on a goroutine of its own, has returned.
func (r *recording) collectRunning(pid int, message wire.Message, wait func()) collector.Seen {
	defer r.collector.Close()
	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		wait()
		ended <- 0
		r.collector.Wake()
	}()
	_, seen := r.collector.Collect(collector.Command{PID: pid, Start: message.Settings.Start, Ended: ended, Captured: true})
	return seen
}

// noteRunning says why a capture or a window has no GPU work. withoutGPU is the reason if no process has used a GPU.
func (r *recording) noteRunning(seen collector.Seen, kind, withoutGPU string) {
	pass := r.Passes[0]
	r.noteNothingChosen(pass, seen)
	switch {
	case seen.Work || pass.job.domains&gpuWork == 0:
	case seen.GPU:
		r.out.Note(NoWork + "nothing was launched or copied during the " + kind + ", or collection was paused")
	default:
		r.out.Note(NoWork + withoutGPU)
	}
}
