package operators

import (
	"math"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/pytorch"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A cost is the work of some calls, as their shapes give it.
type cost struct {
	Flops, Bytes      float64
	Computing, Moving int64 // The picoseconds that those take at the GPU's roofs. Integers add up alike in any order.
	Unmodelled        bool  // The work of some call is unknown.
	Unbounded         bool  // The roofs of some call are unknown.
}

const picosecond = 1e-12

func (c *cost) add(other cost) {
	c.Flops, c.Bytes, c.Computing, c.Moving = c.Flops+other.Flops, c.Bytes+other.Bytes, c.Computing+other.Computing, c.Moving+other.Moving
	c.Unmodelled, c.Unbounded = c.Unmodelled || other.Unmodelled, c.Unbounded || other.Unbounded
}

func (c cost) times(n int64) cost {
	c.Flops, c.Bytes, c.Computing, c.Moving = c.Flops*float64(n), c.Bytes*float64(n), c.Computing*n, c.Moving*n
	return c
}

// describe fills in a row's work, and its rates if the time is known.
func (c *cost) describe(r *row, seconds maybe.Float) {
	if c.Unmodelled || c.Bytes == 0 {
		return
	}
	rate := func(amount float64) maybe.Float {
		return maybe.If(seconds.Valid, amount/max(seconds.Value, picosecond))
	}
	r.Flops, r.Bytes, r.Intensity = arrowout.Some(c.Flops), arrowout.Some(c.Bytes), arrowout.Some(c.Flops/c.Bytes)
	r.FlopRate, r.Bandwidth = rate(c.Flops), rate(c.Bytes)
	if c.Unbounded {
		return
	}
	r.Bound, r.OfRoof = arrowout.Some("compute"), rate(float64(max(c.Computing, c.Moving))*picosecond)
	if c.Moving > c.Computing {
		r.Bound = arrowout.Some("memory")
	}
}

// costs returns a function from a process's call to its cost.
func costs(r *scan.Reader) func(process int64, c *call) cost {
	gpus := map[scan.ID]*metric.Dispatch{}
	for _, a := range scan.Whole[arrowout.Agent](r) {
		gpu := metric.Measure(metric.Describe(&a, ""), 0, func(string) float64 { return math.NaN() }, nil)
		gpus[scan.ID{a.Process, int64(a.Agent)}] = &gpu
	}
	type key struct {
		signature
		gpu *metric.Dispatch
	}
	known := map[key]*cost{}
	return func(process int64, c *call) cost {
		k := key{signature: c.signature}
		if !c.crosses {
			k.gpu = gpus[scan.ID{process, c.agent}]
		}
		if known[k] == nil {
			text := func(n scan.Name) string { return r.Text(n).Value }
			work, modelled := pytorch.WorkOf(text(c.name), text(c.shapes), text(c.types), text(c.strides), text(c.values))
			known[k] = bounded(work, k.gpu)
			known[k].Unmodelled = !modelled
		}
		return *known[k]
	}
}

// bounded takes products of matrices at the peak of the matrix cores for their type. PyTorch's other kernels compute in
// FP32, unless their type is FP64.
func bounded(work pytorch.Work, gpu *metric.Dispatch) *cost {
	c := &cost{Flops: work.Flops, Bytes: work.Bytes, Unbounded: true}
	if gpu == nil {
		return c
	}
	roof := func(all []*metric.Metric, name string) float64 {
		if at := slices.IndexFunc(all, func(m *metric.Metric) bool { return m.Name == name }); at >= 0 {
			peak, _ := gpu.Roof(all[at])
			return peak.Value
		}
		return 0
	}
	arithmetic := "vector_f32"
	if work.Matrix {
		arithmetic = "matrix_" + work.Type.Name
	} else if work.Type.Name == "f64" {
		arithmetic = "vector_f64"
	}
	if compute, memory := roof(gpu.Operations, arithmetic), roof(gpu.Levels, "hbm"); compute > 0 && memory > 0 {
		c.Computing, c.Moving, c.Unbounded = int64(c.Flops/compute/picosecond), int64(c.Bytes/memory/picosecond), false
	}
	return c
}
