package sqtt

import (
	"encoding/binary"
	mathbits "math/bits"

	"wavetap/arrowout"
)

// gfx9's tokens, SQ_THREAD_TRACE_TOKEN_*. A token's low four bits are its type.
const (
	tokenMisc      = 0
	tokenTimestamp = 1
	tokenRegister  = 2
	tokenWaveStart = 3
	tokenCompute   = 5
	tokenWaveEnd   = 6
	tokenInst      = 10
	tokenInstPC    = 11
	tokenUserData  = 12
	tokenIssue     = 13
	tokenPerf      = 14
	tokenComputeCP = 15
)

// gfx9TokenBytes holds the length of each type of token.
var gfx9TokenBytes = [16]int{2, 8, 8, 4, 2, 6, 2, 2, 2, 2, 2, 8, 6, 4, 8, 6}

// What a tokenMisc can say, SQ_THREAD_TRACE_MISC_TOKEN_*.
const (
	miscTimeReset   = 1
	miscPacketLost  = 2
	miscSaveContext = 6
)

const (
	gfx9Slots       = 10
	maxLaunchCount  = 64 // A wave start with a higher count is a context switch.
	realtimePayload = 3
)

// gfx9 reads the streams of MI200 to MI350.
type gfx9 struct {
	*decoder
	cu     int16 // The traced one.
	time   int64
	origin int64 // What the timestamps' clock read at time 0.
	phase  uint  // Of the SIMDs' turns against the stream's clock; see gfx9wave.go.

	inReading bool
	reading   []int64 // Of the constant clock, as far as it has come.
	counters  counters
}

func newGFX9(d *decoder, header uint64) *gfx9 {
	return &gfx9{decoder: d, cu: int16(bits(header, 20, 5)), phase: 3}
}

func (g *gfx9) read(data []byte, limit int) int {
	padded, at := data[:len(data)+tokenBytes], 0
	for {
		at = g.readCommon(padded, at, min(limit, len(data)-tokenBytes))
		token := binary.LittleEndian.Uint64(padded[at:])
		size := gfx9TokenBytes[token&15]
		if at >= limit || at+size > len(data) {
			return at
		} else if token == 0 {
			if size = min(8, len(data)-at) &^ 1; g.skipZeros(at) {
				g.closeWaves()
			}
		} else if !g.readToken(token, padded[at+size:len(data)]) {
			g.stopAt(at)
			return at
		}
		at += size
	}
}

// readCommon is the fast path of read. It takes the three types of token that make up nearly all of a
// stream, and returns the position of the first other.
func (g *gfx9) readCommon(data []byte, at, limit int) int {
	const (
		eachWord  = 0x0001_0001_0001_0001
		otherBits = 0xe00f * eachWord // Zero in a tokenMisc that only moves the clock.
	)
	time, slots := g.time, &g.slots
	for at < limit {
		token := binary.LittleEndian.Uint64(data[at : at+8])
		if token&15 == tokenIssue {
			time += int64(token >> 2 & issueCycles)
			g.issue(token, time)
			at += 4
		} else if w := slots[bits(token, 5, 6)]; token&15 == tokenInst && w != nil {
			time += int64(token >> 2 & issueCycles)
			w.name(bits(token, 11, 5), time, &g.phase)
			at += 2
		} else if token&0xe00f == 0 && token != 0 {
			// An idle SIMD leaves one for each turn, so up to four are summed at once.
			run := uint(mathbits.TrailingZeros64(token&otherBits)) & 0x70
			deltas := token << ((64 - run) & 63) >> 4 & (0xff * eachWord)
			time += issueCycles * int64(deltas*eachWord>>48)
			at += int(run / 8)
		} else {
			break
		}
	}
	g.time = time
	return at
}

// issue takes the token that says what each wave of a SIMD did in its turn.
func (d *decoder) issue(token uint64, time int64) {
	for rest := bits(token, 8, 2*gfx9Slots); rest != 0; {
		shift := uint64(mathbits.TrailingZeros64(rest)) & 30
		w, what := d.slots[(token>>1&0x30|shift>>1)&(maxSlots-1)], rest>>shift&3
		rest &^= 3 << shift
		if w == nil || w.trap != untrapped {
			continue
		}
		switch what {
		case turnIssue:
			if w.state != executing { // Otherwise the next change of state counts the time.
				w.enter(executing, time)
			}
			switch w.issue.unnamed {
			case 0:
				w.issue.earliest = len(w.steps)
			case maxUnnamed:
				w.nextUnnamed()
			}
			w.add(catNone, time, cycles(time-w.issue.stall), 0)
			w.issue.unnamed, w.issue.stall = w.issue.unnamed+1, never
		case turnStall:
			w.enter(stalled, time)
			w.issue.stall = time
		default:
			w.immediateGFX9(time)
		}
		d.bound(w)
	}
}

