package timeline

import (
	"cmp"
	"slices"
	"sort"

	"wavetap/core/internal/rows/scan"
)

// Union merges intervals into sorted ones that do not touch. It reuses their slice.
func Union(intervals []scan.Interval) []scan.Interval {
	slices.SortFunc(intervals, func(a, b scan.Interval) int { return cmp.Compare(a.Start, b.Start) })
	merged := intervals[:0]
	for _, i := range intervals {
		if last := len(merged) - 1; last >= 0 && i.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, i.End)
		} else {
			merged = append(merged, i)
		}
	}
	return merged
}

// Covered returns how much of an interval a union covers.
func Covered(all []scan.Interval, i scan.Interval) (total int64) {
	for n := sort.Search(len(all), func(n int) bool { return all[n].End > i.Start }); n < len(all) && all[n].Start < i.End; n++ {
		total += all[n].Overlap(i)
	}
	return total
}

// ReadPauses returns, for each process, the union of the times in which some thread's launches were not recorded.
func ReadPauses(r *scan.Reader) map[int64][]scan.Interval {
	pauses := map[int64][]scan.Interval{}
	r.Scan("pauses", func(b *scan.Batch) {
		process, start, end := b.Ints("process"), b.Ints("start"), b.Ints("end")
		for _, row := range b.Rows {
			pauses[process[row]] = append(pauses[process[row]], scan.UntilEnd(start[row], end[row]))
		}
	})
	for process, list := range pauses {
		pauses[process] = Union(list)
	}
	return pauses
}
