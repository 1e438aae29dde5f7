package gpu

import (
	"fmt"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// maxCodeObject is the largest file that is kept.
const maxCodeObject = 1 << 30

// captures holds the thread traces of a process.
type captures struct {
	base
	open  map[uint32]*capture
	slots map[uint32]*ring.Reader // By agent.
	files map[uint64][]byte       // The bytes of each code object that have arrived so far.
}

type capture struct {
	row       arrowout.Capture
	slots     *ring.Reader
	sequences map[uint32]int64 // The number of each shader engine's next chunk.
	gap       *arrowout.Loss   // The gap that an overload caused, until the trace starts again.
}

// start begins a capture, or the next stream of a capture that an overload stopped.
func (cs *captures) start(r *wire.Capture, _ string) {
	if c := cs.open[r.ID]; c != nil {
		cs.closeGap(c, r.Time)
	} else if plan := cs.Pass.ThreadTrace; plan != nil {
		row := plan.Columns()
		row.Capture, row.Process, row.Start = cs.Out.Member().Capture(cs.machine.lastCapture), cs.ID, arrowout.Some(r.Time)
		row.Agent, row.Dispatch = arrowout.Some(int32(r.Agent)), arrowout.NonZero(int64(r.Dispatch))
		c := &capture{row: row, slots: cs.slots[r.Agent], sequences: map[uint32]int64{}}
		cs.open[r.ID] = c
		cs.noteOverlap(c)
		cs.machine.lastCapture++
		cs.Seen.Captured = true
	}
}

// noteOverlap records a loss in two captures if different processes make them on one GPU at the same time. A GPU has
// one trace unit, so each process takes it from the other.
func (cs *captures) noteOverlap(c *capture) {
	node := cs.nodes[c.row.Agent.Value]
	last := cs.machine.tracing[node]
	cs.machine.tracing[node] = c
	if last == nil || last.row.Process == cs.ID || last.row.End.Valid && last.row.End.Value < c.row.Start.Value {
		return
	}
	for _, affected := range []*capture{last, c} {
		arrowout.Add(cs.Out, *affected.loss("another process traced the same GPU at the same time, so each may have the " +
			"other's waves, or none; give each process a GPU of its own, or trace only one"))
	}
}

// chunk writes a slot's data to the trace straight from the shared memory, and frees the slot.
func (cs *captures) chunk(r *wire.Chunk, _ string) {
	c := cs.open[r.Capture]
	if c == nil || c.slots == nil {
		return
	}
	defer c.slots.FreeSlot()
	data, ok := c.slots.Slot(r.Offset, r.Bytes)
	if !ok {
		cs.Lose(wire.KindChunk, 1, ring.ErrCorrupt.Error())
		return
	}
	cs.Out.AddChunk(arrowout.Chunk{
		Capture: c.row.Capture, SE: int16(r.Engine), Sequence: c.sequences[r.Engine], Flags: int8(r.Flags), Data: data,
	})
	if cs.Out.Failed() {
		cs.Out.Lose(cs.ID, "chunks")
	}
	c.sequences[r.Engine]++
	cs.machine.WroteChunk = true
	if r.Flags&arrowout.ChunkEnd != 0 && r.Flags != arrowout.ChunkEnd {
		cs.closeGap(c, 0)
		c.gap = c.loss(overload(r, cs.Pass.ThreadTrace.Streamed()))
		c.gap.Start = arrowout.NonZero(r.Time)
	}
}

func overload(r *wire.Chunk, streamed bool) string {
	const less = "or trace less with --att-simd-select or --att-no-detail"
	switch {
	case r.Flags&arrowout.ChunkCPUFull != 0:
		return "the thread trace came faster than it could be written, and was stopped for a while; " +
			"raise --att-buffers, use a faster disk, " + less
	case streamed:
		return "the GPU filled its buffers before they were swapped; raise --att-buffer-size, " + less
	}
	return fmt.Sprintf("the buffer of shader engine %d filled, so the rest of its trace is missing; "+
		"raise --att-buffer-size, stream with --att-buffers 3, %s", r.Engine, less)
}

func (c *capture) loss(reason string) *arrowout.Loss {
	return &arrowout.Loss{Process: c.row.Process, Table: "chunks", Reason: reason, Capture: arrowout.Some(int64(c.row.Capture))}
}

func (cs *captures) closeGap(c *capture, end int64) {
	if c.gap != nil {
		c.gap.End = arrowout.NonZero(end)
		arrowout.Add(cs.Out, *c.gap)
		c.gap = nil
	}
}

func (cs *captures) end(r *wire.CaptureEnd, failure string) {
	c := cs.open[uint32(r.ID)]
	if c == nil {
		return
	}
	delete(cs.open, uint32(r.ID))
	cs.closeGap(c, 0)
	if failure != "" {
		arrowout.Add(cs.Out, *c.loss(failure))
	}
	c.row.End = arrowout.NonZero(r.Time)
	arrowout.Add(cs.Out, c.row)
}

func (cs *captures) codeBytes(r *wire.CodeBytes, piece string) {
	if r.Total > maxCodeObject {
		cs.Lose(wire.KindCodeBytes, 0, "a code object is larger than 1 GiB, so its waves have no addresses; split it")
		return
	}
	file := append(cs.files[r.ID], piece...)
	cs.files[r.ID] = file
	if uint64(len(file)) >= r.Total {
		delete(cs.files, r.ID)
		cs.Out.AddCodeObjectFile(arrowout.CodeObjectFile{Process: cs.ID, ID: int32(r.ID), Data: file})
	}
}

func (cs *captures) writeUnfinished() {
	if !cs.Final {
		for _, c := range inOrder(cs.open) {
			tracee.AddUnfinished(cs.Process, c.row)
		}
		return
	}
	for _, id := range slices.Sorted(maps.Keys(cs.open)) {
		cs.end(&wire.CaptureEnd{ID: uint64(id)}, "the thread trace was still running when its process or "+
			"queue ended, so what the GPU held is missing; let the program finish its work and call exit")
	}
	for _, slots := range cs.slots {
		slots.Close()
	}
}
