package decode

import (
	"io"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

// A sample is the first stream of a capture, which is the one with instructions.
type sample struct {
	name    string
	capture raw.Capture
	stream  []byte
}

func samples(tb testing.TB) (all []sample) {
	for _, name := range []string{
		"gfx942/bmm_20251223_0902_d3", "gfx950/wave_gemm_32se",
		"gfx1100/tinygrad_gemm_ccf477_k2", "gfx1201/tinygrad_handwritten_961431",
	} {
		from := corpus.Named(tb, name)
		se := int16(from.Numbers(tb, "waves")[0][1])
		all = append(all, sample{name, from.Raw(), from.Stream(tb, se)})
	}
	return all
}

func (s sample) GoString() string { return s.name }

func (s sample) decode(t fataler, chunks ...[]byte) *decoded {
	s.capture.Streams = []raw.Stream{{Data: raw.Chunks(chunks...)}}
	return decodeAll(t, s.capture)
}

// checkInvariants checks what must hold of the rows of any input.
func checkInvariants(t fataler, r *decoded) {
	counts := map[int32][2]int64{}
	var addressed, unaddressed int64
	for _, i := range r.Instructions {
		counts[i.Wave] = [2]int64{counts[i.Wave][0] + 1, 0}
		if i.Category < 1 || i.Category > 12 || i.Stall < 0 || i.PC.Valid != i.CodeObject.Valid {
			t.Fatalf("an instruction is %+v", i)
		} else if i.PC.Valid {
			addressed++
		} else if i.Category != 10 {
			unaddressed++
		}
	}
	for _, s := range r.WaveStates {
		counts[s.Wave] = [2]int64{counts[s.Wave][0], counts[s.Wave][1] + 1}
	}
	numbered := map[int32]bool{}
	for _, w := range r.Waves {
		if numbered[w.Wave] || int(w.Wave) >= len(r.Waves) || w.End.Valid && w.End.Value < w.Begin ||
			counts[w.Wave] != [2]int64{w.Instructions, w.States} {
			t.Fatalf("a wave is %+v, and has %v rows", w, counts[w.Wave])
		}
		numbered[w.Wave] = true
		delete(counts, w.Wave)
	}
	for _, h := range r.Hotspots {
		addressed -= h.Hits
	}
	for _, l := range r.Losses {
		if l.Table == "instructions" {
			unaddressed -= l.Count.Value
		}
	}
	if len(counts) > 0 || addressed != 0 || unaddressed > 0 {
		t.Fatalf("%d waves have rows and no row of their own, %d addresses are not in hotspots, and %d "+
			"that are unknown are not in losses", len(counts), addressed, unaddressed)
	}
}

func TestChunksMayBeCutAnywhere(t *testing.T) {
	all := samples(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(all).Draw(t, "sample")
		cuts := rapid.SliceOfN(rapid.IntRange(0, len(s.stream)), 1, 50).Draw(t, "cuts")
		var chunks [][]byte
		from := 0
		for _, to := range append(slices.Sorted(slices.Values(cuts)), len(s.stream)) {
			chunks, from = append(chunks, s.stream[from:to]), to
		}
		if !s.decode(t, chunks...).equal(s.decode(t, s.stream)) {
			t.Fatalf("the rows differ")
		}
	})
}

// The decoder cuts the stream too, into windows. Padding moves those cuts over the tokens.
func TestWindowsMayEndAnywhere(t *testing.T) {
	all := samples(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(all).Draw(t, "sample")
		filler := []byte{0x00, 0x10} // gfx9: no time passes.
		if s.stream[0] != 0x11 || s.stream[1]&0xe0 == 0 {
			filler = []byte{0x0e, 0x0e} // Later families: no time passes.
		}
		padding := slices.Repeat(filler, rapid.IntRange(windowBytes/4, windowBytes/2).Draw(t, "words"))
		got, want := s.decode(t, s.stream[:8], padding, s.stream[8:]), s.decode(t, s.stream)
		got.Losses, want.Losses = nil, nil
		if !got.equal(want) {
			t.Fatalf("the rows differ")
		}
	})
}

func TestStreamCutShortOrZeroedToItsEnd(t *testing.T) {
	all := samples(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(all).Draw(t, "sample")
		kept := s.stream[:rapid.IntRange(headerBytes, len(s.stream)).Draw(t, "length")]
		zeroed := rapid.Bool().Draw(t, "zeroed")
		whole, rows := s.decode(t, s.stream), s.decode(t, kept)
		if zeroed {
			rows = s.decode(t, kept, make([]byte, 4096))
			wantAnyLoss(t, rows)
		}
		checkInvariants(t, rows)
		for _, w := range rows.Waves {
			if !w.End.Valid {
				wantAnyLoss(t, rows)
			} else if !zeroed && !slices.ContainsFunc(whole.Waves, func(other arrowout.Wave) bool {
				return other == w && slices.Equal(instructionsOf(whole, w), instructionsOf(rows, w))
			}) {
				t.Fatalf("the whole stream has no wave like %+v", w)
			}
		}
	})
}

func wantAnyLoss(t fataler, rows *decoded) {
	if len(rows.Losses) == 0 {
		t.Fatalf("no loss is reported")
	}
}

func instructionsOf(r *decoded, w arrowout.Wave) []arrowout.Instruction {
	other := func(i arrowout.Instruction) bool { return i.Wave != w.Wave }
	return slices.DeleteFunc(slices.Clone(r.Instructions), other)
}

