package board

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

// ClockHz is the nominal rate of a GPU's timestamp counter.
const ClockHz = 100_000_000

// Clock is a GPU's timestamp counter.
type Clock struct{ origin, hz uint64 }

// newClock starts each counter far from the host's clock and from the other
// counters, so that a tick converted wrongly or not at all stands out.
func newClock(gpu int) Clock {
	return Clock{origin: uint64(gpu+1) << 40, hz: ClockHz}
}

// HostTime reads one of the host's clocks, in nanoseconds.
func HostTime(clock int32) uint64 {
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t) // fails only for an unknown clock
	return uint64(t.Nano())
}

// At returns the counter's value at a time on CLOCK_BOOTTIME.
func (c Clock) At(nanoseconds uint64) uint64 {
	high, low := bits.Mul64(nanoseconds, c.hz)
	ticks, _ := bits.Div64(high, low, 1e9)
	return c.origin + ticks
}

// Now returns the counter's value.
func (c Clock) Now() uint64 { return c.At(HostTime(unix.CLOCK_BOOTTIME)) }

// After returns the counter's value once it has passed an earlier one.
func (c Clock) After(earlier uint64) uint64 {
	for {
		if now := c.Now(); now > earlier {
			return now
		}
	}
}
