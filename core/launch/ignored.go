package launch

/*
#include <signal.h>

// The Go runtime replaces most actions before any Go code can ask what they were.
static unsigned long long ignored_at_start;
__attribute__((constructor)) static void note_ignored(void) {
	struct sigaction action;
	for (int number = 1; number < 64; number++)
		if (!sigaction(number, 0, &action) && action.sa_handler == SIG_IGN) ignored_at_start |= 1ull << number;
}
static unsigned long long ignored(void) { return ignored_at_start; }
*/
import "C"

import (
	"os/signal"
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
