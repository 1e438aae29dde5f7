package analysis

import (
	"math"
	"math/bits"
	"slices"
)

const (
	// exactValues is how many values a question keeps one by one. Past that, a distribution of more than
	// fewValues keeps a histogram.
	exactValues = 4_000_000
	fewValues   = 256

	// A histogram has 2^bucketBits buckets for each power of two, so a bucket's middle is within 1/256
	// of whatever is in it.
	bucketBits = 7
)

// A distribution is the durations of the rows that have one name. What it gives does not depend on their order.
type distribution struct {
	Count, Timed    int64 // Rows, and those of them with a value.
	Total, Min, Max int64

	Values  []int64
	Buckets []int64 // In place of Values. The first is bucket number Lowest.
	Lowest  int
	sorted  bool
}

// distributions holds one for each name.
type distributions struct {
	byName []distribution
	timed  int64
}

// add counts a row. Its value may be null.
func (all *distributions) add(n name, v int64) {
	d := at(&all.byName, n)
	if d.Count++; v == null {
		return
	}
	if d.Timed == 0 {
		d.Min, d.Max = v, v
	}
	d.Timed, d.Total, d.Min, d.Max = d.Timed+1, d.Total+v, min(d.Min, v), max(d.Max, v)
	if all.timed++; all.timed == exactValues+1 {
		for i := range all.byName {
			all.byName[i].coarsen()
		}
	}
	if d.Buckets != nil {
		d.tally(v)
	} else if d.Values = append(d.Values, v); all.timed > exactValues {
		d.coarsen()
	}
}

func (d *distribution) merge(other *distribution) {
	if d.Timed == 0 {
		d.Min, d.Max = other.Min, other.Max
	} else if other.Timed > 0 {
		d.Min, d.Max = min(d.Min, other.Min), max(d.Max, other.Max)
	}
	d.Count, d.Timed, d.Total = d.Count+other.Count, d.Timed+other.Timed, d.Total+other.Total
	for i, count := range other.Buckets {
		if b := other.Lowest + i; count > 0 {
			d.tally(middleOf(b))
			d.Buckets[b-d.Lowest] += count - 1
		}
	}
	if d.Values, d.sorted = append(d.Values, other.Values...), false; d.Buckets != nil {
		for _, v := range d.Values {
			d.tally(v)
		}
		d.Values = nil
	}
}

func (d *distribution) coarsen() {
	if len(d.Values) > fewValues {
		for _, v := range d.Values {
			d.tally(v)
		}
		d.Values = nil
	}
}

func (d *distribution) tally(v int64) {
	b := bucketOf(v)
	if i := b - d.Lowest; i < 0 || i >= len(d.Buckets) {
		d.reach(b)
	}
	d.Buckets[b-d.Lowest]++
}

// reach widens the histogram to a bucket.
func (d *distribution) reach(b int) {
	switch {
	case d.Buckets == nil:
		d.Buckets, d.Lowest = make([]int64, 1), b
	case b < d.Lowest:
		d.Buckets, d.Lowest = append(make([]int64, d.Lowest-b), d.Buckets...), b
	default:
		d.Buckets = append(d.Buckets, make([]int64, b-d.Lowest+1-len(d.Buckets))...)
	}
}

// bucketOf numbers the buckets in the order of their values. Those of small values hold one each.
func bucketOf(v int64) int {
	sign := 1
	if v < 0 {
		sign, v = -1, -v
	}
	shift := max(bits.Len64(uint64(v))-bucketBits-1, 0)
	return sign * (shift<<bucketBits + int(v>>shift))
}

func middleOf(bucket int) int64 {
	if bucket < 0 {
		return -middleOf(-bucket)
	}
	shift := max(bucket>>bucketBits-1, 0)
	return int64(bucket-shift<<bucketBits)<<shift + int64(1)<<shift/2
}

// percentile returns the least value that at least so many in a hundred do not exceed.
func (d *distribution) percentile(percent int64) integer {
	if d.Timed == 0 {
		return integer{}
	}
	rank := max((percent*d.Timed+99)/100, 1)
	if d.Buckets == nil {
		if !d.sorted {
			slices.Sort(d.Values)
			d.sorted = true
		}
		return maybe(d.Values[rank-1])
	}
	i := 0
	for ; rank > d.Buckets[i]; i++ {
		rank -= d.Buckets[i]
	}
	return maybe(min(max(middleOf(d.Lowest+i), d.Min), d.Max))
}

func (d *distribution) sum() integer   { return when(d.Timed > 0, d.Total) }
func (d *distribution) least() integer { return when(d.Timed > 0, d.Min) }
func (d *distribution) most() integer  { return when(d.Timed > 0, d.Max) }
func (d *distribution) mean() number   { return ratio(d.sum(), maybe(d.Timed)) }

// deviation returns the standard deviation of the sample, or 0 for fewer than two values.
func (d *distribution) deviation() float64 {
	mean, squares := d.mean().Value, 0.0
	for _, v := range d.Values {
		squares += (float64(v) - mean) * (float64(v) - mean)
	}
	for i, count := range d.Buckets {
		v := float64(min(max(middleOf(d.Lowest+i), d.Min), d.Max))
		squares += float64(count) * (v - mean) * (v - mean)
	}
	return math.Sqrt(squares / float64(max(d.Timed-1, 1)))
}
