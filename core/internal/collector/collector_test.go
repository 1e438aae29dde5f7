package collector

import (
	"path/filepath"
	"slices"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/wire"
)

func TestTheFirstPassMarksTheTablesThatItRecords(t *testing.T) {
	for traced, want := range map[uint64][]string{
		0:                 {"pauses"},
		wire.TraceKernels: {"kernels", "pauses"},
		wire.TraceCopies:  {"copies", "copy_requests", "pauses"},
		^uint64(0):        arrowout.NamesWith(arrowout.Marked), // This fails if domainBits lacks a table's domain.
	} {
		out, err := arrowout.Create(filepath.Join(t.TempDir(), "t.wavetap"), false)
		check(t, err)
		c, err := New(2, "", out)
		check(t, err)
		for index, bits := range []uint64{traced, ^uint64(0)} {
			_, err = c.Listen(Pass{Index: int32(index), Settings: wire.Settings{Traced: bits}})
			check(t, err)
			c.Close()
		}
		trace, err := out.Finish()
		check(t, err)
		got := slices.DeleteFunc(arrowout.NamesWith(0), func(name string) bool { return !trace.Traced(name) })
		if !slices.Equal(got, want) {
			t.Errorf("tracing %#x marks %q, not %q", traced, got, want)
		}
	}
}
