package decode

import (
	"context"
	"runtime"
	"sync"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/raw"
)

// Store decodes captures into a trace, on several cores. The rows of a capture and their order are those of
// the function Capture, whatever the number of cores. The rows of different captures may alternate.
type Store struct {
	writer *arrowout.Writer
	sinks  []Sink // One for each worker. Each writes a part of the trace.
}

// NewStore takes over the writer's thread-trace tables and its losses, so make one for each writer,
// and use it for all captures.
func NewStore(w *arrowout.Writer) *Store { return &Store{w, []Sink{sinkInto(w)}} }

// Decode adds the rows of a capture to the trace. Its errors are those of the function Capture.
func (s *Store) Decode(ctx context.Context, c raw.Capture) error {
	workers, cores := 1, runtime.GOMAXPROCS(0)
	if cores > 1 { // Streams differ in length, so more workers than cores share the work better.
		workers = max(min(len(byEngine(c.Streams)), maxWorkers), 1)
	}
	for len(s.sinks) < workers {
		s.sinks = append(s.sinks, sinkInto(s.writer.Fork()))
	}
	return decodeCapture(ctx, c, s.sinks[:workers], cores)
}

func sinkInto(w *arrowout.Writer) Sink {
	waves, occupancy := adder[arrowout.Wave](w), adder[arrowout.Occupancy](w)
	instructions, states := arrowout.RowsOf[arrowout.Instruction](w), arrowout.RowsOf[arrowout.WaveState](w)
	data, realtime := adder[arrowout.ShaderData](w), adder[arrowout.Realtime](w)
	events, other := adder[arrowout.PerfEvent](w), adder[arrowout.OtherSIMD](w)
	hotspots, losses := adder[arrowout.Hotspot](w), adder[arrowout.Loss](w)
	segments, decodeLosses := adder[arrowout.Segment](w), adder[arrowout.DecodeLoss](w)
	return func(r *Rows) {
		waves(r.Waves)
		occupancy(r.Occupancy)
		r.Instructions.store(instructions)
		r.WaveStates.store(states)
		data(r.ShaderData)
		realtime(r.Realtime)
		events(r.PerfEvents)
		other(r.OtherSIMD)
		hotspots(r.Hotspots)
		segments(r.Segments)
		losses(r.Losses)
		for _, l := range r.Losses {
			decodeLosses([]arrowout.DecodeLoss{{Capture: int32(l.Capture.Value), Table: l.Table, Count: l.Count, Reason: l.Reason}})
		}
	}
}

func adder[Row any](w *arrowout.Writer) func([]Row) {
	table := sync.OnceValue(func() *arrowout.Rows[Row] { return arrowout.RowsOf[Row](w) }) // Most tables stay empty.
	return func(rows []Row) {
		for _, row := range rows {
			table().Add(row)
		}
	}
}
