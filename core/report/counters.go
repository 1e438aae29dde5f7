package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/counters/counter"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// The summary lists at most counterLines values, and none if more than listedCounters belong to no preset.
const (
	listedCounters = 24
	counterLines   = 60
)

// counterMeans adds up the counters of each kernel.
type counterMeans struct {
	names    []string // In the order in which they came.
	position map[string]int
	kernels  map[string]*[]counterMean // By kernel, and then by position.
}

type counterMean struct {
	collected bool
	sum       float64
	values    int64
}

func (c *counterMeans) add(batch arrow.Record) {
	if c.position == nil {
		c.position, c.kernels = map[string]int{}, map[string]*[]counterMean{}
	}
	kernels, counters := arrowout.ValuesOf(batch, "name"), arrowout.ValuesOf(batch, "counter")
	values := scan.Column(batch, "value").(*array.Float64)
	for row := range values.Len() {
		i, known := c.position[counters.Text(row)]
		if !known {
			i, c.names = len(c.names), append(c.names, strings.Clone(counters.Text(row)))
			c.position[c.names[i]] = i
		}
		kernel := cmp.Or(kernels.Text(row), scan.Unknown)
		if c.kernels[kernel] == nil && len(c.kernels) < maxGroups {
			c.kernels[strings.Clone(kernel)] = new([]counterMean)
		}
		if means := c.kernels[kernel]; means != nil {
			m := scan.At(means, scan.Name(i))
			m.collected = true
			if values.IsValid(row) {
				m.sum, m.values = m.sum+values.Value(row), m.values+1
			}
		}
	}
}

// writeCounters shows the counters of the kernels that took the longest.
func (s *Summary) writeCounters(b *strings.Builder, short func(kernel string) string) {
	c, raw := s.counters, s.rawCounters()
	if len(c.names) == 0 {
		return
	} else if len(raw) == 0 || len(raw) > listedCounters {
		fmt.Fprintf(b, "\nCounters: %d were collected. `wavetap show` lists them with --counters.\n", len(c.names))
		return
	}
	total := func(kernel string) int64 { return cmp.Or(s.events.Groups["kernels"][kernel], &group{}).Sum }
	kernels := slices.SortedFunc(maps.Keys(c.kernels), func(a, b string) int {
		return cmp.Or(cmp.Compare(total(b), total(a)), cmp.Compare(a, b))
	})
	shown := min(len(kernels), topRows, counterLines/len(raw))
	b.WriteString("\nCounters: the mean for a dispatch (--counters)\n")
	for _, kernel := range kernels[:shown] {
		fmt.Fprintf(b, "  %s\n", short(kernel))
		for _, i := range raw {
			name, m, value := c.names[i], scan.At(c.kernels[kernel], scan.Name(i)), missing
			if m.values > 0 {
				value = text.Quantity(m.sum/float64(m.values), counter.Unit(name))
			}
			if m.collected {
				fmt.Fprintf(b, "%20s  %s\n", value, text.Printable(name))
			}
		}
	}
	if len(kernels) > shown {
		fmt.Fprintf(b, "  and %s\n", text.Counted(len(kernels)-shown, "more kernel"))
	}
}
