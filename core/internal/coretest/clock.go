package coretest

import "golang.org/x/sys/unix"

// CPUSeconds returns the CPU time of the process, which other work on the machine changes little.
func CPUSeconds() float64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // It fails only for an unknown clock.
	return float64(t.Nano()) / 1e9
}
