package paged

import (
	"math/rand/v2"
	"slices"

	"testing"
)

func TestArraysThatSpillHoldWhatMapsDo(t *testing.T) {
	s := &Store{Dir: t.TempDir()}
	defer func() { s.file.Close() }()
	random := rand.New(rand.NewPCG(1, 2))
	for range 2 { // The second round reuses the pages and the file of the first.
		arrays, maps := [2]*Array[[3]int64]{NewArray[[3]int64](s), NewArray[[3]int64](s)}, [2]map[int64][3]int64{{}, {}}
		for i := range int64(5000) {
			which, at := i%2, random.Int64N(residentPages)<<40+random.Int64N(3)
			if got := arrays[which].Get(at); got != maps[which][at] {
				t.Fatalf("at %d it has %v, not %v", at, got, maps[which][at])
			}
			*arrays[which].Edit(at), maps[which][at] = [3]int64{i, at}, [3]int64{i, at}
		}
		if s.Err != nil || s.size == 0 {
			t.Fatal("it spilled", s.size, "bytes:", s.Err)
		}
		s.Reset()
	}
}

func TestAnArrayIsSortedAcrossPages(t *testing.T) {
	a, want := NewArray[int64](&Store{}), make([]int64, 3*pageBytes/8)
	for i := range want {
		want[i] = int64(i * 7919 % 1009)
		a.Add(want[i])
	}
	slices.Sort(want)
	a.Sort(func(a, b int64) bool { return a < b })
	for i, got := range a.All() {
		if got != want[i-1] {
			t.Fatalf("at %d it has %d, not %d", i, got, want[i-1])
		}
	}
}
