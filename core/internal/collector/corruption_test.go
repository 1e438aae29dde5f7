package collector

import (
	"encoding/binary"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/threadtrace"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record returns a record as it lies in a ring.
func record[T any](kind wire.Kind, value T, text string) []byte {
	data := append(slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(&value)), reflect.TypeFor[T]().Size())), text...)
	binary.LittleEndian.PutUint16(data, uint16(kind))
	binary.LittleEndian.PutUint32(data[4:], uint32(len(data)))
	return append(data, make([]byte, -len(data)&7)...)
}

// filled returns a ring that holds the records. header gives the bytes of the ring's header from its counts of losses
// on.
func filled(t testing.TB, header, records []byte) *ring.Reader {
	memory, err := unix.Mmap(-1, 0, wire.RingHeaderBytes+len(records)+8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	check(t, err)
	binary.LittleEndian.PutUint64(memory, uint64(len(records)))
	copy(memory[unsafe.Offsetof(wire.Ring{}.Dropped):wire.RingHeaderBytes], header)
	copy(memory[wire.RingHeaderBytes:], records)
	return ring.NewReader(memory)
}

type rings struct{ header, definitions, events, steps, samples []byte }

// corruptRings returns intact rings with every kind of record, followed by copies that are corrupted at each multiple
// of stride.
func corruptRings(stride int) []rings {
	origin := wire.Origin{TID: 1, Flags: wire.FlagStream, Correlation: 1, Stream: 8, Range: 1}
	definitions := slices.Concat(
		record(wire.KindProcess, wire.Process{PID: 1, Time: 1}, "app\x00"),
		record(wire.KindAgent, wire.Agent{}, "gfx90a\x00GPU"),
		record(wire.KindHostFunction, wire.HostFunction{Address: 8}, "_Z1kv"),
		record(wire.KindCodeObject, wire.CodeObject{ID: 1}, "memory://1"),
		record(wire.KindSymbol, wire.Symbol{ID: 1, CodeObject: 1}, "_Z1kv.kd"),
		record(wire.KindCodeBytes, wire.CodeBytes{ID: 1, Total: 4}, "\x7fELF"),
		record(wire.KindStream, wire.Stream{Handle: 8}, ""),
		record(wire.KindLabel, wire.Label{ID: wire.FirstFunction}, "f"),
		record(wire.KindLeftOut, wire.LeftOut{}, ""),
		record(wire.KindThreadStart, wire.ThreadStart{TID: 2, Index: 1}, ""),
		record(wire.KindThreadName, wire.ThreadName{TID: 2}, "worker"),
		record(wire.KindModule, wire.Module{Extent: wire.Extent{End: 1 << 16}, Image: wire.Extent{End: 64}}, wire.VDSO),
		record(wire.KindMirrors, wire.Mirrors{}, string(make([]byte, unsafe.Sizeof(wire.Mirror{})))),
		record(wire.KindSampled, wire.Sampled{TID: 1}, ""),
		record(wire.KindMarker, wire.Marker{Head: wire.Head{Flags: wire.FlagPushed}, TID: 1, ID: 1}, "step"),
		record(wire.KindCall, wire.Call{TID: 1, Function: 40, Correlation: 1, End: 2}, string(make([]byte, 96))),
		record(wire.KindLine, wire.Line{ID: 1}, "train.py"),
		record(wire.KindNote, wire.Note{Lost: 1}, "lost"),
	)
	events := slices.Concat(
		record(wire.KindDispatch, wire.Dispatch{Origin: origin, ID: 1, Kernel: 1, Group: 1}, ""),
		record(wire.KindCounters, wire.Counters{ID: 1}, "12345678"),
		record(wire.KindFinish, wire.Finish{ID: 1, Start: 1, End: 2}, ""),
		record(wire.KindCopy, wire.Copy{Origin: origin, ID: 1}, ""),
		record(wire.KindCopyRequest, wire.CopyRequest{Origin: origin, From: wire.OnHost, To: wire.OnDevice}, ""),
		record(wire.KindAllocation, wire.Allocation{Origin: origin}, ""),
		record(wire.KindScratch, wire.Scratch{Origin: origin}, ""),
		record(wire.KindCapture, wire.Capture{ID: 1}, ""),
		record(wire.KindChunk, wire.Chunk{Capture: 1, Flags: 3, Bytes: 8}, ""),
		record(wire.KindCaptureEnd, wire.CaptureEnd{ID: 1}, ""),
		record(wire.KindMarkerEnd, wire.MarkerEnd{Head: wire.Head{Flags: wire.FlagPushed | wire.FlagLaunched}, ID: 1}, ""),
		record(wire.KindUnload, wire.Unload{ID: 1}, ""),
		record(wire.KindModuleEnd, wire.ModuleEnd{Time: 9}, ""),
		record(wire.KindExit, wire.Exit{Time: 9}, ""),
	)
	steps := slices.Concat(
		record(wire.KindThreadStart, wire.ThreadStart{TID: 1}, ""),
		record(wire.KindStep, wire.Step{Function: wire.RegionProgram}, ""),
		record(wire.KindStep, wire.Step{Function: wire.FirstFunction, Depth: 1}, string(make([]byte, 16))),
		record(wire.KindSpawn, wire.Spawn{Index: 1}, ""),
	)
	sample := wire.Sample{TID: 1, Stack: wire.Extent{End: 256}}
	sample.Registers[wire.SampleRegisters-1] = 0x900
	samples := record(wire.KindSample, sample, string(make([]byte, 8+wire.StackBlockBytes)))
	header := slices.Repeat([]byte{1, 0, 0, 0, 0, 0, 0, 0}, 200)
	all := []rings{{header, definitions, events, steps, samples}}
	for at := 0; at < len(definitions); at += stride {
		corrupt := func(data []byte) []byte {
			data = slices.Clone(data)
			copy(data[at%len(data):], "\xff\xff\xff\xff")
			return data
		}
		all = append(all, rings{corrupt(header), corrupt(definitions), corrupt(events), corrupt(steps), corrupt(samples)})
	}
	return all
}

const noProcess = 1 << 30

// collect has a new collector read the rings.
func collect(t *testing.T, out *arrowout.Writer, r rings) (*Collector, *process) {
	c, err := New(2, "", out)
	check(t, err)
	_, err = c.Listen(Pass{
		ThreadTrace: &threadtrace.Plan{}, Host: Host{HostSettings: wire.HostSettings{SamplePeriod: 1}},
		NextPause: func(time.Duration) (_, _ time.Duration) { return math.MaxInt64, math.MaxInt64 },
	})
	check(t, err)
	defer c.Close()
	p := c.newProcess(1, noProcess)
	for role, records := range map[uint64][]byte{
		wire.RoleDefinitions: r.definitions, wire.RoleEvents: r.events, wire.RoleHost: r.steps,
		wire.RoleSamples: r.samples, wire.RoleSlots: r.samples,
	} {
		p.attach(ring.Offer{Reader: filled(t, r.header, records), Role: role})
	}
	c.drain()
	c.sampler.Poll(pollInterval)
	return c, p
}

func TestCorruptRingsStillGiveATraceThatReadsBack(t *testing.T) {
	for i, r := range corruptRings(68) {
		path := filepath.Join(t.TempDir(), "t.wavetap")
		out, err := arrowout.Create(path, false)
		check(t, err)
		c, p := collect(t, out, r)
		c.commit()
		c.finishProcess(p, true)
		c.sampler.Flush()
		c.commit()
		check(t, out.Close())

		trace, err := arrowout.Open(path)
		check(t, err)
		if damage, err := trace.Damage(t.Context()); err != nil || damage != nil {
			t.Fatal(damage, err)
		}
		if err := trace.Check(t.Context()); !errors.Is(err, arrowout.ErrInvariant) {
			check(t, err)
		}
		for _, name := range []string{"api", "kernels", "chunks", "host_calls", "samples", "code_objects"} {
			if table, _ := arrowout.TableNamed(name); i == 0 && !trace.Has(table) {
				t.Errorf("the rings that are intact gave no %s", name)
			}
		}
	}
}

// FuzzRings fills each kind of ring with anything. The collector must not crash or hang.
func FuzzRings(f *testing.F) {
	for _, r := range corruptRings(20) {
		f.Add(r.header, r.definitions, r.events, r.steps, r.samples)
	}
	f.Fuzz(func(t *testing.T, header, definitions, events, steps, samples []byte) {
		out := new(arrowout.Writer)
		out.MarkEmulated() // The writer has no journal, so this fails. A failed writer spends no time on files.
		c, p := collect(t, out, rings{header, definitions, events, steps, samples})
		p.WriteUnfinished(p.writeParts)
		c.finishProcess(p, true)
		c.sampler.Flush()
	})
}
