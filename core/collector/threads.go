package collector

import (
	"cmp"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/wire"
)

// unnumbered is the index of a thread until its ThreadStart is read.
const unnumbered = -1

// threads are those of a process. Their rows are written last, because names change.
type threads struct {
	all     []*arrowout.Thread
	byTID   map[uint32]*arrowout.Thread // The latest with each.
	byIndex map[uint32]*arrowout.Thread
	named   map[*arrowout.Thread]bool // Through ROCTx.
	last    *arrowout.Thread
	lastTID int64
}

func newThreads() threads {
	return threads{
		byTID: map[uint32]*arrowout.Thread{}, byIndex: map[uint32]*arrowout.Thread{}, named: map[*arrowout.Thread]bool{},
		lastTID: -1,
	}
}

// thread notes that the thread exists, and returns its id as the tables have it.
func (p *process) thread(tid uint32) int32 {
	if p.threads.lastTID != int64(tid) {
		p.switchThread(tid)
	}
	return int32(tid)
}

func (p *process) switchThread(tid uint32) {
	t := &p.threads
	if t.last, t.lastTID = t.byTID[tid], int64(tid); t.last == nil {
		p.addThread(tid)
	}
}

func (p *process) addThread(tid uint32) {
	t := &p.threads
	t.last = &arrowout.Thread{Process: p.id, TID: int32(tid), Index: unnumbered}
	t.all, t.byTID[tid] = append(t.all, t.last), t.last
}

// startThread gives a thread its index, which may be told more than once.
func (p *process) startThread(r *wire.ThreadStart) *arrowout.Thread {
	t := &p.threads
	if t.byIndex[r.Index] == nil {
		if p.thread(r.TID); t.last.Index != unnumbered { // Its id was a dead thread's.
			p.addThread(r.TID)
		}
		t.last.Index, t.byIndex[r.Index] = int32(r.Index), t.last
	}
	return t.byIndex[r.Index]
}

func (p *process) threadStart(r *wire.ThreadStart, _ string) { p.startThread(r) }

func (p *process) threadName(r *wire.ThreadName, name string) {
	t := &p.threads
	p.thread(uint32(r.TID))
	if r.Head.Flags&wire.FlagNamed != 0 {
		t.named[t.last] = true
	} else if t.named[t.last] {
		return
	}
	t.last.Name = arrowout.Some(name)
}

func (t *threads) addAll(add func(arrowout.Thread)) {
	all, highest := make([]arrowout.Thread, len(t.all)), int32(0)
	for i, one := range t.all {
		all[i], highest = *one, max(highest, one.Index)
	}
	for i := range all {
		if all[i].Index == unnumbered { // It could make no ring.
			highest++
			all[i].Index = highest
		}
	}
	slices.SortFunc(all, func(a, b arrowout.Thread) int { return cmp.Compare(a.Index, b.Index) })
	for _, one := range all {
		add(one)
	}
}
