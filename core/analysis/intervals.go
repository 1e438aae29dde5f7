package analysis

import (
	"cmp"
	"math"
	"slices"
)

// An interval is a stretch of time, from its start to just before its end.
type interval struct{ start, end int64 }

const never = math.MaxInt64

// untilEnd returns the interval of a call or range, which lasts for ever if it has no end.
func untilEnd(start, end int64) interval {
	if end == null {
		end = never
	}
	return interval{start, end}
}

func (i interval) timed() bool   { return i.start != null && i.end != null && i.start <= i.end }
func (i interval) length() int64 { return i.end - i.start }

// overlap returns how long two intervals have in common.
func (i interval) overlap(other interval) int64 {
	return max(min(i.end, other.end)-max(i.start, other.start), 0)
}

// widened returns the least interval that holds both.
func (i interval) widened(other interval) interval {
	return interval{min(i.start, other.start), max(i.end, other.end)}
}

// union returns the time that any of the intervals covers, in order. It reuses their slice.
func union(intervals []interval) []interval {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	merged := intervals[:0]
	for _, i := range intervals {
		if last := len(merged) - 1; last >= 0 && i.start <= merged[last].end {
			merged[last].end = max(merged[last].end, i.end)
		} else {
			merged = append(merged, i)
		}
	}
	return merged
}

func length(intervals []interval) (total int64) {
	for _, i := range intervals {
		total += i.length()
	}
	return total
}
