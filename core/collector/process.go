package collector

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/internal/ring"
	"wavetap/core/internal/wire"
)

// process is the state of one process image.
type process struct {
	*Collector
	id    int64
	image uint64
	pid   int // As the collector sees it.
	row   arrowout.Process

	replaced, finished bool

	rings      []*source // Definitions, and threads.
	events     *ring.Reader
	eventsHead uint64

	threads  threads
	probes   probes
	samples  samples
	ranges   ranges
	streams  streams
	code     code
	work     work
	losses   losses
	counters counters
	captures captures
	usedHSA  bool

	role       int // As in identity.
	agentNodes map[int32]uint32
	lastLaunch int64
}

// source is a ring, and the last call that it gave.
type source struct {
	*ring.Reader
	lastCall uint64
	head     uint64 // How far this round reads.
}

// Now reads the clock of a trace.
func Now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // It fails only for an unknown clock.
	return t.Nano()
}

func (c *Collector) newProcess(image uint64, pid int) *process {
	c.lastProcess++
	p := &process{Collector: c, id: c.out.Member().Process(c.lastProcess), image: image, pid: pid}
	p.row = arrowout.Process{
		Process: p.id, PID: arrowout.Some(int32(pid)), Host: arrowout.Some(c.host), PassIndex: c.pass.Index,
		ClockOffset: arrowout.Some(c.clock.Offset), ClockError: c.clock.Error,
	}
	p.ranges, p.streams, p.code, p.work = newRanges(), newStreams(), newCode(), newWork()
	p.threads, p.losses, p.counters, p.agentNodes = newThreads(), losses{}, newCounters(), map[int32]uint32{}
	p.captures, p.probes = newCaptures(), newProbes()
	if before := c.byPID[pid]; before != nil {
		before.replaced = true
		p.row.Parent = arrowout.Some(before.id)
	}
	c.live, c.byImage[image], c.byPID[pid] = append(c.live, p), p, p
	return p
}

func (p *process) attach(o ring.Offer) {
	switch {
	case o.Role == wire.RoleDefinitions:
		p.rings = append([]*source{{Reader: o.Reader}}, p.rings...)
	case o.Role == wire.RoleEvents && p.events == nil:
		p.events = o.Reader
	case o.Role == wire.RoleHost:
		p.probes.rings = append(p.probes.rings, &stepper{Reader: o.Reader})
	case o.Role == wire.RoleSamples:
		p.samples.rings = append(p.samples.rings, &sampleRing{Reader: o.Reader})
	case o.Role >= wire.RoleSlots:
		p.captures.slots[uint32(o.Role-wire.RoleSlots)] = o.Reader
	default:
		p.rings = append(p.rings, &source{Reader: o.Reader})
	}
}

// mark notes how far the rings go whose records refer to those of others.
func (p *process) mark() {
	if p.events != nil {
		p.eventsHead = p.events.Head()
	}
	for _, s := range p.probes.rings {
		s.head = s.Head()
	}
	for _, s := range p.samples.rings {
		s.head = s.Head()
	}
}

func (p *process) drain() {
	for _, s := range slices.Backward(p.rings) { // A call may refer to a line among the definitions.
		s.head = s.Head()
	}
	for _, s := range p.rings {
		p.read(s, s.head)
	}
	if p.events != nil {
		p.read(&source{Reader: p.events}, p.eventsHead)
	}
	for _, s := range p.probes.rings {
		p.readSteps(s)
	}
	for _, s := range p.samples.rings {
		p.readSamples(s)
	}
}

func (p *process) read(s *source, head uint64) {
	records, err := s.Take(head, &p.scratch)
	for err == nil {
		if records = p.takePlainCalls(s, records); len(records) == 0 {
			return
		}
		h, record, rest, ok := ring.Next(records)
		if records = rest; !ok || !p.handle(s, h.Kind, record) {
			err = ring.ErrCorrupt
		}
	}
	p.loseAll(1<<wire.KindCount-1, err.Error())
}

// handle takes a record, and reports whether it was well-formed.
func (p *process) handle(s *source, kind wire.Kind, record []byte) bool {
	if kind != wire.KindCall {
		return kind < wire.KindCount && handlers[kind] != nil && handlers[kind](p, record)
	}
	call, capture, ok := ring.Parse[wire.Call](record)
	if ok {
		s.lastCall = call.Correlation
	}
	return ok && p.call(call, capture)
}

