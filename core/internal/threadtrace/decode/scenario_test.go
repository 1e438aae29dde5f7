package decode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/raw"
)

const baseA, baseB = 0x7f12_3400_0000, 0x7f56_7800_0000

func forEachFamily(t *testing.T, test func(*testing.T, *builder)) {
	for _, family := range []int{9, 11, 12} {
		t.Run(fmt.Sprint("gfx", family), func(t *testing.T) { test(t, newBuilder(family)) })
	}
}

// word picks an instruction's encoding for the builder's family.
func (s *builder) word(gfx9, rdna uint32) uint32 {
	if s.family == 9 {
		return gfx9
	}
	return rdna
}

// wantPath checks the instructions' addresses, as OBJECT+OFFSET from textAddress, with "-" for null.
func wantPath(t *testing.T, rows *decoded, want string) {
	t.Helper()
	var path []string
	for _, i := range rows.Instructions {
		if i.PC.Valid {
			path = append(path, fmt.Sprintf("%d+%d", i.CodeObject.Value, i.PC.Value-textAddress))
		} else {
			path = append(path, "-")
		}
	}
	if got := strings.Join(path, " "); got != want {
		t.Errorf("the path is %s, want %s; losses: %+v", got, want, rows.Losses)
	}
}

func wantLoss(t *testing.T, rows *decoded, words string) {
	t.Helper()
	if !slices.ContainsFunc(rows.Losses, func(l arrowout.Loss) bool { return strings.Contains(l.Reason, words) }) {
		t.Errorf("no loss says %q: %+v", words, rows.Losses)
	}
}

func TestCallIntoAnotherObject(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		s.marker(1, baseA, 0x2000, true)
		s.marker(2, baseB, 0x2000, true)
		s.start(3, baseA+textAddress)
		s.execute(3, salu, setPC)
		s.newPC(3, baseB+textAddress+4)
		s.execute(3, valu, setPC, valu) // The target's token may come after the next instruction's.
		s.newPC(3, baseA+textAddress+8)
		s.end(3)
		objects := map[int32]raw.Source{
			1: codeObject(sMov, s.word(sSwapPC, rdnaSwapPC), vMov, s.word(sEndpgm, rdnaEndpgm)),
			2: codeObject(sMov, vMov, s.word(sSetPC, rdnaSetPC)),
		}
		wantPath(t, decodeAll(t, s.capture(objects)), "1+0 1+4 2+4 2+8 1+8 1+12")

		delete(objects, 2)
		rows := decodeAll(t, s.capture(objects))
		wantPath(t, rows, "1+0 1+4 - - 1+8 1+12")
		wantLoss(t, rows, "code object 2 is missing")
	})
}

func TestAddressIsReusedAfterUnload(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		for id := range uint64(2) {
			s.marker(id+1, baseA, 0x2000, false)
			s.start(0, baseA+textAddress)
			s.execute(0, valu)
			s.end(0)
			s.marker(id+1, 0, 0, false)
		}
		code := codeObject(vMov, s.word(sEndpgm, rdnaEndpgm))
		wantPath(t, decodeAll(t, s.capture(map[int32]raw.Source{1: code, 2: code})), "1+0 1+4 2+0 2+4")
	})
}

