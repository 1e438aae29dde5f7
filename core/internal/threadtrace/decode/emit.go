package decode

import (
	"wavetap/arrowout"
)

const (
	// maxSteps is how many steps or spans a wave holds before most of them become rows, so that a
	// wave that lives as long as the stream does not need the stream's worth of memory.
	maxSteps = 1 << 16

	// The latest steps and spans are kept, for later tokens to amend and for the cursor to look ahead.
	keptSteps = 1 << 10
	keptSpans = 4 * keptSteps
)

// boundWaves keeps each wave within maxSteps, plus what one window of the stream adds.
func (d *decoder) boundWaves() {
	for slot := range d.slots {
		if w := d.drained(slot); w != nil && max(len(w.steps), len(w.spans)) >= maxSteps {
			d.emit(w, max(len(w.steps)-keptSteps, 0), keptSpans)
		}
	}
}

// closeWave turns the wave in a slot, if any, into rows.
func (d *decoder) closeWave(slot int) {
	w := d.drained(slot)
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

// closeWaves closes all running waves. It is called where the stream ends or has a hole.
func (d *decoder) closeWaves() {
	for slot := range d.slots {
		d.closeWave(slot)
	}
	d.loseRunningWaves()
}

// emit turns the first steps of a wave into rows, and all but its last spans.
func (d *decoder) emit(w *wave, steps, spansLeft int) {
	if w.number < 0 {
		w.number = d.waves
		d.waves++
	}
	waits := d.follow(w, steps)
	steps += w.insertWaits(waits)
	for rest := w.steps[:steps]; len(rest) > 0; {
		rest = rest[d.emitSteps(w, rest):]
	}
	spans := max(len(w.spans)-spansLeft, 0)
	for rest := w.spans[:spans]; len(rest) > 0; {
		rest = rest[d.emitSpans(w, rest):]
	}
	w.steps, w.spans = dropFirst(w.steps, steps), dropFirst(w.spans, spans)
}

// dropFirst is slices.Delete, without the cost of clearing what is left over.
func dropFirst[T any](s []T, n int) []T { return s[:copy(s, s[n:])] }

// emitSteps adds as many steps as the batch has room for, and returns how many.
func (d *decoder) emitSteps(w *wave, steps []step) int {
	c := d.batch().Instructions
	first := c.n
	steps = steps[:min(len(steps), batchRows-first)]
	for rest := steps; ; rest = rest[1:] {
		rest = rest[c.addKnown(rest, d.sites.all):]
		if len(rest) == 0 {
			break
		} else if rest[0].category == catNone {
			d.lose("instructions", 1, "instructions were issued, and the token that names them is missing")
		} else {
			c.addUnknown(rest[0])
		}
	}
	n := c.n
	setAll(c.capture[first:n], d.capture)
	setAll(c.wave[first:n], w.number)
	w.stepRows, w.stepsEnd = w.stepRows+int64(n-first), steps[len(steps)-1].end()
	return len(steps)
}

// addKnown adds steps as rows, and adds their cost to their sites. It stops at the first step that has no
// site, and returns how many it added.
func (c *Instructions) addKnown(steps []step, sites []site) int {
	n := c.n
	for _, s := range steps {
		if s.site == noSite {
			break
		}
		at := &sites[s.site]
		c.set(n, s, at.pc)
		at.hits++
		at.duration += int64(s.duration)
		at.stall += int64(s.stall)
		n++
	}
	added := n - c.n
	c.n = n
	return added
}

func (c *Instructions) addUnknown(s step) {
	c.set(c.n, s, pc{})
	c.n, c.unknown = c.n+1, append(c.unknown, int32(c.n))
}

func (c *Instructions) set(row int, s step, at pc) {
	c.time[row], c.category[row], c.stall[row], c.duration[row] = s.time, int8(s.category), s.stall, s.duration
	c.object[row], c.address[row] = at.Object, at.Address
}

// emitSpans is emitSteps for spans.
func (d *decoder) emitSpans(w *wave, spans []span) int {
	c := d.batch().WaveStates
	first, end := c.n, w.spansEnd
	spans = spans[:min(len(spans), batchRows-first)]
	states, durations := c.state[first:][:len(spans)], c.duration[first:][:len(spans)]
	for i, s := range spans {
		states[i], durations[i] = int8(s.state), s.duration
		end += int64(s.duration)
	}
	c.n, w.spanRows, w.spansEnd = first+len(spans), w.spanRows+int64(len(spans)), end
	setAll(c.capture[first:c.n], d.capture)
	setAll(c.wave[first:c.n], w.number)
	return len(spans)
}

// setAll fills a slice with copy, which moves many values at once.
func setAll(s []int32, value int32) {
	for done := copy(s, []int32{value}); done < len(s); {
		done += copy(s[done:], s[:done])
	}
}
