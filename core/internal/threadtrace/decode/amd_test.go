package decode

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"wavetap/core/internal/threadtrace/raw"
)

// A randomProgram is a program and the stream that running it would give. The two are made together.
type randomProgram struct {
	*builder
	t       *rapid.T
	code    []uint32 // The code of object 1. Object 2 is a function, and 3 a short kernel.
	listing Listing
}

// line adds an instruction to the program.
func (p *randomProgram) line(text string, gfx9, rdna uint32, more ...uint32) {
	at := [2]int64{1, int64(textAddress + 4*len(p.code))}
	p.listing[at] = listedLine{Size: uint64(4 + 4*len(more)), Text: text}
	p.code = append(append(p.code, p.word(gfx9, rdna)), more...)
}

func (p *randomProgram) next() uint64 { return baseA + textAddress + 4*uint64(len(p.code)) }

func (p *randomProgram) pause() {
	for range rapid.IntRange(0, 3).Draw(p.t, "pause") {
		p.tick()
	}
}

// run writes the tokens of instructions, which may be late and may stall.
func (p *randomProgram) run(ops ...op) {
	for _, o := range ops {
		p.pause()
		if rapid.Bool().Draw(p.t, "stall") {
			p.tick()
			p.stall(0)
			p.pause()
		}
		p.execute(0, o)
	}
}

func (p *randomProgram) wait() {
	p.pause()
	p.tick()
	p.immediate(0)
}

// resume continues the program after a trap handler.
func (p *randomProgram) resume() {
	p.newPC(0, p.next())
	p.line("v_mov_b32 v0, 0", vMov, vMov)
	p.run(valu)
}

var fragments = map[string]func(*randomProgram){
	"scalar": func(p *randomProgram) { p.line("s_mov_b32 s0, 0", sMov, sMov); p.run(salu) },
	"vector": func(p *randomProgram) { p.line("v_mov_b32 v0, 0", vMov, vMov); p.run(valu) },
	"wait":   func(p *randomProgram) { p.line("s_waitcnt vmcnt(0)", sWaitcnt, 0xbf890000); p.wait() },
	"nop":    func(p *randomProgram) { p.line("s_nop 0", 0xbf800000, 0xbf800000); p.wait() },
	"slow": func(p *randomProgram) { // On gfx9 the next instruction may stall before this one's INST token.
		p.line("v_mov_b32 v0, 0", vMov, vMov)
		if p.family != 9 {
			p.run(op{rdna: 15})
			return
		}
		p.tick()
		p.put(32, 13|2<<8)
		p.pause()
		if rapid.Bool().Draw(p.t, "stall") {
			p.tick()
			p.stall(0)
			p.pause()
		}
		p.put(16, 10|valu.gfx9<<11)
	},
	"branch": func(p *randomProgram) {
		p.line("s_cbranch_scc1 1", 0xbf850001, 0xbfa20001)
		if rapid.Bool().Draw(p.t, "taken") {
			p.line("s_mov_b32 s0, 0", sMov, sMov)
			p.run(taken)
		} else {
			p.run(notTaken)
		}
	},
	"barrier": func(p *randomProgram) {
		switch p.family {
		case 9:
			p.line("s_barrier", 0xbf8a0000, 0)
			p.run(message)
			p.wait()
		case 11:
			p.line("s_barrier", 0, 0xbfbd0000)
			p.run(op{rdna: 19})
		}
	},
	"message": func(p *randomProgram) {
		p.line("s_sendmsg sendmsg(MSG_INTERRUPT)", 0xbf900001, 0xbfb60001)
		p.run(message)
	},
	"data": func(p *randomProgram) {
		p.line("s_ttracedata", 0xbf960000, 0xbfba0000)
		p.run(message)
		p.shaderData(0, 7)
	},
	"call": func(p *randomProgram) {
		p.line("s_swappc_b64 s[30:31], s[4:5]", sSwapPC, rdnaSwapPC)
		p.run(setPC)
		p.pause()
		p.newPC(0, baseB+textAddress)
		p.run(valu, setPC)
		p.newPC(0, p.next())
	},
	"replay": func(p *randomProgram) {
		if p.family == 9 {
			p.line("s_load_dword s0, s[0:1], 0x0", sLoad, 0, 0)
			p.line("v_mov_b32 v0, 0", vMov, vMov)
			p.run(smem, valu, smemReplay)
		}
	},
	"trap": func(p *randomProgram) {
		p.run(trap, salu)
		p.wait()
		p.run(trapReturn)
		p.resume()
	},
	"s_trap": func(p *randomProgram) {
		p.line("s_trap 2", 0xbf920002, 0xbf900002)
		p.run(trap, salu, trapReturn)
		p.resume()
	},
	"switch": func(p *randomProgram) {
		p.tick()
		p.saveContext()
		p.run(salu)
		p.launch(0, 66)
		p.run(salu)
		p.launch(0, 68)
		p.run(salu, trapReturn)
		p.resume()
	},
}

