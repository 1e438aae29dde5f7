package child

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// grace is how long a scheduler that signals a job's processes one by one has to reach the monitor.
	grace = 20 * time.Millisecond
	// forgetAfter is how long a signal that only the monitor had can stand for one of this process's.
	forgetAfter = time.Second
)

// own are the signals that concern this process itself, or that Go or libc keep.
var own = []syscall.Signal{
	unix.SIGCHLD, unix.SIGTTIN, unix.SIGTTOU, unix.SIGURG, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGPROF, 32, 33, 34,
}

var (
	caught      chan os.Signal // The signals for the relay of the latest command.
	interrupted atomic.Int32
	diedOfCtrlC atomic.Bool
)

// Interruption returns the signal that has told this process to end since it started a command, or 0.
// The command may have handled that signal and succeeded, but it should not be run again.
func Interruption() int { return int(interrupted.Load()) }

// Interruptible returns a context that Ctrl-C or SIGTERM cancels, so that what was begun is cleared away.
func Interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

// Exit ends this process. If Ctrl-C killed the command, it dies of SIGINT too: a shell goes on with
// its script or loop after a command that merely exits.
func Exit(status int) {
	if status == 128+int(unix.SIGINT) && diedOfCtrlC.Load() {
		raiseUncaught(unix.SIGINT)
	}
	os.Exit(status)
}

// catchSignals takes the signals over from the last command's relay.
func catchSignals() <-chan os.Signal {
	ignoreAsAtStart()
	before := caught
	caught = make(chan os.Signal, 64)
	for s := syscall.Signal(1); s <= 64; s++ {
		if !slices.Contains(own, s) && !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	if before != nil {
		signal.Stop(before)
		close(before)
	}
	return caught
}

func noteSignal(s os.Signal) syscall.Signal {
	number := s.(syscall.Signal)
	if s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGTERM || s == unix.SIGHUP {
		interrupted.Store(int32(number))
	}
	return number
}

// A relay makes this process stand in for the command: the command gets each
// signal once, and this process stops when the command does.
type relay struct {
	command     *os.Process
	pid         int
	monitor     monitor
	sentToGroup signalSet // The signals that the monitor has got, and this process has yet to get.

	stoppedBy syscall.Signal // The signal that stopped the command, until this process has stopped too.
	suspended bool           // A SIGTSTP has come since the last SIGCONT.
	ahead     bool           // This process has stopped for a SIGTSTP that Go may have yet to hand over.
}

// run relays until changes is closed, and after that only takes note of signals.
func (r *relay) run(signals <-chan os.Signal, changes <-chan syscall.WaitStatus) {
	forget := time.NewTimer(forgetAfter)
	for running := true; running; {
		select {
		case s, open := <-signals:
			running = open
			if open {
				r.pass(gather(s, signals))
			}
		case status, open := <-changes:
			running, r.stoppedBy = open, status.StopSignal()
		case <-forget.C:
			r.sentToGroup, r.ahead = r.monitor.take(), false
			forget.Reset(forgetAfter)
		}
		// This process ignores a SIGSTOP of the command, as from a debugger, unless the command raised it to obey a SIGTSTP.
		if r.stoppedBy == unix.SIGTSTP || r.stoppedBy == unix.SIGSTOP && r.suspended {
			r.stoppedBy, r.ahead = 0, !r.suspended
			r.monitor.stopWith(r.pid)
			forget.Reset(forgetAfter)
		}
	}
	for s := range signals {
		if noteSignal(s) == unix.SIGTSTP && !r.obeyed() {
			raiseUncaught(unix.SIGTSTP)
		}
	}
}

// obeyed tells whether this process has already stopped for the SIGTSTP that has just been handed over.
func (r *relay) obeyed() (was bool) {
	was, r.ahead = r.ahead, false
	return was
}

// gather returns a signal, and those that follow within the grace.
func gather(first os.Signal, signals <-chan os.Signal) []syscall.Signal {
	all := []syscall.Signal{noteSignal(first)}
	time.Sleep(grace)
	for range len(signals) {
		all = append(all, noteSignal(<-signals))
	}
	return all
}

// pass sends the command those of the signals that it has not had.
func (r *relay) pass(signals []syscall.Signal) {
	r.sentToGroup |= r.monitor.take()
	had := r.sentToGroup
	if had&only(unix.SIGCONT) != 0 { // SIGCONT discards a pending SIGTSTP.
		had |= only(unix.SIGTSTP)
	}
	// Unprofiled, the command would lead this group and could not have left it, so it is owed the group's signals.
	if group, _ := unix.Getpgid(r.pid); group != unix.Getpgrp() && unix.Getpgrp() == os.Getpid() {
		had = 0
	}
	for _, s := range signals {
		r.sentToGroup &^= only(s)
		if s == unix.SIGTSTP && r.obeyed() {
			continue
		}
		// A SIGPIPE is for a write of this process's own, which fails instead.
		if had&only(s) == 0 && s != unix.SIGPIPE {
			_ = r.command.Signal(s) // It may have ended.
		}
		if s == unix.SIGTSTP || s == unix.SIGCONT {
			r.suspended = s == unix.SIGTSTP
		}
	}
}

// wait sends each stop and continuation of the command to changes, and returns how it ended.
func (r *relay) wait(changes chan<- syscall.WaitStatus) (status syscall.WaitStatus) {
	defer close(changes)
	defer r.monitor.end()
	for {
		_, err := syscall.Wait4(r.pid, &status, syscall.WUNTRACED|syscall.WCONTINUED, nil)
		switch {
		case err == syscall.EINTR:
		case err == nil && !status.Exited() && !status.Signaled():
			changes <- status
		default:
			_ = r.command.Release()
			diedOfCtrlC.Store(status.Signal() == unix.SIGINT && inForeground())
			return status
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
