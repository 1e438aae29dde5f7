package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"wavetap/core/compat"
)

const (
	// reportVariable names a socket on which the Python package learns how the start went, which the exit
	// status cannot tell it: that is the command's. It gets one line, "started" or "failed STATUS TEXT".
	// Before that, each line "print TEXT" is a message for Python to print, with its keywords in place of flags.
	// Python may later send a byte, to have the command killed or the capture ended. After "started replaced",
	// this process has become the command.
	reportVariable = "WAVETAP_REPORT_FD"

	// lifelineVariable names a descriptor to hold, so that a killed Python's temporary trace is removed only
	// after the run.
	lifelineVariable = "WAVETAP_LIFELINE_FD"
)

// A caller is the Python process that started this one.
type caller struct {
	socket   *os.File
	answered bool
}

// python is nil unless the Python package started this process.
var python *caller

func findCaller() {
	if fd, given := takeDescriptor(reportVariable); given {
		python = &caller{socket: os.NewFile(uintptr(fd), reportVariable)}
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

// waits reports whether there is a caller that has not yet been told how the start went.
func (c *caller) waits() bool { return c != nil && !c.answered }

// report sends the line, if there is a caller that still waits for one.
func (c *caller) report(words ...any) (sent bool) {
	if !c.waits() {
		return false
	}
	c.answered = true
	fmt.Fprintln(c.socket, words...)
	return true
}

// onByte waits for Python's byte, and then acts. If Python dies first, it only returns.
func (c *caller) onByte(act func()) {
	if n, _ := c.socket.Read(make([]byte, 1)); n > 0 {
		act()
	}
}

// capture is the collector of wavetap.capture, and records its parent until that sends a byte or dies. After
// "started", the report gives the probe's settings in hexadecimal.
func capture(jobs []*compat.Job) error {
	parent := os.Getppid()
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent)) // If the parent is gone, the capture ends at once.
	for _, job := range jobs {
		job.ReplayMode = cmp.Or(job.ReplayMode, "kernel") // A capture has no command to run again.
	}
	r, err := prepare(strings.Split(string(command), "\x00"), jobs, true)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(context.Background())
	defer end()
	return r.plan.Capture(ctx, parent, func(settings string) {
		python.report("started", fmt.Sprintf("%x", settings)) // The name of a range need not be UTF-8.
		go func() {
			python.onByte(end)
			end()
		}()
		go func() { // The parent's forked children may keep its socket open.
			for os.Getppid() == parent {
				time.Sleep(100 * time.Millisecond)
			}
			end()
		}()
	})
}