func TestCorruptStream(t *testing.T) {
	all := samples(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(all).Draw(t, "sample")
		stream := slices.Clone(s.stream)
		for range rapid.IntRange(1, 8).Draw(t, "places") {
			at := rapid.IntRange(headerBytes, len(stream)).Draw(t, "at")
			copy(stream[at:], rapid.SliceOfN(rapid.Byte(), 1, 64).Draw(t, "bytes"))
		}
		rows := s.decode(t, stream)
		checkInvariants(t, rows)
		checkSkim(t, raw.Stream{Data: raw.Chunks(stream)}, rows)
	})
}

func TestStreamsThatAreNone(t *testing.T) {
	for words, stream := range map[string][]byte{
		"is empty":        nil,
		"no known header": []byte("not a thread trace"),
		"-engine-mask":    make([]byte, 1<<20),
		"zeros fill":      append(newBuilder(12).data, make([]byte, 1<<20)...),
		"is corrupt":      append(newBuilder(9).data, 0x06, 0x3c), // The end of a wave in slot 15.
		"cut short":       append(newBuilder(9).data, 0x02, 0x00),
		"dropped tokens":  append(newBuilder(9).data, 0x00, 0x40),
	} {
		rows := sample{}.decode(t, stream)
		wantLoss(t, rows, words)
		if len(asNumbers(rows)) > 0 {
			t.Errorf("%s: there are rows", words)
		}
	}
}

func TestWrongCodeObjectKeepsTheTiming(t *testing.T) {
	from := corpus.Named(t, "gfx942/bmm_20251223_0902_d3")
	objectOf := func(name string) raw.Source {
		other := corpus.Named(t, name)
		return raw.File(filepath.Join(other.Dir, other.CodeObjects[0].File))
	}
	want := decodeAll(t, from.Raw()).Instructions
	for i := range want {
		want[i].CodeObject, want[i].PC = arrowout.Maybe[int32]{}, arrowout.Maybe[uint64]{}
	}
	id := from.CodeObjects[0].ID
	for words, objects := range map[string]map[int32]raw.Source{
		"is missing":                    nil,
		"no such file":                  {id: raw.File(filepath.Join(t.TempDir(), "absent"))},
		"no ELF file":                   {id: raw.Chunks([]byte("text"))},
		"give the file that was traced": {id: objectOf("gfx1201/tinygrad_gemm_96202b")},
		"has no code where":             {id: objectOf("gfx950/hipkittens_dispatch6")},
	} {
		c := from.Raw()
		c.CodeObjects = objects
		rows := decodeAll(t, c)
		checkInvariants(t, rows)
		wantLoss(t, rows, words)
		if !slices.Equal(rows.Instructions, want) {
			t.Errorf("%s: the instructions differ in more than their addresses", words)
		}
	}
}

func TestWrongLoadBase(t *testing.T) {
	c := corpus.Named(t, "gfx1100/tinygrad_gemm_ccf477_k2").Raw()
	c.LoadBases[0] -= 64
	rows := decodeAll(t, c)
	wantLoss(t, rows, "has no kernel at")
	if len(rows.Hotspots) > 0 {
		t.Errorf("%d addresses are made up", len(rows.Hotspots))
	}
	c.LoadBases = nil
	wantLoss(t, decodeAll(t, c), "give its file and its load base")
}

func FuzzStream(f *testing.F) {
	for _, family := range []int{9, 11, 12} {
		s := newBuilder(family)
		s.marker(1, baseA, 0x2000, true)
		s.start(0, baseA+textAddress)
		s.execute(0, smem, valu, taken, valu, notTaken, setPC, trap, trapReturn)
		s.newPC(0, baseA+textAddress)
		s.shaderData(1, 2)
		s.end(0)
		f.Add(s.data, []byte{0x80, 0x02, 0x00, 0x7e, 0x00, 0x00, 0x94, 0xbf, 0xfd, 0xff, 0xa2, 0xbf})
	}
	f.Fuzz(func(t *testing.T, stream, code []byte) {
		if len(stream) >= headerBytes && otherFamilies[uint64(stream[0]>>7|stream[1]&31<<1)] != "" {
			return
		}
		words := make([]uint32, len(code)/4)
		for i := range 4 * len(words) {
			words[i/4] |= uint32(code[i]) << (i % 4 * 8)
		}
		s := sample{capture: raw.Capture{CodeObjects: map[int32]raw.Source{1: codeObject(words...)}}}
		rows := s.decode(t, stream)
		checkInvariants(t, rows)
		checkSkim(t, raw.Stream{Data: raw.Chunks(stream)}, rows)
	})
}

func FuzzCodeObject(f *testing.F) {
	from := corpus.Named(f, "gfx942/aster_load_t128_r1_x8_w1")
	stream := from.Stream(f, 0)
	r, _ := codeObject(vMov)()
	minimal, _ := io.ReadAll(r)
	f.Add(minimal)
	f.Add(from.Read(f, from.CodeObjects[0].File))
	f.Fuzz(func(t *testing.T, image []byte) {
		s := sample{capture: raw.Capture{CodeObjects: map[int32]raw.Source{from.CodeObjects[0].ID: raw.Chunks(image)}}}
		checkInvariants(t, s.decode(t, stream))
	})
}
