package kineto

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

// A device is an element of deviceProperties, which has CUDA's terms for AMD's GPUs too.
type device struct {
	id, major, minor, units, waveSize, threads, workgroup, lds, memory int64
	product, target                                                    string
}

type gpus struct {
	listed []device
	used   map[int64]build.AgentRef
	amd    bool
}

func (r *reader) device() {
	var d device
	r.Object([]jsonscan.Field{
		{"id", &d.id}, {"name", &d.product}, {"gcnArchName", &d.target}, {"computeMajor", &d.major}, {"computeMinor", &d.minor},
		{"numSms", &d.units}, {"warpSize", &d.waveSize}, {"maxThreadsPerMultiprocessor", &d.threads},
		{"maxThreadsPerBlock", &d.workgroup}, {"sharedMemPerBlock", &d.lds}, {"totalGlobalMem", &d.memory},
	})
	r.p.Keep(build.Properties, d.product, d.target)
	r.gpus.listed = append(r.gpus.listed, d)
}

// describe lists the GPUs that had work. With roctracer, the work has the GPU's node in the driver's topology, and
// not its position in the list. So a GPU of AMD's is known only if all in the list are alike, as they nearly always are.
func (g *gpus) describe(p *build.Process) {
	alike := !slices.ContainsFunc(g.listed, func(d device) bool { return d.product != g.listed[0].product || d.units != g.listed[0].units })
	amd := g.amd || slices.ContainsFunc(g.listed, func(d device) bool { return d.waveSize == 64 || strings.HasPrefix(d.product, "AMD") })
	for _, id := range slices.Sorted(maps.Keys(g.used)) {
		var d device
		if at := slices.IndexFunc(g.listed, func(d device) bool { return d.id == id }); at >= 0 && (!amd || p.FromWavetap) {
			d = g.listed[at]
		} else if alike && len(g.listed) > 0 {
			d = g.listed[0]
		}
		a := build.Agent{Type: "GPU", Product: d.product, Properties: map[string]uint64{"logical_node_type_id": uint64(id)}}
		properties := map[string]int64{
			"cu_count": d.units, "wave_front_size": d.waveSize, "max_waves_per_cu": d.threads / max(d.waveSize, 1),
			"workgroup_max_size": d.workgroup, "local_mem_size": d.memory,
		}
		if amd {
			a.Name, properties["lds_size_in_kb"] = d.amdTarget(), d.lds>>10
		}
		for name, value := range properties {
			if value > 0 {
				a.Properties[name] = uint64(value)
			}
		}
		p.AddAgent(a)
	}
}

// targets gives the architecture for HIP's major and minor version, and for a part of the product's name where
// those leave a choice.
var targets = []struct {
	major, minor    int64
	product, target string
}{
	{9, 5, "", "gfx950"}, {9, 4, "", "gfx942"}, {9, 0, "MI2", "gfx90a"}, {9, 0, "MI100", "gfx908"},
	{9, 0, "MI50", "gfx906"}, {9, 0, "MI60", "gfx906"}, {11, 0, "7900", "gfx1100"}, {12, 0, "9070", "gfx1201"}, {12, 0, "9700", "gfx1201"},
}

func (d *device) amdTarget() string {
	target, _, _ := strings.Cut(d.target, ":")
	for _, t := range targets {
		if t.major == d.major && t.minor == d.minor && strings.Contains(d.product, t.product) {
			return cmp.Or(target, t.target)
		}
	}
	return target
}

// wavetap's export puts work that has no stream in rows from this id up, by its queue.
const firstQueue, copyEngines = 1_000_000_000, 2_000_000_000

