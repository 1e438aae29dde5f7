package perf

import (
	"math/bits"

	"wavetap/vgpu/internal/alu"
	"wavetap/vgpu/internal/isa"
)

// An L2 line is two halves, which most requests are for, of two sectors each.
const (
	lineBytes, sectorBytes = 128, 32
	lowSectors             = 0b0011
	highSectors            = 0b1100
)

// leastAddressCycles is the address unit's time for a wave: 16 lanes, or one
// half of a line, in each cycle.
const leastAddressCycles = 4

// line is the part of an L2 line that an instruction touches.
type line struct {
	number  uint64
	sectors uint8
}

// Addresses has one for each lane.
type Addresses = [alu.Lanes]uint64

// Global counts the lanes of the instruction that go to global memory.
func (t *Meter) Global(addresses *Addresses, size int, mask uint64) {
	t.lines = t.lines[:0]
	// Most accesses are a few runs of adjacent or equal addresses.
	var start, end uint64
	for rest := mask; rest != 0; rest &= rest - 1 {
		address := addresses[alu.First(rest)]
		if address < start || address > end {
			t.gather(start, end)
			start, end = address, address
		}
		end = max(end, address+uint64(size))
	}
	t.gather(start, end)
	t.request(mask)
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

	xcc := m.shape.Place(t.unit).XCC
	channels := m.live.channelsOf(xcc)
	// gfx90a reads halves of lines, and gfx942 whole ones.
	wide := m.target == isa.GFX942
	var cycles uint64
	for _, l := range t.lines {
		requests := countHalves(l.sectors)
		cycles += requests
		if wide && !a.writes {
			requests = 1
		}
		t.counts[a.requests] += requests
		t.cache.line(xcc, l.number).serve(a, l.sectors, wide, &channels[l.number%uint64(len(channels))])
	}
	t.address(max(cycles, leastAddressCycles) - leastAddressCycles)
}

func (t *Meter) address(cycles uint64) {
	t.load.address += cycles
	t.counts[addressCycles] += cycles
}
