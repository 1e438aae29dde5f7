// Package driver stands in for Linux's amdgpu driver: KFD, and what compute programs
// ask of the render nodes. It serves the processes in which the shim has opened those.
package driver

import (
	"errors"
	"net"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/vgpu/internal/board"
	"wavetap/vgpu/internal/memory"
	"wavetap/vgpu/internal/sqtt"
)

// reapInterval is how soon the end of a process is noticed. Its sockets cannot show that: it may
// have closed them, and its children may keep them open.
const reapInterval = 50 * time.Millisecond

// Config describes the GPUs of a Driver. Skip and Chaos are those of vgpu.Config.
type Config struct {
	Board *board.Board
	Skip  *regexp.Regexp
	Chaos *uint64
}

// Driver is the state that all processes share.
type Driver struct {
	Config
	listener *net.UnixListener
	skipped  *os.File
	queueLog *os.File
	store    *memory.Store
	system   *memory.Heap
	vram     []*memory.Heap
	tracers  []*sqtt.Tracer
	worked   []atomic.Bool // by GPU: whether it has run a kernel since its sensors were last updated

	mu        sync.Mutex
	processes map[int]*process // by pid; nil once closed
	lastPASID int
}

// Start fills the current directory with the driver's files, and begins to serve.
func Start(c Config) (*Driver, error) {
	d := &Driver{
		Config:    c,
		system:    &memory.Heap{Size: board.HostMemory()},
		processes: map[int]*process{},
		worked:    make([]atomic.Bool, len(c.Board.GPUs)),
	}
	err := c.Board.WriteFiles(".")
	if err != nil {
		return nil, err
	}
	for _, gpu := range c.Board.GPUs {
		used := gauge(gpu.VRAMUsedFile())
		used.show(0)
		d.vram = append(d.vram, &memory.Heap{Size: board.VRAMBytes, Changed: used.show})
	}
	if d.store, err = memory.NewStore(); err != nil {
		return nil, err
	}
	if d.skipped, err = createReport("skipped"); err != nil {
		return nil, err
	}
	if d.queueLog, err = createReport("queues"); err != nil {
		return nil, err
	}
	if d.tracers, err = newTracers(c); err != nil {
		return nil, err
	}
	if d.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: "socket"}); err != nil {
		return nil, err
	}
	d.serveSensors()
	go d.accept()
	go func() {
		for range time.Tick(reapInterval) {
			d.mu.Lock()
			d.reap()
			d.mu.Unlock()
			d.store.Sweep()
		}
	}()
	return d, nil
}

func (d *Driver) accept() {
	for {
		link, err := d.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, until a process ends
			time.Sleep(reapInterval)
		default:
			go d.serve(link)
		}
	}
}

// reap frees what belonged to processes that have exited or called exec.
func (d *Driver) reap() {
	for pid, p := range d.processes {
		if !p.host.Alive() {
			delete(d.processes, pid)
			p.close()
		}
	}
}

// open returns the state of a process, which lasts as long as the process's address space, however
// often it opens the driver. open keeps host, or else closes it.
func (d *Driver) open(pid int, host memory.Host) (p *process, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reap()
	p = d.processes[pid]
	switch {
	case d.processes == nil:
		err = unix.EPIPE
	case pid == 0: // the process is outside our PID namespace
		err = unix.ESRCH
	case p == nil:
		if p, err = d.newProcess(pid, host); err == nil {
			d.processes[pid] = p
			return p, nil
		}
	}
	host.File.Close()
	return p, err
}

func (d *Driver) process(pid int) *process {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.processes[pid]
}

// CloseIfUnused stops serving if no process is left, and reports whether it did.
func (d *Driver) CloseIfUnused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reap()
	if len(d.processes) > 0 {
		return false
	}
	d.processes = nil
	d.listener.Close()
	return true
}
