package decode

import "slices"

// On gfx9 a compute unit issues for its four SIMDs in rotation, one cycle each. An instruction leaves two
// tokens. An ISSUE token says that its wave issued something. Later an INST token says which operation that
// was, and that token's time shows how long the issue took.

// issueCycles is the time between a SIMD's issue cycles, and the unit of the stream's clock.
const issueCycles = 4

// issueImmediate is the SQ_THREAD_TRACE_ISSUE_* of an immediate instruction. 1 is a stall, and 2 an issue.
const issueImmediate = 3

// issueState pairs a gfx9 wave's issues with their INST tokens. A step is pending until that token comes.
type issueState struct {
	earliest int   // No step before this index is pending.
	stall    int64 // When the wave last stalled, or never once an issue has accounted for the stall.

	message      int64 // When the wave last issued a message.
	messageStall int32 // How long that message had stalled.

	replayable [32]int32 // By operation, one past the index of its last step.
}

const never = 1 << 62

// maxPending is more steps than can lie between an issue and its INST token, unless tokens are missing.
const maxPending = 64

// forget accounts for the removal of a wave's first steps.
func (s *issueState) forget(steps int) {
	s.earliest = max(s.earliest-steps, 0)
	for op := range s.replayable {
		s.replayable[op] = max(s.replayable[op]-int32(steps), 0)
	}
}

// The operations of SQ_THREAD_TRACE_INST_TYPE_* that need more than their row of gfx9Operations.
const (
	opPC        = 7
	opMessage   = 15
	opSMEMWrite = 16
	opTrap      = 29
)

// A gfx9Operation is what an INST token says was issued. One without a category has no step of its own.
type gfx9Operation struct {
	category category
	delay    uint8 // How many cycles after the issue the INST token is written.
	fast     bool  // The operation only completes its step, so the fast path can apply it.
}

// delayAt returns the delay as the stream's clock shows it, for an issue in some cycle of the clock's tick.
func (o *gfx9Operation) delayAt(phase uint) int64 {
	return int64((phase%issueCycles + uint(o.delay)) &^ (issueCycles - 1))
}

var gfx9Operations = [32]gfx9Operation{
	0: {catSMEM, 5, true}, opSMEMWrite: {catSMEM, 5, true},
	1: {catSALU, 5, true}, 17: {catSALU, 5, true}, opPC: {catSALU, 0, false},
	2: {catVMEM, 0, true}, 3: {catVMEM, 0, true},
	4: {catFlat, 0, true}, 14: {catFlat, 0, true},
	5: {catVALU, 2, true}, 18: {catVALU, 2, true}, 28: {catVALU, 2, true},
	6:  {catLDS, 1, true},
	12: {catTaken, 1, true}, 13: {catNotTaken, 1, true},
	opTrap: {catContext, 0, false},
}

// replays maps the operations that repeat a memory access after a page fault to the first attempt's.
var replays = map[uint64]int{19: 0, 20: opSMEMWrite, 21: 2, 22: 3, 23: 4, 24: 14}

// stallOrIssue applies one slot's part of an ISSUE token.
func (w *wave) stallOrIssue(time int64, isIssue bool) {
	switch {
	case w.trap != untrapped:
	case isIssue:
		if w.state != executing { // Otherwise the next change of state counts the time.
			w.enter(executing, time)
		}
		w.add(catNone, time, cycles(time-w.issue.stall), 0)
		w.issue.stall = never
	default:
		w.enter(stalled, time)
		w.issue.stall = time
	}
}

// immediateGFX9 adds an instruction whose token marks its end, such as s_waitcnt. It began when the
// one before it ended or, for s_barrier, when it sent its message.
func (w *wave) immediateGFX9(time int64) {
	start := time
	if last := w.last(); last != nil && last.category != catNone {
		last.shorten(time)
		start = min(max(last.end(), w.issue.message), time)
	}
	duration := cycles(time-start) + issueCycles
	w.enter(executing, start)
	if w.issue.earliest == len(w.steps) {
		w.issue.earliest++
	}
	w.add(catImmediate, start, duration, duration)
	w.spans = append(w.spans, span{duration, waiting})
	w.since = time + issueCycles
}

// shorten cuts a step that would overlap the next step, which begins at time.
func (s *step) shorten(time int64) {
	if time < s.end() {
		s.duration = max(cycles(time-s.time), issueCycles)
		s.stall = min(s.stall, s.duration)
	}
}

