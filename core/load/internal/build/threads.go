package build

import "wavetap/arrowout"

type threads struct {
	order []int32
	index map[int64]int // Each thread's position in order, from 1.
	names map[int64]string
	last  int64
}

// NameThread gives a thread's name, which may be "".
func (p *Process) NameThread(tid int64, name string) {
	p.thread(tid)
	put(&p.threads.names, tid, name)
}

// thread registers a record's thread, and returns the value of its tid column. rocprofv3 writes 0 for a
// range that belongs to no thread.
func (p *Process) thread(id int64) (tid int32, lacking bool) {
	t := &p.threads
	tid, lacking = fit[int32](id)
	if lacking || tid == 0 {
		return 0, true
	}
	if id != t.last && t.index[id] == 0 {
		p.Keep(threadIDs)
		t.order = append(t.order, tid)
		put(&t.index, id, len(t.order))
	}
	t.last = id
	return tid, false
}

func (p *Process) writeThreads() {
	p.thread(p.PID)
	for _, tid := range p.threads.order {
		name := arrowout.NonZero(p.threads.names[int64(tid)])
		arrowout.Add(p.b.out, arrowout.Thread{Process: p.key, TID: tid, Index: p.threadIndex(tid), Name: name})
	}
}

// threadIndex returns 0 for the main thread, and numbers the others in the order in which they were first seen.
func (p *Process) threadIndex(tid int32) int32 {
	switch at, main := p.threads.index[int64(tid)], p.threads.index[p.PID]; {
	case at == main:
		return 0
	case main > 0 && at > main:
		return int32(at - 1)
	default:
		return int32(at)
	}
}
