package decode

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
	cu     int16 // The traced compute unit.
	time   int64
	origin int64 // What the timestamps' clock read at time 0.
	phase  uint  // The phase of the SIMDs' issue cycles against the stream's clock; see wave.complete.

	inReading bool
	reading   []int64 // The words of a reading of the constant clock that have come so far.
	counters  lastSamples
}

func newGFX9(d *decoder, header uint64) *gfx9 {
	return &gfx9{decoder: d, cu: int16(bits(header, 20, 5)), phase: 3}
}

func (g *gfx9) read(data []byte, limit int) int {
	padded, at := data[:len(data)+tokenBytes], 0
	for {
		var done uint64
		if whole := min(limit, len(data)-tokenBytes); g.skimming {
			at = g.skimFast(at, whole)
		} else {
			at, done = g.readFast(at, whole)
		}
		token := binary.LittleEndian.Uint64(padded[at:]) &^ done
		size := gfx9TokenBytes[token&15]
		if at >= limit || at+size > len(data) {
			return at
		} else if token&15 == tokenIssue {
			g.time += issueCycles * int64(bits(token, 4, 1))
			g.issue(token, g.time)
		} else if token == 0 {
			size = min(8, len(data)-at) &^ 1
			if g.skipZeros(at) {
				g.closeWaves()
			}
		} else if !g.readToken(token, padded[at+size:len(data)]) {
			g.stopAt(at)
			return at
		}
		at += size
	}
}

// issue applies an ISSUE token, which says what each wave of one SIMD did in that SIMD's issue cycle.
func (d *decoder) issue(token uint64, time int64) {
	for rest := bits(token, 8, 2*gfx9Slots); rest != 0; {
		shift := uint64(mathbits.TrailingZeros64(rest)) & 30
		slot, what := int(token&0x60|shift)>>1, rest>>shift&3
		rest ^= what << shift
		w := d.slots[slot]
		if w == nil {
			continue
		}
		if what == issueImmediate || w.queue.full() {
			d.drained(slot)
		}
		if what != issueImmediate {
			w.queue.push(time, what>>1)
		} else if w.trap == untrapped {
			w.immediateGFX9(time)
			w.enableFastPath()
		}
	}
}

// readToken applies a token of any other type, and reports whether a GPU can have written it.
func (g *gfx9) readToken(token uint64, rest []byte) bool {
	if token&15 == tokenMisc {
		g.time += issueCycles * int64(bits(token, 4, 8))
		g.misc(bits(token, 13, 3), rest)
		return true
	}
	if token&15 != tokenTimestamp { // A timestamp has no time delta, nor has a restart's header, which has that type.
		g.time += issueCycles * int64(bits(token, 4, 1))
	}
	s := waveSlot{int16(bits(token, 6, 4)), int8(bits(token, 14, 2)), int8(bits(token, 10, 4))}
	traced := s.cu == g.cu && bits(token, 5, 1) == 0
	pipe := g.markers.pipe(bits(token, 7, 2)+1, bits(token, 5, 2))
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
	case tokenCompute, tokenComputeCP:
		pipe.writeCompute(bits(token, 9, 7), bits(token, 16, 32))
	case tokenRegister:
		if register := bits(token, 16, 16); register == userdata2 {
			g.markers.writeMarker(pipe, token>>32)
		} else if register == userdata3 && g.markers.enabled {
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
	switch w := g.drained(slot); {
	case token&15 == tokenInst && w == nil:
		g.startWave(slot, waveSlot{g.cu, int8(slot >> 4), int8(slot & 15)}, g.time, pc{})
	case token&15 == tokenInst:
		w.complete(bits(token, 11, 5), g.time, &g.phase)
		w.enableFastPath()
	case w != nil:
		w.setTarget(find(g.markers.current, token>>16<<2))
	}
}

func (g *gfx9) misc(what uint64, rest []byte) {
	switch what {
	case miscTimeReset:
		for slot := range g.slots {
			g.drained(slot)
		}
		g.resetTime(rest)
	case miscPacketLost:
		g.notePacketLost()
	case miscSaveContext:
		for slot := range g.slots {
			if w := g.drained(slot); w != nil {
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

func (g *gfx9) waveToken(token uint64, s waveSlot, traced bool) {
	slot := int(s.simd)<<4 | int(s.slot)
	var w *wave
	if traced {
		w = g.drained(slot)
	}
	switch kind := token & 15; {
	case kind == tokenUserData:
		g.addShaderData(s, g.time, bits(token, 16, 32))
	case kind == tokenWaveStart && traced && bits(token, 22, 7) > maxLaunchCount:
		if w != nil {
			w.switchContext(g.time)
		}
	case kind == tokenWaveStart:
		entry := g.markers.entry(g.markers.pipe(bits(token, 18, 2), bits(token, 16, 2)))
		if traced {
			g.startWave(slot, s, g.time, entry)
		}
		if g.occupied(s) {
			g.occupancy.entries[s] = entry
		} else {
			g.occupy(s, g.time, entry)
		}
	case !traced:
		g.endOccupancy(s)
	case w != nil && w.trap == untrapped:
		w.endGFX9(g.time)
		g.closeWave(slot)
		g.endOccupancy(s)
	}
}

func (g *gfx9) endOccupancy(s waveSlot) {
	if g.occupied(s) {
		g.vacate(s, g.time)
	} else if !g.packetLost {
		// The wave started before the trace. AMD's decoder puts its start and its end at time 0.
		g.occupy(s, 0, pc{})
		g.vacate(s, 0)
	}
}

// writeRealtime takes a write of USERDATA3. A reading of the constant clock is an opcode, the clock's
// low and high words, and its low word again at the moment of the last write.
func (g *gfx9) writeRealtime(value int64) {
	if !g.inReading {
		g.inReading, g.reading = value == packetRealtime, g.reading[:0]
		return
	}
	g.reading = append(g.reading, value)
	if len(g.reading) == realtimePayload {
		low, high := g.reading[0], g.reading[1]
		if value < low {
			high++
		}
		g.addRealtime(g.time, high<<32|value)
		g.inReading = false
	}
}

// lastSamples holds the time of the last counter sample, by compute unit and bank.
//
// gfx9 writes no sample when the counters are all zero. If the stream gives the sampling interval, the
// decoder adds a sample of zeros at the end of each gap, and another one interval after the last sample.
type lastSamples [16][4]int64

func (g *gfx9) addSample(sample arrowout.PerfEvent) {
	if interval := g.markers.counterInterval; interval > 0 {
		last := &g.counters[sample.CU][sample.Bank]
		if *last > 0 && sample.Time > *last+interval {
			g.addPerfEvent(arrowout.PerfEvent{Time: sample.Time, CU: sample.CU, Bank: sample.Bank})
		}
		*last = sample.Time
	}
	g.addPerfEvent(sample)
}

func (g *gfx9) flush() {
	for cu, banks := range g.counters {
		for bank, last := range banks {
			if last > 0 {
				after := last + g.markers.counterInterval
				g.addPerfEvent(arrowout.PerfEvent{Time: after, CU: int16(cu), Bank: int8(bank)})
			}
		}
	}
}

func (g *gfx9) addPerfEvent(row arrowout.PerfEvent) {
	row.Capture, row.SE = g.capture, g.se
	b := g.batch()
	b.PerfEvents = append(b.PerfEvents, row)
}