// nextPending takes the earliest pending step, and returns its index or -1.
func (w *wave) nextPending() int {
	for i := max(w.issue.earliest, len(w.steps)-maxPending); i < len(w.steps); i++ {
		if w.steps[i].category == catNone {
			w.issue.earliest = i + 1
			return i
		}
	}
	w.issue.earliest = len(w.steps)
	return -1
}

// complete applies an INST token, which came at time, to the earliest pending step.
//
// Whether the token falls in the same tick of the clock as its issue depends on the phase between the SIMDs'
// issue cycles and the clock, which the stream does not give. A wrong guess shows as steps that overlap, and
// then the next phase is tried.
func (w *wave) complete(op uint64, time int64, phase *uint) {
	if w.trap != untrapped {
		if w.trap == inHandler && op == opPC {
			w.leaveTrap()
			if s := w.last(); s != nil && s.category == catContext {
				s.duration = max(s.duration, cycles(time+issueCycles-s.time))
			}
		}
		return
	}
	if op == opTrap {
		w.trap = inHandler
	}
	i, steps := w.nextPending(), w.steps
	if uint(i) >= uint(len(steps)) {
		return
	}
	s, free := &steps[i], min(steps[i].time, 0)
	if n := len(steps); n >= 2 && s.time < steps[n-2].end() {
		*phase++
	}
	if i > 0 {
		free = steps[i-1].end()
		if s.time < free {
			steps[i-1].shorten(s.time)
			free = min(steps[i-1].end(), s.time)
		}
	}
	operation := &gfx9Operations[op&31]
	if operation.category == catNone {
		w.dropStep(i, op, time)
		return
	}
	delay := operation.delayAt(*phase + uint(w.simd))
	s.category, s.duration = operation.category, issueCycles+cycles(time-s.time-delay)
	s.stall = int32(min(int64(s.stall), s.time-free))
	s.time, s.duration = s.time-int64(s.stall), s.duration+s.stall
	w.issue.replayable[op&31] = int32(i + 1)
	if op == opPC {
		w.jump(i + 1)
	}
}

// dropStep removes a step that is only part of an instruction: a message, or a replay.
func (w *wave) dropStep(i int, op uint64, time int64) {
	if op == opMessage {
		w.issue.message, w.issue.messageStall = w.steps[i].time, w.steps[i].stall
	} else if first, is := replays[op]; is {
		if after := int(w.issue.replayable[first]); 0 < after && after < i {
			s := &w.steps[after-1]
			longer := max(cycles(time+issueCycles-s.time)-s.duration, 0)
			s.duration, s.stall = s.duration+longer, s.stall+longer
		}
		w.issue.replayable[first] = 0
		if w.state == executing {
			w.spendUntil(w.steps[i].time)
		}
	}
	if s := w.steps[i]; s.stall > 0 && w.issue.stall == never {
		w.issue.stall = s.time - int64(s.stall) // In AMD's decoder the stall passes to the next step.
	}
	w.steps = slices.Delete(w.steps, i, i+1)
	w.issue.earliest = i
}

func (w *wave) switchContext(time int64) {
	switch w.trap {
	case saveRequested:
		w.contexts++
		w.trap = saved
		w.add(catContext, time, 0, issueCycles)
	case saved:
		w.trap = inHandler
	}
}

func (w *wave) endGFX9(time int64) {
	w.end, w.ended = time, true
	if last := w.last(); last != nil && w.issue.message > last.time {
		w.addEndProgram(min(last.end(), w.issue.message))
	}
	w.enter(empty, time)
}

// addEndProgram makes a step of the wave's last message, which is s_endpgm's. That instruction either
// stalled, or waited for the wave's memory accesses from start, when the step before it ended.
func (w *wave) addEndProgram(start int64) {
	sent, during, stall := w.issue.message, waiting, int32(0)
	w.enter(idle, sent)
	if began := sent - int64(w.issue.messageStall); began < sent && began >= start {
		start, during, stall = began, stalled, w.issue.messageStall
	}
	duration := cycles(sent-start) + issueCycles
	w.add(catMessage, start, stall, duration)
	if n := len(w.spans); n > 0 {
		w.spans[n-1].duration -= cycles(w.since - start) // It may go below 0, as in AMD's decoder.
	}
	w.spans = append(w.spans, span{duration, during})
	w.since = sent + issueCycles
}
