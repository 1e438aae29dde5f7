package decode

import "wavetap/arrowout"

// On gfx11 and gfx12 an instruction leaves one token, at its issue. If it had to stall, a ready token
// marks its first attempt.

func (r *rdna) execute(slot uint64, op operation, time int64) {
	if op.effect == otherSIMD {
		b := r.batch()
		b.OtherSIMD = append(b.OtherSIMD, arrowout.OtherSIMD{
			Capture: r.capture, SE: r.se, Time: time, Cycles: op.cycles, WGP: r.traced.cu, Category: int8(op.category),
		})
		return
	}
	w := r.slots[slot]
	switch {
	case w == nil:
		r.lose("instructions", 1, "instructions are of waves whose start the stream lacks")
		return
	case op.effect == returns:
		w.leaveTrap()
	case op.effect == traps:
		w.trap = inHandler
	case w.trap != untrapped || op.category == catNone:
	case op.category == catImmediate:
		w.immediateRDNA(time)
	default:
		w.issueRDNA(op, time)
	}
}

func (w *wave) issueRDNA(op operation, time int64) {
	start := time
	if w.state == stalled {
		start = min(w.since, time)
	}
	stall := cycles(time - start)
	w.add(op.category, start, stall, stall+int32(op.cycles))
	if op.effect == jumps {
		w.jump(len(w.steps))
	}
	w.enter(executing, time)
}

// immediateRDNA adds an instruction whose token marks its end. It began when the one before it ended.
func (w *wave) immediateRDNA(time int64) {
	start := time
	if last := w.last(); last != nil {
		start = min(last.end(), time)
	}
	stall := cycles(time - start)
	w.add(catImmediate, start, stall, stall+1)
	w.enter(waiting, start)
	w.enter(executing, time+1)
}

// A wave start whose count is firstSwitch or a little more is a context switch. Bit n of each mask says
// whether the count firstSwitch+n saves a wave or restores it.
const (
	firstSwitch, switchCounts = 66, 24
	saveCounts, restoreCounts = 0b0000110011, 0b1111001100
)

func (r *rdna) isTraced(s waveSlot) bool { return s.cu == r.traced.cu && s.simd == r.traced.simd }

func (r *rdna) waveStart(token uint64, time int64) {
	s := r.start.of(token)
	if n := bits(token, 25, 7) - firstSwitch; n < switchCounts {
		if saveCounts>>n&1 != 0 {
			r.save(s, time)
		} else if restoreCounts>>n&1 != 0 {
			r.restore(s, time)
		}
		return
	}
	if r.packetLost && r.occupied(s) {
		r.vacate(s, time-1)
	}
	entry := r.markers.entry(r.markers.pipe(r.startEngine.of(token), r.startPipe.of(token)))
	r.occupy(s, time, entry)
	if r.isTraced(s) {
		r.startWave(int(s.slot), s, time, entry)
	}
}

func (r *rdna) save(s waveSlot, time int64) {
	if w := r.slots[s.slot]; w != nil && r.isTraced(s) {
		w.contexts++
		w.trap = saved
	}
	if r.occupied(s) {
		r.savedEntries[s] = r.vacate(s, time)
	}
}

func (r *rdna) restore(s waveSlot, time int64) {
	if w := r.slots[s.slot]; r.isTraced(s) {
		if w == nil {
			w = r.startWave(int(s.slot), s, time, pc{})
		}
		w.contexts++
		w.trap = inHandler
	}
	r.occupy(s, time, r.savedEntries[s])
	delete(r.savedEntries, s)
}

func (r *rdna) waveEnd(s waveSlot, time int64) {
	if w := r.slots[s.slot]; w == nil && r.isTraced(s) && !r.occupied(s) {
		r.lose("occupancy", 1, "waves of the traced SIMD have an end and no start")
		return
	} else if w != nil && r.isTraced(s) {
		w.end, w.ended = time, true
		w.enter(empty, time)
		// s_endpgm leaves no token of its own.
		if last := w.last(); last != nil && last.end() < time && w.trap == untrapped {
			w.add(catMessage, last.end(), 0, cycles(time-last.end()))
		}
		r.closeWave(int(s.slot))
	}
	if !r.occupied(s) { // The wave started before the trace.
		r.occupy(s, 0, pc{})
	}
	r.vacate(s, time)
}