// handlers are for the records other than calls.
var handlers = [wire.KindCount]func(*process, []byte) bool{
	wire.KindMarker:       handler((*process).marker),
	wire.KindMarkerEnd:    handler((*process).markerEnd),
	wire.KindDispatch:     handler((*process).dispatch),
	wire.KindCopy:         handler((*process).copy),
	wire.KindFinish:       handler((*process).finishWork),
	wire.KindAllocation:   handler((*process).allocation),
	wire.KindScratch:      handler((*process).scratchEvent),
	wire.KindCounters:     handler((*process).counterEvent),
	wire.KindThreadName:   handler((*process).threadName),
	wire.KindProcess:      handler((*process).announce),
	wire.KindExit:         handler((*process).exit),
	wire.KindStream:       handler((*process).createStream),
	wire.KindHostFunction: handler((*process).hostFunction),
	wire.KindAgent:        handler((*process).agent),
	wire.KindCodeObject:   handler((*process).codeObject),
	wire.KindUnload:       handler((*process).unload),
	wire.KindSymbol:       handler((*process).symbol),
	wire.KindCodeBytes:    handler((*process).codeBytes),
	wire.KindCapture:      handler((*process).capture),
	wire.KindChunk:        handler((*process).chunk),
	wire.KindCaptureEnd:   handler((*process).captureEnd),
	wire.KindThreadStart:  handler((*process).threadStart),
	wire.KindLeftOut:      handler((*process).leaveOut),
	wire.KindLabel:        handler((*process).label),
	wire.KindSampled:      handler((*process).sampledThread),
	wire.KindModule:       handler((*process).loadModule),
	wire.KindMirrors:      handler((*process).addMirrors),
	wire.KindModuleEnd:    handler((*process).unloadModule),
	wire.KindLine:         handler((*process).defineLine),
	wire.KindNote:         handler((*process).note),
}

func handler[Record any](handle func(*process, *Record, string)) func(*process, []byte) bool {
	return func(p *process, bytes []byte) bool {
		record, text, ok := ring.Parse[Record](bytes)
		if ok {
			handle(p, record, string(text))
		}
		return ok
	}
}

func (p *process) announce(r *wire.Process, command string) {
	p.row.PID, p.row.Start = arrowout.Some(r.PID), arrowout.Some(r.Time)
	p.row.Rank = arrowout.Maybe[int32]{Value: int32(r.Rank), Valid: r.Rank >= 0}
	p.row.Command = strings.Split(strings.TrimSuffix(command, "\x00"), "\x00")
	p.startThread(&wire.ThreadStart{TID: uint32(r.PID)})
	// A forked child that recorded nothing has no row, so the parent may be further up.
	for pid := int(r.Parent); !p.row.Parent.Valid && pid > 1 && pid != os.Getpid(); _, pid = stat(pid) {
		if parent := p.byPID[pid]; parent != nil {
			p.row.Parent = arrowout.Some(parent.id)
		}
	}
}

func (p *process) exit(r *wire.Exit, _ string) {
	p.row.End = arrowout.Some(r.Time)
	if !p.row.Signal.Valid && !p.row.ExitCode.Valid {
		p.row.ExitCode = arrowout.Some(int32(r.Code))
	}
}

func (p *process) exited() bool { return errors.Is(unix.Kill(p.pid, 0), unix.ESRCH) }

func (p *process) zombie() bool {
	state, _ := stat(p.pid)
	return state == "Z"
}

// stat returns a process's state and parent, or nothing if it is gone.
func stat(pid int) (state string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
		return fields[0], parent
	}
	return "", 0
}

const outlived = "the process outlived the command; make the command wait for it"

// finish writes the rows of all that is still open, and forgets the image.
func (p *process) finish(ended bool) {
	for _, s := range p.rings {
		p.openCalls(s, p.addCall)
		header := s.Close()
		p.countDropped(&header)
	}
	if p.events != nil {
		header := p.events.Close()
		p.countDropped(&header)
	}
	if ended && !p.row.End.Valid {
		p.row.End = arrowout.Some(Now())
	}
	if !ended && (p.usedHSA || len(p.rings) > 1) {
		p.loseAll(1<<wire.KindCall|1<<wire.KindMarker|1<<wire.KindDispatch|1<<wire.KindCopy, outlived)
	}
	if !ended && len(p.probes.rings) > 0 {
		p.lose(wire.KindStep, 0, outlived)
	}
	p.ranges.addOpen(p.rows.markers.Add)
	p.abandonWork()
	p.finishCaptures()
	p.code.addLoaded(p.rows.codeObjects.Add)
	p.finishProbes()
	p.finishSamples(ended)
	p.threads.addAll(p.rows.threads.Add)
	p.addLosses(p.rows.losses.Add)
	p.rows.processes.Add(p.row)
	p.finished = true
	delete(p.byImage, p.image)
	if p.byPID[p.pid] == p {
		delete(p.byPID, p.pid)
	}
}
