package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
)

// reportVariable names a socket on which the Python package learns how the start went, which the exit
// status cannot tell it: that is the command's. It gets one line, "started" or "failed STATUS TEXT".
// Python may then send a byte, to have the command killed and not run again.
const reportVariable = "WAVETAP_REPORT_FD"

// lifelineVariable names a descriptor to hold, so that a killed Python's temporary trace is removed only
// after the run.
const lifelineVariable = "WAVETAP_LIFELINE_FD"

var python struct {
	socket   *os.File
	answered bool

	sync.Mutex
	kill   func() error // The command that runs now.
	killed bool
}

func openReport() {
	if fd, given := takeDescriptor(reportVariable); given {
		python.socket = os.NewFile(uintptr(fd), reportVariable)
	}
	takeDescriptor(lifelineVariable)
}

// takeDescriptor keeps a descriptor, and the variable that names it, from the command.
func takeDescriptor(variable string) (fd int, given bool) {
	fd, err := strconv.Atoi(os.Getenv(variable))
	if err == nil {
		syscall.CloseOnExec(fd)
		os.Unsetenv(variable)
	}
	return fd, err == nil
}

func reporting() bool { return python.socket != nil }

// report sends the line, if someone still waits for one.
func report(words ...any) (sent bool) {
	if !reporting() || python.answered {
		return false
	}
	python.answered = true
	fmt.Fprintln(python.socket, words...)
	return true
}

// reportStart says that a pass has started, and how to kill it.
func reportStart(kill func() error) {
	python.Lock()
	defer python.Unlock()
	if python.kill = kill; python.killed {
		_ = kill() // It may have ended.
	}
	if report("started") {
		go awaitKill()
	}
}

func awaitKill() {
	if n, _ := python.socket.Read(make([]byte, 1)); n == 0 {
		return // Python is gone, and the run goes on.
	}
	python.Lock()
	defer python.Unlock()
	python.killed = true
	_ = python.kill() // It may have ended.
}

func killed() bool {
	python.Lock()
	defer python.Unlock()
	return python.killed
}
