package perf

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"wavetap/vgpu/internal/board"
	"wavetap/vgpu/internal/isa"
)

func TestSpreadAgreesWithDistributingOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var g Grid
		for i := range 3 {
			g.Size[i], g.Workgroup[i] = random.Uint32N(400>>(2*i)), 1+random.Uint32N(9)
		}
		units := []int{7, 104, 304}[random.IntN(3)]
		got, want, next := map[[2]uint64]uint64{}, map[[2]uint64]uint64{}, 0
		g.spread(units, func(unit int, items, n uint64) { got[[2]uint64{uint64(unit), items}] += n })
		side := func(axis int, at uint32) uint64 { return uint64(min(g.Workgroup[axis], g.Size[axis]-at)) }
		for z := uint32(0); z < g.Size[2]; z += g.Workgroup[2] {
			for y := uint32(0); y < g.Size[1]; y += g.Workgroup[1] {
				for x := uint32(0); x < g.Size[0]; x += g.Workgroup[0] {
					want[[2]uint64{uint64(next % units), side(0, x) * side(1, y) * side(2, z)}]++
					next++
				}
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("%+v on %d units: got %v, want %v", g, units, got, want)
		}
	}
}

func TestOccupancy(t *testing.T) {
	for _, c := range []struct {
		items, lds uint32
		vgprs      int
		want       uint64
	}{{256, 0, 32, 32}, {256, 0, 128, 16}, {256, 20000, 32, 12}, {640, 0, 0, 30}, {64, 0, 512, 4}} {
		g := Grid{Workgroup: [3]uint32{c.items, 1, 1}, LDSBytes: c.lds, VGPRs: c.vgprs}
		if got := g.occupancy(); got != c.want {
			t.Errorf("%+v: %d waves", c, got)
		}
	}
}

func classes(target isa.Target) map[string]*Class {
	all := map[string]*Class{}
	for _, op := range isa.Opcodes(target) {
		all[op.Name] = Classify(&isa.Inst{Opcode: op}, target)
	}
	return all
}

func TestArithmeticIsSortedByName(t *testing.T) {
	all := classes(isa.GFX942)
	maps.Copy(all, classes(isa.GFX90A))
	for want, names := range map[quantity][]string{
		addF32:      {"v_add_f32", "v_subrev_f32", "v_pk_add_f32"},
		mulF64:      {"v_mul_f64"},
		fmaF16:      {"v_mad_legacy_f16", "v_pk_fma_f16", "v_fma_mixlo_f16"},
		fmaF32:      {"v_fmac_f32", "v_mac_f32", "v_fmaak_f32", "v_div_fmas_f32"},
		transF32:    {"v_rcp_iflag_f32", "v_cos_f32", "v_exp_legacy_f32"},
		int32s:      {"v_addc_co_u32", "v_cmp_gt_i32", "v_mul_u32_u24", "v_ashrrev_i32"},
		int64s:      {"v_lshl_add_u64", "v_mad_u64_u32"},
		conversions: {"v_cvt_i32_f32", "v_cvt_f32_u32"},
		valu:        {"v_mov_b32", "v_lshlrev_b64", "v_max_f32", "v_frexp_exp_i32_f64"},
	} {
		for _, name := range names {
			if once := all[name].once; once[len(once)-1] != want {
				t.Errorf("%s adds to %v, and should end with %v", name, once, want)
			}
		}
	}
}

// newMeter returns a meter on the first compute unit, and a function that sums one of its quantities.
func newMeter(target string) (*Meter, func(quantity) uint64) {
	m := New(*board.FindTarget(target), nil)
	meter := m.Meter(Grid{})
	meter.Enter(0)
	return meter, func(q quantity) (sum uint64) {
		for _, c := range slices.Concat(m.live.units, m.live.channels) {
			sum += c[q]
		}
		return sum
	}
}

func strided(first uint64, stride int) *Addresses {
	var a Addresses
	for lane := range a {
		a[lane] = first + uint64(lane*stride)
	}
	return &a
}

const everyLane = 1<<64 - 1

