package metric

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
)

// A GPU is what a trace says of a device, as far as metrics depend on it.
type GPU struct {
	Target     string
	Properties map[string]float64 // What is unknown is absent.
}

// RoofPrefix begins the properties that hold measured roofs, such as roof_hbm and roof_matrix_f16.
const RoofPrefix = "roof_"

// described lists the properties that are taken from an agent's topology, besides the roofs.
var described = strings.Fields("num_xcc l2_channels lds_banks sqc_count memory_bandwidth")

// memories gives the bandwidth of memory in GB/s, which only rocprof-compute's files state. The figures are
// those of AMD's data sheets. The first entry that fits counts, and 0 fits any device or number of CUs.
var memories = []struct {
	target      string
	device, cus int32
	bandwidth   float64
}{
	{"gfx908", 0, 0, 1228.8},
	{"gfx90a", 0, 0, 1638.4},    // MI210, and one die of MI250 and MI250X.
	{"gfx942", 0x74a5, 0, 6000}, // MI325X.
	{"gfx942", 0x74b9, 0, 6000},
	{"gfx94", 0, 0, 5324.8},
	{"gfx950", 0, 0, 8000},
	{"gfx1100", 0x744c, 96, 960}, // RX 7900 XTX.
	{"gfx1100", 0x744c, 84, 800}, // RX 7900 XT.
	{"gfx1100", 0x744c, 80, 576}, // RX 7900 GRE.
	{"gfx1100", 0x7448, 0, 864},  // PRO W7900.
	{"gfx1101", 0x747e, 60, 624}, // RX 7800 XT.
	{"gfx1101", 0x747e, 54, 432}, // RX 7700 XT.
	{"gfx1151", 0, 0, 256},
	{"gfx1201", 0, 56, 640}, // RX 9070.
	{"gfx1201", 0, 64, 640}, // RX 9070 XT and AI PRO R9700.
}

// products gives what data sheets say of GPUs of which a file has little but the name, as torch.profiler's have:
// the peak clock in MHz, and the bandwidth of memory in GB/s where the target does not tell it.
var products = []struct {
	name             string
	clock, bandwidth float64
}{
	{"MI100", 1502, 0}, {"MI210", 1700, 0}, {"MI250", 1700, 0}, {"MI300A", 2100, 0}, {"MI300X", 2100, 0}, {"MI325X", 2100, 6000},
	{"MI350X", 2200, 0}, {"MI355X", 2400, 0},
}

// Describe returns the GPU that a row of `agents` stands for. target is used if the row names none.
func Describe(a *arrowout.Agent, target string) GPU {
	g := GPU{Properties: map[string]float64{}}
	g.Target, _, _ = strings.Cut(strings.ToLower(cmp.Or(a.Name, target)), ":")
	p, family := g.Properties, For(g.Target).family
	known := func(name string, value float64) { // The first value that is known counts.
		if p[name] == 0 && value > 0 && !math.IsInf(value, 0) {
			p[name] = value
		}
	}
	for _, entry := range a.Topology {
		if strings.HasPrefix(entry.Name, RoofPrefix) || slices.Contains(described, entry.Name) {
			value, _ := strconv.ParseFloat(entry.Value, 64) // What is no number is unknown.
			known(entry.Name, value)
		}
	}
	for name, value := range map[string]int32{
		"cu_count": a.ComputeUnits, "simd_per_cu": a.SIMDsPerCU.Value, "num_shader_banks": a.ShaderEngines.Value,
		"max_waves_per_cu": a.WavesPerCU.Value, "wave_front_size": a.WavefrontSize.Value, "max_engine_clk_fcompute": a.ClockMHz.Value,
	} {
		known(name, float64(value))
	}
	for _, product := range products {
		if strings.Contains(a.Product, product.name) {
			known("max_engine_clk_fcompute", product.clock)
			known("memory_bandwidth", product.bandwidth*1e9)
		}
	}
	for _, m := range memories {
		if strings.HasPrefix(g.Target, m.target) && cmp.Or(m.device, a.DeviceID.Value) == a.DeviceID.Value && cmp.Or(m.cus, a.ComputeUnits) == a.ComputeUnits {
			known("memory_bandwidth", m.bandwidth*1e9)
		}
	}
	for _, d := range defaults {
		if family.in(d.families) {
			known(d.property, d.value)
		}
	}
	engines := p["num_shader_banks"]
	known("simd_count", p["cu_count"]*p["simd_per_cu"])
	known("simd_arrays_per_engine", 1) // The built-in counters use these two only for the number of engines.
	known("array_count", engines)
	known("sqc_count", engines*math.Ceil(p["cu_count"]/engines/2)) // Two compute units of an engine share their scalar caches.
	return g
}

// defaults are the properties that all GPUs of some families have, for the files that do not state them.
var defaults = []struct {
	families, property string
	value              float64
}{
	{"gfx908,gfx90a,rdna", "num_xcc", 1},
	{"gfx9", "simd_per_cu", 4},
	{"rdna", "simd_per_cu", 2},
	{"gfx9", "wave_front_size", 64},
	{"gfx908", "max_waves_per_cu", 40},
	{"all", "max_waves_per_cu", 32},
	{"all", "lds_banks", 32},
}
