// Package sampling turns samples of the host's threads into stacks with names, and reads each process's memory and
// CPU time. The probe samples the threads that are running; this package samples the threads that are waiting.
package sampling

import (
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/internal/binaries/cpython"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// Sampler holds what the samples of all processes share.
type Sampler struct {
	recording   *tracee.Recording
	files       hostFiles
	names       namer
	live        []*Process
	nextPoll    int64  // When the waiting threads are next sampled.
	descriptors uint64 // How many files the collector may have open.
}

// New returns the sampler of a recording.
func New(r *tracee.Recording) *Sampler {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return &Sampler{recording: r, files: hostFiles{}, names: namer{out: r.Out}, descriptors: limit.Cur}
}

// Process holds the state for sampling one process.
type Process struct {
	*tracee.Process
	sampler   *Sampler
	rings     []*ring.Reader
	modules   modules
	constants map[uint64]uint64 // Words of the process's memory that never change, by address.
	python    cpython.Reader
	waiters   []*waiter
	memory    *liveMemory // Nil until a waiting thread's stack is first read.
	nextUsage int64       // When the next row of usage is due.
}

// Follow sets the handlers of a process's records for sampling, and polls the process until its Finish.
func (s *Sampler) Follow(t *tracee.Process) *Process {
	p := &Process{Process: t, sampler: s, constants: map[uint64]uint64{}}
	tracee.On(t, wire.KindSampled, "", p.sampledThread)
	tracee.On(t, wire.KindModule, "", p.loadModule)
	tracee.On(t, wire.KindMirrors, "", p.addMirrors)
	tracee.On(t, wire.KindModuleEnd, "", p.unloadModule)
	s.live = append(s.live, p)
	return p
}

// Wait returns how long the collector may sleep and still be in time for the next Poll.
func (s *Sampler) Wait(longest time.Duration) time.Duration {
	if s.recording.Pass.Host.SamplePeriod == 0 {
		return longest
	}
	return min(longest, max(time.Duration(s.nextPoll-wire.Now()), 0)+time.Millisecond)
}

// Poll does what is due: it samples the waiting threads, reads usage, and names stacks. The collector calls it at
// least once in each interval.
func (s *Sampler) Poll(interval time.Duration) {
	s.live = slices.DeleteFunc(s.live, func(p *Process) bool { return p.Final })
	pass, start := &s.recording.Pass, wire.Now()
	// Waking the collector costs more than sampling, so up to the default rate the samples use its regular wake-ups.
	period := int64(pass.Host.SamplePeriod)
	period = max(period, min(3*period, int64(interval)))
	if period != 0 && start >= s.nextPoll {
		elapsed := time.Duration(start - s.recording.Began)
		nextPause, _ := pass.NextPause(elapsed)
		spent := cpuTimeOf(func() {
			for _, p := range s.live {
				p.sampleWaiters(nextPause > elapsed)
			}
		})
		// With many threads, the polls are spread out to take at most a tenth of a CPU and half of the collector's time.
		s.nextPoll = max(s.nextPoll+period, start+period/2, start+10*spent, start+2*(wire.Now()-start))
	}
	for _, p := range s.live {
		if pass.Host.Usage && !p.Replaced {
			p.sampleUsage(start)
		}
	}
	s.names.advance()
}

// Flush waits until every sample has its names, and writes the rows.
func (s *Sampler) Flush() {
	s.names.start()
	s.names.await()
}

func cpuTimeOf(work func()) int64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // It fails only for an unknown clock.
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return after.Nano() - before.Nano()
}

func (p *Process) addSample(row arrowout.Sample, s *stack) {
	if s.cut != "" {
		p.Lose(wire.KindSample, 1, s.cut)
	}
	if s.withoutPython {
		p.Lose(wire.KindSample, 1, withoutPython)
	}
	row.Process = p.ID
	p.Thread(uint32(row.TID))
	p.sampler.names.add(row, s)
}

// Finish closes the process's rings and files.
func (p *Process) Finish() {
	for _, r := range p.rings {
		if dropped := r.Close().Dropped[wire.KindSample]; dropped > 0 {
			p.Lose(wire.KindSample, dropped, "the collector fell behind; lower the rate of --sample, or leave it a CPU")
		}
	}
	if p.Outlived && len(p.rings) > 0 {
		p.Lose(wire.KindSample, 0, tracee.OutlivedReason)
	}
	for _, t := range p.waiters {
		t.close()
	}
	if p.memory != nil {
		p.memory.file.Close()
	}
}
