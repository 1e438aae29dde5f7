package scan

import (
	"cmp"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// A Clock says when the events of some processes happened. Times are shown to people from the first event on
// their clock. The hosts of a parallel job share one clock. In any other trace, each host has its own.
type Clock struct {
	Host    maybe.Text `col:"host"` // Null in a parallel job.
	First   maybe.Int  `col:"first" unit:"timestamp"`
	Last    maybe.Int  `col:"last" unit:"timestamp"`
	Untimed int64      `col:"untimed"` // The number of events that have no start.
}

// Clocks holds each Clock by its Host.
type Clocks map[maybe.Text]*Clock

// ClockOf returns the key of a host's clock.
func (r *Reader) ClockOf(host maybe.Text) maybe.Text {
	return maybe.If(host.Valid && r.Trace.Ranks() == 0, host.Value)
}

// ReadClocks returns the first and last time in some tables.
func (r *Reader) ReadClocks(tables ...string) Clocks {
	clocks := Clocks{}
	for _, table := range tables {
		r.Scan(table, func(b *Batch) {
			process := b.Ints("process")
			start, end := b.times()
			var c *Clock
			for i, row := range b.Rows {
				if i == 0 || process[row] != process[b.Rows[i-1]] {
					host := r.ClockOf(r.Passes.Hosts[process[row]])
					c = Entry(clocks, host)
					c.Host = host
				}
				if start[row] != maybe.Null {
					c.First = maybe.Of(min(cmp.Or(c.First, maybe.Of(start[row])).Value, start[row]))
					c.Last = maybe.Of(max(maybe.OrNull(c.Last), start[row], end[row]))
				} else if table != "losses" {
					c.Untimed++
				}
			}
		})
	}
	return clocks
}

// Axes returns the clocks whose First is time 0 for windows and printed timestamps, whatever the query selects.
// That is the first event that a timeline draws, or failing that the first allocation, or the first sample.
// The caller must not change them.
func (r *Reader) Axes() Clocks {
	type key struct{}
	if clocks, found := r.Trace.Remembered().Load(key{}); found {
		return clocks.(Clocks)
	}
	whole := &Reader{Log: Log{Read: map[string]bool{}}, verified: map[string]bool{}, Trace: r.Trace, Passes: r.Passes, ctx: r.ctx}
	whole.Passes.Later = r.laterPasses
	clocks := whole.ReadClocks(arrowout.NamesWith(arrowout.Span)...)
	for _, tables := range [][]string{{"allocations"}, {"samples", "usage"}} {
		for host, c := range whole.ReadClocks(tables...) {
			axis := Entry(clocks, host)
			axis.First, axis.Last = cmp.Or(axis.First, c.First), maybe.Of(max(maybe.OrNull(axis.Last), maybe.OrNull(c.Last)))
		}
	}
	r.Err = cmp.Or(r.Err, whole.Err)
	if r.Err == nil {
		r.Trace.Remembered().Store(key{}, clocks)
	}
	return clocks
}

// times returns when each row starts and ends. A sample or reading ends when it starts.
func (b *Batch) times() (start, end []int64) {
	if b.Has("time") {
		start = b.Ints("time")
		return start, start
	}
	return b.Ints("start"), b.Ints("end")
}
