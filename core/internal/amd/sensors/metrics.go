package sensors

import (
	"encoding/binary"
	"math"
)

// A field is something that the file gpu_metrics may hold.
type field int

// The residencies count, for each cause of throttling, the firmware's rounds in which it applied. rounds counts all.
const (
	edge field = iota
	hotspot
	memoryTemperature
	power
	busy
	memoryBusy
	energy // In units of 2^-16 J.
	clock
	memoryClock
	status // Its bits differ from GPU to GPU.
	causes // The bits are the driver's SMU_THROTTLER_*.
	rounds
	prochot
	powerLimit
	socketHeat
	regulatorHeat
	memoryHeat
	fields
)

// metrics has NaN for what the GPU does not report.
type metrics [fields]float64

// A place is where a field's values lie: so many unsigned numbers of some bytes each.
type place struct{ offset, bytes, count int }

type layout map[field]place

// The layouts of format 1 are those of struct gpu_metrics_v1_N in Linux's kgd_pp_interface.h.
var layouts = [...]layout{
	0: with(early(16, 28, 34), layout{}),
	1: with(early(4, 16, 22), layout{energy: {24, 8, 1}}),
	2: with(early(4, 16, 22), layout{energy: {24, 8, 1}}),
	3: with(early(4, 16, 22), layout{energy: {24, 8, 1}, causes: {112, 8, 1}}),
	4: with(late(24, 240), layout{status: {40, 4, 1}}),
	5: with(late(88, 312), layout{status: {104, 4, 1}}),
	6: with(late(16, 264), residencies(32)),
	7: with(late(24, 296), residencies(40)),
	8: with(late(24, 296), residencies(40)),
}

func early(temperatures, activity, watts int) layout {
	return layout{
		edge: {temperatures, 2, 1}, hotspot: {temperatures + 2, 2, 1}, memoryTemperature: {temperatures + 4, 2, 1},
		busy: {activity, 2, 1}, memoryBusy: {activity + 2, 2, 1}, power: {watts, 2, 1},
		clock: {54, 2, 1}, memoryClock: {58, 2, 1}, status: {68, 4, 1},
	}
}

func late(joules, clocks int) layout {
	return layout{
		hotspot: {4, 2, 1}, memoryTemperature: {6, 2, 1}, power: {10, 2, 1}, busy: {12, 2, 1}, memoryBusy: {14, 2, 1},
		energy: {joules, 8, 1}, clock: {clocks, 2, 8}, memoryClock: {clocks + 40, 2, 1},
	}
}

func residencies(first int) layout {
	l := layout{}
	for f := rounds; f <= memoryHeat; f++ {
		l[f] = place{first + 4*int(f-rounds), 4, 1}
	}
	return l
}

func with(l, more layout) layout {
	for f, p := range more {
		l[f] = p
	}
	return l
}

// selfDescribing is the version of format 1 in which each value follows a word that says what it is.
const selfDescribing = 9

// attributes gives the field of each amdgpu_metrics_attr_id that is read.
var attributes = map[uint64]field{
	0: hotspot, 1: memoryTemperature, 3: power, 4: busy, 5: memoryBusy, 7: energy, 9: rounds,
	10: prochot, 11: powerLimit, 12: socketHeat, 13: regulatorHeat, 14: memoryHeat, 33: clock, 37: memoryClock,
}

func described(file []byte) layout {
	const first, types = 8, 8
	l := layout{}
	if len(file) < first {
		return l
	}
	for at, left := first, binary.LittleEndian.Uint32(file[4:]); left > 0 && at+8 <= len(file); left-- {
		word := binary.LittleEndian.Uint64(file[at:])
		kind := word >> 20 & 0xf // Unsigned and signed numbers of 1, 2, 4 and 8 bytes, in turn.
		if kind >= types {
			break
		}
		p := place{at + 8, 1 << (kind / 2), int(word & 0x3ff)}
		if f, wanted := attributes[word>>10&0x3ff]; wanted {
			l[f] = p
		}
		at = p.offset + p.bytes*p.count
	}
	return l
}

// parse reads gpu_metrics. It reports false for a version that it does not know. Causes are returned apart, since a
// float cannot hold their 64 bits.
func parse(file []byte) (m metrics, causeBits uint64, known bool) {
	var l layout
	switch {
	case len(file) < 4 || file[2] != 1:
	case int(file[3]) < len(layouts):
		l = layouts[file[3]]
	case file[3] == selfDescribing:
		l = described(file)
	}
	for f := range m {
		var sum, count float64
		for p, i := l[field(f)], 0; i < p.count && p.offset+(i+1)*p.bytes <= len(file); i++ {
			var word [8]byte
			copy(word[:], file[p.offset+i*p.bytes:][:p.bytes])
			if value := binary.LittleEndian.Uint64(word[:]); value != math.MaxUint64>>(64-8*p.bytes) { // All ones mean none.
				sum, count = sum+float64(value), count+1
				if field(f) == causes {
					causeBits = value
				}
			}
		}
		m[f] = sum / count
	}
	return m, causeBits, l != nil
}
