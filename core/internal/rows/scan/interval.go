package scan

import (
	"math"

	"wavetap/core/internal/rows/maybe"
)

// An Interval is a stretch of time that includes its start and excludes its end.
type Interval struct{ Start, End int64 }

// Never is the end of a call, range or pause that did not end.
const Never = math.MaxInt64

// Between returns an Interval. Either time may be maybe.Null.
func Between(start, end int64) Interval { return Interval{start, end} }

// UntilEnd is like Between, but a null end becomes Never.
func UntilEnd(start, end int64) Interval {
	if end == maybe.Null {
		end = Never
	}
	return Interval{start, end}
}

// Timed reports whether both times are known, and in order.
func (i Interval) Timed() bool {
	return i.Start != maybe.Null && i.End != maybe.Null && i.Start <= i.End
}

// Length returns the time from its start to its end.
func (i Interval) Length() int64 { return i.End - i.Start }

// Overlap returns the length of the time that two intervals share.
func (i Interval) Overlap(other Interval) int64 {
	return max(min(i.End, other.End)-max(i.Start, other.Start), 0)
}

// Widened returns the smallest interval that contains both.
func (i Interval) Widened(other Interval) Interval {
	return Interval{min(i.Start, other.Start), max(i.End, other.End)}
}

// Contains reports whether a time is in the interval.
func (i Interval) Contains(time int64) bool { return i.Start <= time && time < i.End }

// Reaches reports whether another interval starts in this one, or shares some time with it.
func (i Interval) Reaches(other Interval) bool {
	return other.Start < i.End && (other.Start >= i.Start || other.End > i.Start)
}

// Clipped returns the part of the interval that lies in another. It has no length if they share no time.
func (i Interval) Clipped(to Interval) Interval {
	return Interval{min(max(i.Start, to.Start), to.End), max(min(i.End, to.End), to.Start)}
}
