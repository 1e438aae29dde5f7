package sqtt

import (
	"slices"

	"wavetap/arrowout"
	"wavetap/core/sqtt/internal/isa"
)

const (
	// maxSteps is how many steps or spans a wave holds before most of them become rows, so that a
	// wave that lives as long as the stream does not need the stream's worth of memory.
	maxSteps = 1 << 16

	// The latest steps and spans stay, for later tokens to amend and for the cursor to look ahead.
	keptSteps = 1 << 10
	keptSpans = 4 * keptSteps
)

// bound keeps a wave within maxSteps.
func (d *decoder) bound(w *wave) {
	if len(w.steps)|len(w.spans) >= maxSteps {
		d.emit(w, max(len(w.steps)-keptSteps, 0), keptSpans)
	}
}

// closeWave turns the wave in a slot, if any, into rows.
func (d *decoder) closeWave(slot int) {
	w := d.slots[slot]
	if w == nil {
		return
	}
	d.emit(w, len(w.steps), 0)
	if !w.ended {
		d.lose("waves", 1, "waves lack their end and last instructions: "+unfinishedCause)
	}
	row := arrowout.Wave{
		Capture: d.capture, Wave: w.number, SE: d.se, CU: w.cu, SIMD: w.simd, Slot: w.slot,
		Begin: w.begin, Contexts: w.contexts, Instructions: w.stepRows, States: w.spanRows,
	}
	if w.ended {
		row.End = arrowout.Some(max(w.end, w.begin))
	}
	b := d.batch()
	b.Waves = append(b.Waves, row)
	d.slots[slot] = nil
	spareWaves.Put(w)
}

// closeWaves ends what is running, where the stream ends or has a hole.
func (d *decoder) closeWaves() {
	for slot := range d.slots {
		d.closeWave(slot)
	}
	d.forgetResidents()
}

// emit turns the first steps of a wave into rows, and all but its last spans.
func (d *decoder) emit(w *wave, steps, spansLeft int) {
	if w.number < 0 {
		w.number = d.waves
		d.waves++
	}
	waits := d.follow(w, steps)
	steps += w.insertWaits(waits)
	for part := range slices.Chunk(w.steps[:steps], batchRows/4) {
		d.emitSteps(w, part)
	}
	spans := max(len(w.spans)-spansLeft, 0)
	for part := range slices.Chunk(w.spans[:spans], batchRows/4) {
		d.emitSpans(w, part)
	}
	w.steps, w.spans = slices.Delete(w.steps, 0, steps), slices.Delete(w.spans, 0, spans)
}

func (d *decoder) emitSteps(w *wave, steps []step) {
	b := d.batch()
	rows := slices.Grow(b.Instructions, len(steps))
	n := len(rows)
	rows = rows[:n+len(steps)]
	for i := range steps {
		s := &steps[i]
		if s.category == catNone {
			d.lose("instructions", 1, "instructions were issued, and the token that names them is missing")
			continue
		}
		at := &d.sites.all[s.site]
		at.hits, at.duration, at.stall = at.hits+1, at.duration+int64(s.duration), at.stall+int64(s.stall)
		row, known := &rows[n], at.Kind != isa.Invalid
		row.Capture, row.Wave = d.capture, w.number
		row.Time, row.Category, row.Stall, row.Duration = s.time, int8(s.category), s.stall, s.duration
		row.CodeObject.Value, row.CodeObject.Valid = at.pc.object, known
		row.PC.Value, row.PC.Valid = at.pc.address, known
		n++
	}
	w.stepRows += int64(n - len(b.Instructions))
	w.stepsEnd = steps[len(steps)-1].end()
	b.Instructions = rows[:n]
}

func (d *decoder) emitSpans(w *wave, spans []span) {
	b := d.batch()
	first := len(b.WaveStates)
	b.WaveStates = slices.Grow(b.WaveStates, len(spans))[:first+len(spans)]
	rows := b.WaveStates[first:]
	for i, s := range spans {
		row := &rows[i]
		row.Capture, row.Wave, row.State, row.Duration = d.capture, w.number, int8(s.state), s.duration
		w.spansEnd += int64(s.duration)
	}
	w.spanRows += int64(len(spans))
}