func TestMarkerComesAfterItsWaveStarts(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		s.start(0, baseA+textAddress)
		s.marker(7, baseA, 0x2000, true)
		s.execute(0, valu)
		s.end(0)
		rows := decodeAll(t, s.capture(map[int32]raw.Source{7: codeObject(vMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, "7+0 7+4")
		if o := rows.Occupancy[0]; o.CodeObject.Value != 7 || o.PC.Value != textAddress {
			t.Errorf("the start is %+v", o)
		}
	})
}

// afterHandler is the path of a wave that enters a handler after its first instruction.
var afterHandler = map[int]string{9: "1+0 - 1+4 1+8", 11: "1+0 1+4 1+8", 12: "1+0 1+4 1+8"}

func TestTrapHandlerIsLeftOut(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		s.marker(1, baseA, 0x2000, true)
		s.start(0, baseA+textAddress)
		s.execute(0, valu, trap, salu, salu, trapReturn)
		s.newPC(0, baseA+textAddress+4)
		s.execute(0, salu)
		s.end(0)
		rows := decodeAll(t, s.capture(map[int32]raw.Source{1: codeObject(vMov, sMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, afterHandler[s.family])
		if row := rows.Instructions[1]; s.family == 9 && (row.Category != 10 || row.Duration != 16) || len(rows.Losses) > 0 {
			t.Errorf("the trap is %+v, with losses %+v", row, rows.Losses)
		}
	})
}

func TestContextSwitch(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		s.marker(1, baseA, 0x2000, true)
		s.start(0, baseA+textAddress)
		s.execute(0, valu)
		if s.family == 9 {
			s.put(16, 6<<13)
		}
		s.launch(0, 66)
		s.execute(0, salu)
		s.launch(0, 68)
		s.execute(0, salu, trapReturn)
		s.newPC(0, baseA+textAddress+4)
		s.execute(0, salu)
		s.end(0)
		rows := decodeAll(t, s.capture(map[int32]raw.Source{1: codeObject(vMov, sMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, afterHandler[s.family])
		if len(rows.Waves) != 1 || rows.Waves[0].Contexts == 0 {
			t.Errorf("the waves are %+v", rows.Waves)
		}
	})
}

func TestReplayLengthensTheFirstAttempt(t *testing.T) {
	s := newBuilder(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	s.execute(0, smem, valu, smemReplay)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]raw.Source{1: codeObject(sLoad, 0, vMov, sEndpgm)}))
	wantPath(t, rows, "1+0 1+8 1+12")
	if load := rows.Instructions[0]; load.Duration != 12 || load.Stall != 8 {
		t.Errorf("the load is %+v", load)
	}
}

// The expected rows are those of AMD's decoder: times, categories, stalls and durations, then states.
func TestStepsWithoutRowsOnGFX9(t *testing.T) {
	stalledMessage := func(s *builder) {
		s.tick()
		s.stall(0)
		s.execute(0, message)
	}
	wait := func(s *builder) {
		s.tick()
		s.immediate(0)
	}
	for name, c := range map[string]struct {
		write func(*builder)
		want  string
	}{
		"a barrier's stall passes to the next instruction": {
			func(s *builder) { stalledMessage(s); wait(s); s.tick(); s.execute(0, salu) },
			"[4 2 0 4] [12 9 8 8] [20 2 4 8] [28 11 0 4] [1 4] [2 4] [4 4] [3 8] [2 8] [3 4]",
		},
		"it does not pass over a wait to s_endpgm": {
			func(s *builder) { stalledMessage(s); wait(s); s.tick() },
			"[4 2 0 4] [12 9 8 8] [20 11 0 8] [1 4] [2 4] [4 4] [3 8] [2 0] [3 8]",
		},
		"a message's stall passes to s_endpgm": {
			stalledMessage,
			"[4 2 0 4] [8 11 8 12] [1 4] [2 4] [4 4] [2 -4] [4 12]",
		},
		"a replay is time spent executing": {
			func(s *builder) { s.execute(0, smem, valu); s.tick(); s.execute(0, smemReplay); wait(s) },
			"[4 2 0 4] [8 1 12 16] [12 6 0 4] [16 9 12 12] [28 11 0 4] [1 4] [2 16] [3 12] [3 4]",
		},
	} {
		s := newBuilder(9)
		s.start(0, baseA)
		s.execute(0, salu)
		c.write(s)
		s.end(0)
		s.pad()
		tables := asNumbers(decodeAll(t, s.capture(nil)))
		var got []any
		for _, row := range tables["instructions"] {
			got = append(got, row[1:5])
		}
		for _, row := range tables["wave_states"] {
			got = append(got, row[1:])
		}
		if fmt.Sprint(got...) != c.want {
			t.Errorf("%s: got %s, want %s", name, fmt.Sprint(got...), c.want)
		}
	}
}

func TestFlatAccessOfTheOtherSIMD(t *testing.T) {
	for family, want := range map[int]category{11: catFlat, 12: catLDS} { // As AMD's decoder has it.
		s := newBuilder(family)
		s.execute(0, op{rdna: 86})
		if got := decodeAll(t, s.capture(nil)).OtherSIMD; len(got) != 1 || got[0].Category != int8(want) {
			t.Errorf("gfx%d: got %+v", family, got)
		}
	}
}

func TestEndOfTracedWaveWithoutStart(t *testing.T) {
	s := newBuilder(12)
	s.end(0)
	rows := decodeAll(t, s.capture(nil))
	wantLoss(t, rows, "an end and no start")
	if len(rows.Occupancy) > 0 {
		t.Errorf("AMD's decoder has no rows, and here are %+v", rows.Occupancy)
	}
}

func TestShaderData(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *builder) {
		s.tick()
		s.shaderData(5, 0xdeadbeef)
		want := []arrowout.ShaderData{{Time: 4, CU: 3, SIMD: 2, Slot: 5, Value: 0xdeadbeef}}
		if got := decodeAll(t, s.capture(nil)).ShaderData; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestWaveLongerThanItsBuffer(t *testing.T) {
	const iterations = 2 * maxSteps
	s := newBuilder(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	for range iterations {
		s.execute(0, valu, taken)
	}
	s.execute(0, valu, notTaken)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]raw.Source{1: codeObject(vMov, sBack2, sEndpgm)}))
	checkInvariants(t, rows)
	if len(rows.Instructions) != 2*iterations+3 || len(rows.Losses) > 0 {
		t.Fatalf("%d instructions, with losses %+v", len(rows.Instructions), rows.Losses)
	}
	for n, i := range rows.Instructions[:2*iterations+2] {
		if i.PC.Value != uint64(textAddress+n%2*4) || i.Time != int64(4+4*n) {
			t.Fatalf("instruction %d is %+v", n, i)
		}
	}
}

func TestCodeThatDoesNotFit(t *testing.T) {
	s := newBuilder(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	s.execute(0, valu, valu, valu)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]raw.Source{1: codeObject(vMov, sWaitcnt, vMov, vMov, sEndpgm)}))
	wantPath(t, rows, "1+0 - - -")
	wantLoss(t, rows, "stop fitting the code")
}

func TestOtherFamiliesAreRefusedByName(t *testing.T) {
	for version, name := range map[uint64]string{1: "gfx10", 2: "gfx10", 5: "gfx1250"} {
		s := &builder{}
		s.put(64, 0x11|version<<7)
		err := Capture(context.Background(), s.capture(nil), func(*Rows) {})
		if !errors.Is(err, ErrFamily) || !strings.Contains(err.Error(), name) {
			t.Errorf("version %d: %v", version, err)
		}
	}
}

func TestFailureToReadIsAnError(t *testing.T) {
	broken := func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)), nil }
	c := raw.Capture{Streams: []raw.Stream{{Data: broken}}}
	if err := Capture(context.Background(), c, func(*Rows) {}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
