package run

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"wavetap/core/internal/rows/stats"
)

// Totals adds up the durations of the records that have one name.
type Totals struct {
	Name string
	stats.Totals

	// The sum of squares has 128 bits. rocprofv3's has 64, which one duration of 4.3 s overflows.
	squaresHigh, squaresLow uint64
}

// Statistics holds the totals of a whole domain, under the domain's name, and the totals of each name in it.
type Statistics struct {
	Domain Domain
	Totals
	ByName []Totals // In the order of SortTotals.
}

// Statistics returns the statistics of each domain that has records, except counter collection.
func (p *Process) Statistics() []Statistics {
	if p.statistics != nil {
		return p.statistics
	}
	for d := range Domains {
		if d == Counted || p.Count[d] == 0 {
			continue
		}
		byName := map[string]*Totals{}
		for e := range p.Events(d) {
			t := byName[e.Name]
			if t == nil {
				t = &Totals{Name: e.Name}
				byName[e.Name] = t
			}
			duration := e.End - e.Start
			t.Totals.Add(duration)
			t.addSquares(bits.Mul64(uint64(duration), uint64(duration)))
		}
		s := Statistics{Domain: d, Totals: Totals{Name: domainNames[d]}}
		for t := range maps.Values(byName) {
			s.Add(*t)
			s.ByName = append(s.ByName, *t)
		}
		SortTotals(s.ByName)
		p.statistics = append(p.statistics, s)
	}
	return p.statistics
}

// SortTotals puts the largest sum first, and equal ones in the order of their names.
func SortTotals(list []Totals) {
	slices.SortFunc(list, func(a, b Totals) int { return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Name, b.Name)) })
}

// Add takes in other totals, and keeps its own name.
func (t *Totals) Add(other Totals) {
	t.Merge(&other.Totals)
	t.addSquares(other.squaresHigh, other.squaresLow)
}

func (t *Totals) addSquares(high, low uint64) {
	var carry uint64
	t.squaresLow, carry = bits.Add64(t.squaresLow, low, 0)
	t.squaresHigh += high + carry
}

// Mean returns the mean duration.
func (t *Totals) Mean() float64 { return float64(t.Sum) / float64(t.Count) }

// Percent returns the share of a sum of durations. It is NaN if that sum is 0, as it is when there are only marks.
func (t *Totals) Percent(of int64) float64 { return float64(t.Sum) / float64(of) * 100 }

// Squares returns the sum of the squares of the durations.
func (t *Totals) Squares() *big.Int {
	squares := new(big.Int).SetUint64(t.squaresHigh)
	return squares.Or(squares.Lsh(squares, 64), new(big.Int).SetUint64(t.squaresLow))
}

// Variance returns the sample variance. As in rocprofv3, that is 0 for a single duration.
func (t *Totals) Variance() float64 {
	if t.Count < 2 {
		return 0
	}
	n, sum, spread := big.NewInt(t.Count), big.NewInt(t.Sum), t.Squares()
	exact, _ := spread.Sub(spread.Mul(spread, n), sum.Mul(sum, sum)).Float64()
	return exact / (float64(t.Count) * float64(t.Count-1))
}

// Deviation returns the standard deviation of the sample.
func (t *Totals) Deviation() float64 { return math.Sqrt(t.Variance()) }
