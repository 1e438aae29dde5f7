package decode

import (
	"encoding/binary"
	mathbits "math/bits"

	"wavetap/arrowout"
)

// rdna reads the streams of gfx11 and gfx12, which have the instructions of one SIMD.
type rdna struct {
	*decoder
	layout
	traced   waveSlot // The traced SIMD; the field slot is 0.
	time     int64
	nibble   int  // 1 if the next token starts in the middle of its byte.
	extended bool // The last token was a gfx12 wave start, which further bytes may extend.

	cycle        []event                  // The tokens of gfx11's current cycle, which a ready token may yet overtake.
	savedEntries map[waveSlot]pc          // The entry points of waves whose context is saved.
	reading      arrowout.Maybe[[2]int64] // The last reading of both clocks, which the next may amend.
}

type event struct {
	kind  rdnaToken
	time  int64
	token uint64
}

const maxCycleTokens = 256

func newRDNA(d *decoder, header uint64) *rdna {
	r := &rdna{decoder: d, layout: gfx11Layout, savedEntries: map[waveSlot]pc{}}
	if d.family == 12 {
		r.layout, d.barrierWaitsOmitted = gfx12Layout, bits(header, 59, 1) != 0
	}
	r.traced = waveSlot{cu: int16(bits(header, 19, 1)<<7 | bits(header, 15, 3)), simd: int8(bits(header, 13, 2))}
	rate := int16(1) << (max(bits(header, 28, 3), 1) - 1)
	for i := range r.operations {
		switch op := &r.operations[i]; op.effect {
		case doubleRate:
			op.cycles = rate
		case doubleDerate:
			op.cycles = rate << bits(header, 33, 3)
		}
	}
	return r
}

func (r *rdna) read(data []byte, limit int) int {
	padded, at := data[:len(data)+tokenBytes], r.nibble
	tokenAt := func(at int) uint64 {
		b, shift := padded[at>>1:][:9], uint(at&1*4)
		return binary.LittleEndian.Uint64(b)>>shift | uint64(b[8])<<1<<(63-shift)
	}
	for at < 2*limit {
		token := tokenAt(at)
		f := &r.formats[byte(token)]
		if r.extended && token&1 != 0 {
			f = &startExtension
		}
		next := at + int(f.bits/4)
		if next > 2*len(data) {
			break
		}
		switch f.kind {
		case rdnaInvalid:
			r.stopAt(at >> 1)
			return at >> 1
		case rdnaPadding:
			if token == 0 {
				next = min(at+16, 2*len(data))
				r.padding(at >> 1)
			}
		case rdnaTimestamp:
			r.timestamp(token, int64(bits(token, 12, uint(f.deltaBits))))
		case rdnaTime:
			r.time += int64(bits(token, 4, 4)) + 4
		case rdnaNewPC:
			r.time += int64(bits(token, 8, 3))
			r.order(event{f.kind, r.time, tokenAt(at + 2)})
		default:
			r.time += int64(field{uint(f.deltaShift), uint(f.deltaBits)}.of(token))
			if f.kind != rdnaIgnored && (!r.skimming || !f.kind.ofInstructions()) {
				r.order(event{f.kind, r.time, token})
			}
		}
		if f.kind != rdnaPadding && f != &startExtension {
			r.extended = f.kind == rdnaStartExtended && r.family == 12
		}
		at = next
	}
	r.nibble = at & 1
	return at >> 1
}

// startExtension is a further byte of a gfx12 wave start.
var startExtension = tokenFormat{kind: rdnaIgnored, bits: 8}

func (r *rdna) padding(at int) {
	if r.skipZeros(at) {
		r.flush()
		r.closeWaves()
	}
}

func (r *rdna) timestamp(token uint64, value int64) {
	lost := bits(token, 8, 1) != 0
	if r.isRealtime.of(token) == 0 {
		r.time = (r.time + value) & (1<<62 - 1)
		if lost {
			r.notePacketLost()
		}
	} else if !lost && value != 0 {
		r.readClocks(value)
	}
}

// readClocks takes a reading of the constant clock. gfx12 can give two for one moment.
func (r *rdna) readClocks(realtime int64) {
	last := &r.reading.Value
	if r.reading.Valid && r.family == 12 && (last[0] >= r.time || last[1] >= realtime) {
		*last = [2]int64{(last[0] + r.time) / 2, (last[1] + realtime) / 2}
		return
	}
	r.flushReading()
	r.reading = arrowout.Some([2]int64{r.time, realtime})
}

func (r *rdna) flushReading() {
	if r.reading.Valid {
		r.addRealtime(r.reading.Value[0], r.reading.Value[1])
		r.reading.Valid = false
	}
}

// order applies tokens in the order of their events, since gfx11 writes a ready token a cycle late.
func (r *rdna) order(e event) {
	if r.family == 12 {
		r.apply(e)
		return
	}
	if len(r.cycle) > 0 && r.cycle[0].time < e.time || len(r.cycle) == maxCycleTokens {
		r.flushCycle()
	}
	if e.kind == rdnaReady {
		e.time--
		r.apply(e)
	} else {
		r.cycle = append(r.cycle, e)
	}
}

func (r *rdna) flushCycle() {
	for _, e := range r.cycle {
		r.apply(e)
	}
	r.cycle = r.cycle[:0]
}

func (r *rdna) flush() {
	r.flushCycle()
	r.flushReading()
}

func (r *rdna) apply(e event) {
	switch token := e.token; e.kind {
	case rdnaVALU:
		r.execute(bits(token, 7, 5), operation{category: catVALU, cycles: 1}, e.time)
	case rdnaImmediate:
		r.execute(bits(token, 7, 5), operation{category: catImmediate}, e.time)
	case rdnaInst:
		r.execute(r.instSlot.of(token), r.operations[byte(r.instOp.of(token))], e.time)
	case rdnaImmediates, rdnaReady:
		for rest := bits(token, 8, 16); rest != 0; rest &= rest - 1 {
			slot := uint64(mathbits.TrailingZeros64(rest))
			if e.kind == rdnaImmediates {
				r.execute(slot, operation{category: catImmediate}, e.time)
			} else if w := r.slots[slot]; w != nil {
				w.enter(stalled, e.time)
			}
		}
	case rdnaNewPC:
		if w := r.slots[bits(token, 3, 5)]; w != nil {
			w.setTarget(find(r.markers.current, r.newPC.of(token)<<2))
		}
	case rdnaStart, rdnaStartExtended:
		r.waveStart(token, e.time)
	case rdnaEnd:
		r.waveEnd(r.end.of(token), e.time)
	case rdnaData, rdnaShortData:
		value := r.dataValue.of(token)
		if e.kind == rdnaShortData {
			value &= 0xff
		}
		if r.dataInvalid.of(token) == 0 {
			r.addShaderData(r.data.of(token), e.time, value)
		}
	case rdnaRegister:
		pipe, register := r.markers.pipe(bits(token, 9, 2), bits(token, 7, 2)), bits(token, 16, 16)
		if bits(token, 15, 1) != 0 {
			pipe.writeCompute(register, token>>32)
		} else if register == userdata2 {
			r.markers.writeMarker(pipe, token>>32)
		}
	case rdnaMisc:
		for _, w := range r.slots {
			if saveContext := bits(token, 19, 1) != 0; saveContext && w != nil {
				w.trap = saved
			}
		}
	}
}
