// Package doctor finds out what works on this machine, where it can by trying it. It is no part of the Go API.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"wavetap/core/counters/pmc"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/amd/wheels"
)

const installROCm = "install ROCm (on Debian, `apt install hipcc`), name its directory in ROCM_PATH, or run `wavetap doctor PYTHON`"

type report struct{ *tabwriter.Writer }

// line says whether something is there or works, with detail if so and the remedy if not.
func (r report) line(what string, ok bool, detail, remedy string) {
	if ok {
		fmt.Fprintf(r, "  %s\tyes\t%s\n", what, detail)
	} else {
		fmt.Fprintf(r, "  %s\tno\t%s\n", what, remedy)
	}
}

func (r report) library(what string, l library, remedy string) {
	r.line(what, l.path != "", l.path, remedy)
}

// Examine writes the report. What is missing is part of it, not an error. If there is a command, and its
// Python has a ROCm of its own, that is the one examined.
func Examine(out io.Writer, command []string) error {
	r := report{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	hip, hsa, sources := r.libraries(command)
	machine, noCounters := pmc.Open(sources, nil)
	if noCounters == nil {
		r.line("aqlprofile", machine.Library() != "", machine.Library(),
			"counters on a real GPU need that of ROCm 6.2 or later; AMD's package is hsa-amd-aqlprofile")
		r.line("Definitions of counters", true, cmp.Or(machine.DefinedIn, "the built-in table"), "")
		_, _, noCounters = machine.Plan(pmc.Request{Counters: []string{"SQ_WAVES"}})
	}
	problem := r.gpus()

	try := func(flags ...string) trial {
		if hip.path == "" {
			return trial{problem: installROCm}
		}
		return runTrial(hip.path, flags...)
	}
	onGPU, onVirtual, on942 := trial{problem: problem}, try("--vgpu=gfx90a"), try("--vgpu=gfx942")
	if problem == "" || hip.path == "" {
		onGPU = try()
	}
	fmt.Fprintln(r, "\nFeatures")
	r.line("Reading traces", true, "needs no ROCm", "")
	r.line("Decoding thread traces", true, "needs no ROCm; their assembly needs a comgr that knows the GPU", "")
	r.line("Tracing on a real GPU", onGPU.problem == "", "tried with a small HIP program", onGPU.problem)
	r.line("Counters on a real GPU", noCounters == nil, "aqlprofile and the power state allow it", fmt.Sprint(noCounters))
	r.line("Tracing on the virtual GPU", onVirtual.problem == "", "tried with a small HIP program", onVirtual.problem)
	r.line("The virtual gfx942", on942.problem == "", "likewise", "it needs ROCm 6 or later ("+on942.problem+")")
	best, where, flags := onGPU, "on a real GPU", []string{"--att", "--att-buffer-size=16MiB", "--rocm-root=" + sources.ROCm}
	if best.problem != "" {
		best, where, flags = onVirtual, "on the virtual GPU", append(flags, "--vgpu=gfx90a")
		if machine == nil || machine.Library() == "" {
			where += ", with its stand-in for aqlprofile"
		}
	}
	r.threadTrace("Capturing thread traces", where, try(append(flags, "--att-mode=device")...))
	r.threadTrace("Streaming thread traces", where, try(append(flags, "--att-buffers=3")...))
	features(r, best, hsa)
	return r.Flush()
}

// libraries chooses a ROCm: the command's, the system's, or that of a Python nearby.
func (r report) libraries(command []string) (hip, hsa library, _ pmc.Sources) {
	where, wheel, nearby := onSystem(), wheels.Of(command), wheels.Nearby()
	if wheel == nil && where.findHIP().path == "" {
		wheel = nearby
	}
	var sources pmc.Sources
	if wheel == nil {
		fmt.Fprintln(r, "ROCm, as the loader finds it; a program may bring its own")
	} else {
		where, sources.ROCm = wheel[:1], filepath.Dir(wheel[0])
		fmt.Fprintln(r, "ROCm, as Python has it in", sources.ROCm)
	}
	hip, hsa = where.findHIP(), where.find("libhsa-runtime64.so.1", "libhsa-runtime64.so")
	r.library("HIP runtime", hip, installROCm)
	r.library("HSA runtime", hsa, installROCm)
	compiler, err := exec.LookPath("hipcc")
	r.line("hipcc", err == nil, compiler, "needed only to compile HIP programs; "+installROCm)
	r.library("comgr", where.find("libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"),
		"HIP needs it, and it gives thread traces their instruction text; "+installROCm)
	if wheel == nil && nearby != nil {
		r.line("Another in Python", true, nearby[0]+"; `wavetap doctor PYTHON` examines that of a Python", "")
	}
	return hip, hsa, sources
}

// gpus reports on the real GPUs, and returns why none can be tried, or "".
func (r report) gpus() (problem string) {
	gpus := readHardware("/")
	fmt.Fprintln(r, "\nGPUs")
	r.line("AMD GPU", gpus.targets != nil, strings.Join(gpus.targets, ", "),
		topology.NoGPU("/")+"; `wavetap run --vgpu gfx90a` needs none")
	if gpus.targets != nil {
		problem = gpus.accessProblem()
		r.line("Permissions", problem == "", "you may open "+strings.Join(gpus.devices, ", "), problem)
		return problem
	}
	r.line("Permissions", true, "the virtual GPU needs none", "")
	if topology.WSL("/") { // Only a trial can tell whether Windows has a GPU for HIP.
		return ""
	}
	return "there is no AMD GPU; add --vgpu gfx90a"
}

func (r report) threadTrace(what, where string, t trial) {
	r.line(what, t.problem == "" && t.rows["chunks"] > 0, "tried "+where, cmp.Or(t.problem, strings.Join(t.notes, "; ")))
}

func features(r report, t trial, hsa library) {
	remedy := strings.Join(slices.Compact(slices.Concat(t.notes, []string{t.problem})), "; ")
	for _, f := range [][2]string{{"Calls", "api"}, {"Kernels", "kernels"}, {"Copies", "copies"}, {"Allocations", "allocations"}} {
		r.line(f[0], t.rows[f[1]] > 0, fmt.Sprint("the trial recorded ", t.rows[f[1]]), strings.Trim(remedy, "; "))
	}
	// This function came with the release that began to report scratch memory.
	r.line("Scratch memory", hsa.has("hsa_amd_agent_set_async_scratch_limit"),
		"this HSA runtime reports it", "use ROCm 6.1 or later")
	r.line("RCCL, rocDecode, rocJPEG", registerLoaded(), "this ROCm hands its tables over",
		"use a ROCm built with rocprofiler-register, as AMD's own are from 6.2")
	for _, note := range t.notes {
		fmt.Fprintln(r, "\nNote:", note)
	}
}

// registerLoaded reports whether the runtimes that were found brought rocprofiler-register with them.
func registerLoaded() bool {
	maps, _ := os.ReadFile("/proc/self/maps") // Without /proc, wavetap does not start.
	return strings.Contains(string(maps), "librocprofiler-register.so")
}
