package engine

import (
	"fmt"
	"time"

	"wavetap/vgpu/internal/board"
	"wavetap/vgpu/internal/perf"
	"wavetap/vgpu/internal/shader"
	"wavetap/vgpu/internal/sqtt"
	"wavetap/vgpu/internal/symbol"
)

// sliceInstructions is how many wave instructions a kernel runs in one time slice.
const sliceInstructions = 4096

// longestSkip bounds a skipped kernel's time, so that huge grids do not stall the program.
const longestSkip = time.Second

// longestDelay is how long Chaos may hold a kernel back while others pass it.
const longestDelay = 200 * time.Microsecond

// dispatch is a kernel under way.
type dispatch struct {
	*shader.Packet
	queue     *aqlQueue
	body      *shader.Kernel // nil if it is skipped
	meter     *perf.Meter    // nil until it first runs with the counters started
	notBefore time.Time
}

func (q *aqlQueue) dispatch(t *task, shared *amdQueue, scratch shader.Scratch) (*dispatch, error) {
	d := &dispatch{Packet: as[shader.Packet](&t.packet), queue: q}
	if d.isSkipped() {
		d.notBefore = time.Now().Add(modelledTime(d.Packet, q.Target))
		if q.monitor.Counting() {
			q.monitor.Lock()
			defer q.monitor.Unlock()
			q.monitor.Skip(d.shape())
		}
		return d, nil
	}
	if q.random != nil {
		d.notBefore = time.Now().Add(time.Duration(q.random.Int64N(int64(longestDelay))))
	}
	var err error
	d.body, err = shader.Start(shader.Launch{
		Target:         &q.Target,
		Packet:         *d.Packet,
		PacketAddress:  q.slotAddress(q.next),
		QueueAddress:   q.ReadPointer - uint64(shared.readIndexOffset),
		DispatchID:     q.next,
		Scratch:        scratch,
		CountedInTrace: q.countEnabled,
		Clock:          q.gpu.Clock.Now,
		Interrupt:      q.Events.Interrupt,
	}, q.view)
	return d, d.named(err)
}

// run gives the kernel one time slice.
func (d *dispatch) run() (ran, done bool, err error) {
	if worked := d.queue.Worked; worked != nil && !worked[d.queue.gpu.Index].Load() {
		worked[d.queue.gpu.Index].Store(true)
	}
	if time.Now().Before(d.notBefore) {
		return false, false, nil
	}
	if d.body == nil {
		return false, true, nil
	}
	budget := sliceInstructions
	if d.queue.random != nil {
		budget = 1 + d.queue.random.IntN(sliceInstructions)
	}
	monitor := d.queue.monitor
	var meter *perf.Meter
	var tracer *sqtt.Tracer
	if monitor.Counting() || d.queue.tracer.Tracing() {
		monitor.Lock()
		defer monitor.Unlock()
		tracer = d.queue.tracer
		if tracer.AwaitsSwap() {
			return false, false, nil
		}
		if monitor.Counting() {
			if d.meter == nil {
				d.meter = monitor.Meter(d.shape())
			}
			meter = d.meter
		}
	}
	done, err = d.body.Run(budget, meter, tracer)
	return true, done, d.named(err)
}

func (d *dispatch) shape() perf.Grid {
	g := perf.Grid{Size: d.Grid, LDSBytes: d.GroupBytes}
	for i, side := range d.Workgroup {
		g.Workgroup[i] = uint32(side)
	}
	if d.body != nil {
		g.VGPRs = d.body.VectorRegisters()
	}
	return g
}

func (d *dispatch) name() string {
	base, data, _ := d.queue.view.Window(d.KernelObject)
	return symbol.Kernel(data, d.KernelObject-base)
}

// named adds the kernel's name to an error.
func (d *dispatch) named(err error) error {
	if err == nil {
		return nil
	}
	if name := d.name(); name != "" {
		return fmt.Errorf("kernel %s: %w", symbol.Demangled(name), err)
	}
	return fmt.Errorf("unnamed kernel at %#x: %w", d.KernelObject, err)
}

func (d *dispatch) isSkipped() bool {
	q := d.queue
	if q.Skip == nil {
		return false
	}
	skip, known := q.skipped[d.KernelObject]
	if !known {
		name := d.name()
		skip = name != "" && q.Skip(name)
		q.skipped[d.KernelObject] = skip
	}
	return skip
}

// modelledTime returns a skipped kernel's time: a launch, then rounds of one wave on each SIMD.
func modelledTime(p *shader.Packet, target board.Target) time.Duration {
	items := float64(p.Grid[0]) * float64(p.Grid[1]) * float64(p.Grid[2])
	rounds := items / float64(board.WaveLanes*board.SIMDsPerCU*target.ComputeUnits)
	total := float64(perf.LaunchTime) + rounds*float64(perf.SkippedWaveTime)
	return time.Duration(min(total, float64(longestSkip)))
}