func TestMemoryTraffic(t *testing.T) {
	type step struct {
		*access
		first        uint64
		stride, size int
	}
	read, write := step{loadAccess, 4096, 4, 4}, step{storeAccess, 4096, 4, 4}
	for _, c := range []struct {
		name, target                string
		steps                       []step
		fetched, written, hit, miss uint64
	}{
		{"a row, twice", "gfx90a", []step{read, read}, 256, 0, 2, 2},
		{"backwards", "gfx90a", []step{{loadAccess, 4096 + 252, -4, 4}}, 256, 0, 0, 2},
		{"misaligned", "gfx90a", []step{{loadAccess, 4100, 4, 4}}, 320, 0, 0, 3},
		{"misaligned", "gfx942", []step{{loadAccess, 4100, 4, 4}}, 384, 0, 0, 3},
		{"one address", "gfx90a", []step{{loadAccess, 4096, 0, 16}}, 64, 0, 0, 1},
		{"a column", "gfx90a", []step{{loadAccess, 0, 1 << 20, 4}}, 64 * 64, 0, 0, 64},
		{"a column", "gfx942", []step{{loadAccess, 0, 1 << 20, 4}}, 64 * 128, 0, 0, 64},
		{"scattered", "gfx90a", []step{{storeAccess, 0, 128, 1}}, 0, 64 * 32, 0, 64},
		{"filled in", "gfx90a", []step{{storeAccess, 0, 64, 4}, {storeAccess, 32, 64, 4}},
			0, 64 * 64, 96, 32},
		{"updated", "gfx942", []step{read, write, write}, 256, 256, 8, 2},
		{"read back", "gfx90a", []step{write, read}, 0, 256, 4, 2},
		{"atomic", "gfx90a", []step{{atomicNoReturn, 4096, 0, 4}}, 64, 32, 0, 1},
	} {
		meter, total := newMeter(c.target)
		for _, s := range c.steps {
			meter.Execute(&Class{access: s.access}, everyLane)
			meter.Global(strided(s.first, s.stride), s.size, everyLane)
		}
		got := [...]uint64{64 * (total(memoryReads) + total(memoryReads128)),
			32 * (total(memoryWrites) + total(memoryWrites64)), total(l2Hits), total(l2Misses)}
		if want := [...]uint64{c.fetched, c.written, c.hit, c.miss}; got != want {
			t.Errorf("%s on %s: got %v, want %v", c.name, c.target, got, want)
		}
	}
}

// An MI200 and an MI300 count 16 lookups for a wave that copies doubles, and an MI300X 16 for one that fills 16 bytes a lane.
func TestLookupsInL1(t *testing.T) {
	for _, c := range []struct {
		target       string
		stride, size int
		want         uint64
	}{
		{"gfx90a", 8, 8, 16}, {"gfx942", 8, 8, 16}, {"gfx942", 16, 16, 16},
		{"gfx90a", 4, 4, 4}, {"gfx942", 2, 2, 4}, {"gfx942", 0, 4, 4}, {"gfx90a", 8, 4, 16}, {"gfx942", 4096, 4, 64},
	} {
		meter, total := newMeter(c.target)
		meter.Execute(&Class{access: loadAccess}, everyLane)
		meter.Global(strided(4096, c.stride), c.size, everyLane)
		if got := total(lookups); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestLinesAgreeWithMarkingEachByte(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	meter, _ := newMeter("gfx90a")
	for range 2000 {
		size, mask := []int{1, 2, 4, 8, 12, 16}[random.IntN(6)], uint64(everyLane)
		if random.IntN(2) == 0 {
			mask = random.Uint64()
		}
		var addresses Addresses
		got, want, address := map[uint64]uint8{}, map[uint64]uint8{}, 1<<16+random.IntN(128)
		for lane := range addresses {
			address += []int{0, 0, size, size, size, -size, 200}[random.IntN(7)]
			addresses[lane] = uint64(address)
			for b := address; b < address+size && mask>>lane&1 != 0; b++ {
				want[uint64(b/128)] |= 1 << (b % 128 / 32)
			}
		}
		meter.Execute(&Class{access: loadAccess}, mask)
		meter.Global(&addresses, size, mask)
		for _, l := range meter.lines {
			got[l.number] = l.sectors
		}
		if !maps.Equal(got, want) || len(meter.lines) != len(want) {
			t.Fatalf("%d bytes at %v under %x: got %v, want %v", size, addresses, mask, got, want)
		}
	}
}

func TestScratchIsInterleaved(t *testing.T) {
	meter, total := newMeter("gfx90a")
	meter.Execute(&Class{access: storeAccess}, everyLane)
	meter.Private(1<<20, strided(24, 0), 8, everyLane)
	if got := [...]uint64{total(storeLanes), total(memoryWrites), total(memoryWrites64)}; got !=
		[...]uint64{64, 8, 8} {
		t.Errorf("lanes, writes and whole writes: %v", got)
	}
}

func TestBankConflicts(t *testing.T) {
	for _, c := range []struct {
		stride, size      int
		mask              uint64
		cycles, conflicts uint64
	}{
		{4, 4, everyLane, 2, 0}, {0, 4, everyLane, 2, 0}, {1, 1, everyLane, 2, 0},
		{8, 4, everyLane, 4, 2}, {128, 4, everyLane, 64, 62}, {132, 4, everyLane, 2, 0},
		{8, 8, everyLane, 4, 0}, {16, 16, everyLane, 8, 0}, {32, 16, everyLane, 16, 8},
		{128, 4, 0b111, 3, 2}, {1024, 4, everyLane, 64, 62},
	} {
		meter, total := newMeter("gfx90a")
		meter.Execute(&Class{}, c.mask)
		meter.LDS(strided(0, c.stride), c.size, c.mask)
		if total(ldsCycles) != c.cycles || total(ldsConflicts) != c.conflicts {
			t.Errorf("%+v: %d cycles and %d conflicts", c, total(ldsCycles), total(ldsConflicts))
		}
	}
}
