package driver

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"wavetap/vgpu/internal/engine"
	"wavetap/vgpu/internal/event"
	"wavetap/vgpu/internal/memory"
)

// process is what the driver keeps for one address space.
type process struct {
	*Driver
	pid, pasid int
	host       memory.Host
	space      *memory.Space
	events     *event.Table
	engine     *engine.Engine

	runtimeEnabled atomic.Bool

	listMu   sync.Mutex        // guards these, and keeps sysfs in step with the engine's queues
	vramUsed map[uint32]uint64 // by gpu_id
	charges  map[uint64]charge // by handle

	noticeMu sync.Mutex
	notice   []byte
}

func (d *Driver) newProcess(pid int, host memory.Host) (*process, error) {
	space, err := d.store.NewSpace(host, len(d.Board.GPUs))
	if err != nil {
		return nil, err
	}
	d.lastPASID = d.lastPASID%0x7fff + 1
	p := &process{
		Driver: d, pid: pid, pasid: 0x8000 + d.lastPASID,
		host: host, space: space, events: event.NewTable(),
		vramUsed: map[uint32]uint64{}, charges: map[uint64]charge{},
	}
	p.engine = engine.Start(engine.Config{
		Target:  d.Board.Target,
		Tracers: d.tracers,
		Worked:  d.worked,
		Space:   space,
		Events:  p.events,
		Skip:    p.skipper(),
		Chaos:   d.Chaos,
		Report:  p.report,
		Abort:   p.abort,
	})
	return p, nil
}

func (p *process) close() {
	p.engine.Close()
	p.unlist()
	p.events.Close()
	p.space.Close()
	p.host.File.Close()
}

// report makes the shim print a line when an ioctl next returns. A runtime always makes an ioctl
// before it acts on a fault: it waits for the event, or stops the queue.
func (p *process) report(gpu int, err error) {
	const gap = " ... "
	line := fmt.Sprintf("wavetap: virtual GPU %d: %v\n", gpu, err)
	// A template's name can be of any length, and the cause comes after it.
	if keep := noticeBytes / 4; len(line) > 2*keep+len(gap) {
		line = line[:keep] + gap + line[len(line)-keep:]
	}
	p.noticeMu.Lock()
	defer p.noticeMu.Unlock()
	if len(p.notice)+len(line) <= noticeBytes {
		p.notice = append(p.notice, line...)
	}
}

// withNotice passes what was reported, if anything, to deliver. No other ioctl can return
// meanwhile, so no thread aborts the process before the lines are printed.
func (p *process) withNotice(deliver func(notice []byte) error) error {
	p.noticeMu.Lock()
	defer p.noticeMu.Unlock()
	notice := p.notice
	p.notice = nil
	return deliver(notice)
}

// abort ends a process that would otherwise wait for ever for a failed queue.
func (p *process) abort() {
	if !p.host.Alive() {
		return
	}
	_ = p.withNotice(func(notice []byte) error {
		const flags = os.O_WRONLY | os.O_APPEND | unix.O_NONBLOCK | unix.O_NOCTTY
		stderr, err := unix.Open(fmt.Sprintf("/proc/%d/fd/2", p.pid), flags, 0)
		if err != nil {
			return err
		}
		defer unix.Close(stderr)
		_, err = unix.Write(stderr, notice)
		return err
	})
	_ = unix.Kill(p.pid, unix.SIGABRT)
}
