package decode

import (
	"context"
	"math/rand/v2"
	"testing"

	"wavetap/core/internal/threadtrace/raw"

	"pgregory.net/rapid"
)

// Random bytes soon hold a token that ends the decoding. These streams hold only tokens that a GPU can
// write, in an order that none would, and some are long enough for waves to outgrow their buffers.
func TestTokensInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		s := newBuilder(rapid.SampledFrom([]int{9, 11, 12}).Draw(t, "family"))
		if s.family == 12 {
			s.data[7] |= 1 << 3 // s_barrier_wait may be left out.
		}
		actions := []func(slot uint64){
			func(slot uint64) { s.start(slot, baseA+textAddress) },
			func(slot uint64) { s.launch(slot, 64+random.Uint64N(12)) },
			s.end,
			func(slot uint64) { s.execute(slot, op{random.Uint64N(32), random.Uint64N(128)}) },
			func(slot uint64) { s.execute(slot, trapReturn) },
			func(slot uint64) { s.newPC(slot, baseA+textAddress+4*random.Uint64N(40)) },
			func(slot uint64) { s.execute(slot, []op{salu, valu, smem, taken, notTaken}[random.IntN(5)]) },
			func(uint64) { s.stallOrWait(random) },
			func(uint64) { s.put(16, 10*uint64(9/s.family)) }, // An INST token without an issue, or padding.
		}
		actions = actions[rapid.IntRange(0, 6).Draw(t, "kinds left out"):]
		s.marker(1, baseA, 0x2000, true)
		s.start(0, baseA+textAddress)
		s.start(1, baseA+textAddress)
		for range rapid.SampledFrom([]int{100, 1000, 1000, 10_000, 10_000, 4 * maxSteps}).Draw(t, "tokens") {
			actions[random.IntN(len(actions))](random.Uint64N(2))
		}
		// On gfx12: s_barrier_wait, s_delay_alu and s_cbranch_scc1; on gfx9, a scaled MFMA.
		words := []uint32{sMov, vMov, vMov, sWaitcnt, sBack2, 0xbf940000, 0xbf870000, 0xbfa2fffd, 0xd3ac0000}
		code := make([]uint32, 40)
		for i := range code {
			code[i] = words[random.IntN(len(words))]
		}
		c := s.capture(map[int32]raw.Source{1: codeObject(code...)})
		rows := decodeAll(t, c)
		checkInvariants(t, rows)
		checkSkim(t, c.Streams[0], rows)
	})
}

func checkSkim(t fataler, s raw.Stream, rows *decoded) {
	if waves := skim(context.Background(), s, wholeStream).waves; int(waves) != len(rows.Waves) {
		t.Fatalf("a skim finds %d waves of %d", waves, len(rows.Waves))
	}
}

// A reset of the clock without a timestamp changes no row, but keeps the next INST token off the fast path.
func TestFastPathChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		fast, slow := newBuilder(9), newBuilder(9)
		put := func(bits int, token uint64) { fast.put(bits, token); slow.put(bits, token) }
		put(32, 3)
		put(32, 3|1<<10)
		var pending [2]int
		for range 2000 {
			slot, late := random.Uint64N(2), random.Uint64N(2)<<4
			if pending[slot] > random.IntN(3)/2 {
				operation := []uint64{1, 5, 6, 2, 0, random.Uint64N(29)}[random.IntN(6)]
				slow.put(16, miscTimeReset<<13)
				put(16, 10|late|slot<<5|operation<<11)
				pending[slot]--
				continue
			}
			issues := []uint64{2, 2, 2, 1, 1, 3, 0, 0, 0, 0}
			first, second := issues[random.IntN(len(issues))], issues[random.IntN(len(issues))]
			pending[0], pending[1] = pending[0]+int(first>>1&^first), pending[1]+int(second>>1&^second)
			put(32, 13|min(random.Uint64N(8), 1)<<4|first<<8|second<<10)
		}
		if !decodeAll(t, fast.capture(nil)).equal(decodeAll(t, slow.capture(nil))) {
			t.Fatalf("the rows differ")
		}
	})
}

// stallOrWait writes a token that stalls the first two slots, ends their waits or, on gfx9, issues.
func (s *builder) stallOrWait(random *rand.Rand) {
	if s.family == 9 {
		s.put(32, 13|1<<4|random.Uint64N(16)<<8)
	} else {
		s.put(24, 0b00100|random.Uint64N(16)<<4|random.Uint64N(4)<<8)
	}
}
