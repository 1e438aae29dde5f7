// Package threadtracing captures a GPU's thread traces, of single dispatches or of the whole device, and hands
// their chunks to the collector.
package threadtracing

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/streaming"
	"wavetap/core/internal/protocol/order"
	"wavetap/core/internal/protocol/wire"
)

// captureCount outlasts the runtime, so that ids stay unique when HSA is started again.
var captureCount atomic.Uint32

// Tracer is the dispatch.Tracer of one GPU.
type Tracer struct {
	probe    *probeapi.Probe
	gpu      *aqlhost.GPU
	library  *aqlprofile.Library
	order    *order.ThreadTrace
	settings aqlprofile.TraceSettings
	chooses  func(*wire.Dispatch) bool
	stopped  *atomic.Bool
	markers  loadMarkers
	device   *deviceTrace // Nil in dispatch mode.

	preparing sync.Once
	ready     atomic.Bool // It has its buffers, and nothing has failed.

	// These belong to the goroutine that runs the capture.
	packets  *aqlprofile.Tracer
	readData func() (full bool, _ error) // The packets' Collect, which calls onData.
	slots    streaming.Slots
	records  probeapi.Ring // A ring of its own: with few slots it never fills, so a running trace never waits for it.
	waits    int
	chunk    probeapi.Emitter[wire.Chunk]
	surveyed []streaming.Buffer // Each engine's buffer, as the last survey found it.
	fullSize int                // The size of the fullest buffer if one overflowed, and otherwise MaxInt.
	failure  error
}

// New returns a Tracer that has no buffers yet; or nil if the GPU is not to be traced, or cannot be, which it notes.
// stopped is set as soon as the recording's instruments begin to close.
func New(probe *probeapi.Probe, gpu *aqlhost.GPU, library aqlhost.Library, o *order.ThreadTrace,
	chooses func(*wire.Dispatch) bool, stopped *atomic.Bool) *Tracer {
	settings, wanted := o.GPUs[gpu.Node]
	if !wanted {
		return nil
	} else if library.Err == nil {
		library.Err = library.Supports(settings)
	}
	if library.Err != nil {
		probe.Note(1<<wire.KindChunk, library.Err.Error())
		return nil
	}
	t := &Tracer{probe: probe, gpu: gpu, library: library.Library, order: o, settings: settings, chooses: chooses, stopped: stopped}
	gpu.OnTrace = t.onData
	if o.Device {
		t.device = &deviceTrace{Tracer: t, span: span{pending: map[uint64]bool{}}}
	}
	return t
}

// Prepare allocates the buffers when it is first called. In device mode it may start the trace.
func (t *Tracer) Prepare() {
	t.preparing.Do(func() {
		if t.stopped.Load() {
			return
		}
		err := t.allocate()
		if err == nil && t.device != nil {
			err = t.device.prepare()
		}
		t.ready.Store(err == nil)
		if err != nil {
			t.probe.Note(1<<wire.KindChunk, err.Error())
		}
	})
	t.Update()
}

func (t *Tracer) allocate() error {
	if err := t.makePackets(); err != nil {
		return err
	}
	const page, recordBytes = 4096, 64 << 10
	size := (t.settings.BufferBytes + 2*page - 1) &^ (page - 1)
	if !t.settings.Streamed {
		size = min(size, 256<<20+page) // A larger buffer is delivered in pieces. The page is for its header.
	}
	size *= uint64(t.order.Slots)
	header := hsa.Function(t.probe.Share).Call(wire.RoleSlots+uintptr(t.gpu.ID), uintptr(size))
	// The ring comes second, so the collector has the slots by the time that it reads of them.
	records, made := t.probe.NewRing(recordBytes)
	if header == 0 || !made {
		return errors.New("the process could not make the thread trace's slots; try a smaller --att-buffer-size")
	}
	t.records, t.slots = records, streaming.Slots{
		Memory: unsafe.Slice(hsa.At[byte](header+wire.RingHeaderBytes), size), Count: t.order.Slots,
		Freed: hsa.At[atomic.Uint64](header + unsafe.Offsetof(wire.Ring{}.Tail)), Wait: t.waitForCollector,
	}
	return nil
}

func (t *Tracer) makePackets() (err error) {
	t.packets, err = t.library.NewTracer(t.gpu.Handle, t.settings, t.gpu.Callbacks)
	t.readData = t.packets.Collect
	return err
}

