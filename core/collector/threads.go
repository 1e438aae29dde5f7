package collector

import (
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/wire"
)

// threads are those of a process. Their rows are written last, because names change.
type threads struct {
	byTID map[uint32]*arrowout.Thread
	named map[uint32]bool // Through ROCTx.
	last  *arrowout.Thread
}

func newThreads() threads {
	return threads{byTID: map[uint32]*arrowout.Thread{}, named: map[uint32]bool{}}
}

// thread notes that the thread exists, and returns its id as the tables have it.
func (p *process) thread(tid uint32) int32 {
	t := &p.threads
	if t.last == nil || t.last.TID != int32(tid) {
		if t.last = t.byTID[tid]; t.last == nil {
			t.last = &arrowout.Thread{Process: p.id, TID: int32(tid), Index: int32(len(t.byTID))}
			t.byTID[tid] = t.last
		}
	}
	return int32(tid)
}

func (p *process) threadName(r *wire.ThreadName, name string) {
	t, tid := &p.threads, uint32(r.TID)
	p.thread(tid)
	if r.Head.Flags&wire.FlagNamed != 0 {
		t.named[tid] = true
	} else if t.named[tid] {
		return
	}
	t.byTID[tid].Name = arrowout.Some(name)
}

func (p *process) finishThreads() {
	byIndex := func(a, b *arrowout.Thread) int { return int(a.Index - b.Index) }
	for _, t := range slices.SortedFunc(maps.Values(p.threads.byTID), byIndex) {
		p.rows.threads.Add(*t)
	}
}
