package record

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/collector"
	"wavetap/core/internal/protocol/wire"
)

// The defaults and limits of Host.
const (
	DefaultThreads  = 4096
	DefaultSampleHz = 300
	MinSampleHz     = 0.01
	MaxSampleHz     = 10000
)

// Host says how to profile the host. A program with probes in it is profiled even if this is zero.
type Host struct {
	On          bool // Time every thread, though the program has no probes and is not sampled.
	Threads     int  // How many threads of a process are profiled, as they are created; 0 for the default.
	SampleHz    float64
	SampleDelay time.Duration // The time from a process's start to its first sample.
	Usage       bool          // Record each process's memory and CPU time.
	Memory      bool          // Measure memory around each probed call.
	TreeOnly    bool          // Leave host_calls empty.
	Patches     []PatchPlan
}

// PatchPlan puts probes into a module in every process that starts with it.
type PatchPlan struct {
	Module string // The module's path.
	Plan   []byte // A wire.Plan and what follows it.
}

func (h Host) validate() error {
	switch {
	case h.Threads < 0 || h.Threads > math.MaxInt32:
		return fmt.Errorf("%d cannot be the limit on profiled threads; give a number from 1 to %d", h.Threads, math.MaxInt32)
	case h.SampleHz != 0 && !(h.SampleHz >= MinSampleHz && h.SampleHz <= MaxSampleHz):
		return fmt.Errorf("cannot sample at %g Hz; give a rate from %g to %d", h.SampleHz, MinSampleHz, MaxSampleHz)
	case h.SampleDelay < 0:
		return fmt.Errorf("sampling cannot begin after %v; give a delay from 0 up", h.SampleDelay)
	}
	return nil
}

func (h Host) on() bool { return h.On || h.SampleHz > 0 || len(h.Patches) > 0 }

func (h Host) pass() collector.Host {
	s := wire.HostSettings{Threads: DefaultThreads, SampleDelay: uint64(h.SampleDelay)}
	if h.Threads > 0 {
		s.Threads = uint64(h.Threads)
	}
	if h.Memory {
		s.Memory = 1
	}
	if h.SampleHz > 0 {
		s.SamplePeriod = uint64(math.Round(float64(time.Second) / h.SampleHz))
	}
	if h.SampleHz > 0 && timersInterrupt() {
		s.WaitingOnly = 1
	}
	return collector.Host{HostSettings: s, Usage: h.Usage, TreeOnly: h.TreeOnly}
}

// offerPatches puts the plans where probes can read them until the files are closed. They are in memory,
// so that nothing is left if this process is killed.
func (h Host) offerPatches() (patched []wire.PatchedModule, files []*os.File, _ error) {
	for _, p := range h.Patches {
		var module unix.Stat_t
		fd, err := unix.MemfdCreate("wavetap-plan", unix.MFD_CLOEXEC)
		if err == nil {
			files = append(files, os.NewFile(uintptr(fd), p.Module))
			_, err = files[len(files)-1].Write(p.Plan)
		}
		if err = errors.Join(err, unix.Stat(p.Module, &module)); err != nil {
			return nil, files, fmt.Errorf("cannot prepare the probes of %s: %w; write an instrumented file with -o", p.Module, err)
		}
		patched = append(patched, wire.PatchedModule{
			Device: module.Dev, Inode: module.Ino, Modified: module.Mtim.Nano(), PID: uint32(os.Getpid()), Descriptor: uint32(fd),
		})
	}
	return patched, files, nil
}