// readToken takes any token, and reports whether a GPU can have written it.
func (g *gfx9) readToken(token uint64, rest []byte) bool {
	if token&15 == tokenMisc {
		g.time += issueCycles * int64(bits(token, 4, 8))
		g.misc(bits(token, 13, 3), rest)
		return true
	}
	if token&15 != tokenTimestamp { // A restart's header has the timestamp's type.
		g.time += issueCycles * int64(bits(token, 4, 1))
	}
	s := seat{int16(bits(token, 6, 4)), int8(bits(token, 14, 2)), int8(bits(token, 10, 4))}
	traced := s.cu == g.cu && bits(token, 5, 1) == 0
	pipe := g.loads.pipe(bits(token, 7, 2)+1, bits(token, 5, 2))
	switch token & 15 {
	case tokenWaveStart, tokenWaveEnd, tokenUserData:
		if s.slot >= gfx9Slots {
			return false
		}
		g.waveToken(token, s, traced)
	case tokenInst, tokenInstPC:
		if bits(token, 5, 4) >= gfx9Slots {
			return false
		}
		g.instToken(token)
	case tokenIssue:
		g.issue(token, g.time)
	case tokenCompute, tokenComputeCP:
		pipe.writeCompute(bits(token, 9, 7), bits(token, 16, 32))
	case tokenRegister:
		if register := bits(token, 16, 16); register == userdata2 {
			g.loads.writeMarker(pipe, token>>32)
		} else if register == userdata3 && g.loads.enabled {
			g.writeRealtime(int64(token >> 32))
		}
	case tokenPerf:
		if bits(token, 5, 1) == 0 {
			g.addSample(arrowout.PerfEvent{
				Time: g.time - issueCycles*int64(s.cu), CU: s.cu, Bank: int8(bits(token, 10, 2)),
				C0: int16(bits(token, 12, 13)), C1: int16(bits(token, 25, 13)),
				C2: int16(bits(token, 38, 13)), C3: int16(bits(token, 51, 13)),
			})
		}
	}
	return true
}

func (g *gfx9) instToken(token uint64) {
	slot := int(bits(token, 5, 6))
	switch w := g.slots[slot]; {
	case token&15 == tokenInst && w == nil:
		g.startWave(slot, seat{g.cu, int8(slot >> 4), int8(slot & 15)}, g.time, pc{})
	case token&15 == tokenInst:
		w.name(bits(token, 11, 5), g.time, &g.phase)
	case w != nil:
		w.land(find(g.loads.current, token>>16<<2))
	}
}

func (g *gfx9) misc(what uint64, rest []byte) {
	switch what {
	case miscTimeReset:
		g.resetTime(rest)
	case miscPacketLost:
		g.notePacketLost()
	case miscSaveContext:
		for _, w := range g.slots {
			if w != nil {
				w.trap = saveRequested
			}
		}
	}
}

// resetTime sets the clock after a pause too long for the tokens to count. The timestamp that says
// when the pause ended follows a few tokens later.
func (g *gfx9) resetTime(rest []byte) {
	for rest = rest[:min(len(rest), peekBytes-tokenBytes)]; len(rest) >= 8; {
		token := binary.LittleEndian.Uint64(rest)
		if token&0xe00f == miscTimeReset<<13|tokenMisc {
			return
		} else if token&0x1f == tokenTimestamp {
			stamp := int64(token >> 16)
			if g.origin == 0 {
				g.origin = stamp - g.time + issueCycles
			}
			if stamp > g.origin {
				g.time = (stamp - g.origin) &^ (issueCycles - 1)
			}
			return
		}
		rest = rest[gfx9TokenBytes[token&15]:]
	}
}

func (g *gfx9) waveToken(token uint64, s seat, traced bool) {
	slot := int(s.simd)<<4 | int(s.slot)
	w := g.slots[slot]
	switch kind := token & 15; {
	case kind == tokenUserData:
		g.addShaderData(s, g.time, bits(token, 16, 32))
	case kind == tokenWaveStart && traced && bits(token, 22, 7) > maxLaunchCount:
		if w != nil {
			w.switchContext(g.time)
			g.bound(w)
		}
	case kind == tokenWaveStart:
		entry := g.loads.entry(g.loads.pipe(bits(token, 18, 2), bits(token, 16, 2)))
		if traced {
			g.startWave(slot, s, g.time, entry)
		}
		if g.occupied(s) {
			g.residents.entries[s] = entry
		} else {
			g.occupy(s, g.time, entry)
		}
	case !traced:
		g.endResident(s)
	case w != nil && w.trap == untrapped:
		w.endGFX9(g.time)
		g.closeWave(slot)
		g.endResident(s)
	}
}

func (g *gfx9) endResident(s seat) {
	if g.occupied(s) {
		g.vacate(s, g.time)
	} else if !g.packetLost {
		// It started before the trace. AMD's decoder puts both of its ends at time 0.
		g.occupy(s, 0, pc{})
		g.vacate(s, 0)
	}
}

// writeRealtime takes a write of USERDATA3. A reading of the constant clock is an opcode, the clock's
// low and high words, and its low word again at the moment of the last write.
func (g *gfx9) writeRealtime(value int64) {
	if !g.inReading {
		g.inReading, g.reading = value == packetRealtime, g.reading[:0]
	} else if g.reading = append(g.reading, value); len(g.reading) == realtimePayload {
		low, high := g.reading[0], g.reading[1]
		if value < low {
			high++
		}
		g.addRealtime(g.time, high<<32|value)
		g.inReading = false
	}
}
