package decode

import (
	"errors"
	"slices"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
)

// A cursor is a wave's place in the code.
//
// Steps and instructions do not pair off exactly: some instructions leave no token, or a different one than
// their kind suggests. The cursor skips an instruction that does not fit the step. If that instruction is one
// that always leaves its token, the place is lost until the stream next gives the wave's pc.
type cursor struct {
	site     siteID
	reason   string // Why site is noSite.
	atTarget bool   // The next step is at site, whether it fits or not.
	misses   int    // How many instructions were skipped since the last step.
	early    int    // How many immediate steps went to other instructions; an s_waitcnt may lack its own.
}

const (
	maxMisses    = 1000
	codeMismatch = "the waves' instructions stop fitting the code, so earlier addresses may be wrong too; " +
		"check that it is the file that was traced"
)

var errNoTarget = errors.New("the stream lacks the target of a jump")

func (c *cursor) lose(reason string) { c.site, c.reason = noSite, reason }

// fits holds, for each kind of instruction, the set of categories that its step can have.
var fits = [amdgcn.Kinds]uint32{
	amdgcn.SMEM:      1 << catSMEM,
	amdgcn.SALU:      1 << catSALU,
	amdgcn.VMEM:      1<<catVMEM | 1<<catFlat,
	amdgcn.Flat:      1 << catFlat,
	amdgcn.LDS:       1 << catLDS,
	amdgcn.VALU:      1 << catVALU,
	amdgcn.BVH:       1 << catBVH,
	amdgcn.Branch:    1<<catTaken | 1<<catNotTaken,
	amdgcn.Immediate: 1<<catImmediate | 1<<catMessage,
	amdgcn.Waitcnt:   1<<catImmediate | 1<<catMessage,
}

func (c category) fits(k amdgcn.Kind) bool { return fits[k]>>uint(c&15)&1 != 0 }

// passable holds the kinds that gfx11 and gfx12 trace as immediate when no lane executes them.
var passable = [amdgcn.Kinds]bool{
	amdgcn.VALU: true, amdgcn.VMEM: true, amdgcn.Flat: true, amdgcn.LDS: true,
	amdgcn.Immediate: true, amdgcn.Waitcnt: true,
}

// follow finds the sites of a wave's first steps. It returns the barrier waits that the stream omits.
func (d *decoder) follow(w *wave, steps int) (waits []omittedWait) {
	from, targets := 0, 0
	for _, t := range w.targets {
		if t.index >= steps {
			break
		}
		waits = d.walk(w, from, t.index, waits)
		id, err := d.targetSite(t)
		w.cursor = cursor{site: id, reason: codeMismatch, atTarget: true, early: w.cursor.early}
		if err != nil {
			w.cursor.reason = err.Error()
		}
		from, targets = t.index, targets+1
	}
	waits = d.walk(w, from, steps, waits)

	w.targets = slices.Delete(w.targets, 0, targets)
	for i := range w.targets {
		w.targets[i].index -= steps
	}
	w.issue.forget(steps)
	return waits
}

// walk follows the code through a range of steps that has no jump to a register.
func (d *decoder) walk(w *wave, from, to int, waits []omittedWait) []omittedWait {
	c := &w.cursor
	for i := from; i < to; {
		if !c.atTarget && c.misses == 0 {
			i = d.walkFast(w, i, to)
			if i == to {
				break
			}
		}
		s := &w.steps[i]
		switch {
		case s.category == catContext && c.atTarget: // AMD's decoder gives it the next instruction's address.
			s.site = c.site
			i++
		case s.category == catContext || s.category == catNone:
			i++
		case c.site == noSite:
			d.loseAddresses(w.steps[i:to], c.reason)
			return waits
		case d.matches(w, i, &waits):
			s.site, c.site, c.atTarget, c.misses = c.site, d.successor(c.site, s.category), false, 0
			i++
		case c.misses >= maxMisses:
			c.lose(codeMismatch)
		}
	}
	return waits
}

// walkFast is the fast path of walk. It takes steps while each fits the instruction at the cursor, and
// returns the index of the first step that it did not take.
func (d *decoder) walkFast(w *wave, from, to int) int {
	id, all, steps := w.cursor.site, d.sites.all, w.steps[from:to]
	for i, s := range steps {
		at := &all[id]
		next := at.next
		if s.category == catTaken {
			next = at.target
		}
		if next == unlinked || at.fits>>(s.category&31)&1 == 0 {
			if next == unlinked || at.Kind != amdgcn.ScaledMFMA || s.category != catVALU {
				w.cursor.site = id
				return from + i
			}
			w.addScaleLoad(from + i)
		}
		steps[i].site, id = id, next
	}
	w.cursor.site = id
	return to
}

// matches reports whether step i executed the instruction at the cursor. If not, it advances the cursor.
func (d *decoder) matches(w *wave, i int, waits *[]omittedWait) bool {
	c, s := &w.cursor, &w.steps[i]
	kind, load := d.sites.all[c.site].Kind, d.sites.all[c.site].Load
	if kind == amdgcn.BarrierWait && !c.atTarget {
		kind = d.barrierKind(w, i, waits)
	}
	switch {
	case kind == amdgcn.Silent:
	case c.atTarget || s.category.fits(kind):
		return true
	case kind == amdgcn.ScaledMFMA && s.category == catVALU:
		w.addScaleLoad(i)
		return true
	case kind == amdgcn.Branch:
		c.lose(codeMismatch)
	case d.family == 9 && d.swapped(w, i):
		w.steps[i], w.steps[i+1] = w.steps[i+1], w.steps[i]
		return true
	case d.family != 9 && s.category == catImmediate && passable[kind]:
		c.early++
		return true
	case kind == amdgcn.Waitcnt && c.early > 0:
		c.early--
		return true
	case kind == amdgcn.Waitcnt || load:
		c.lose(codeMismatch)
	}
	c.site, c.misses = d.successor(c.site, catNone), c.misses+1
	return false
}

// swapped reports whether a step and the next fit the code in the opposite order. gfx9 can trace an
// immediate instruction ahead of the one before it.
func (d *decoder) swapped(w *wave, i int) bool {
	next := d.successor(w.cursor.site, catNone)
	return i+1 < len(w.steps) &&
		w.steps[i+1].category.is(d.sites.all[w.cursor.site].Kind) && w.steps[i].category.is(d.sites.all[next].Kind)
}

// is reports whether c is the kind's own category, and not just one that may stand for it.
func (c category) is(k amdgcn.Kind) bool {
	return c.fits(k) && k != amdgcn.Branch && c != catMessage && (c != catFlat || k == amdgcn.Flat)
}

// addScaleLoad widens the step of a scaled MFMA by its v_mfma_ld_scale_b32, which leaves no token,
// as far as the steps around it leave room.
func (w *wave) addScaleLoad(i int) {
	s, free, until := &w.steps[i], w.stepsEnd, w.end
	if i > 0 {
		free = w.steps[i-1].end()
	}
	if i+1 < len(w.steps) {
		until = w.steps[i+1].time
	}
	if s.time > free {
		s.time, s.duration = s.time-issueCycles, s.duration+issueCycles
		if s.end() < until {
			s.duration += issueCycles
		}
	} else if s.end()+issueCycles <= until {
		s.duration += issueCycles
	}
}

func (d *decoder) loseAddresses(steps []step, reason string) {
	var count int64
	for i := range steps {
		if c := steps[i].category; c != catContext && c != catNone {
			count++
		}
	}
	d.lose("instructions", count, "instructions have no pc: "+reason)
}
