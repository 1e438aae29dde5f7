package csvfile

import (
	"cmp"
	"slices"

	"wavetap/core/load/internal/build"
)

// passTimes collects each dispatch's durations from rocprof-compute's long CSV, whose rows have the times of their own
// passes. Its rates rest on the median of those rows, as `process_rocpd_csv` takes it.
type passTimes map[int64][]passTime

type passTime struct{ duration, rows int64 }

func (all passTimes) add(d *build.Dispatch) {
	if d.Start < 0 || d.End < d.Start {
		return
	}
	if times := all[d.ID]; len(times) > 0 && times[len(times)-1].duration == d.End-d.Start {
		times[len(times)-1].rows++
	} else {
		all[d.ID] = append(times, passTime{d.End - d.Start, 1})
	}
}

// apply gives each dispatch its median duration.
func (all passTimes) apply(p *build.Process) {
	for id, times := range all {
		slices.SortFunc(times, func(a, b passTime) int { return cmp.Compare(a.duration, b.duration) })
		var rows int64
		for _, t := range times {
			rows += t.rows
		}
		p.SetDuration(id, (nth(times, (rows-1)/2)+nth(times, rows/2))/2)
	}
}

func nth(times []passTime, row int64) int64 {
	for ; row >= times[0].rows; times = times[1:] {
		row -= times[0].rows
	}
	return times[0].duration
}
