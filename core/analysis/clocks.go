package analysis

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// clocks returns, for each clock, when the first pass's first event starts and its last event ends.
func clocks(r *scan.Reader) (rows []scan.Clock) {
	for _, c := range r.ReadClocks(arrowout.NamesWith(arrowout.Span)...) {
		rows = append(rows, *c)
	}
	return rows
}

type processKey struct {
	Key int64 `col:"process"`
}

func laterPasses(r *scan.Reader) (rows []processKey) {
	for key := range r.Passes.Later {
		rows = append(rows, processKey{key})
	}
	return rows
}

// An Axis answers questions about a trace with timestamps that count from its first event, as a timeline's do.
type Axis struct {
	Trace *arrowout.Trace

	// These are read when an answer first has a timestamp.
	reader *scan.Reader
	clocks scan.Clocks
}

// Ask is like the function Ask, with the answer's timestamps on the axis.
func (x *Axis) Ask(ctx context.Context, method string, query Query) (Answer, error) {
	answer, err := Ask(ctx, x.Trace, method, query)
	if err != nil || answer.Rows.NumRows() == 0 {
		return answer, err
	}
	columns := slices.Clone(answer.Rows.Columns())
	for i, field := range answer.Rows.Schema().Fields() {
		if unit, _ := field.Metadata.GetValue("unit"); unit != "timestamp" {
			continue
		}
		if err := x.read(ctx); err != nil {
			return Answer{}, err
		}
		times, hostOf := make([]struct {
			Time maybe.Int `col:"time"`
		}, columns[i].Len()), x.hostOfRows(answer.Rows)
		for row, time := range columns[i].(*array.Int64).Int64Values() {
			if c := x.clocks[x.reader.ClockOf(hostOf(row))]; c != nil {
				times[row].Time = maybe.If(columns[i].IsValid(row) && c.First.Valid, time-c.First.Value)
			}
		}
		columns[i] = scan.Record(times).Column(0)
	}
	answer.Rows = array.NewRecord(answer.Rows.Schema(), columns, answer.Rows.NumRows())
	return answer, nil
}

func (x *Axis) read(ctx context.Context) (err error) {
	if x.clocks != nil {
		return x.reader.Err
	}
	if x.reader, err = open(ctx, x.Trace, Query{}); err != nil {
		return err
	}
	x.clocks = x.reader.Axes()
	return x.reader.Err
}

// hostOfRows returns a function from a row of an answer to its host. A row that names no host or process
// is about them all, and has a clock only if they share one.
func (x *Axis) hostOfRows(rows arrow.Record) func(row int) maybe.Text {
	var host maybe.Text
	switch {
	case rows.Schema().HasField("host"):
		hosts := arrowout.ValuesOf(rows, "host")
		return func(row int) maybe.Text { return maybe.If(hosts.IsValid(row), hosts.Text(row)) }
	case rows.Schema().HasField("process"):
		process := arrowout.ValuesOf(rows, "process")
		return func(row int) maybe.Text { return x.reader.Passes.Hosts[process.Int(row)] }
	case len(x.clocks) == 1:
		host = slices.Collect(maps.Keys(x.clocks))[0]
	}
	return func(int) maybe.Text { return host }
}
