package decode

import (
	"encoding/binary"
	mathbits "math/bits"
)

// Nearly every gfx9 instruction leaves an ISSUE token, perhaps after one for a stall, and then an INST token.
// This file is the fast path for those. Stalls and issues wait in a queue, and the INST token makes the step
// and its spans at once. For any other token the queue is drained first, which leaves the wave as if
// gfx9wave.go had applied each token as it came.

// issueQueue holds the stalls and issues that have not been applied to a wave yet.
type issueQueue struct {
	events     [8]int64 // The time, plus 1 for an issue. Times are multiples of issueCycles.
	head, tail uint

	fast bool  // The fast path may apply the wave's next INST token.
	free int64 // If fast is set, when the wave's last step ends.
}

func (q *issueQueue) at(i uint) *int64 { return &q.events[i%uint(len(q.events))] }
func (q *issueQueue) full() bool       { return q.tail-q.head == uint(len(q.events)) }

func (q *issueQueue) push(time int64, isIssue uint64) {
	tail := q.tail
	*q.at(tail), q.tail = time|int64(isIssue), tail+1
}

// drained returns the wave in a slot, or nil, after applying its queued stalls and issues.
func (d *decoder) drained(slot int) *wave {
	w := d.slots[slot]
	if w == nil {
		return nil
	}
	q := &w.queue
	if q.fast {
		q.fast, w.issue.earliest = false, len(w.steps)
	}
	for ; q.head != q.tail; q.head++ {
		w.stallOrIssue(*q.at(q.head)&^1, *q.at(q.head)&1 != 0)
	}
	return w
}

// enableFastPath hands a drained wave to the fast path, if it is in the state that readFast assumes and
// keeps.
func (w *wave) enableFastPath() {
	if n, m := len(w.steps), len(w.spans); n > 0 && m > 0 {
		w.queue.free = w.steps[n-1].end()
		w.queue.fast = w.trap == untrapped && w.state == executing && w.issue.stall == never &&
			w.issue.earliest == n && w.spans[m-1].state != executing
	}
}

// An ISSUE token has two bits for each slot. issueBits selects all of them, and stallBits the lower of each
// two.
const (
	issueBits = 0xfffff << 8
	stallBits = 0x55555 << 8
)

// readFast returns the position of the first token that it cannot handle, and the bits of that token that it
// has already applied. It calls no function, so that its variables stay in registers.
func (g *gfx9) readFast(at, limit int) (next int, done uint64) {
	d, time := g.decoder, g.time
	_ = d.window[0] // This checks d for nil once, outside the loop.
	for at < limit {
		token := binary.LittleEndian.Uint64(d.window[uint16(at):])
		if token&0xe00f == tokenMisc && token != 0 {
			time, at = time+int64(token>>2&(0xff*issueCycles)), at+2
			// No wave issued an immediate instruction.
		} else if token&15 == tokenIssue && token&(token>>1)&stallBits == 0 {
			time += int64(token >> 2 & issueCycles)
			for rest := token >> 8 & (issueBits >> 8); rest != 0; rest &= rest - 1 {
				bit := uint64(mathbits.TrailingZeros64(rest))
				w := d.slots[(token&0x60|bit)>>1&(maxSlots-1)]
				if w == nil || w.queue.full() {
					g.time = time
					return at, 1<<4 | issueBits&^(rest<<8)
				}
				w.queue.push(time, bit&1)
			}
			at += 4
		} else if w := d.slots[token>>5&(maxSlots-1)]; token&15 == tokenInst && w != nil && w.queue.fast {
			q, op := &w.queue, token>>11&31
			head, ready := q.head+1, *q.at(q.head)
			issued := ready
			if ready&1 == 0 {
				head, issued = head+1, *q.at(head)
			}
			n := len(w.steps)
			if q.tail-head > 1 || issued&1 == 0 || !gfx9Operations[op].fast ||
				n >= cap(w.steps) || time-w.since > maxCycles/2 {
				break
			}
			issued--
			if ready&1 == 0 {
				m := len(w.spans)
				if ready <= w.since || issued <= ready || m+2 > cap(w.spans) {
					break
				}
				spans, ran := w.spans[:m+2], ready-w.since
				w.spans, w.since = w.spans[:m+2], issued
				spans[m], spans[m+1] = span{int32(ran), executing}, span{int32(issued - ready), stalled}
			}
			time, at, q.head = time+int64(token>>2&issueCycles), at+2, head
			if issued < q.free {
				if head == q.tail || *q.at(head)&1 == 0 { // No later step is issued yet.
					g.phase++
				}
				w.steps[n-1].shorten(issued)
				q.free = min(w.steps[n-1].end(), issued)
			}
			start := max(ready&^1, q.free)
			end := max(time-gfx9Operations[op].delayAt(g.phase+uint(w.simd)), issued) + issueCycles
			q.free, w.issue.replayable[op] = end, int32(n+1)
			s := &w.steps[:n+1][n]
			w.steps = w.steps[:n+1]
			*s = step{start, int32(end - start), int32(issued - start), identity{noSite, gfx9Operations[op].category}}
		} else {
			break
		}
	}
	g.time = time
	return at, 0
}

// skimFast is readFast for a skim. It has no branch on a token's type, which the processor would often
// mispredict.
func (g *gfx9) skimFast(at, limit int) int {
	// For each type, passed holds the values of a token's top five bits that a skim passes over: a MISC token
	// that only moves the clock, any ISSUE token, and the INST token of anything but a trap.
	passed := [16]uint32{tokenMisc: 0xf, tokenIssue: 1<<32 - 1, tokenInst: 1<<32 - 1 - 1<<opTrap}
	var fast uint64 // The slots where such an INST token changes nothing.
	for slot, w := range g.slots {
		if w != nil && w.trap == untrapped {
			fast |= 1 << slot
		}
	}
	for d := g.decoder; at < limit; {
		token := binary.LittleEndian.Uint64(d.window[uint16(at):])
		isInst := token >> 1 & 1 // Of those three types, only INST has bit 1, and only ISSUE has bit 0.
		if passed[token&15]>>(token>>11&31)&1 == 0 || isInst&^(fast>>(token>>5&63)) != 0 || token == 0 {
			break
		}
		at += 2 + 2*int(token&1)
	}
	return at
}
