package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// The causes of a failure to start a command. Shells exit with 127 and 126 for them.
var (
	ErrNotFound  = errors.New("no such command")
	ErrCannotRun = errors.New("cannot run")
)

// Command is a program that was found, and its arguments.
type Command struct {
	path string
	Args []string
}

// Path returns where the program was found.
func (c Command) Path() string { return c.path }

// Find looks a command up as a shell does.
func Find(args []string) (Command, error) {
	path, err := exec.LookPath(args[0])
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return Command{path, args}, nil
	case errors.Is(err, exec.ErrNotFound):
		return Command{}, fmt.Errorf("%w: %q is not on PATH; check its name, or give its path, as in ./app",
			ErrNotFound, args[0])
	case errors.Is(err, fs.ErrNotExist):
		return Command{}, fmt.Errorf("%w: %q does not exist; check its path", ErrNotFound, args[0])
	}
	return Command{}, fmt.Errorf("%w %q: %w; give an executable file", ErrCannotRun, args[0], errors.Unwrap(err))
}

// Process is a running Command.
type Process struct {
	PID   int
	Ended <-chan syscall.WaitStatus
	Kill  func() error
}

var interrupted atomic.Int32

// Interruption returns the signal that has told this process to end since it started a command, or 0.
// The command may have taken that calmly, but should not be run again.
func Interruption() int { return int(interrupted.Load()) }

// Start starts the command on this process's standard files, and passes signals on to it.
func (c Command) Start(env []string) (Process, error) {
	ignoreAsAtStart()
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	cmd := &exec.Cmd{Path: c.path, Args: c.Args, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Start(); err != nil {
		signal.Stop(signals)
		return Process{}, fmt.Errorf("%w %q: %w; give a program for this machine, or a script whose #! line names one",
			ErrCannotRun, c.Args[0], errors.Unwrap(err))
	}
	go func() {
		for s := range signals {
			if s != unix.SIGUSR1 && s != unix.SIGUSR2 {
				interrupted.Store(int32(s.(syscall.Signal)))
			}
			// The terminal sends these to the whole foreground group, so the command has its own.
			if fromKeyboard := s == unix.SIGINT || s == unix.SIGQUIT; !fromKeyboard || !inForeground() {
				_ = cmd.Process.Signal(s) // It may have ended.
			}
		}
	}()
	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		_ = cmd.Wait() // The status says it all.
		ended <- cmd.ProcessState.Sys().(syscall.WaitStatus)
	}()
	return Process{cmd.Process.Pid, ended, cmd.Process.Kill}, nil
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