func (t *Tracer) waitForCollector() (lives bool) {
	const waitsBetweenChecks = 1000
	hsa.Sleep(100 * time.Microsecond)
	t.waits++
	return t.waits%waitsBetweenChecks != 0 || hsa.Function(t.probe.Alive).Bool()
}

// Begin tells the collector of a new capture: of one dispatch, or with 0 of the device.
func (t *Tracer) Begin(dispatch uint64) {
	t.chunk.Record.Capture, t.failure = captureCount.Add(1), nil
	probeapi.Send(t.records, wire.KindCapture, wire.Capture{ID: t.chunk.Record.Capture, Agent: t.gpu.ID, Dispatch: dispatch, Time: wire.Now()}, "")
}

// End delivers the capture of a dispatch whose stop packet has run.
func (t *Tracer) End() {
	stopTime := wire.Now()
	t.end(stopTime, t.collect())
	t.markers.giveBack()
}

// end closes the capture, which stopped at that time.
func (t *Tracer) end(stopped int64, failure error) {
	reason := ""
	if failure != nil {
		reason = failure.Error()
	}
	probeapi.Send(t.records, wire.KindCaptureEnd, wire.CaptureEnd{ID: uint64(t.chunk.Record.Capture), Time: stopped}, reason)
}

// deliver hands the next slot to the collector.
func (t *Tracer) deliver(engine, size int, flags streaming.Flags) {
	r := &t.chunk.Record
	r.Engine, r.Flags, r.Offset, r.Bytes = uint32(engine), uint64(flags), uint64(t.slots.Fill()), uint64(size)
	t.chunk.Emit(t.records, wire.KindChunk)
}

// survey finds out what is in each engine's buffer after a stop, and copies none of it.
func (t *Tracer) survey() (full bool, _ error) {
	t.surveyed, t.gpu.Surveying = t.surveyed[:0], true
	defer func() { t.gpu.Surveying = false }()
	return t.readData()
}

// collect delivers a trace that is not streamed, after its stop. The library says that some engine overflowed only
// once it has given all their data, and does not say which. So it is asked twice, and the fullest engines are flagged.
func (t *Tracer) collect() error {
	t.fullSize = math.MaxInt
	if full, _ := t.survey(); full && len(t.surveyed) > 0 {
		t.fullSize = slices.MaxFunc(t.surveyed, func(a, b streaming.Buffer) int { return a.Size - b.Size }).Size
	}
	_, err := t.readData()
	return errors.Join(err, t.failure)
}

// onData is aqlprofile_att_data_callback_t. Unless the trace is streamed, the data is a copy on the host.
func (t *Tracer) onData(engine int, data streaming.Buffer) {
	if t.gpu.Surveying {
		t.surveyed = append(t.surveyed, data)
		return
	}
	for rest, flags := unsafe.Slice(hsa.At[byte](data.Address), data.Size), streaming.Flags(0); flags == 0 && t.failure == nil; {
		slot, err := t.slots.Next()
		if err != nil {
			t.failure = err
			return
		}
		size := copy(slot, rest)
		rest = rest[size:]
		if len(rest) == 0 && data.Size+data.Size/64 >= t.fullSize {
			flags = streaming.End | streaming.GPUFull
		} else if len(rest) == 0 {
			flags = streaming.End
		}
		t.deliver(engine, size, flags)
	}
}

// Enqueued reports whether a dispatch is to be captured in dispatch mode. In device mode it may start the trace.
func (t *Tracer) Enqueued(d *wire.Dispatch, serialisable bool) (capture bool) {
	if t.order.Selective {
		t.device.update(func() { t.device.span.add(d.ID, t.chooses(d), t.order.Consecutive) })
	}
	return t.device == nil && serialisable && t.ready.Load() && t.chooses(d)
}

// Packets returns the packets that start and stop the capture of a dispatch, and the markers of its code objects.
func (t *Tracer) Packets(kernelObject uint64) (*aqlprofile.Tracer, []*aqlprofile.Packet) {
	return t.packets, t.markers.borrow(kernelObject, wire.DispatchMarkers)
}

// Close ends the capture of the device, if one runs. If the GPU is idle, it frees the buffers too.
func (t *Tracer) Close(idle bool) {
	t.preparing.Do(func() {}) // This waits for a Prepare that is under way.
	if t.device != nil {
		t.device.close()
	}
	prepared := t.ready.Swap(false)
	if prepared && idle {
		t.packets.Close()
	}
	if idle {
		t.markers.retire(func(marked) bool { return true })
	}
}
