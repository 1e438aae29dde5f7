package perf

import (
	"math/bits"
	"slices"

	"wavetap/vgpu/internal/alu"
	"wavetap/vgpu/internal/isa"
)

// An L2 line has two halves, of two sectors each. Most requests are for a half.
const (
	lineBytes, sectorBytes = 128, 32
	lowSectors             = 0b0011
	highSectors            = 0b1100
)

// leastAddressCycles is the least time that the address unit (TA) needs for a wave. In a cycle it
// handles 16 lanes, or one half of a line.
const leastAddressCycles = 4

// line is the part of an L2 line that an instruction touches.
type line struct {
	number  uint64
	sectors uint8
}

// Addresses holds an address for each lane.
type Addresses = [alu.Lanes]uint64

// Global counts the lanes of the instruction that go to global memory.
func (t *Meter) Global(addresses *Addresses, size int, mask uint64) {
	t.lines = t.lines[:0]
	active := addresses[:]
	if mask != 1<<alu.Lanes-1 {
		active = t.packed[:0]
		for rest := mask; rest != 0; rest &= rest - 1 {
			active = append(active, addresses[alu.First(rest)])
		}
	}
	for len(active) > 0 {
		n := runLength(active, uint64(size))
		t.gather(active[0], active[n-1]+uint64(size))
		active = active[n:]
	}
	t.counts[lookups] += countLookups(addresses, uint64(size), mask, t.l1LineBytes())
	t.request(mask)
}

// l1LineBytes returns the size of a line of the vector L1.
func (t *Meter) l1LineBytes() uint64 {
	if t.monitor.shape.ISA == isa.GFX942 {
		return lineBytes
	}
	return lineBytes / 2
}

// countLookups returns how many tags of L1 an access looks up: one for each line that a group of lanes touches. A group
// has 4 lanes, or 16 if the address unit can coalesce the access. It can if no lane moves more than a dword, and each 4
// lanes have equal or consecutive addresses.
func countLookups(addresses *Addresses, size, mask, line uint64) (count uint64) {
	const quad, coalesced = 4, 16
	group := coalesced
	for first := 0; first < alu.Lanes && group == coalesced; first += quad {
		whole := mask>>first&(1<<quad-1) == 1<<quad-1
		if size > 4 || whole && runLength(addresses[first:first+quad], size) < quad {
			group = quad
		}
	}
	for first := 0; first < alu.Lanes; first += group {
		touched := make([]uint64, 0, 2*coalesced)
		for rest := mask & ((1<<group - 1) << first); rest != 0; rest &= rest - 1 {
			address := addresses[alu.First(rest)]
			for _, number := range [...]uint64{address / line, (address + size - 1) / line} {
				if !slices.Contains(touched, number) {
					touched = append(touched, number)
				}
			}
		}
		count += uint64(len(touched))
	}
	return count
}

// runLength returns how many addresses, from the first on, are all equal or all size apart. Most
// accesses consist of a few such runs.
func runLength(addresses []uint64, size uint64) int {
	next := addresses[0]
	if len(addresses) > 1 && addresses[1] == next {
		size = 0
	}
	for i, address := range addresses {
		if address != next {
			return i
		}
		next += size
	}
	return len(addresses)
}

// Private counts the lanes that go to the wave's scratch memory at base, where
// each dword of a lane is next to the same dword of the next lane.
func (t *Meter) Private(base uint64, offsets *Addresses, size int, mask uint64) {
	t.lines = t.lines[:0]
	for rest := mask; rest != 0; rest &= rest - 1 {
		lane := alu.First(rest)
		offset := uint64(uint32(offsets[lane]))
		for dword := offset / 4; 4*dword < offset+uint64(size); dword++ {
			address := base + 4*(dword*alu.Lanes+uint64(lane))
			t.gather(address, address+4)
		}
	}
	for _, l := range t.lines { // Each 16 lanes have a half of a line.
		t.counts[lookups] += countHalves(l.sectors)
	}
	t.request(mask)
}

// gather adds a range of bytes to the instruction's lines.
func (t *Meter) gather(start, end uint64) {
	for start < end {
		number := start / lineBytes
		stop := min(end-number*lineBytes, lineBytes)
		sectors := uint8(1<<((stop+sectorBytes-1)/sectorBytes) - 1<<(start%lineBytes/sectorBytes))
		i := len(t.lines) - 1
		for i >= 0 && t.lines[i].number != number {
			i--
		}
		if i >= 0 {
			t.lines[i].sectors |= sectors
		} else {
			t.lines = append(t.lines, line{number, sectors})
		}
		start += stop - start%lineBytes
	}
}

// halves widens sectors to the halves that they are in.
func halves(sectors uint8) uint8 { return sectors | sectors&0b0101<<1 | sectors&0b1010>>1 }

func countHalves(sectors uint8) uint64 { return uint64(bits.OnesCount8(halves(sectors)) / 2) }

// request sends the instruction's lines to the L2 of the unit's XCC.
func (t *Meter) request(mask uint64) {
	a, m := t.class.access, t.monitor
	active := uint64(bits.OnesCount64(mask))
	t.counts[lanes] += active
	t.counts[a.lanes] += active

	channels := m.live.channelsOf(t.xcc)
	// gfx90a reads halves of lines, and gfx942 whole ones.
	wide := m.shape.ISA == isa.GFX942
	var cycles uint64
	for _, l := range t.lines {
		requests := countHalves(l.sectors)
		cycles += requests
		if wide && !a.writes {
			requests = 1
		}
		t.counts[a.requests] += requests
		channel := &channels[l.number&uint64(len(channels)-1)]
		t.cache.line(t.xcc, l.number).serve(a, l.sectors, wide, channel)
	}
	t.address(max(cycles, leastAddressCycles) - leastAddressCycles)
}

func (t *Meter) address(cycles uint64) {
	t.load.address += cycles
	t.counts[addressCycles] += cycles
}
