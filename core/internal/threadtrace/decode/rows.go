package decode

import (
	"sync"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
)

// Rows is a batch of decoded rows. A wave's instructions and states come no later than its own row.
type Rows struct {
	Waves        []arrowout.Wave
	Occupancy    []arrowout.Occupancy
	Instructions *Instructions
	WaveStates   *WaveStates
	ShaderData   []arrowout.ShaderData
	Realtime     []arrowout.Realtime
	PerfEvents   []arrowout.PerfEvent
	OtherSIMD    []arrowout.OtherSIMD
	Hotspots     []arrowout.Hotspot
	Losses       []arrowout.Loss
	Segments     []arrowout.Segment

	// These describe the origin of the rows. The last batch, of hotspots and losses, has only Program.
	Program       *program.Program
	Family        amdgcn.Family
	RealtimeHertz int64 // The frequency of the constant clock, or 0 if the stream has not given it.
}

// Sink takes batches of rows. A batch is valid only during the call.
type Sink func(*Rows)

// batchRows is the most rows of a table in a batch. Storing a batch has a fixed cost, but a larger batch
// would have left the cache before it is stored. With a power of two, the columns would compete for cache
// lines.
const batchRows = 32_000

// Instructions holds rows of arrowout.Instruction in columns, as they are stored.
type Instructions struct {
	n       int
	unknown []int32 // The rows without a pc.

	time                                   [batchRows]int64
	address                                [batchRows]uint64
	capture, wave, stall, duration, object [batchRows]int32
	category                               [batchRows]int8
}

// Rows returns a copy of the rows.
func (c *Instructions) Rows() []arrowout.Instruction {
	rows := make([]arrowout.Instruction, c.n)
	for i := range rows {
		rows[i] = arrowout.Instruction{
			Capture: c.capture[i], Wave: c.wave[i], Time: c.time[i], Category: c.category[i],
			Stall: c.stall[i], Duration: c.duration[i],
			CodeObject: arrowout.Some(c.object[i]), PC: arrowout.Some(c.address[i]),
		}
	}
	for _, i := range c.unknown {
		rows[i].CodeObject.Valid, rows[i].PC.Valid = false, false
	}
	return rows
}

func (c *Instructions) store(to *arrowout.Rows[arrowout.Instruction]) {
	to.AddColumns(c.n, arrowout.VectorOf(c.capture[:], nil), arrowout.VectorOf(c.wave[:], nil),
		arrowout.VectorOf(c.time[:], nil), arrowout.VectorOf(c.category[:], nil),
		arrowout.VectorOf(c.stall[:], nil), arrowout.VectorOf(c.duration[:], nil),
		arrowout.VectorOf(c.object[:], c.unknown), arrowout.VectorOf(c.address[:], c.unknown))
}

// WaveStates holds rows of arrowout.WaveState in columns, as they are stored.
type WaveStates struct {
	n int

	capture, wave, duration [batchRows]int32
	state                   [batchRows]int8
}

// Rows returns a copy of the rows.
func (c *WaveStates) Rows() []arrowout.WaveState {
	rows := make([]arrowout.WaveState, c.n)
	for i := range rows {
		rows[i] = arrowout.WaveState{
			Capture: c.capture[i], Wave: c.wave[i], State: c.state[i], Duration: c.duration[i],
		}
	}
	return rows
}

func (c *WaveStates) store(to *arrowout.Rows[arrowout.WaveState]) {
	to.AddColumns(c.n, arrowout.VectorOf(c.capture[:], nil), arrowout.VectorOf(c.wave[:], nil),
		arrowout.VectorOf(c.state[:], nil), arrowout.VectorOf(c.duration[:], nil))
}

// spareRows keeps empty batches, and the memory of their tables.
var spareRows = sync.Pool{New: func() any {
	return &Rows{Instructions: new(Instructions), WaveStates: new(WaveStates)}
}}

func (r *Rows) full() bool {
	others := len(r.Waves) + len(r.Occupancy) + len(r.ShaderData) + len(r.Realtime) +
		len(r.PerfEvents) + len(r.OtherSIMD)
	return max(r.Instructions.n, r.WaveStates.n, others) >= batchRows
}

// send gives the batch to a sink, and empties it.
func (r *Rows) send(to Sink) {
	to(r)
	r.Instructions.n, r.Instructions.unknown, r.WaveStates.n = 0, r.Instructions.unknown[:0], 0
	*r = Rows{
		Waves: r.Waves[:0], Occupancy: r.Occupancy[:0], Instructions: r.Instructions, WaveStates: r.WaveStates,
		ShaderData: r.ShaderData[:0], Realtime: r.Realtime[:0],
		PerfEvents: r.PerfEvents[:0], OtherSIMD: r.OtherSIMD[:0],
	}
}
