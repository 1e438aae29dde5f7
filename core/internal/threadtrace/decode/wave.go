package decode

import (
	"math"
	"sync"

	"wavetap/core/internal/threadtrace/internal/program"
)

// pc abbreviates a type that most files of this package use.
type pc = program.PC

// A category is AMD's rocprofiler_thread_trace_decoder_inst_category_t.
type category int8

const (
	catNone category = iota
	catSMEM
	catSALU
	catVMEM
	catFlat
	catLDS
	catVALU
	catTaken
	catNotTaken
	catImmediate
	catContext
	catMessage
	catBVH
)

// A state is AMD's rocprofiler_thread_trace_decoder_wstate_type_t.
type state int8

const (
	empty state = iota
	idle
	executing
	waiting
	stalled
)

// A step is one executed instruction. On gfx9, until its INST token comes, its category is catNone and its
// time is that of its issue.
type step struct {
	time            int64
	duration, stall int32
	identity
}

// identity says which instruction a step executed. It is a struct of its own because the compiler keeps only
// structs of up to four fields in registers.
type identity struct {
	site     siteID
	category category
}

func (s *step) end() int64 { return s.time + int64(s.duration) }

// maxCycles bounds each length of time, so that two can be added.
const maxCycles = math.MaxInt32 / 2

func cycles(n int64) int32 { return int32(min(max(n, 0), maxCycles)) }

// A span is a stretch of time in one state.
type span struct {
	duration int32
	state    state
}

// A target says that the step with some index is at a pc. That is the wave's entry point, or the target of a
// jump to a register, in which case the pc is unknown until its token comes.
type target struct {
	index int
	pc    pc
	entry bool
}

// A trapPhase says how far a wave is through a trap or a context switch, during which its
// instructions are the handler's and are left out.
type trapPhase int8

const (
	untrapped trapPhase = iota
	saveRequested
	saved
	inHandler
)

// wave is a wave of the traced compute unit, with the part of its life that is not yet in rows.
type wave struct {
	waveSlot
	number     int32 // It is negative until the wave has rows.
	begin, end int64
	ended      bool
	contexts   int32
	trap       trapPhase

	steps   []step
	spans   []span
	targets []target
	state   state // The wave's current state.
	since   int64 // When it entered that state.

	queue  issueQueue
	issue  issueState
	cursor cursor

	stepRows, spanRows int64 // How many rows of instructions and of states the wave has so far.
	stepsEnd, spansEnd int64 // When the last row of each kind ends.
}

// maxSlots covers 4 SIMDs of 16 slots on gfx9, and one of 32 later.
const maxSlots = 64

// spareWaves keeps the memory of finished waves.
var spareWaves = sync.Pool{New: func() any { return new(wave) }}

// startWave puts a new wave in a slot, after closing the wave that was there.
func (d *decoder) startWave(slot int, s waveSlot, time int64, entry pc) *wave {
	d.closeWave(slot)
	w := spareWaves.Get().(*wave)
	*w = wave{
		waveSlot: s, number: -1, begin: time, state: idle, since: time, stepsEnd: time, spansEnd: time,
		steps: w.steps[:0], spans: w.spans[:0], targets: w.targets[:0],
		issue: issueState{stall: never},
	}
	w.cursor.lose("the stream lacks the start of their wave, or the address of its kernel")
	if entry != (pc{}) {
		w.targets = append(w.targets, target{0, entry, true})
	}
	d.slots[slot] = w
	return w
}

// last returns the wave's latest step, or nil.
func (w *wave) last() *step {
	if len(w.steps) == 0 {
		return nil
	}
	return &w.steps[len(w.steps)-1]
}

func (w *wave) add(c category, time int64, stall, duration int32) {
	w.steps = append(w.steps, step{time, duration, stall, identity{noSite, c}})
}

// spendUntil counts the cycles up to time as spent in the wave's current state.
func (w *wave) spendUntil(time int64) {
	if time <= w.since {
		return
	}
	duration := int32(min(time-w.since, maxCycles))
	if n := len(w.spans) - 1; n >= 0 && w.spans[n].state == w.state {
		w.spans[n].duration = min(w.spans[n].duration+duration, maxCycles)
	} else {
		w.spans = append(w.spans, span{duration, w.state})
	}
	w.since = time
}

// enter changes the wave's state.
func (w *wave) enter(s state, time int64) {
	w.spendUntil(time)
	w.state = s
}

// jump notes that the step with that index is at a pc that a later token will give.
func (w *wave) jump(index int) {
	if n := len(w.targets); n > 0 && w.targets[n-1].index >= index {
		w.targets[n-1].pc = pc{}
	} else {
		w.targets = append(w.targets, target{index: index})
	}
}

// maxAwaited is more jumps than can be ahead of their targets' tokens.
const maxAwaited = 8

// setTarget gives a pc to the earliest jump that awaits its target, or else to the wave's next step.
func (w *wave) setTarget(at pc) {
	if w.trap != untrapped {
		return
	}
	i := len(w.targets)
	for i > max(len(w.targets)-maxAwaited, 0) && w.targets[i-1].pc == (pc{}) {
		i--
	}
	if i == len(w.targets) {
		w.jump(len(w.steps))
		i = len(w.targets) - 1
	}
	w.targets[i].pc, w.targets[i].entry = at, false
}

func (w *wave) leaveTrap() {
	w.trap = untrapped
	w.jump(len(w.steps))
}
