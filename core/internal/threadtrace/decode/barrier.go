package decode

import "wavetap/core/internal/threadtrace/internal/amdgcn"

// gfx12 can be set to leave s_barrier_wait out of the stream, and then omits some of them but not others.
// This file tells which from the neighbouring steps, and inserts steps for the omitted ones.

// barrierTracing says whether an s_barrier_wait has been seen to leave a token in this stream.
type barrierTracing int8

const (
	barrierUnseen barrierTracing = iota
	barrierTraced
	barrierOmitted
)

// An omittedWait is an s_barrier_wait that left no token. It ran just before the step with that index.
type omittedWait struct {
	index int
	site  siteID
}

// barrierKind decides whether step i is the s_barrier_wait at the cursor (Immediate), or whether the stream
// omits that instruction (Silent). It adds an omitted one to waits.
func (d *decoder) barrierKind(w *wave, i int, waits *[]omittedWait) amdgcn.Kind {
	id := w.cursor.site
	if !d.barrierWaitsOmitted || d.sites.all[id].barrier == barrierTraced {
		return amdgcn.Immediate
	}
	if w.steps[i].category != catImmediate || d.fitsWithout(id, w.steps[i:]) {
		d.sites.all[id].barrier = barrierOmitted
		if n := len(*waits); (i > 0 || w.stepRows > 0) && (n == 0 || (*waits)[n-1].index < i) {
			*waits = append(*waits, omittedWait{i, id})
		}
	}
	if d.sites.all[id].barrier == barrierOmitted {
		return amdgcn.Silent
	}
	d.sites.all[id].barrier = barrierTraced
	return amdgcn.Immediate
}

// fitsWithout reports whether the steps fit the code that follows a barrier wait. It looks until it has
// matched two kinds of instruction other than VALU and immediate. Like AMD's decoder, it tries every other
// step.
func (d *decoder) fitsWithout(barrier siteID, steps []step) bool {
	id, telling := d.successor(barrier, catNone), amdgcn.Invalid
	for i := 0; i < min(len(steps), keptSteps) && id != noSite; i++ {
		at, c := d.sites.all[id], steps[i].category
		id = d.successor(id, c)
		kind := at.Kind
		if kind == amdgcn.Waitcnt || kind == amdgcn.BarrierWait && at.barrier != barrierOmitted {
			kind = amdgcn.Immediate
		}
		if kind == amdgcn.Silent {
			continue
		}
		if !c.fits(kind) && (c != catImmediate || !passable[kind]) {
			return false
		}
		if c != catImmediate && kind != amdgcn.VALU {
			if telling != amdgcn.Invalid && telling != kind {
				break
			}
			telling = kind
		}
		i++
	}
	return true
}

// insertWaits adds a step and a span for each wait, in the gap between the steps around it. It
// returns how many steps it added.
func (w *wave) insertWaits(waits []omittedWait) int {
	if len(waits) == 0 {
		return 0
	}
	steps := make([]step, 0, len(w.steps)+len(waits))
	spans := make([]span, 0, len(w.spans)+2*len(waits))
	from, later, clock := 0, w.spans, w.spansEnd
	for _, gap := range waits {
		steps, from = append(steps, w.steps[from:gap.index]...), gap.index
		start, next := w.stepsEnd, &w.steps[gap.index]
		if n := len(steps); n > 0 {
			start = steps[n-1].end()
		}
		if next.time == start && next.duration > 1 {
			next.time, next.duration = next.time+1, next.duration-1
		}
		duration := int32(next.time - start)
		steps = append(steps, step{time: start, duration: duration, identity: identity{gap.site, catImmediate}})

		for ; clock <= start && len(later) > 0; later = later[1:] {
			spans, clock = append(spans, later[0]), clock+int64(later[0].duration)
		}
		if n := len(spans); n > 0 && int64(spans[n-1].duration) >= clock-start && clock >= next.time {
			spans[n-1].duration -= int32(clock - start)
			spans = append(spans, span{duration, waiting}, span{int32(clock - next.time), spans[n-1].state})
		}
	}
	w.steps, w.spans = append(steps, w.steps[from:]...), append(spans, later...)
	return len(waits)
}
