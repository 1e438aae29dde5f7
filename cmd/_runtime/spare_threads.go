// The build adds this file to the Go runtime, and has the scheduler call it. Go ends the process if it cannot start
// a thread, as under `ulimit -u`, because it gives the thread a P beforehand. Here a P instead waits for whichever
// thread is free first: a new one, or one that would go idle. Only the template thread, which has no P, starts
// threads, so it can try for as long as it takes.

package runtime

import "internal/runtime/atomic"

// waitingPs is guarded by sched.lock. Whenever that is free, starting is at least count. Otherwise a P could wait for
// ever, while all other threads are in system calls.
var waitingPs struct {
	lists    [2]puintptr // Those whose thread is to spin are in the second.
	count    int32
	starting int32 // Threads that were asked for, and have not yet run.
}

// awaitThread stands in for newm, if it returns true. fn is mspinning or nil.
//
//go:nowritebarrierrec
func awaitThread(fn func(), pp *p, id int64) bool {
	if pp == nil || newmHandoff.haveTemplateThread == 0 {
		return false
	}
	self := acquirem()
	var mp *m
	lock(&sched.lock)
	if waitingPs.starting <= waitingPs.count {
		unlock(&sched.lock)
		mp = allocm(pp, startIdle, id) // It borrows the P.
		mp.sigmask = initSigmask
		lock(&sched.lock)
		waitingPs.starting++
	} else if id >= 0 {
		sched.nmfreed++ // The caller has already counted the thread.
	}
	list := &waitingPs.lists[0]
	if fn != nil {
		list = &waitingPs.lists[1]
	}
	pp.link = *list
	list.set(pp)
	waitingPs.count++
	if idle := mget(); idle != nil { // It has gone idle since the caller looked.
		takeWaitingP(idle)
	}
	unlock(&sched.lock)

	if mp != nil {
		lock(&newmHandoff.lock)
		mp.schedlink = newmHandoff.newm
		newmHandoff.newm.set(mp)
		if newmHandoff.waiting {
			newmHandoff.waiting = false
			notewakeup(&newmHandoff.wake)
		}
		unlock(&newmHandoff.lock)
	}
	releasem(self)
	return true
}

// startIdle is where a new thread begins. It returns when the thread has been given a P.
func startIdle() {
	lock(&sched.lock)
	waitingPs.starting--
	mput(getg().m)
	unlock(&sched.lock)
	mPark()
}

// takeWaitingP wakes a thread that has parked, or is about to, as startm does. The caller holds sched.lock.
//
//go:nowritebarrierrec
func takeWaitingP(mp *m) bool {
	for i := range waitingPs.lists {
		if pp := waitingPs.lists[i].ptr(); pp != nil {
			waitingPs.lists[i] = pp.link
			waitingPs.count--
			mp.spinning = i == 1
			mp.nextp.set(pp)
			notewakeup(&mp.park)
			return true
		}
	}
	return false
}

// serveWaitingPs does for the waiting Ps what their threads would do when the world stops, or when each P is to run a
// function. The thread that waits for that calls it, since it may be the only one that they could get.
//
//go:nowritebarrierrec
func serveWaitingPs() {
	lock(&sched.lock)
	for i := range waitingPs.lists {
		for pp := waitingPs.lists[i].ptr(); pp != nil; pp = pp.link.ptr() {
			if atomic.Cas(&pp.runSafePointFn, 1, 0) {
				sched.safePointFn(pp)
				if sched.safePointWait--; sched.safePointWait == 0 {
					notewakeup(&sched.safePointNote)
				}
			}
			if sched.gcwaiting.Load() {
				waitingPs.lists[i] = pp.link
				waitingPs.count--
				sched.nmspinning.Add(int32(-i))
				pp.status, pp.gcStopTime = _Pgcstop, nanotime()
				if sched.stopwait--; sched.stopwait == 0 {
					notewakeup(&sched.stopnote)
				}
			}
		}
	}
	unlock(&sched.lock)
}
