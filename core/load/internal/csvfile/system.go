package csvfile

import (
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/core/load/internal/build"
)

// system is what rocprof-compute says of the machine.
type system struct {
	host    string
	command []string
	gpu     build.Agent
}

// systemColumns gives the names that a property has had in sysinfo.csv.
var systemColumns = map[string][]string{
	"cu_count": {"cupergpu", "numcu"}, "simd_per_cu": {"simdpercu", "numsimd"}, "num_shader_banks": {"sepergpu", "numse"},
	"wave_front_size": {"wavesize"}, "max_waves_per_cu": {"maxwavespercu"}, "max_engine_clk_fcompute": {"maxsclk", "sclk"},
	"num_xcc": {"numxcd"}, "device_id": {"gpuchipid"}, "l2_channels": {"totall2chan"}, "lds_banks": {"ldsbankspercu", "ldsbanks"},
	"sqc_count": {"sqcpergpu", "numsqc"},
}

func (s *Set) readSystem(t *table) {
	if !t.next() {
		return
	}
	s.system = &system{host: t.word(t.column("hostname")), gpu: build.Agent{
		Type: "GPU", Name: t.word(t.column("gpuarch", "gpusoc")), Product: t.word(t.column("gpumodel")), Properties: map[string]uint64{},
	}}
	if command := t.word(t.column("command")); command != "" {
		s.system.command = strings.Fields(command)
	}
	number := func(names ...string) float64 {
		x, err := t.real(t.word(t.column(names...)))
		if err != nil { // The file has N/A or nothing where amd-smi gave no answer.
			return math.NaN()
		}
		return x
	}
	for property, names := range systemColumns {
		s.system.describe(property, number(names...))
	}
	if strings.HasPrefix(s.system.gpu.Name, "gfx9") { // These GPUs have HBM.
		const channelBytes = 32 // In each cycle of the memory's clock.
		s.system.describe("memory_bandwidth", 1e9*number("hbmbw"))
		s.system.describe("memory_bandwidth", 1e6*number("maxmclk")*channelBytes*number("numhbmchannels", "nummemorychannels"))
	}
}

// roofColumns gives the columns of roofline.csv for each roof of core/counters/metric, the best first.
var roofColumns = map[string][]string{
	"hbm": {"hbmbw"}, "l2": {"l2bw"}, "l1": {"l1bw"}, "lds": {"ldsbw"},
	"vector_f16": {"fp16flops"}, "vector_f32": {"fp32flops"}, "vector_f64": {"fp64flops"},
	"matrix_f6f4": {"mfmaf6f4flops", "mfmaf4flops"}, "matrix_f8": {"mfmaf8flops"}, "matrix_bf16": {"mfmabf16flops"},
	"matrix_f16": {"mfmaf16flops"}, "matrix_f32": {"mfmaf32flops"}, "matrix_f64": {"mfmaf64flops"}, "matrix_i8": {"mfmai8ops"},
}

// readRoofs reads roofline.csv, whose rates are in GB/s and GFLOP/s. Like rocprof-compute, it takes the first device's.
// A rate of 0 was not measured.
func (s *Set) readRoofs(t *table) {
	if s.system == nil || !t.next() {
		return
	}
	for _, roof := range slices.Sorted(maps.Keys(roofColumns)) {
		if c := t.column(roofColumns[roof]...); c != absent {
			s.system.describe("roof_"+roof, 1e9*t.float(c))
		}
	}
}

// describe gives the GPU a property, unless the value is unknown or absurd.
func (s *system) describe(property string, value float64) {
	if value >= 1 && value < math.MaxInt64 {
		s.gpu.Properties[property] = uint64(math.Round(value))
	}
}
