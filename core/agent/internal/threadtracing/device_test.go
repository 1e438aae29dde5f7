package threadtracing

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/testdata/hsatest"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/streaming"
	"wavetap/core/internal/protocol/order"
	"wavetap/core/internal/protocol/wire"
)

const threads, tagStart, tagStop = 4, 1, 2

// fakeDevice is a tracer in device mode, whose GPU executes packets as soon as the doorbell rings.
type fakeDevice struct {
	*hsatest.Fake
	*Tracer
	collecting, tracing atomic.Bool
	ran                 []uint64 // The packets' tags. The tracer's locks must protect it.
}

func newFakeDevice(t *testing.T, o *order.ThreadTrace) *fakeDevice {
	d, written, read := &fakeDevice{}, uintptr(0), uintptr(0)
	queue, queueAddress := hsatest.Outside[hsa.Queue]()
	ring, base := hsatest.Outside[[hsa.OwnQueueSize][8]uint64]()
	queue.Base, queue.Size = base, hsa.OwnQueueSize
	d.Fake = hsatest.New(t, map[string]func([]uintptr) uintptr{
		"hsa_queue_destroy":                 nil,
		"hsa_queue_create":                  func(a []uintptr) uintptr { *hsatest.Argument[uintptr](a[7]) = queueAddress; return hsa.Success },
		"hsa_queue_add_write_index_relaxed": func(a []uintptr) uintptr { written += a[1]; return written - a[1] },
		"hsa_signal_store_screlease": func(a []uintptr) uintptr {
			for ; read <= a[1]; read++ {
				packet := ring[read%hsa.OwnQueueSize]
				d.ran = append(d.ran, packet[1])
				d.tracing.Store(packet[1] == tagStart)
				hsatest.Complete(hsa.Signal(packet[7]), 0)
			}
			return 0
		},
	})
	d.Probe.Share = hsatest.Function(func([]uintptr) uintptr { return 1 })
	d.Probe.Collecting = hsatest.Function(func([]uintptr) uintptr { return map[bool]uintptr{true: 1}[d.collecting.Load()] })

	// This does what New and Prepare do, without aqlprofile.
	_, data := hsatest.Outside[[24]byte]()
	d.Tracer = &Tracer{
		probe: d.Probe, gpu: &aqlhost.GPU{Agent: d.Runtime.GPUs[0], HSA: d.Runtime}, library: &aqlprofile.Library{}, order: o,
		chooses:  func(d *wire.Dispatch) bool { return d.Kernel == 1 },
		packets:  &aqlprofile.Tracer{Start: aqlprofile.Packet{1: tagStart}, Stop: aqlprofile.Packet{1: tagStop}},
		readData: func() (bool, error) { d.onData(0, streaming.Buffer{Address: data, Size: 24}); return false, nil },
		slots:    streaming.Slots{Memory: make([]byte, 32<<10), Count: 1 << 10, Freed: new(atomic.Uint64)},
	}
	d.records, _ = d.Probe.NewRing(0)
	d.device = &deviceTrace{Tracer: d.Tracer, span: span{pending: map[uint64]bool{}}}
	if err := d.device.prepare(); err != nil {
		t.Fatal(err)
	}
	d.ready.Store(true)
	return d
}

// captures checks that starts and stops alternate, and that each capture has its chunk and its end. It returns their number.
func (d *fakeDevice) captures(t *testing.T) int {
	begun := hsatest.Records[wire.Capture](d.Fake, wire.KindCapture)
	chunks := hsatest.Records[wire.Chunk](d.Fake, wire.KindChunk)
	ended := hsatest.Records[wire.CaptureEnd](d.Fake, wire.KindCaptureEnd)
	if !slices.Equal(d.ran, slices.Repeat([]uint64{tagStart, tagStop}, len(begun))) || len(chunks) != len(begun) || len(ended) != len(begun) {
		t.Fatalf("%d captures, %d chunks and %d ends; the GPU ran %v", len(begun), len(chunks), len(ended), d.ran)
	}
	for i, c := range begun {
		if chunks[i].Capture != c.ID || chunks[i].Bytes != 24 || ended[i].ID != uint64(c.ID) || ended[i].Time < c.Time {
			t.Errorf("%+v has %+v and %+v", c, chunks[i], ended[i])
		}
	}
	return len(begun)
}

func TestEachResumeStartsOneCapture(t *testing.T) {
	const resumes = 20
	d := newFakeDevice(t, &order.ThreadTrace{Device: true})
	for i := range 2*resumes - 1 {
		d.collecting.Store(i%2 == 0)
		hsatest.Together(threads, func(int) {
			d.Update()
			if d.tracing.Load() != d.collecting.Load() {
				t.Error("Update returned before the trace had started or stopped")
			}
		})
	}
	hsatest.Together(threads, func(i int) { // Closing ends the last capture, and no Update starts another.
		if i == 0 {
			d.Close(false)
		}
		d.Update()
	})
	if got := d.captures(t); got != resumes {
		t.Errorf("%d captures, want %d", got, resumes)
	}
}

func TestASelectiveTraceCoversEachChosenDispatch(t *testing.T) {
	const each = 100
	d := newFakeDevice(t, &order.ThreadTrace{Device: true, Selective: true, Consecutive: 1})
	d.collecting.Store(true)
	hsatest.Together(threads, func(thread int) {
		for n := range each {
			one := wire.Dispatch{ID: uint64(1 + thread*each + n), Kernel: uint32(n % 2)}
			alone := d.Enqueued(&one, true)
			runtime.Gosched()
			if alone || one.Kernel == 1 && !d.tracing.Load() {
				t.Errorf("dispatch %d ran outside a trace of the device", one.ID)
			}
			d.Completed(one.ID)
		}
	})
	if got := d.captures(t); got == 0 || got > threads*each/2 {
		t.Errorf("%d captures of %d chosen dispatches", got, threads*each/2)
	}
}
