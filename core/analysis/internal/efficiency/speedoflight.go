package efficiency

import (
	"slices"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// The methods of speed_of_light, roofline and derived_counters.
var (
	SpeedOfLight = method(func(t *metric.Table) []*metric.Metric { return t.Metrics }, measured.metrics)
	Roofline     = method(rooflineMetrics, measured.notedRoofline)
	Derived      = method(func(t *metric.Table) []*metric.Metric { return t.Derived }, measured.derived)
)

func method[Row any](metrics func(*metric.Table) []*metric.Metric, rowsOf func(measured, scan.Scope) []Row) scan.Method {
	return scan.Keyed(
		func(r *scan.Reader) groups { return read(r, r.By == "dispatch", metrics) },
		(*group).merge,
		func(s scan.Scope, all groups) (rows []Row) {
			each(s, all, func(m measured) { rows = appendRows(rows, rowsOf(m, s), len(all)) })
			return rows
		})
}

// appendRows adds one group's rows. At the first, it makes room for as many of each group.
func appendRows[Row any](rows, more []Row, groups int) []Row {
	if rows == nil {
		rows = make([]Row, 0, len(more)*groups)
	}
	return append(rows, more...)
}

// A Metric is a row of speed_of_light. A count, such as flops, is that of the mean dispatch.
type Metric struct {
	Name     maybe.Text  `col:"name" unit:"kernel"`
	Metric   string      `col:"metric"`
	Value    maybe.Float `col:"value" unit:"row"`
	Unit     string      `col:"unit"`
	Peak     maybe.Float `col:"peak" unit:"row"`
	Share    maybe.Float `col:"share" unit:"fraction"`
	Reason   maybe.Text  `col:"reason"`
	Modelled bool        `col:"modelled"`
	Target   maybe.Text  `col:"target"`
	Count    int64       `col:"count"`
	Total    maybe.Int   `col:"total" unit:"ns"`
	Process  maybe.Int   `col:"process"`
	Dispatch maybe.Int   `col:"dispatch_id"`
}

func (m measured) metrics(s scan.Scope) []Metric {
	rows := make([]Metric, len(m.mean.Metrics))
	for i, metric := range m.mean.Metrics {
		value, peak := m.mean.Value(metric), m.mean.Peak(metric)
		rows[i] = Metric{
			Name: m.Name, Metric: metric.Name, Value: value, Unit: metric.Unit, Peak: peak, Share: ratio(value, peak),
			Modelled: m.Emulated && !metric.Exact, Target: m.target(), Count: m.Durations.Count, Total: m.total(),
			Process: m.Process, Dispatch: m.Dispatch,
		}
		if metric.Name == "l1_bandwidth" && value.Valid {
			s.Note("l1_bandwidth and l2_bandwidth count a whole cache line for each request, as rocprof-compute does, so they can be above the roofline's.")
		}
		if m.Emulated && metric.Unmodelled {
			rows[i].Value, rows[i].Share, rows[i].Reason = maybe.Float{}, maybe.Float{}, arrowout.Some("the virtual GPU does not model this")
		} else if !value.Valid {
			rows[i].Reason = arrowout.Some(m.mean.Reason(metric))
		}
	}
	m.noteOmittedOperations(s)
	return rows
}

func (g *group) target() maybe.Text { return arrowout.NonZero(g.GPU.Target) }
func (g *group) total() maybe.Int   { return g.Durations.Known(g.Durations.Sum) }

type derivedRow struct {
	Name     maybe.Text `col:"name" unit:"kernel"`
	Counter  string     `col:"counter"`
	Value    float64    `col:"value" unit:"row"`
	Unit     string     `col:"unit"`
	Count    int64      `col:"count"`
	Process  maybe.Int  `col:"process"`
	Dispatch maybe.Int  `col:"dispatch_id"`
}

func (m measured) derived(scan.Scope) (rows []derivedRow) {
	for _, derived := range m.mean.Derived {
		if value := m.mean.Value(derived); value.Valid {
			rows = append(rows, derivedRow{m.Name, derived.Name, value.Value, derived.Unit, m.Durations.Count, m.Process, m.Dispatch})
		}
	}
	return rows
}

func bothMetrics(t *metric.Table) []*metric.Metric {
	return slices.Concat(t.Metrics, rooflineMetrics(t))
}

// WithRoofline returns the rows of speed_of_light and of roofline.
func WithRoofline(r *scan.Reader) (metrics []Metric, levels []Level) {
	all := read(r, r.By == "dispatch", bothMetrics)
	each(r, all, func(m measured) {
		metrics, levels = appendRows(metrics, m.metrics(r), len(all)), appendRows(levels, m.notedRoofline(r), len(all))
	})
	return metrics, levels
}

// A Kernel is what the counters say of the dispatches of one kernel on one kind of GPU.
type Kernel struct {
	Name, Target maybe.Text
	Count        int64     // The dispatches that were counted.
	Total        maybe.Int // Their time, in the first pass.
	Metrics      []Metric
	Levels       []Level
}

// Kernels returns the query's kernels that were counted, the greatest time first. It reads nothing of a trace without counters.
func Kernels(r *scan.Reader) (kernels []Kernel) {
	each(r, read(r, false, bothMetrics), func(m measured) {
		kernels = append(kernels, Kernel{m.Name, m.target(), m.Durations.Count, m.total(), m.metrics(r), m.roofline(r)})
	})
	return kernels
}

// Metric returns a metric by its name, and whether the kernel's GPU has it.
func (k Kernel) Metric(name string) (_ Metric, found bool) {
	if i := slices.IndexFunc(k.Metrics, func(m Metric) bool { return m.Metric == name }); i >= 0 {
		return k.Metrics[i], true
	}
	return Metric{}, false
}

// Verdict returns the level whose roof the kernel is nearest to, and whether that is known.
func (k Kernel) Verdict() (_ Level, known bool) {
	if i := slices.IndexFunc(k.Levels, func(l Level) bool { return l.Limiting }); i >= 0 {
		return k.Levels[i], true
	}
	return Level{}, false
}
