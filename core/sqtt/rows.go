package sqtt

import (
	"wavetap/arrowout"
	"wavetap/core/sqtt/internal/isa"
)

// Rows is a batch of decoded rows. A wave's instructions and states come no later than its own row.
type Rows struct {
	Waves        []arrowout.Wave
	Occupancy    []arrowout.Occupancy
	Instructions []arrowout.Instruction
	WaveStates   []arrowout.WaveState
	ShaderData   []arrowout.ShaderData
	Realtime     []arrowout.Realtime
	PerfEvents   []arrowout.PerfEvent
	OtherSIMD    []arrowout.OtherSIMD
	Hotspots     []arrowout.Hotspot
	Losses       []arrowout.Loss

	family isa.Family
}

// Sink takes batches of rows. A batch is valid only during the call.
type Sink func(*Rows)

// Store returns the sink that adds rows to a trace. It takes over the writer's thread-trace tables
// and its losses, so make one for each writer, and use it for all captures.
func Store(w *arrowout.Writer) Sink {
	waves, occupancy := arrowout.BulkOf[arrowout.Wave](w), arrowout.BulkOf[arrowout.Occupancy](w)
	instructions, states := arrowout.BulkOf[arrowout.Instruction](w), arrowout.BulkOf[arrowout.WaveState](w)
	data, realtime := arrowout.BulkOf[arrowout.ShaderData](w), arrowout.BulkOf[arrowout.Realtime](w)
	events, other := arrowout.BulkOf[arrowout.PerfEvent](w), arrowout.BulkOf[arrowout.OtherSIMD](w)
	hotspots, losses := arrowout.RowsOf[arrowout.Hotspot](w), arrowout.RowsOf[arrowout.Loss](w)
	return func(r *Rows) {
		waves.AddAll(r.Waves)
		occupancy.AddAll(r.Occupancy)
		instructions.AddAll(r.Instructions)
		states.AddAll(r.WaveStates)
		data.AddAll(r.ShaderData)
		realtime.AddAll(r.Realtime)
		events.AddAll(r.PerfEvents)
		other.AddAll(r.OtherSIMD)
		for _, row := range r.Hotspots {
			hotspots.Add(row)
		}
		for _, row := range r.Losses {
			losses.Add(row)
		}
	}
}

// batchRows is how many rows make a batch full: few enough that it stays in the cache.
const batchRows = 1 << 12

func (r *Rows) size() int {
	return len(r.Waves) + len(r.Occupancy) + len(r.Instructions) + len(r.WaveStates) +
		len(r.ShaderData) + len(r.Realtime) + len(r.PerfEvents) + len(r.OtherSIMD)
}

func (r *Rows) renumber(offset int32) {
	if offset == 0 {
		return
	}
	for i := range r.Waves {
		r.Waves[i].Wave += offset
	}
	for i := range r.Instructions {
		r.Instructions[i].Wave += offset
	}
	for i := range r.WaveStates {
		r.WaveStates[i].Wave += offset
	}
}

func (r *Rows) recycle() {
	*r = Rows{
		Waves: r.Waves[:0], Occupancy: r.Occupancy[:0],
		Instructions: r.Instructions[:0], WaveStates: r.WaveStates[:0],
		ShaderData: r.ShaderData[:0], Realtime: r.Realtime[:0],
		PerfEvents: r.PerfEvents[:0], OtherSIMD: r.OtherSIMD[:0],
	}
	spareRows.Put(r)
}