// onGPU returns the event of some work, with its GPU and stream.
func (r *reader) onGPU(e *event) (work build.Event, gpu build.AgentRef, stream int64) {
	r.events++
	if e.device < 0 && !r.p.FromWavetap {
		e.device = e.pid
	}
	if e.device >= 0 && e.device <= math.MaxInt32 {
		gpu = r.gpus.used[e.device]
		if gpu == 0 {
			gpu = r.p.Agent(build.AmongGPUs, e.device, "GPU")
			r.gpus.used[e.device] = gpu
		}
	}
	stream = e.stream
	if r.p.FromWavetap && e.TID >= firstQueue && stream == 0 {
		stream = unknown
	} else if stream == unknown {
		stream = e.TID
	}
	if e.external() > 0 {
		r.p.AddLaunch(e.Correlation, &build.Launch{External: e.external()})
	}
	work, work.TID = e.Event, unknown
	return work, gpu, stream
}

// external returns the id of the operator that made a launch, or 0. For a launch outside any, some releases
// repeat its correlation id.
func (e *event) external() int64 {
	if e.operator.External == e.Correlation {
		return 0
	}
	return e.operator.External
}

// workItems returns the size of the event's grid, if it has one that fits a dispatch.
func (e *event) workItems(already bool) (grid [3]int64, known bool) {
	for axis, size := range e.grid {
		if !already {
			size *= e.block[axis]
		}
		if size <= 0 || size > math.MaxUint32 || e.block[axis] == 0 {
			return grid, false
		}
		grid[axis] = size
	}
	return grid, true
}

// copyName matches the names that early releases gave to copies on ROCm, which they list as kernels.
var copyName = lazy.Regexp(`^Copy(Host|Device)To(Host|Device)$`)

// addKernel also adds fills, which HIP makes with a kernel.
func (r *reader) addKernel(e *event) {
	if bytes.HasPrefix(e.name, []byte("Copy")) && copyName().Match(e.name) {
		r.addCopy(e)
		return
	}
	d := build.UnknownDispatch()
	d.Event, d.Agent, d.Stream = r.onGPU(e)
	d.Queue, d.LDS = e.queue, e.lds
	if r.p.FromWavetap && e.TID >= firstQueue && e.TID < copyEngines {
		d.Queue = e.TID - firstQueue
	}
	if r.p.FromWavetap && e.others > 0 {
		r.p.Unread("counters")
	}
	if grid, known := e.workItems(false); known {
		d.Grid, d.Workgroup = grid, e.block
	}
	d.Symbol = r.symbols.get(e.name, func(name []byte) build.SymbolRef {
		s := build.UnknownSymbol()
		s.Name = string(name)
		if r.p.FromWavetap { // Another vendor's registers are not VGPRs.
			s.VGPRs = e.registers
		}
		return r.p.SymbolLike(&s)
	})
	r.p.AddDispatch(&d)
}

// directions are matched with a copy's name, such as "Memcpy HtoD (Pageable -> Device)". A is an array on a device,
// P a peer, and M pageable memory in Intel's names.
var directions = []struct {
	direction string
	words     []string
}{
	{"HOST_TO_DEVICE", []string{"HtoD", "HtoA", "HostToDevice", "H2D", "M2D"}},
	{"DEVICE_TO_HOST", []string{"DtoH", "AtoH", "DeviceToHost", "D2H", "D2M"}},
	{"DEVICE_TO_DEVICE", []string{"DtoD", "PtoP", "AtoA", "AtoD", "DtoA", "DeviceToDevice", "D2D"}},
	{"HOST_TO_HOST", []string{"HtoH", "HostToHost"}},
}

func (r *reader) direction(name []byte) build.Operation {
	for _, d := range directions {
		if slices.ContainsFunc(d.words, func(word string) bool { return bytes.Contains(name, []byte(word)) }) {
			return r.p.Operation(build.KindCopy, d.direction)
		}
	}
	return r.p.Operation(build.KindCopy, "")
}

// addCopy takes the GPU that made a copy for its source, unless the copy is from the host.
func (r *reader) addCopy(e *event) {
	c := build.Copy{Bytes: e.bytes, Operation: r.directions.get(e.name, r.direction)}
	var gpu build.AgentRef
	c.Event, gpu, c.Stream = r.onGPU(e)
	switch c.Operation {
	case r.p.Operation(build.KindCopy, "HOST_TO_DEVICE"):
		c.Destination = gpu
	default:
		c.Source = gpu
	}
	r.p.AddCopy(&c)
}
