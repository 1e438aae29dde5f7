package efficiency

import (
	"cmp"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A Level is a row of roofline: a kernel against the roofs of one level of memory. Flops and Bytes are totals.
type Level struct {
	Name        maybe.Text  `col:"name" unit:"kernel"`
	Level       string      `col:"level"` // hbm, l2, l1 or lds.
	Flops       maybe.Float `col:"flops" unit:"FLOP"`
	Bytes       maybe.Float `col:"bytes" unit:"bytes"`
	Intensity   maybe.Float `col:"intensity" unit:"FLOP/byte"`
	Bound       maybe.Text  `col:"bound"` // memory or compute: the roof that is lower at this intensity.
	Share       maybe.Float `col:"share_of_roof" unit:"fraction"`
	Limiting    bool        `col:"limiting"` // No other level of the kernel has a lower roof.
	FlopRate    maybe.Float `col:"flop_rate" unit:"FLOP/s"`
	ComputeRoof maybe.Float `col:"compute_roof" unit:"FLOP/s"`
	Precision   maybe.Text  `col:"precision"` // The arithmetic that takes the most time, such as "matrix BF16".
	Bandwidth   maybe.Float `col:"bandwidth" unit:"bytes/s"`
	MemoryRoof  maybe.Float `col:"memory_roof" unit:"bytes/s"`
	Roofs       maybe.Text  `col:"roofs"` // roofline.csv, description, or mixed.
	Reason      maybe.Text  `col:"reason"`
	Modelled    bool        `col:"modelled"`
	Target      maybe.Text  `col:"target"`
	Count       int64       `col:"count"`
	Total       maybe.Int   `col:"total" unit:"ns"`
	Process     maybe.Int   `col:"process"`
	Dispatch    maybe.Int   `col:"dispatch_id"`
}

// Roofs is the method of roofs.
var Roofs = scan.Keyed(
	func(r *scan.Reader) groups {
		return read(r, false, func(*metric.Table) []*metric.Metric { return nil })
	}, (*group).merge, roofs)

type roofRow struct {
	Target maybe.Text `col:"target"`
	Kind   string     `col:"kind"` // memory or compute.
	Roof   string     `col:"roof"` // A level or a precision, as in Level.
	Value  float64    `col:"value" unit:"row"`
	Unit   string     `col:"unit"`
	Origin string     `col:"origin"` // roofline.csv or description.
}

func roofs(s scan.Scope, all groups) (rows []roofRow) {
	seen := map[string]bool{}
	each(s, all, func(m measured) {
		if seen[m.groupKey.GPU] {
			return
		}
		seen[m.groupKey.GPU] = true
		add := func(kind, unit string, metrics []*metric.Metric) {
			for _, one := range metrics {
				if roof, measured := m.mean.Roof(one); roof.Valid {
					rows = append(rows, roofRow{m.target(), kind, cmp.Or(one.Title, one.Name), roof.Value, unit, sourceOf("", measured)})
				}
			}
		}
		add("memory", "bytes/s", m.mean.Levels)
		add("compute", "FLOP/s", m.mean.Operations)
	})
	return rows
}

func rooflineMetrics(t *metric.Table) []*metric.Metric { return slices.Concat(t.Operations, t.Levels) }

// arithmetic is what the mean dispatch computes.
type arithmetic struct {
	flops     maybe.Float
	least     maybe.Float // The seconds that they take at the roofs.
	precision string
	source    string
}

// sourceOf adds a roof to the source of some others.
func sourceOf(others string, measured bool) string {
	source := "description"
	if measured {
		source = "roofline.csv"
	}
	if others != "" && others != source {
		return "mixed"
	}
	return source
}

// arithmetic takes each precision at its own roof. The vector and matrix units work at the same time, so the
// unit that needs longer sets the least time.
func (m measured) arithmetic() arithmetic {
	a := arithmetic{flops: m.mean.Value(m.mean.Named("flops"))}
	var vector, matrix, longest float64
	for _, kind := range m.mean.Operations {
		operations := m.mean.Value(kind).Value
		if operations == 0 || !a.flops.Valid {
			continue
		}
		roof, measured := m.mean.Roof(kind)
		if !roof.Valid {
			return arithmetic{flops: a.flops}
		}
		seconds := operations / roof.Value
		if strings.HasPrefix(kind.Name, "matrix") {
			matrix += seconds
		} else {
			vector += seconds
		}
		if seconds > longest {
			longest, a.precision = seconds, kind.Title
		}
		a.source = sourceOf(a.source, measured)
	}
	a.least = maybe.If(a.flops.Valid, max(vector, matrix))
	return a
}

func (m measured) noteOmittedOperations(s scan.Scope) {
	for _, kind := range m.mean.Operations {
		if kind.Optional && !m.mean.Value(kind).Valid && m.mean.Value(m.mean.Named("flops")).Valid {
			s.Note("Operations in " + kind.Title + " were not counted, so `flops` leaves them out.")
		}
	}
}

var sourceNotes = map[string]string{
	"roofline.csv": "The roofs are those that rocprof-compute measured, from the workload's roofline.csv.",
	"description":  "The roofs are theoretical peaks, from the GPU's description.",
	"mixed":        "Roofs that the workload's roofline.csv lacks are theoretical peaks, from the GPU's description.",
}

// notedRoofline is roofline, with notes on where the roofs come from.
func (m measured) notedRoofline(s scan.Scope) []Level {
	rows := m.roofline(s)
	for _, row := range rows {
		if row.Roofs.Valid {
			s.Note(sourceNotes[row.Roofs.Value])
		}
	}
	return rows
}

func (m measured) roofline(s scan.Scope) []Level {
	a, rows := m.arithmetic(), make([]Level, len(m.mean.Levels))
	limiting, longest := -1, 0.0
	for i, level := range m.mean.Levels {
		var least float64
		rows[i], least = m.level(level, a)
		if least > longest {
			limiting, longest = i, least
		}
	}
	if limiting >= 0 && rows[0].Bound.Valid { // Without the outermost level, the likeliest limit would be overlooked.
		rows[limiting].Limiting = true
	}
	m.noteOmittedOperations(s)
	return rows
}

// level returns a row, and the least seconds that its two roofs allow the mean dispatch, or 0 if those are unknown.
func (m measured) level(level *metric.Metric, a arithmetic) (_ Level, least float64) {
	bytes, seconds := m.mean.Value(level), maybe.If(m.seconds() > 0, m.seconds())
	total := func(mean maybe.Float) maybe.Float { return maybe.If(mean.Valid, mean.Value*float64(m.Durations.Count)) }
	roof, measured := m.mean.Roof(level)
	row := Level{
		Name: m.Name, Level: level.Name, Flops: total(a.flops), Bytes: total(bytes), Intensity: ratio(a.flops, bytes),
		FlopRate: ratio(a.flops, seconds), ComputeRoof: ratio(a.flops, a.least), Precision: arrowout.NonZero(a.precision),
		Bandwidth: ratio(bytes, seconds), MemoryRoof: roof, Roofs: arrowout.NonZero(a.source),
		Modelled: m.Emulated, Target: m.target(), Count: m.Durations.Count, Total: m.total(), Process: m.Process, Dispatch: m.Dispatch,
	}
	if roof.Valid {
		row.Roofs = arrowout.Some(sourceOf(a.source, measured))
	}
	moving := ratio(bytes, roof)
	switch {
	case !bytes.Valid:
		row.Reason = arrowout.Some(m.mean.Reason(level))
	case !a.flops.Valid:
		row.Reason = arrowout.Some("the FLOPs are unknown: " + m.mean.Reason(m.mean.Named("flops")))
	case !moving.Valid || !a.least.Valid:
		row.Reason = arrowout.Some(metric.Undescribed)
	case moving.Value <= 0 && a.least.Value <= 0:
		row.Reason = arrowout.Some(metric.NoActivity)
	default:
		least = max(moving.Value, a.least.Value)
		row.Bound = cmp.Or(maybe.If(moving.Value > a.least.Value, "memory"), arrowout.Some("compute"))
		row.Share, row.Reason = ratio(arrowout.Some(least), seconds), maybe.If(!seconds.Valid, metric.Untimed)
	}
	return row, least
}
