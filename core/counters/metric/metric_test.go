package metric

import (
	"math"
	"slices"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/counters/counter"
)

func agent(target string, cus, mhz int32, xccs string) *arrowout.Agent {
	return &arrowout.Agent{
		Name: target, ComputeUnits: cus, ClockMHz: arrowout.Some(mhz), ShaderEngines: arrowout.Some[int32](8),
		Topology: []arrowout.Argument{{Name: "num_xcc", Value: xccs}},
	}
}

func TestAPresetGivesEveryMetricThatNamesIt(t *testing.T) {
	for _, target := range []string{"gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201"} {
		for _, preset := range Presets {
			values := map[string]float64{}
			for i, name := range Counters(preset, target) {
				c, err := counter.Builtin().Resolve(name, For(target).family.like, counter.AnyGPU())
				if err != nil || len(c.Events) != 1 {
					t.Fatalf("%s on %s: %s is no hardware event: %v", preset, target, name, err)
				}
				values[Total(name)] = float64(1000 + i)
			}
			d := Measure(Describe(agent(target, 64, 2000, "1"), ""), 1, func(name string) float64 {
				if values[name] == 0 {
					return math.NaN()
				}
				return values[name]
			}, nil)
			for _, m := range slices.Concat(d.Metrics, d.Operations, d.Levels) {
				if slices.Contains(m.Presets, preset) && !d.Value(m).Valid && d.Reason(m) != target+" has no counters for this" {
					t.Errorf("%s on %s gives no %s: %s", preset, target, m.Name, d.Reason(m))
				}
			}
		}
	}
}

// The figures are those of AMD's data sheets, in TFLOP/s and TB/s.
func TestPeaksAreTheDataSheets(t *testing.T) {
	for a, peaks := range map[*arrowout.Agent]map[string]float64{
		agent("gfx908", 120, 1502, "1"): {
			"valu_flops": 23.1, "mfma_flops_f16": 184.6, "mfma_flops_bf16": 92.3, "mfma_flops_f32": 46.1, "memory_read_bandwidth": 1.2,
		},
		agent("gfx90a:xnack-", 104, 1700, "1"): {"valu_flops": 22.6, "mfma_flops_f64": 45.3, "mfma_iops_i8": 181, "memory_read_bandwidth": 1.6},
		agent("gfx942", 304, 2100, "8"): {
			"valu_flops": 81.7, "mfma_flops_f8": 2614.9, "mfma_flops_bf16": 1307.4, "mfma_flops_f64": 163.4, "memory_read_bandwidth": 5.3,
		},
		agent("gfx950", 256, 2400, "8"): {
			"mfma_flops_f6f4": 10066.3, "mfma_flops_f8": 5033.2, "mfma_flops_f16": 2516.6, "mfma_flops_f32": 157.3, "mfma_flops_f64": 78.6,
		},
	} {
		d := Measure(Describe(a, ""), 1, func(string) float64 { return math.NaN() }, nil)
		for name, want := range peaks {
			if got := d.Peak(d.Named(name)).Value / 1e12; math.Abs(got-want) > 0.05 {
				t.Errorf("%s of %s is %v, not %v", name, a.Name, got, want)
			}
		}
	}
}
