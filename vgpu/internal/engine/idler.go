package engine

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A nap is a fixed share of the time that has passed without work, so waking
// late never adds much to what the program has spent elsewhere.
const (
	napShare    = 16
	shortestNap = 5 * time.Microsecond
	longestNap  = 10 * time.Millisecond
)

// FUTEX_WAIT_PRIVATE and FUTEX_WAKE_PRIVATE. Go's timers are too coarse for naps.
const futexWait, futexWake = 128, 129

// idler paces the polling of doorbells and signals.
type idler struct {
	lastWork time.Time
	woken    atomic.Uint32
}

// Wake ends the nap, because the process may just have submitted work.
func (i *idler) Wake() {
	if i.woken.Swap(1) == 0 {
		i.futex(futexWake, 1, nil)
	}
}

func (i *idler) pause(worked bool) {
	if worked {
		i.lastWork = time.Now()
		return
	}
	nap := min(max(time.Since(i.lastWork)/napShare, shortestNap), longestNap)
	timeout := unix.NsecToTimespec(int64(nap))
	i.futex(futexWait, 0, &timeout)
	i.woken.Store(0)
}

func (i *idler) futex(operation, value uintptr, timeout *unix.Timespec) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&i.woken)),
		operation, value, uintptr(unsafe.Pointer(timeout)), 0, 0)
}
