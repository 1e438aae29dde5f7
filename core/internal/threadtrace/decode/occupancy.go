package decode

import "wavetap/arrowout"

// A waveSlot is one of the places in a shader engine that hold a wave.
type waveSlot struct {
	cu         int16
	simd, slot int8
}

// occupancy follows the starts and ends of waves on all compute units.
type occupancy struct {
	entries map[waveSlot]pc  // The entry point of each running wave.
	held    []occupancyEvent // Events are held back, because later markers may resolve their entry points.
}

type occupancyEvent struct {
	waveSlot
	time    int64
	entry   pc
	isStart int8
}

const maxHeld = 1 << 16

func (d *decoder) occupy(s waveSlot, time int64, entry pc) {
	d.occupancy.entries[s] = entry
	d.hold(occupancyEvent{s, time, entry, 1})
}

func (d *decoder) occupied(s waveSlot) bool {
	_, running := d.occupancy.entries[s]
	return running
}

// vacate ends the wave in a slot, and returns its entry point.
func (d *decoder) vacate(s waveSlot, time int64) pc {
	entry := d.occupancy.entries[s]
	delete(d.occupancy.entries, s)
	d.hold(occupancyEvent{s, time, entry, 0})
	return entry
}

func (d *decoder) hold(e occupancyEvent) {
	d.occupancy.held = append(d.occupancy.held, e)
	if len(d.occupancy.held) == maxHeld {
		d.flushOccupancy()
	}
}

func (d *decoder) flushOccupancy() {
	for _, e := range d.occupancy.held {
		row := arrowout.Occupancy{
			Capture: d.capture, SE: d.se, Time: e.time, CU: e.cu, SIMD: e.simd, Slot: e.slot, IsStart: e.isStart,
		}
		if entry := d.resolve(e.entry); entry != (pc{}) {
			row.CodeObject, row.PC = arrowout.Some(entry.Object), arrowout.Some(entry.Address)
		}
		b := d.batch()
		b.Occupancy = append(b.Occupancy, row)
	}
	d.occupancy.held = d.occupancy.held[:0]
}

// loseRunningWaves counts the running waves as lost. It is called where the stream ends or has a hole.
func (d *decoder) loseRunningWaves() {
	if n := len(d.occupancy.entries); n > 0 {
		d.lose("occupancy", int64(n), "waves have a start and no end: "+unfinishedCause)
	}
	clear(d.occupancy.entries)
}

const unfinishedCause = "the trace stopped first, its buffer was too small, or the stream is damaged"
