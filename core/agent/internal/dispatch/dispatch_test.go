package dispatch

import (
	"maps"
	"slices"
	"testing"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/testdata/hsatest"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/protocol/wire"
)

const streams = 4

// checkNoSignalIsLost takes as many signals from the pool as were ever made. No new one may be needed.
func (p *process) checkNoSignalIsLost(t *testing.T) {
	made, distinct := p.Created.Load(), map[hsa.Signal]bool{}
	for range made {
		distinct[p.Runtime.Signals.Take()] = true
	}
	if again := p.Runtime.Signals.Take(); distinct[again] || p.Created.Load() != made+1 || len(distinct) != int(made) {
		t.Errorf("of %d signals, %d were lost, or some were given back twice", made, p.Created.Load()-made-1)
	}
}

func TestEachDispatchFinishesOnceWithItsOwnTime(t *testing.T) {
	const each = 600
	p := newProcess(t)
	p.poll(t)
	var shortcuts [streams]map[uint64]int64
	hsatest.Together(streams, func(i int) {
		s, theirs := p.newStream(), hsatest.NewSignal(1)
		defer s.destroy()
		times, result := hsatest.Outside[hsa.Interval]()
		shortcuts[i] = map[uint64]int64{}
		for n := range each {
			duration := uint32(1 + i*each + n)
			if n%200 != 199 {
				if id := s.launch(duration, 0); id != 0 {
					shortcuts[i][id] = int64(duration)
				}
				continue
			}
			theirs.Store(1)
			s.launch(duration, theirs)
			done := theirs.Await(timeout)
			p.Call("hsa_amd_profiling_get_dispatch_time", hsatest.GPU, uintptr(theirs), result)
			if !done || times.End-times.Start != int64(duration) {
				t.Errorf("the program's signal says %v of a kernel of %d ns", *times, duration)
			}
		}
	})
	got, want := p.drain(t), map[uint64]int64{}
	for _, taken := range shortcuts {
		if len(taken) < wire.ShortcutSlots {
			t.Errorf("only %d dispatches of a queue took the shortcut", len(taken))
		}
		maps.Copy(want, taken)
	}
	for _, d := range hsatest.Records[wire.Dispatch](p.Fake, wire.KindDispatch) {
		want[d.ID] = int64(d.LDS)
	}
	if len(want) != streams*each || !maps.Equal(got, want) {
		t.Errorf("%d dispatches were recorded and %d finished, of %d; or their times were mixed up", len(want), len(got), streams*each)
	}
	p.checkNoSignalIsLost(t)
}

func TestALaunchAndItsSweepDoNotAllocate(t *testing.T) {
	p := newProcess(t)
	p.Discard = true
	s := p.newStream()
	defer s.destroy()
	allocations := testing.AllocsPerRun(100, func() {
		hsatest.Complete(hsa.Signal(s.rewrite(1, 0)[0][7]), 1)
		if finished, left := p.queues.Sweep(p.recording); finished != 1 || left != 0 {
			t.Fatalf("%d finished, and %d are left", finished, left)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// The tags of fakeCounters' packets.
const tagStart, tagRead, tagStop = 1 << 40, 2 << 40, 3 << 40

type fakeCounters struct {
	t        *testing.T
	p        *process
	reported []uint64 // The serialiser's lock must protect it.
}

var fakeReader = aqlprofile.Reader{Start: aqlprofile.Packet{1: tagStart}, Read: aqlprofile.Packet{1: tagRead}, Stop: aqlprofile.Packet{1: tagStop}}

func (*fakeCounters) Groups() uint64                    { return 1 }
func (*fakeCounters) Choose(*wire.Dispatch) uint64      { return 1 }
func (*fakeCounters) Packets(uint64) *aqlprofile.Reader { return &fakeReader }
func (*fakeCounters) Close()                            {}

func (c *fakeCounters) Report(_, dispatch uint64) {
	c.reported = append(c.reported, dispatch)
	finished := hsatest.Records[wire.Finish](c.p.Fake, wire.KindFinish)
	if c.p.running.Load() != 0 || slices.ContainsFunc(finished, func(f wire.Finish) bool { return f.ID == dispatch }) {
		c.t.Errorf("the counters of dispatch %d were read while a kernel ran, or after its end was recorded", dispatch)
	}
}

func newCountingProcess(t *testing.T) (*process, *fakeCounters, *Serialiser) {
	p := newProcess(t)
	counters, serialiser := &fakeCounters{t: t, p: p}, NewSerialiser(p.Probe, true)
	p.recording.GPUs = []Instruments{{Counters: counters, Serialiser: serialiser}}
	p.poll(t)
	return p, counters, serialiser
}

func TestCountedDispatchesRunOneAtATime(t *testing.T) {
	const each = 50
	p, counters, serialiser := newCountingProcess(t)
	hsatest.Together(streams, func(int) {
		s, want := p.newStream(), []uint64(nil)
		for n := range uint32(each) {
			s.launch(n+1, 0)
			want = append(want, tagStart, uint64(n+1), tagRead, tagStop)
		}
		s.destroy()
		if !slices.Equal(s.ran, want) {
			t.Errorf("a queue ran %x", s.ran)
		}
	})
	finished := slices.Sorted(maps.Keys(p.drain(t)))
	if !serialiser.Stop() || p.overlaps.Load() != 0 {
		t.Errorf("dispatches are left, or %d overlapped", p.overlaps.Load())
	}
	if len(finished) != streams*each || !slices.Equal(slices.Sorted(slices.Values(counters.reported)), finished) {
		t.Errorf("%d finished and %d were counted, of %d", len(finished), len(counters.reported), streams*each)
	}
	p.checkNoSignalIsLost(t)
}

func TestAQueueThatWaitsDoesNotHoldTheGPU(t *testing.T) {
	p, counters, serialiser := newCountingProcess(t)
	waiting, other, event := p.newStream(), p.newStream(), hsatest.NewSignal(1)
	waiting.packets <- [8]uint64{3, uint64(event)} // A barrier.
	waiting.launch(1, 0)
	other.launch(2, event)
	waiting.destroy()
	other.destroy()
	p.drain(t)
	serialiser.Stop()
	if !slices.Equal(counters.reported, []uint64{2, 1}) {
		t.Errorf("the dispatches were counted in the order %v", counters.reported)
	}
}

func TestStoppingLetsEverythingThrough(t *testing.T) {
	const each = 100
	p, _, serialiser := newCountingProcess(t)
	hsatest.Together(streams, func(i int) {
		s := p.newStream()
		defer s.destroy()
		for n := range each {
			s.launch(1, 0)
			if i == 0 && n == each/2 {
				serialiser.Stop()
			}
		}
	})
	if finished := len(p.drain(t)); finished != streams*each || !serialiser.Recycle() {
		t.Errorf("%d of %d dispatches finished, or the serialiser keeps signals", finished, streams*each)
	}
	p.checkNoSignalIsLost(t)
}
