package sqtt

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
)

const baseA, baseB = 0x7f12_3400_0000, 0x7f56_7800_0000

func forEachFamily(t *testing.T, test func(*testing.T, *script)) {
	for _, family := range []int{9, 11, 12} {
		t.Run(fmt.Sprint("gfx", family), func(t *testing.T) { test(t, newScript(family)) })
	}
}

// word picks an instruction's encoding for the script's family.
func (s *script) word(gfx9, rdna uint32) uint32 {
	if s.family == 9 {
		return gfx9
	}
	return rdna
}

// wantPath checks the instructions' addresses, as OBJECT+OFFSET from textAddress, with "-" for null.
func wantPath(t *testing.T, rows *Rows, want string) {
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

func wantLoss(t *testing.T, rows *Rows, words string) {
	t.Helper()
	if !slices.ContainsFunc(rows.Losses, func(l arrowout.Loss) bool { return strings.Contains(l.Reason, words) }) {
		t.Errorf("no loss says %q: %+v", words, rows.Losses)
	}
}

func TestCallIntoAnotherObject(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *script) {
		s.marker(1, baseA, 0x2000, true)
		s.marker(2, baseB, 0x2000, true)
		s.start(3, baseA+textAddress)
		s.execute(3, salu, setPC)
		s.newPC(3, baseB+textAddress+4)
		s.execute(3, valu, setPC, valu) // The target's token may come after the next instruction's.
		s.newPC(3, baseA+textAddress+8)
		s.end(3)
		objects := map[int32]Source{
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
	forEachFamily(t, func(t *testing.T, s *script) {
		for id := range uint64(2) {
			s.marker(id+1, baseA, 0x2000, false)
			s.start(0, baseA+textAddress)
			s.execute(0, valu)
			s.end(0)
			s.marker(id+1, 0, 0, false)
		}
		code := codeObject(vMov, s.word(sEndpgm, rdnaEndpgm))
		wantPath(t, decodeAll(t, s.capture(map[int32]Source{1: code, 2: code})), "1+0 1+4 2+0 2+4")
	})
}

func TestMarkerComesAfterItsWaveStarts(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *script) {
		s.start(0, baseA+textAddress)
		s.marker(7, baseA, 0x2000, true)
		s.execute(0, valu)
		s.end(0)
		rows := decodeAll(t, s.capture(map[int32]Source{7: codeObject(vMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, "7+0 7+4")
		if o := rows.Occupancy[0]; o.CodeObject.Value != 7 || o.PC.Value != textAddress {
			t.Errorf("the start is %+v", o)
		}
	})
}

func TestTrapHandlerIsOneRow(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *script) {
		s.marker(1, baseA, 0x2000, true)
		s.start(0, baseA+textAddress)
		s.execute(0, valu, trap, salu, salu, trapReturn)
		s.newPC(0, baseA+textAddress+4)
		s.execute(0, salu)
		s.end(0)
		rows := decodeAll(t, s.capture(map[int32]Source{1: codeObject(vMov, sMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, "1+0 - 1+4 1+8")
		if row := rows.Instructions[1]; row.Category != 10 || row.Duration < 12 || len(rows.Losses) > 0 {
			t.Errorf("the trap is %+v, with losses %+v", row, rows.Losses)
		}
	})
}

func TestContextSwitch(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *script) {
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
		rows := decodeAll(t, s.capture(map[int32]Source{1: codeObject(vMov, sMov, s.word(sEndpgm, rdnaEndpgm))}))
		wantPath(t, rows, "1+0 - 1+4 1+8")
		if len(rows.Waves) != 1 || rows.Waves[0].Contexts == 0 {
			t.Errorf("the waves are %+v", rows.Waves)
		}
	})
}

func TestReplayLengthensTheFirstAttempt(t *testing.T) {
	s := newScript(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	s.execute(0, smem, valu, smemReplay)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]Source{1: codeObject(sLoad, 0, vMov, sEndpgm)}))
	wantPath(t, rows, "1+0 1+8 1+12")
	if load := rows.Instructions[0]; load.Duration != 12 || load.Stall != 8 {
		t.Errorf("the load is %+v", load)
	}
}

func TestShaderData(t *testing.T) {
	forEachFamily(t, func(t *testing.T, s *script) {
		s.tick()
		s.shaderData(5, 0xdeadbeef)
		want := []arrowout.ShaderData{{Time: 4, CU: 3, SIMD: 2, Slot: 5, Value: 0xdeadbeef}}
		if got := decodeAll(t, s.capture(nil)).ShaderData; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestWaveLongerThanItsBuffer(t *testing.T) {
	const turns = 2 * maxSteps
	s := newScript(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	for range turns {
		s.execute(0, valu, taken)
	}
	s.execute(0, valu, notTaken)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]Source{1: codeObject(vMov, sBack2, sEndpgm)}))
	checkInvariants(t, rows)
	if len(rows.Instructions) != 2*turns+3 || len(rows.Losses) > 0 {
		t.Fatalf("%d instructions, with losses %+v", len(rows.Instructions), rows.Losses)
	}
	for n, i := range rows.Instructions[:2*turns+2] {
		if i.PC.Value != uint64(textAddress+n%2*4) || i.Time != int64(4+4*n) {
			t.Fatalf("instruction %d is %+v", n, i)
		}
	}
}

func TestCodeThatDoesNotFit(t *testing.T) {
	s := newScript(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	s.execute(0, valu, valu, valu)
	s.end(0)
	rows := decodeAll(t, s.capture(map[int32]Source{1: codeObject(vMov, sWaitcnt, vMov, vMov, sEndpgm)}))
	wantPath(t, rows, "1+0 - - -")
	wantLoss(t, rows, "stop fitting the code")
}

func TestOtherFamiliesAreRefusedByName(t *testing.T) {
	for version, name := range map[uint64]string{1: "gfx10", 2: "gfx10", 5: "gfx1250"} {
		s := &script{}
		s.put(64, 0x11|version<<7)
		err := Decode(context.Background(), s.capture(nil), func(*Rows) {})
		if !errors.Is(err, ErrFamily) || !strings.Contains(err.Error(), name) {
			t.Errorf("version %d: %v", version, err)
		}
	}
}

func TestFailureToReadIsAnError(t *testing.T) {
	broken := func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)), nil }
	c := Capture{Streams: []Stream{{0, broken}}}
	if err := Decode(context.Background(), c, func(*Rows) {}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
