package threadtracing

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/protocol/wire"
)

// A deviceTrace runs a tracer in device mode: through a queue of its own, whatever the program's queues do.
type deviceTrace struct {
	*Tracer
	enable *aqlprofile.Packet // It enables tracing on a queue. Each of the program's gets it once, as under rocprofiler-sdk.
	stream *stream            // Nil unless the trace is streamed.

	// control is held while the trace starts or stops, which may take as long as delivering its data.
	control         sync.Mutex
	running, closed bool
	span            span
	stopping        atomic.Bool
	streamed        chan error // The result of the goroutine that streams.

	commands sync.Mutex // Guards the rest. It is taken after control.
	queue    *commandQueue
	live     bool  // The start packet has been sent, and the stop packet has not.
	stopTime int64 // When the stop packet last ran.
	broken   error
}

func (d *deviceTrace) prepare() (err error) {
	d.queue, err = newCommandQueue(d.gpu)
	if err != nil {
		return err
	}
	d.enable = d.library.EnablePacket(d.gpu.Handle, d.gpu.Callbacks)
	if d.settings.Streamed {
		d.stream, err = newStream(d)
	}
	return err
}

// EnablePacket returns nil unless the tracer is in device mode, and ready.
func (t *Tracer) EnablePacket() *aqlprofile.Packet {
	if t.device == nil || !t.ready.Load() {
		return nil
	}
	return t.device.enable
}

// Update starts or stops a trace of the device, as the process's pauses and periods now ask.
func (t *Tracer) Update() {
	if t.device != nil {
		t.device.update(func() {})
	}
}

// Completed stops a selective trace of the device, if this was the last dispatch that it ran for.
func (t *Tracer) Completed(dispatch uint64) {
	if t.order.Selective {
		t.device.update(func() { delete(t.device.span.pending, dispatch) })
	}
}

// update makes a change under the lock, and then starts or stops the trace to match.
func (d *deviceTrace) update(change func()) {
	d.control.Lock()
	defer d.control.Unlock()
	change()
	collecting := hsa.Function(d.probe.Collecting).Bool()
	switch wanted := d.ready.Load() && !d.closed && collecting && (!d.order.Selective || d.span.open()); {
	case wanted && !d.running:
		d.startCapture()
	case d.running && !wanted:
		d.stopCapture()
	}
}

func (d *deviceTrace) startCapture() {
	d.Begin(0)
	d.running = true
	if d.stream == nil {
		_ = d.sendStart() // The stop will fail in the same way, and report it.
		return
	}
	d.stopping.Store(false)
	d.streamed = make(chan error, 1)
	err := d.stream.machine.Begin()
	go func() {
		if err == nil && !d.probe.Survive(func() { err = d.stream.machine.Run(d.stopping.Load) }) {
			err = errors.New("the agent failed")
		}
		if err != nil {
			_ = d.sendStop() // The first error says more.
		}
		d.streamed <- err
	}()
}

// stopCapture returns when all the data has been handed to the collector.
func (d *deviceTrace) stopCapture() {
	var err error
	d.running = false
	if d.stream != nil {
		d.stopping.Store(true)
		err = <-d.streamed
	} else {
		err = d.sendStop()
		if err == nil {
			err = d.collect()
		}
	}
	d.end(cmp.Or(d.stopTime, wire.Now()), err)
	if err != nil && !errors.Is(err, aqlprofile.ErrFault) {
		d.ready.Store(false)
	}
}

// send submits packets, and is called with commands held.
func (d *deviceTrace) send(packets ...*aqlprofile.Packet) error {
	if d.broken == nil {
		d.broken = d.queue.submit(packets...)
	}
	return d.broken
}

func (d *deviceTrace) sendStart() error {
	d.commands.Lock()
	defer d.commands.Unlock()
	defer d.markers.giveBack()
	d.live, d.stopTime = true, 0
	return d.send(append([]*aqlprofile.Packet{&d.packets.Start}, d.markers.borrow(0, math.MaxInt)...)...)
}

func (d *deviceTrace) sendStop() error {
	d.commands.Lock()
	defer d.commands.Unlock()
	if !d.live {
		return d.broken
	}
	err := d.send(&d.packets.Stop)
	d.live, d.stopTime = false, wire.Now()
	return err
}

// mark writes a load or unload into the trace, if one is running.
func (d *deviceTrace) mark(load aqlprofile.Load) {
	d.commands.Lock()
	defer d.commands.Unlock()
	if !d.live {
		return
	}
	marker, err := d.library.NewMarker(d.gpu.Handle, load, d.gpu.Callbacks)
	if err != nil {
		d.probe.Note(0, err.Error())
	} else if err := d.send(&marker.Packet); err == nil { // After a failure the GPU may still read the marker.
		marker.Close()
	}
}

// close stops the trace for good.
func (d *deviceTrace) close() {
	d.update(func() { d.closed = true })
	if !d.ready.Load() {
		return
	}
	if d.stream != nil {
		d.stream.close()
	}
	d.queue.close()
}

// A span is a run of dispatches that a selective capture of the device is to cover.
type span struct {
	pending   map[uint64]bool // Those of them that have not finished.
	followers uint64          // How many more dispatches it takes in, chosen or not.
	growing   bool            // The next dispatch may belong to it.
}

func (c *span) open() bool { return c.growing || len(c.pending) > 0 }

// add takes the next dispatch. A chosen dispatch is covered together with the consecutive-1 dispatches after it.
func (c *span) add(dispatch uint64, chosen bool, consecutive uint64) {
	if chosen {
		c.followers = max(1, consecutive)
	}
	c.growing = c.followers > 0
	if !c.growing {
		return
	}
	c.pending[dispatch] = true
	c.followers--
	c.growing = consecutive == 0 || c.followers > 0
}

const commandTimeout = 30 * time.Second

// A commandQueue runs aqlprofile's packets. Only one goroutine may use it at a time.
type commandQueue struct {
	rt    *hsa.Runtime
	queue *hsa.OwnQueue
	done  hsa.Signal
	batch [hsa.OwnQueueSize / 2]hsa.Packet // All earlier packets are done, so the queue has room for these.
}

func newCommandQueue(gpu *aqlhost.GPU) (*commandQueue, error) {
	q := &commandQueue{rt: gpu.HSA, done: gpu.HSA.Signals.Take(), queue: gpu.HSA.NewOwnQueue(gpu.Agent)}
	if q.done == 0 || q.queue == nil {
		return nil, errors.New("the HSA runtime had no queue left for the thread trace; use dispatch mode")
	}
	return q, nil
}

// submit returns when the GPU has executed the packets. After an error, the queue must not be used again.
func (q *commandQueue) submit(packets ...*aqlprofile.Packet) error {
	for len(packets) > 0 {
		batch := q.batch[:min(len(packets), len(q.batch))]
		for i := range batch {
			batch[i] = hsa.VendorPacket(packets[i])
		}
		packets, batch[len(batch)-1].Completion = packets[len(batch):], q.done
		q.done.Store(1)
		q.queue.Submit(batch...)
		if !q.done.Await(commandTimeout) {
			return errors.New("the GPU did not answer the thread trace's commands")
		}
	}
	return nil
}

func (q *commandQueue) close() {
	q.queue.Close()
	q.rt.Signals.Give(q.done)
}
