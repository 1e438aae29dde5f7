package metric

import (
	"math"
	"slices"

	"wavetap/arrowout"
)

// A Dispatch is the counters of one dispatch, or their means over several, on one GPU.
type Dispatch struct {
	*Table
	gpu     GPU
	totals  []float64
	reasons map[string]string
}

// Measure returns a dispatch that took some seconds. counted gives a counter's value by the name that Total gives
// it, and reasons says why a counter that was asked for has none. NaN stands for what is unknown.
func Measure(gpu GPU, seconds float64, counted func(name string) float64, reasons map[string]string) Dispatch {
	d := Dispatch{Table: For(gpu.Target), gpu: gpu, reasons: reasons}
	d.totals = make([]float64, len(d.inputs))
	for i, name := range d.inputs {
		property, described := gpu.Properties[name]
		switch {
		case described:
			d.totals[i] = property
		case name == "seconds" && seconds > 0:
			d.totals[i] = seconds
		default:
			d.totals[i] = counted(name)
		}
	}
	return d
}

func finite(value float64) arrowout.Maybe[float64] {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return arrowout.Maybe[float64]{}
	}
	return arrowout.Some(value)
}

// Value returns the value of one of the table's metrics.
func (d Dispatch) Value(m *Metric) arrowout.Maybe[float64] { return finite(m.value.Value(d.totals)) }

// Peak returns the most that the GPU's description allows for a metric.
func (d Dispatch) Peak(m *Metric) arrowout.Maybe[float64] {
	if m.peak == nil {
		return arrowout.Maybe[float64]{}
	}
	return finite(m.peak.Value(d.totals))
}

// Roof returns the highest rate of some operations or of a level of memory, and whether a benchmark measured it.
func (d Dispatch) Roof(m *Metric) (_ arrowout.Maybe[float64], measured bool) {
	if roof := d.gpu.Properties[RoofPrefix+m.Name]; roof > 0 {
		return arrowout.Some(roof), true
	}
	return d.Peak(m), false
}

// The reasons for a null that a roofline gives too.
const (
	Untimed     = "the trace has no duration for the kernel"
	Undescribed = "the trace does not describe the GPU fully"
	NoActivity  = "the kernel did none of what this measures"
)

// Reason says why a metric has no value, and what would give it one.
func (d Dispatch) Reason(m *Metric) string {
	var counters, others []string
	for _, input := range m.value.Missing(d.totals) {
		if name := d.inputs[input]; isCounter(name) {
			counters = append(counters, name)
		} else {
			others = append(others, name)
		}
	}
	unexplained := slices.ContainsFunc(counters, func(name string) bool { return d.reasons[name] == "" })
	switch uncounted := slices.Contains(others, "uncounted"); {
	case uncounted && d.Known():
		return d.gpu.Target + " has no counters for this"
	case uncounted:
		return "the trace names no GPU that is known"
	case unexplained && !d.Known():
		return "the trace names no GPU that is known, or lacks the counters; give the GPU with --target"
	case unexplained:
		return "the counters were not collected; record with --preset " + m.Presets[0]
	case counters != nil:
		return d.reasons[counters[0]]
	case slices.Contains(others, "seconds"):
		return Untimed
	case others != nil:
		return Undescribed
	}
	return NoActivity
}

// Doubt returns what a reader should know about the dispatch's traffic to memory, or "".
func (d Dispatch) Doubt() string {
	has := func(name string) bool { return !math.IsNaN(d.totals[slices.Index(d.inputs, name)]) }
	if d.family.in("gfx950") && has("TCC_EA0_RDREQ") && has("TCC_BUBBLE") && !has("TCC_EA0_RDREQ_128B") && !has("FETCH_SIZE") {
		return "Without TCC_EA0_RDREQ_128B, gfx950's reads of 128 bytes from memory count as 64, as in the rocprof-compute that " +
			"collected them. The true traffic may be twice as high; --preset memory measures it."
	}
	return ""
}
