package tracee

import (
	"cmp"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/wire"
)

// unnumbered is the index of a thread until its ThreadStart is read.
const unnumbered = -1

// threads holds the threads of a process. Their rows are written last, because their names can change.
type threads struct {
	all     []*arrowout.Thread
	byTID   map[uint32]*arrowout.Thread // The latest thread with each id.
	byIndex map[uint32]*arrowout.Thread
	named   map[*arrowout.Thread]bool // The threads that were named through ROCTx.
	last    *arrowout.Thread
	lastTID int64
}

// Thread notes that a thread exists, and returns its id in the type that the tables use.
func (p *Process) Thread(tid uint32) int32 {
	if p.threads.lastTID != int64(tid) {
		p.switchThread(tid)
	}
	return int32(tid)
}

func (p *Process) switchThread(tid uint32) {
	t := &p.threads
	t.last, t.lastTID = t.byTID[tid], int64(tid)
	if t.last == nil {
		p.addThread(tid)
	}
}

func (p *Process) addThread(tid uint32) {
	t := &p.threads
	t.last = &arrowout.Thread{Process: p.ID, TID: int32(tid), Index: unnumbered}
	t.all, t.byTID[tid] = append(t.all, t.last), t.last
}

// StartThread gives a thread its index. The probe may report the same thread more than once.
func (p *Process) StartThread(r *wire.ThreadStart) *arrowout.Thread {
	t := &p.threads
	if t.byIndex[r.Index] == nil {
		p.Thread(r.TID)
		if t.last.Index != unnumbered { // The thread has the id of one that has ended.
			p.addThread(r.TID)
		}
		t.last.Index, t.byIndex[r.Index] = int32(r.Index), t.last
	}
	return t.byIndex[r.Index]
}

func (p *Process) nameThread(r *wire.ThreadName, name string) {
	t := &p.threads
	p.Thread(uint32(r.TID))
	if r.Head.Flags&wire.FlagNamed != 0 {
		t.named[t.last] = true
	} else if t.named[t.last] {
		return
	}
	t.last.Name = arrowout.Some(name)
}

func (p *Process) writeThreads() {
	t := &p.threads
	all, highest := make([]arrowout.Thread, len(t.all)), int32(0)
	for i, one := range t.all {
		all[i], highest = *one, max(highest, one.Index)
	}
	for i := range all {
		if all[i].Index == unnumbered { // The thread could not make a ring to report its index in.
			highest++
			all[i].Index = highest
		}
	}
	slices.SortFunc(all, func(a, b arrowout.Thread) int { return cmp.Compare(a.Index, b.Index) })
	for _, one := range all {
		AddUnfinished(p, one)
	}
}
