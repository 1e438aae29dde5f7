package arrowout

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

func holding(t *testing.T) *Writer {
	w := must(Create(filepath.Join(t.TempDir(), "t.wavetap"), false))(t)
	w.Hold()
	return w
}

// addSteps adds an instruction for each time, and returns them. Those at time 0 have no pc.
func addSteps(to *Rows[Instruction], wave int32, times []int64) (rows []Instruction) {
	n := len(times)
	var unknown []int32
	for i, time := range times {
		if rows = append(rows, Instruction{Wave: wave, Time: time}); time == 0 {
			unknown = append(unknown, int32(i))
		} else {
			rows[i].PC = Some[uint64](0)
		}
		rows[i].CodeObject.Valid = true
	}
	zeros := VectorOf(make([]int32, n), nil)
	to.AddColumns(n, zeros, VectorOf(slices.Repeat([]int32{wave}, n), nil), VectorOf(times, nil),
		VectorOf(make([]int8, n), nil), zeros, zeros, zeros, VectorOf(make([]uint64, n), unknown))
	clear(times) // The caller may use its columns again.
	return rows
}

func wantRows(t *testing.T, trace *Trace, want []Instruction) error {
	got := must(Read[Instruction](t.Context(), trace).Collect())(t)
	damage := must(trace.Damage(t.Context()))(t)
	if has := trace.Has(TableOf[Instruction]()); damage != nil || !slices.Equal(got, want) || has != (want != nil) {
		return fmt.Errorf("got %d rows, not the %d that were added: %q, %v", len(got), len(want), damage, has)
	}
	return nil
}

func TestHeldRowsReadAsAddedAndAsSaved(t *testing.T) {
	for seed := range 12 {
		w := holding(t)
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var want []Instruction
		for _, to := range []*Rows[Instruction]{RowsOf[Instruction](w), RowsOf[Instruction](w.Fork())} {
			for range random.IntN(9) {
				wave, times := random.Int32N(10), make([]int64, random.IntN(20))
				for i := range times {
					times[i] = random.Int64N(8)
				}
				want = append(want, addSteps(to, wave/4, times)...)
				if wave == 9 { // A single row goes to the file, and takes those before it along.
					to.Add(Instruction{Wave: wave})
					want = append(want, Instruction{Wave: wave})
				}
			}
		}
		trace := must(w.Finish())(t)
		must(0, wantRows(t, trace, want))(t)
		if unsaved := must(Open(trace.path))(t); wantRows(t, unsaved, want) != nil && must(unsaved.Damage(t.Context()))(t) == nil {
			t.Fatal("the directory lacks rows, and looks whole")
		}
		for range 2 {
			must(0, trace.Save())(t)
			must(0, wantRows(t, trace, want))(t)
			must(0, wantRows(t, must(Open(trace.path))(t), want))(t)
		}
	}
}

// take counts bytes as used, and spares the test the time to fill them.
func take(bytes int) {
	allArenas.Lock()
	defer allArenas.Unlock()
	allArenas.used += bytes
}

func TestATableThatOutgrowsItsArenaGoesToItsFile(t *testing.T) {
	w := holding(t)
	to := RowsOf[Instruction](w)
	want := addSteps(to, 0, []int64{1, 2})
	if len(w.part.held) != 1 {
		t.Fatal("nothing is held")
	}
	w.part.arena.share.used += arenaBytes - 4096
	take(arenaBytes - 4096)
	want = append(want, addSteps(to, 1, make([]int64, 1000))...)
	want = append(want, addSteps(to, 2, []int64{3})...)
	trace := must(w.Finish())(t)
	must(0, wantRows(t, trace, want))(t)
	must(0, wantRows(t, must(Open(trace.path))(t), want))(t)
}

func arenasUse() int {
	runtime.GC()
	allArenas.Lock()
	defer allArenas.Unlock()
	return allArenas.used
}

func TestAHeldBatchOutlivesItsTraceAndNoMore(t *testing.T) {
	w, gone := holding(t), new(atomic.Bool)
	runtime.AddCleanup(w.part.arena, gone.Store, true)
	addSteps(RowsOf[Instruction](w), 0, []int64{5, 7})
	batches := must(w.Finish())(t).Batches(TableOf[Instruction]())
	batches.Next()
	batch := batches.Record()
	batch.Retain()
	batches.Release()
	for !gone.Load() {
		runtime.GC()
	}
	if arenasUse() == 0 || ValuesOf(batch, "time").Int(1) != 7 {
		t.Fatal("the batch is freed")
	}
	for batch.Release(); arenasUse() > 0; { // A leak shows as the test's timeout.
		runtime.Gosched()
	}
}

func TestNothingIsHeldOnceTheProcessHasItsShare(t *testing.T) {
	before := holding(t)
	take(allArenaBytes)
	defer take(-allArenaBytes)
	for _, w := range []*Writer{before, holding(t)} {
		want := addSteps(RowsOf[Instruction](w), 0, []int64{1, 2})
		must(0, wantRows(t, must(Open(must(w.Finish())(t).path))(t), want))(t)
	}
}
