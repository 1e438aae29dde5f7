package decode

import (
	"context"
	"errors"
	"slices"
	"sync"

	"wavetap/core/internal/threadtrace/internal/program"
	"wavetap/core/internal/threadtrace/raw"
)

// maxWorkers bounds the cores that decode one capture, and the parts that a Store gives a trace.
const maxWorkers = 8

// A worker decodes the streams of neighbouring shader engines, one after another, into a sink of its own.
//
// Waves are numbered through the whole capture, so a worker must know how many waves the workers before it
// have. It does not wait for their rows: if one of them is not done, it skims that one's streams.
type worker struct {
	streams   []raw.Stream
	sink      Sink
	waves     func() int32 // The result of countWaves, which is computed once.
	firstWave int32
	total     *totals
	done      chan struct{} // It is closed when total is complete.
}

var errChanged = errors.New("a stream changed while it was decoded; try again when it is complete")

// decodeStreams runs a worker for each sink, as many at a time as there are cores.
func decodeStreams(ctx context.Context, c raw.Capture, code *program.Program, sinks []Sink, cores int) (*totals, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	engines := byEngine(c.Streams)
	var running sync.WaitGroup
	workers, busy := make([]*worker, len(sinks)), make(chan struct{}, cores)
	for i, sink := range sinks {
		w := &worker{
			streams: slices.Concat(engines[i*len(engines)/len(sinks) : (i+1)*len(engines)/len(sinks)]...), sink: sink,
			done: make(chan struct{}), total: newTotals(c),
		}
		workers[i], w.waves = w, sync.OnceValue(func() int32 { return w.countWaves(ctx) })
		busy <- struct{}{}
		running.Go(func() {
			defer func() { close(w.done); <-busy }()
			for _, before := range slices.Backward(workers[:i]) { // In this order, the workers skim side by side.
				w.firstWave += before.waves()
			}
			if err := w.decode(ctx, code); err != nil {
				fail(err)
			}
		})
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	total := workers[0].total
	for _, w := range workers[1:] {
		if w.firstWave != total.waves {
			return nil, errChanged
		}
		total.merge(w.total)
	}
	return total, nil
}

func (w *worker) countWaves(ctx context.Context) (waves int32) {
	select {
	case <-w.done:
		return w.total.waves
	default:
	}
	for _, s := range w.streams {
		waves += skim(ctx, s, wholeStream).waves
	}
	return waves
}

func (w *worker) decode(ctx context.Context, code *program.Program) error {
	var line timeline
	for i, s := range w.streams {
		d := newDecoder(w.total.capture.ID, s.SE, code, line.segment(w.total.capture.ID, w.streams, i, w.sink))
		first := w.firstWave + w.total.waves
		d.waves = first
		if err := d.run(ctx, s.Data, wholeStream); err != nil {
			return err
		}
		w.total.add(d, first)
	}
	return nil
}