// drawProgram returns a random program. After its wave ends, it is unloaded and another kernel runs there.
func drawProgram(t *rapid.T, family int) (*randomProgram, raw.Capture) {
	p := &randomProgram{builder: newBuilder(family), t: t, listing: Listing{
		{2, textAddress}:     {Size: 4, Text: "v_mov_b32 v0, 0"},
		{2, textAddress + 4}: {Size: 4, Text: "s_setpc_b64 s[30:31]"},
		{3, textAddress}:     {Size: 4, Text: "v_mov_b32 v0, 0"},
		{3, textAddress + 4}: {Size: 4, Text: "s_endpgm"},
	}}
	p.marker(1, baseA, 0x2000, true)
	p.marker(2, baseB, 0x2000, true)
	p.tick()
	p.start(0, p.next())
	fragments["scalar"](p)
	for _, name := range rapid.SliceOf(rapid.SampledFrom(slices.Sorted(maps.Keys(fragments)))).Draw(t, "fragments") {
		fragments[name](p)
	}
	p.line("s_endpgm", sEndpgm, rdnaEndpgm)
	p.pause()
	p.end(0)

	p.marker(1, baseA, 0, false)
	p.marker(3, baseA, 0x2000, false)
	p.tick()
	p.start(0, baseA+textAddress)
	p.run(valu)
	p.end(0)
	p.pad()
	return p, p.capture(map[int32]raw.Source{
		1: codeObject(p.code...),
		2: codeObject(vMov, p.word(sSetPC, rdnaSetPC)),
		3: codeObject(vMov, p.word(sEndpgm, rdnaEndpgm)),
	})
}

// The corpus has no calls, traps, context switches, replays, unload markers or shader data, so this test
// constructs streams that have them, and compares the rows with those of AMD's decoder.
//
// CI does not run this test: it needs AMD's library, which CI does not have. To run it by hand, set
// WAVETAP_AMD_DECODER.
func TestConstructedStreamsDecodeAsAMDDoes(t *testing.T) {
	amd := LoadAMD()
	if amd == nil {
		t.Skip("this test needs AMD's decoder, and CI does not run it; to run it by hand, " +
			"set WAVETAP_AMD_DECODER to the path of librocprof-trace-decoder.so 0.1.6")
	}
	forEachFamily(t, func(t *testing.T, s *builder) {
		rapid.Check(t, func(rt *rapid.T) {
			p, c := drawProgram(rt, s.family)
			got, want := asNumbers(decodeAll(rt, c)), Tables{}
			amd.Decode(t, p.data, p.listing, want)
			slices.SortFunc(got["instructions"], slices.Compare)
			slices.SortFunc(want["instructions"], slices.Compare)
			for i, row := range want["instructions"] {
				if row[6] == 0 && i < len(got["instructions"]) { // A pc that AMD lacks may be known.
					copy(row[5:], got["instructions"][i][5:])
				}
			}
			for _, table := range []string{"instructions", "wave_states", "waves", "occupancy", "shader_data"} {
				if !slices.EqualFunc(got[table], want[table], slices.Equal) {
					rt.Fatalf("%s:\n got %v\nwant %v", table, got[table], want[table])
				}
			}
		})
	})
}
