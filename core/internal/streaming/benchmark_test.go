package streaming

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
)

// fullGPU has a full buffer whenever a slot is free for it, so the run goes as fast as it can without a gap.
type fullGPU struct {
	buffer []byte
	slots  *Slots
	swaps  uint64
}

func (g *fullGPU) Start() (uint64, error)      { return 0, nil }
func (g *fullGPU) Swap(uint64) error           { g.swaps++; return nil }
func (g *fullGPU) Stop() error                 { return nil }
func (g *fullGPU) Rest() (Buffer, bool, error) { return Buffer{}, false, nil }
func (g *fullGPU) Idle()                       { g.slots.Wait() }

func (g *fullGPU) Query() (Status, error) {
	return Status{Due: !g.slots.Full(), Swap: g.swaps, Full: Buffer{Size: len(g.buffer)}}, nil
}

func (g *fullGPU) Copy(to []byte, _ Buffer) error {
	copy(to, g.buffer)
	return nil
}

// nap waits as the agent does.
func nap() bool {
	_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	return true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkBufferToFile takes buffers through the machine, three shared slots and a consumer into a trace.
// "x-plain" is its speed against copying the same buffers and writing them to a file.
func BenchmarkBufferToFile(b *testing.B) {
	for _, size := range []int{4 << 20, 64 << 20} {
		b.Run(fmt.Sprint(size>>20, "MiB"), func(b *testing.B) {
			b.StopTimer()
			b.SetBytes(int64(size))
			b.ReportAllocs()
			buffer := make([]byte, size)
			_, _ = rand.Read(buffer)
			memory := must(unix.Mmap(-1, 0, 3*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON|unix.MAP_POPULATE))
			defer func() { _ = unix.Munmap(memory) }()
			plain := copyAndWrite(b, buffer, memory[:size])
			streamToTrace(b, buffer, memory)
			b.ReportMetric(float64(plain)/float64(b.Elapsed()), "x-plain")
		})
	}
}

func copyAndWrite(b *testing.B, buffer, slot []byte) time.Duration {
	file := must(os.Create(filepath.Join(b.TempDir(), "plain")))
	defer os.Remove(file.Name())
	defer file.Close()
	start := time.Now()
	for range b.N {
		copy(slot, buffer)
		must(file.Write(slot))
	}
	return time.Since(start)
}

func streamToTrace(b *testing.B, buffer, memory []byte) {
	out := must(arrowout.Create(filepath.Join(b.TempDir(), "t.wavetap"), false))
	defer func() { _ = out.Discard() }()
	out.AddChunk(arrowout.Chunk{}) // It opens the file.
	slots := &Slots{Memory: memory, Count: 3, Freed: new(atomic.Uint64), Wait: nap}
	filled, done := make(chan []byte, slots.Count), make(chan struct{})
	go func() {
		defer close(done)
		for data := range filled {
			out.AddChunk(arrowout.Chunk{Sequence: int64(slots.Freed.Load()) + 1, Bytes: int64(len(data)), Data: data})
			slots.Freed.Add(1)
		}
	}()
	g := &fullGPU{buffer: buffer, slots: slots}
	m := Machine{g, slots, func(size int, _ Flags) { filled <- memory[slots.Fill():][:size] }}
	b.StartTimer()
	err := m.Run(func() bool { return g.swaps >= uint64(b.N)-1 && !slots.Full() })
	close(filled)
	<-done
	if b.StopTimer(); err != nil || g.swaps < uint64(b.N) {
		b.Fatalf("%d of %d buffers: %v", g.swaps, b.N, err)
	}
}
