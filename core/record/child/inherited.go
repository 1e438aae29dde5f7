package child

/*
#include <signal.h>

// The Go runtime replaces most actions, and unblocks some signals, before any Go code can ask about them.
static unsigned long long ignored_at_start;
static sigset_t blocked_at_start;
__attribute__((constructor)) static void note_inherited(void) {
	struct sigaction action;
	for (int number = 1; number < 64; number++)
		if (!sigaction(number, 0, &action) && action.sa_handler == SIG_IGN) ignored_at_start |= 1ull << number;
	pthread_sigmask(SIG_BLOCK, 0, &blocked_at_start);
}
static unsigned long long ignored(void) { return ignored_at_start; }
static void block_as_at_start(sigset_t *old) { pthread_sigmask(SIG_SETMASK, &blocked_at_start, old); }

// The signal is pending before its action changes. So if another SIGTSTP stops the process first, SIGCONT discards this one.
static void raise_uncaught(int number) {
	struct sigaction uncaught = {.sa_handler = SIG_DFL}, old;
	sigset_t one, mask;
	sigemptyset(&one);
	sigaddset(&one, number);
	pthread_sigmask(SIG_BLOCK, &one, &mask);
	raise(number);
	sigaction(number, &uncaught, &old);
	pthread_sigmask(SIG_SETMASK, &mask, 0);
	sigaction(number, &old, 0);
}
*/
import "C"

import (
	"os/signal"
	"runtime"
	"syscall"
)

// ignoreAsAtStart ignores the signals that this process was started ignoring, so that the command
// inherits that. SIGCHLD is left out: without it there would be no status to wait for.
func ignoreAsAtStart() {
	for number := syscall.Signal(1); number < 64; number++ {
		if C.ignored()>>number&1 != 0 && number != syscall.SIGCHLD {
			signal.Ignore(number)
		}
	}
}

// withMaskAsAtStart starts a command with the signals blocked that this process was started with.
func withMaskAsAtStart(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask C.sigset_t
	C.block_as_at_start(&mask)
	defer C.pthread_sigmask(C.SIG_SETMASK, &mask, nil)
	return start()
}

// raiseUncaught has a signal do to this process what it does by default. Package signal cannot undo
// its Notify that far.
func raiseUncaught(s syscall.Signal) { C.raise_uncaught(C.int(s)) }
