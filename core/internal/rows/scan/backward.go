package scan

import (
	"slices"

	"wavetap/core/internal/rows/maybe"
)

// A backwardIndex tells for whom PyTorch's autograd engine made a launch. The launch is in the ranges of the
// forward operator whose gradient it computes, and in those of the thread that waits in backward().
type backwardIndex struct {
	steps   *Ranges        // The outermost operators that have one forward operator and caller.
	origins map[Range]step // The key is an element of steps.All.
	forward map[ID]Launch  // By the forward operator's id.
}

type step struct{ forward, caller int64 }

// IndexRanges is like NewRanges, but the ranges also contain the launches that a backward pass makes for them.
func (r *Reader) IndexRanges(all []Range) *Ranges {
	x := NewRanges(all)
	x.passes = &r.Passes
	if x.perThread {
		x.backward = r.backward()
	}
	return x
}

// backward returns nil if the trace has no backward pass.
func (r *Reader) backward() *backwardIndex {
	if !r.Has("operators") {
		return nil
	}
	x := &backwardIndex{origins: map[Range]step{}, forward: map[ID]Launch{}}
	var steps []Range
	r.Lookup("operators", func(b *Batch) {
		process, tid, start, end := b.Ints("process"), b.Ints("tid"), b.Ints("start"), b.Ints("end")
		forward, caller := b.Ints("forward_id"), b.Ints("caller_tid")
		for _, row := range b.Rows {
			one, origin := Range{Process: process[row], TID: tid[row], Interval: UntilEnd(start[row], end[row])}, step{forward[row], caller[row]}
			if origin == (step{maybe.Null, maybe.Null}) {
				continue
			} else if n := len(steps); n > 0 && steps[n-1].encloses(one) && x.origins[steps[n-1]] == origin {
				continue
			}
			steps, x.origins[one] = append(steps, one), origin
			x.forward[ID{one.Process, origin.forward}] = Launch{one.Process, maybe.Null, maybe.Null}
		}
	})
	if len(steps) == 0 {
		return nil
	}
	r.Lookup("operators", func(b *Batch) {
		process, id, tid, start := b.Ints("process"), b.Ints("operator_id"), b.Ints("tid"), b.Ints("start")
		for _, row := range b.Rows {
			if _, wanted := x.forward[ID{process[row], id[row]}]; wanted {
				x.forward[ID{process[row], id[row]}] = Launch{process[row], tid[row], start[row]}
			}
		}
	})
	x.steps = NewRanges(steps)
	return x
}

func (r Range) encloses(other Range) bool {
	return r.Process == other.Process && r.TID == other.TID && r.Start <= other.Start && other.End <= r.End
}

// searchOrigins yields the ranges of other threads and times that a launch is in because it is part of a backward
// pass, and those of its own thread, each once.
func (x *Ranges) searchOrigins(l Launch, yield func(int) bool) {
	var found []int
	collect := func(i int) bool {
		found = append(found, i)
		return true
	}
	x.search(ID{l.Process, l.TID}, l.Time, collect)
	b := x.backward
	for i := range b.steps.Around(l) {
		origin := b.origins[b.steps.All[i]]
		if origin.caller != maybe.Null {
			x.search(ID{l.Process, origin.caller}, l.Time, collect)
		}
		if forward := b.forward[ID{l.Process, origin.forward}]; forward.TID != maybe.Null {
			x.search(ID{l.Process, forward.TID}, forward.Time, collect)
		}
	}
	slices.Sort(found)
	for _, i := range slices.Backward(slices.Compact(found)) {
		if !yield(i) {
			return
		}
	}
}
