// Package collector drains the rings of every process in a profiled tree, names and joins their records, and writes the
// rows. It holds only what is still open or loaded, so its memory does not grow with the run. It follows the processes
// and their API calls itself, and hands the other records to internal/gpu, hostcalls and sampling.
package collector

import (
	"os"
	"slices"
	"syscall"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/gpu"
	"wavetap/core/internal/collector/internal/hostcalls"
	"wavetap/core/internal/collector/internal/sampling"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

const (
	pollInterval   = 10 * time.Millisecond
	chunkInterval  = time.Millisecond // A full slot sends no wake-up, which saves the agent a system call.
	commitInterval = 250 * time.Millisecond
)

// Collector collects the passes of one trace, one after another.
type Collector struct {
	recording  tracee.Recording
	host       string
	virtualGPU string
	clock      arrowout.Clock
	gpus       *gpu.Machine
	calls      *callTable
	hostCalls  *hostcalls.Table
	sampler    *sampling.Sampler
	processes  int64 // How many images there have been.

	// These describe the current pass.
	listener *ring.Listener
	live     []*process // Oldest first.
	byImage  map[uint64]*process
	byPID    map[int]*process // The latest image of each live process.
	unprobed unprobed
	watch    watch
	sensors  sensorReader
}

// Pass is one run of the command.
type Pass = tracee.Pass

// Host says how the host is profiled in a pass.
type Host = tracee.Host

// Sensors says how the GPUs' sensors are read in a pass.
type Sensors = tracee.Sensors

// Seen says how far a pass got.
type Seen = tracee.Seen

// New returns a collector for that many passes. virtualGPU is the directory of the virtual GPU that
// they run on, or empty.
func New(passes int, virtualGPU string, out *arrowout.Writer) (*Collector, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	c := &Collector{
		recording: tracee.Recording{Out: out}, host: host, virtualGPU: virtualGPU, clock: arrowout.ReadClock(),
		watch: watch{waiters: make(chan chan struct{})},
		gpus:  gpu.NewMachine(passes, virtualGPU), calls: newCallTable(out), hostCalls: hostcalls.NewTable(out),
	}
	c.sampler = sampling.New(&c.recording)
	return c, nil
}

// domainBits gives the bit in the settings for the domain of each table that is arrowout.Marked.
var domainBits = map[string]uint64{
	"kernel": wire.TraceKernels, "memory-copy": wire.TraceCopies, "memory-allocation": wire.TraceAllocations,
}

// Listen begins a pass, and returns the address at which probes reach it.
func (c *Collector) Listen(pass Pass) (address wire.Address, err error) {
	if c.listener, err = ring.Listen(); err != nil {
		return address, err
	}
	r := &c.recording
	r.Pass, r.Seen = pass, Seen{}
	c.watch.since, c.watch.progress = 0, progress{}
	c.unprobed = unprobed{causes: map[string]bool{}}
	for _, table := range arrowout.TablesWith(arrowout.Marked) {
		if pass.Index == 0 && (table.Domain == "" || r.Traces(domainBits[table.Domain])) {
			r.Out.MarkTraced(table.Name)
		}
	}
	c.live, c.byImage, c.byPID = nil, map[uint64]*process{}, map[int]*process{}
	return c.listener.Address, nil
}

// Close ends the pass and disconnects the remaining probes, which stop recording.
func (c *Collector) Close() { c.listener.Close() }

// Wake makes Collect check at once whether the command has ended. Any goroutine may call it.
func (c *Collector) Wake() { c.listener.Wake() }

// Command is the process that the run started.
type Command struct {
	PID   int // 0 for a window, which has no one process.
	Args  []string
	Start int64
	Ended <-chan syscall.WaitStatus

	Captured bool // The process was already running, and Ended signals only the end of its capture.
}

// Collect collects until the command has ended. It does not wait for processes that outlive it.
func (c *Collector) Collect(command Command) (syscall.WaitStatus, Seen) {
	c.recording.Began = command.Start
	c.startSensors()
	for committed := (time.Time{}); ; c.wait() {
		select {
		case status := <-command.Ended:
			c.finish(command, status)
			return status, c.recording.Seen
		default:
		}
		// An image is finished only after a drain that began when it was already gone.
		var gone []*process
		for _, p := range c.live {
			if p.Replaced || p.PID != command.PID && p.exited() {
				gone = append(gone, p)
			}
		}
		c.drain()
		if len(gone) > 0 {
			c.drain() // This reads the rings that the first drain attached.
		}
		c.writeSensors()
		for _, p := range gone {
			c.finishProcess(p, true)
		}
		c.live = slices.DeleteFunc(c.live, func(p *process) bool { return p.Final })
		c.sampler.Poll(pollInterval)
		if !command.Captured {
			c.unprobed.search(command.PID)
		}
		if waiter := c.watch.waiter(); waiter != nil || time.Since(committed) >= commitInterval || c.recording.Out.SegmentFull() {
			c.commitAndTell(waiter)
			committed = time.Now()
		}
	}
}

func (c *Collector) wait() {
	switch {
	case c.gpus.WroteChunk:
		c.gpus.WroteChunk = false
	case c.recording.Pass.ThreadTrace != nil:
		c.listener.Wait(chunkInterval)
	default:
		c.listener.Wait(c.sampler.Wait(pollInterval))
	}
}

// finishCommand completes the row of the command's own process.
func (c *Collector) finishCommand(command Command, status syscall.WaitStatus) {
	p := c.byPID[command.PID]
	if p == nil {
		p = c.newProcess(0, command.PID)
		p.Row.Command, p.Row.Start = command.Args, arrowout.Some(command.Start)
	}
	p.Row.ExitCode = arrowout.Some(int32(status.ExitStatus()))
	if status.Signaled() {
		p.Row.ExitCode, p.Row.Signal = arrowout.Maybe[int32]{}, arrowout.Some(int32(status.Signal()))
	}
	if command.Captured {
		p.Row.ExitCode.Valid = false
		if !p.Row.End.Valid {
			p.Out.Note("the process ended during the capture")
		}
		p.Row.End = arrowout.Some(p.Now())
	}
	c.unprobed.report(p.Process)
}

func (c *Collector) finish(command Command, status syscall.WaitStatus) {
	c.drain()
	c.stopSensors()
	if command.PID != 0 {
		c.finishCommand(command, status)
	}
	ended := map[*process]bool{}
	for _, p := range c.live {
		ended[p] = p.Replaced || p.Row.End.Valid || p.exited() || p.zombie()
	}
	c.drain()
	for _, p := range c.live {
		c.finishProcess(p, ended[p])
	}
	c.sampler.Flush()
	c.gpus.EndPass(&c.recording)
	c.commit()
}

func (c *Collector) flushCalls() {
	c.hostCalls.Flush()
	c.calls.flush()
}

// commit puts all that is known into the trace, so that little is lost if wavetap is killed.
func (c *Collector) commit() {
	c.flushCalls()
	for _, p := range c.live {
		if !p.Final {
			p.WriteUnfinished(p.writeParts)
		}
	}
	c.recording.Out.Checkpoint()
}

// drain reads every ring once. A GPU event, a probed call or a sample may refer to anything that was written earlier
// to another ring. So the heads of their rings are read first, and their records last.
func (c *Collector) drain() {
	c.watch.drained = wire.Now()
	for _, p := range c.live {
		p.noteHeads()
	}
	offers := c.listener.Offers()
	for _, o := range offers {
		if o.Role == wire.RoleDefinitions && c.byImage[o.Image] == nil {
			c.recording.Seen.Probe = true
			c.newProcess(o.Image, o.PID)
		}
	}
	for _, o := range offers {
		if p := c.byImage[o.Image]; p != nil {
			p.attach(o)
		} else {
			o.Close()
		}
	}
	for _, p := range c.live {
		p.drain()
	}
}
