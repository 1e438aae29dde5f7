package collector

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/gpu"
	"wavetap/core/internal/collector/internal/hostcalls"
	"wavetap/core/internal/collector/internal/sampling"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/rank"
)

// process is one process image, with the parts that turn its records into rows.
type process struct {
	*tracee.Process
	image uint64 // The probe's id for the image.

	rings     []*source       // The ring of definitions first, and then those of the threads.
	events    *ring.Reader    // The ring of GPU events; also in dependent.
	dependent []dependentRing // In the order of their roles.

	calls     *callTable
	watch     *watch
	pauses    pauses
	gpu       *gpu.Process
	hostCalls *hostcalls.Process
	samples   *sampling.Process
}

func (c *Collector) newProcess(image uint64, pid int) *process {
	c.processes++
	r := &c.recording
	t := r.NewProcess(arrowout.Process{
		Process: r.Out.Member().Process(c.processes), PID: arrowout.Some(int32(pid)), Host: arrowout.Some(c.host),
		PassIndex: r.Pass.Index, ClockOffset: arrowout.Some(c.clock.Offset), ClockError: c.clock.Error,
	})
	p := &process{
		Process: t, image: image, calls: c.calls, watch: &c.watch, pauses: pauses{open: map[uint64]arrowout.Pause{}},
		gpu: c.gpus.Follow(t), hostCalls: c.hostCalls.Follow(t), samples: c.sampler.Follow(t),
	}
	tracee.On(t, wire.KindProcess, "", func(r *wire.Process, text string) { c.announce(p, r, text) })
	tracee.On(t, wire.KindExit, "", p.exit)
	tracee.On(t, wire.KindPause, "", p.pause)
	if before := c.byPID[pid]; before != nil {
		before.Replaced = true
		p.Row.Parent = arrowout.Some(before.ID)
	}
	c.live, c.byImage[image], c.byPID[pid] = append(c.live, p), p, p
	return p
}

// announce takes an image's first record. Its text holds the variables that give the rank, and then the command.
func (c *Collector) announce(p *process, r *wire.Process, text string) {
	entries := min(r.Entries, uint64(len(text)))
	place, ranked := rank.Listed(text[:entries]).Rank()
	p.Row.PID, p.Row.Start = arrowout.Some(r.PID), arrowout.Some(r.Time)
	p.Row.Rank = arrowout.Unless(!ranked, int32(place))
	p.Row.Command = strings.Split(strings.TrimSuffix(text[entries:], "\x00"), "\x00")
	p.StartThread(&wire.ThreadStart{TID: uint32(r.PID)})
	if p.Traces(wire.TraceResumed) {
		p.pause(&wire.Pause{Head: wire.Head{Flags: wire.FlagHidden}, Time: r.Time}, "")
	}
	// A forked child that recorded nothing has no row, so the nearest recorded ancestor counts as the parent.
	for pid := int(r.Parent); !p.Row.Parent.Valid && pid > 1 && pid != os.Getpid(); pid = parentOf(pid) {
		if parent := c.byPID[pid]; parent != nil {
			p.Row.Parent = arrowout.Some(parent.ID)
		}
	}
}

func (p *process) exit(r *wire.Exit, _ string) {
	p.Row.End = arrowout.Some(r.Time)
	if !p.Row.Signal.Valid && !p.Row.ExitCode.Valid && r.Head.Flags&wire.FlagHidden == 0 {
		p.Row.ExitCode = arrowout.Some(int32(r.Code))
	}
}

// recordsAnything reports whether the process has used HSA or made a traced call. A shell or a launcher has not.
func (p *process) recordsAnything() bool { return p.gpu.UsedHSA || len(p.rings) > 1 }

func (p *process) exited() bool { return errors.Is(unix.Kill(p.PID, 0), unix.ESRCH) }

func (p *process) zombie() bool { return slices.Index(tracee.Stat(p.PID), "Z") == 0 }

// parentOf returns the PID of a process's parent, or 0 if the process is gone.
func parentOf(pid int) (parent int) {
	if fields := tracee.Stat(pid); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}

// finishProcess writes an image's last rows and forgets it. ended is false if the process is still running.
func (c *Collector) finishProcess(p *process, ended bool) {
	p.Final, p.Outlived = true, !ended
	if ended {
		p.Row.End = arrowout.Some(p.Now())
	} else if p.Traces(wire.TraceWindow) {
		p.LoseAll(tracee.WorkKinds, "the process did not end its window within a minute; it may have been stopped")
	} else if p.recordsAnything() {
		p.LoseAll(tracee.WorkKinds, tracee.OutlivedReason)
	}
	p.samples.Finish()
	p.WriteUnfinished(p.writeParts)
	delete(c.byImage, p.image)
	if c.byPID[p.PID] == p {
		delete(c.byPID, p.PID)
	}
}

// writeParts writes the rows of all that is still going on, for a checkpoint or, if the image is Final, for good.
func (p *process) writeParts() {
	var headers []*wire.Ring
	for _, s := range p.rings {
		p.writeOpenCalls(s)
		headers = append(headers, p.CountDropped(s.Reader))
	}
	if p.events != nil {
		headers = append(headers, p.CountDropped(p.events))
	}
	p.writePauses()
	p.gpu.WriteUnfinished(headers)
	p.hostCalls.WriteUnfinished()
}
