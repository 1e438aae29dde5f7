package analysis

import "math"

const (
	// A change must exceed this many standard errors of the difference.
	standardErrors = 3

	// Fewer values than this say little of their spread, which is then taken to be at least this fraction.
	enoughValues  = 5
	assumedSpread = 0.05

	// A change of no more than this many nanoseconds is noise, however many values show it: it is what the
	// shortest kernels differ by from run to run.
	leastChange = 500

	// Of a normal distribution, the distance between the quartiles in standard deviations, and the
	// standard error of the median over that of the mean.
	quartileRange = 1.349
	medianError   = 1.253
)

// An estimate is a typical duration, and its standard error.
type estimate struct{ value, uncertainty float64 }

func (d *distribution) estimate(value, spread float64) estimate {
	if d.Timed < enoughValues {
		spread = max(spread, assumedSpread*value)
	}
	return estimate{value, spread / math.Sqrt(float64(d.Timed))}
}

// estimates returns the median, which a slow first launch does not move, and the mean, which sees a
// change in a minority of the launches.
func (d *distribution) estimates() [2]estimate {
	spread := float64(d.percentile(75).Value-d.percentile(25).Value) / quartileRange
	return [2]estimate{d.estimate(float64(d.percentile(50).Value), medianError*spread), d.estimate(d.mean().Value, d.deviation())}
}

// A shift is how a typical duration changed, and how much it might by chance, as fractions of the first.
type shift struct{ change, noise float64 }

func (s shift) exceeds(threshold float64) bool { return math.Abs(s.change) > max(s.noise, threshold) }

// shiftBetween returns that of the medians, unless the means say more: they alone changed, or they rose
// while the medians fell.
func shiftBetween(before, after *distribution, threshold float64) shift {
	var shifts [2]shift
	from, to := before.estimates(), after.estimates()
	for i := range shifts {
		noise := max(standardErrors*math.Hypot(from[i].uncertainty, to[i].uncertainty), leastChange)
		base := max(from[i].value, 1)
		shifts[i] = shift{(to[i].value - from[i].value) / base, noise / base}
	}
	median, mean := shifts[0], shifts[1]
	if mean.exceeds(threshold) && (!median.exceeds(threshold) || median.change < 0 && mean.change > 0) {
		return mean
	}
	return median
}
