package access

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/internal/protocol/wire"
)

// A Guard protects the CPU's mappings of a GPU's memory, which a large BAR or an APU gives it. The probe holds a thread
// that touches them until Lift. Only the replay that has the Lock may use it.
type Guard struct {
	Shared    *wire.Guard
	raised    bool
	protected []hsa.Extent
}

var errUnguarded = errors.New("the CPU could not be kept from the GPU's memory")

// Readable reports whether the CPU can read 8 bytes at an address. Linux reads the mask before it refuses the operation.
func Readable(address uintptr) bool {
	_, _, err := unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, ^uintptr(0), address, 0, 8, 0, 0)
	return address != 0 && err != unix.EFAULT
}

// HoldStores makes the CPU's stores to some memory wait.
func (g *Guard) HoldStores(extents []hsa.Extent) error { return g.protect(extents, unix.PROT_READ) }

// HoldLoads makes its loads wait too.
func (g *Guard) HoldLoads(extents []hsa.Extent) error { return g.protect(extents, unix.PROT_NONE) }

func (g *Guard) protect(extents []hsa.Extent, protection uintptr) error {
	page := uintptr(os.Getpagesize())
	for _, e := range extents {
		e = hsa.Extent{Start: e.Start &^ (page - 1), End: (e.End + page - 1) &^ (page - 1)}
		if !Readable(e.Start) {
			continue
		}
		if err := g.raise(); err != nil {
			return err
		}
		g.protected = append(g.protected, e)
		if _, _, err := unix.Syscall(unix.SYS_MPROTECT, e.Start, e.Bytes(), protection); err != 0 {
			return errUnguarded
		}
	}
	return nil
}

// raise fails if the program has put its handler of SIGSEGV in the place of the probe's, by a system call of its own.
func (g *Guard) raise() error {
	if g.raised {
		return nil
	}
	var action [4]uintptr // Linux's struct sigaction, which begins with the handler.
	_, _, err := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGSEGV), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	if err != 0 || action[0] != g.Shared.Handler {
		return errUnguarded
	}
	for start := time.Now(); g.Wanted() && time.Since(start) < courtesy; {
		hsa.BackOff(start)
	}
	g.raised = true
	atomic.AddUint32(&g.Shared.Changes, 1)
	return nil
}

// Wanted reports whether a thread is being held.
func (g *Guard) Wanted() bool { return atomic.LoadUint32(&g.Shared.Waiting) > 0 }

// Lift gives the memory back to the CPU.
func (g *Guard) Lift() {
	for _, e := range g.protected {
		_, _, _ = unix.Syscall(unix.SYS_MPROTECT, e.Start, e.Bytes(), unix.PROT_READ|unix.PROT_WRITE) // It only joins mappings.
	}
	if g.raised {
		atomic.AddUint32(&g.Shared.Changes, 1)
	}
	g.raised, g.protected = false, g.protected[:0]
}
