package sqtt

import "wavetap/arrowout"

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
}

// Sink takes batches of rows. A batch is valid only during the call.
type Sink func(*Rows)

// Store returns the sink that adds rows to a trace. It takes over the writer's thread-trace tables
// and its losses, so make one for each writer, and use it for all captures.
func Store(w *arrowout.Writer) Sink {
	tables := []Sink{
		table(w, func(r *Rows) []arrowout.Wave { return r.Waves }),
		table(w, func(r *Rows) []arrowout.Occupancy { return r.Occupancy }),
		table(w, func(r *Rows) []arrowout.Instruction { return r.Instructions }),
		table(w, func(r *Rows) []arrowout.WaveState { return r.WaveStates }),
		table(w, func(r *Rows) []arrowout.ShaderData { return r.ShaderData }),
		table(w, func(r *Rows) []arrowout.Realtime { return r.Realtime }),
		table(w, func(r *Rows) []arrowout.PerfEvent { return r.PerfEvents }),
		table(w, func(r *Rows) []arrowout.OtherSIMD { return r.OtherSIMD }),
		table(w, func(r *Rows) []arrowout.Hotspot { return r.Hotspots }),
		table(w, func(r *Rows) []arrowout.Loss { return r.Losses }),
	}
	return func(r *Rows) {
		for _, add := range tables {
			add(r)
		}
	}
}

func table[Row any](w *arrowout.Writer, of func(*Rows) []Row) Sink {
	rows := arrowout.RowsOf[Row](w)
	return func(r *Rows) {
		for _, row := range of(r) {
			rows.Add(row)
		}
	}
}

// batchRows is how many rows make a batch full: few enough that it stays in the cache.
const batchRows = 1 << 13

func (r *Rows) size() int {
	return len(r.Waves) + len(r.Occupancy) + len(r.Instructions) + len(r.WaveStates) +
		len(r.ShaderData) + len(r.Realtime) + len(r.PerfEvents) + len(r.OtherSIMD)
}

func (r *Rows) renumber(firstWave int32) {
	for i := range r.Waves {
		r.Waves[i].Wave += firstWave
	}
	for i := range r.Instructions {
		r.Instructions[i].Wave += firstWave
	}
	for i := range r.WaveStates {
		r.WaveStates[i].Wave += firstWave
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
