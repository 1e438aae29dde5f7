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
	count, timed    int64 // Rows, and those of them with a value.
	total, min, max int64

	values  []int64
	sorted  bool
	buckets []int64 // In place of values. The first is bucket number lowest.
	lowest  int
}

// distributions holds one for each name.
type distributions struct {
	byName []distribution
	timed  int64
}

// add counts a row. Its value may be null.
func (all *distributions) add(n name, v int64) {
	d := at(&all.byName, n)
	if d.count++; v == null {
		return
	}
	if d.timed == 0 {
		d.min, d.max = v, v
	}
	d.timed, d.total, d.min, d.max = d.timed+1, d.total+v, min(d.min, v), max(d.max, v)
	if all.timed++; all.timed == exactValues+1 {
		for i := range all.byName {
			all.byName[i].coarsen()
		}
	}
	if d.buckets != nil {
		d.tally(v)
	} else if d.values = append(d.values, v); all.timed > exactValues {
		d.coarsen()
	}
}

func (d *distribution) coarsen() {
	if len(d.values) > fewValues {
		for _, v := range d.values {
			d.tally(v)
		}
		d.values = nil
	}
}

func (d *distribution) tally(v int64) {
	b := bucketOf(v)
	if i := b - d.lowest; i < 0 || i >= len(d.buckets) {
		d.reach(b)
	}
	d.buckets[b-d.lowest]++
}

// reach widens the histogram to a bucket.
func (d *distribution) reach(b int) {
	switch {
	case d.buckets == nil:
		d.buckets, d.lowest = make([]int64, 1), b
	case b < d.lowest:
		d.buckets, d.lowest = append(make([]int64, d.lowest-b), d.buckets...), b
	default:
		d.buckets = append(d.buckets, make([]int64, b-d.lowest+1-len(d.buckets))...)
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
	if d.timed == 0 {
		return integer{}
	}
	rank := max((percent*d.timed+99)/100, 1)
	if d.buckets == nil {
		if !d.sorted {
			slices.Sort(d.values)
			d.sorted = true
		}
		return maybe(d.values[rank-1])
	}
	i := 0
	for ; rank > d.buckets[i]; i++ {
		rank -= d.buckets[i]
	}
	return maybe(min(max(middleOf(d.lowest+i), d.min), d.max))
}

func (d *distribution) sum() integer   { return when(d.timed > 0, d.total) }
func (d *distribution) least() integer { return when(d.timed > 0, d.min) }
func (d *distribution) most() integer  { return when(d.timed > 0, d.max) }
func (d *distribution) mean() number   { return ratio(d.sum(), maybe(d.timed)) }

// deviation returns the standard deviation of the sample, or 0 for fewer than two values.
func (d *distribution) deviation() float64 {
	mean, squares := d.mean().Value, 0.0
	for _, v := range d.values {
		squares += (float64(v) - mean) * (float64(v) - mean)
	}
	for i, count := range d.buckets {
		v := float64(min(max(middleOf(d.lowest+i), d.min), d.max))
		squares += float64(count) * (v - mean) * (v - mean)
	}
	return math.Sqrt(squares / float64(max(d.timed-1, 1)))
}
