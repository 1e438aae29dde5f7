// Package energy answers from the GPUs' sensors: how much energy a stretch of time took, and how a GPU ran.
package energy

import (
	"cmp"
	"slices"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A Device is a GPU as its sensors know it.
type Device struct {
	Host  maybe.Text
	Index int64
	rank  int // Whose wavetap read it, where that matters.
}

// A Reading has a value for a stretch of time.
type Reading struct {
	scan.Interval
	Value float64
	Cause scan.Name // Of throttling.
}

// Series returns each GPU's readings of a column, in order. Ranks on a host read the same GPUs, so it leaves out
// the readings that overlap an earlier one.
func Series(r *scan.Reader, column string) map[Device][]Reading {
	return series(r, column, func(int64) int { return 0 })
}

func series(r *scan.Reader, column string, rankOf func(process int64) int) map[Device][]Reading {
	all := map[Device][]Reading{}
	r.Lookup("sensors", func(b *scan.Batch) {
		process, gpu, time, period, cause := b.Ints("process"), b.Ints("gpu_index"), b.Ints("time"), b.Ints("period"), b.Names("throttled_by")
		values := b.Column(column)
		for _, row := range b.Rows {
			if values.IsValid(row) && period[row] > 0 {
				d := Device{r.HostOf(process[row]), gpu[row], rankOf(process[row])}
				all[d] = append(all[d], Reading{scan.Between(time[row]-period[row], time[row]), number(values, row), cause[row]})
			}
		}
	})
	for d, list := range all {
		slices.SortStableFunc(list, func(a, b Reading) int { return cmp.Compare(a.Start, b.Start) })
		kept := list[:1]
		for _, one := range list[1:] {
			if one.Start >= kept[len(kept)-1].End {
				kept = append(kept, one)
			}
		}
		all[d] = kept
	}
	return all
}

func number(values arrow.Array, row int) float64 {
	if whole, is := values.(*array.Int64); is {
		return float64(whole.Value(row))
	}
	return values.(*array.Float64).Value(row)
}

// During returns the readings that overlap an interval.
func During(list []Reading, i scan.Interval) []Reading {
	list = list[sort.Search(len(list), func(n int) bool { return list[n].End > i.Start }):]
	return list[:sort.Search(len(list), func(n int) bool { return list[n].Start >= i.End })]
}

// A meter has the joules and the time that a GPU's readings add up to, before each reading.
type meter struct {
	readings     []Reading
	joules, time []float64
}

func newMeter(readings []Reading) *meter {
	m := &meter{readings, []float64{0}, []float64{0}}
	for i, one := range readings {
		m.joules, m.time = append(m.joules, m.joules[i]+one.Value), append(m.time, m.time[i]+float64(one.Length()))
	}
	return m
}

func (m *meter) until(t int64) (joules, time float64) {
	n := sort.Search(len(m.readings), func(n int) bool { return m.readings[n].End > t })
	if n == len(m.readings) || t <= m.readings[n].Start {
		return m.joules[n], m.time[n]
	}
	part := float64(t - m.readings[n].Start)
	return m.joules[n] + m.readings[n].Value*part/float64(m.readings[n].Length()), m.time[n] + part
}

// in returns the joules of an interval, if the readings cover most of it. It takes the rest to be like that.
func (m *meter) in(i scan.Interval) (joules float64, known bool) {
	before, from := m.until(i.Start)
	after, to := m.until(i.End)
	if i.Length() == 0 {
		return 0, true
	}
	return (after - before) * float64(i.Length()) / (to - from), to-from >= float64(i.Length())/2
}

// Of returns a function that gives the joules which a process's GPUs used in an interval. It is nil if the trace has no sensors.
func Of(r *scan.Reader) func(process int64, i scan.Interval) maybe.Float {
	if !r.Has("sensors") {
		return nil
	}
	meters, used, gpuOf := map[Device]*meter{}, map[int64][]Device{}, r.GPUs()
	for d, readings := range series(r, "energy", r.Trace.RankOf) {
		meters[d] = newMeter(readings)
	}
	r.Lookup("kernels", func(b *scan.Batch) {
		process, agent, last := b.Ints("process"), b.Ints("agent"), scan.ID{-1, -1}
		for _, row := range b.Rows {
			if id := (scan.ID{process[row], agent[row]}); id != last {
				last = id
				if g := gpuOf(id[0], id[1]); g != nil {
					if d := (Device{g.Host, g.Index, r.Trace.RankOf(id[0])}); !slices.Contains(used[id[0]], d) {
						used[id[0]] = append(used[id[0]], d)
					}
				}
			}
		}
	})
	return func(process int64, i scan.Interval) (total maybe.Float) {
		for _, d := range used[process] {
			if meters[d] == nil {
				return maybe.Float{}
			}
			joules, known := meters[d].in(i)
			if !known {
				return maybe.Float{}
			}
			total = maybe.If(true, total.Value+joules)
		}
		return total
	}
}
