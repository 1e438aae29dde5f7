// Package doctor finds out what works on this machine, where it can by trying it.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"

	"wavetap/core/pmc"
)

const installROCm = "install ROCm (on Debian, `apt install hipcc`), or name its directory in ROCM_PATH"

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

// Examine writes the report. What is missing is part of it, not an error.
func Examine(out io.Writer) error {
	r := report{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	hip := findHIP()
	hsa := find("libhsa-runtime64.so.1")
	fmt.Fprintln(r, "ROCm, as the loader finds it; a program may bring its own")
	r.library("HIP runtime", hip, installROCm)
	r.library("HSA runtime", hsa, installROCm)
	compiler, err := exec.LookPath("hipcc")
	r.line("hipcc", err == nil, compiler, "needed only to compile HIP programs; "+installROCm)
	r.library("comgr", find("libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"),
		"HIP needs it, and it gives thread traces their instruction text; "+installROCm)
	machine, noCounters := pmc.Open(pmc.Sources{})
	if noCounters == nil {
		r.line("aqlprofile", machine.Library() != "", machine.Library(),
			"counters on a real GPU need that of ROCm 6.2 or later; AMD's package is hsa-amd-aqlprofile")
		r.line("Definitions of counters", true, cmp.Or(machine.DefinedIn, "the built-in table"), "")
		_, _, noCounters = machine.Plan(pmc.Request{Counters: []string{"SQ_WAVES"}})
	}

	gpus := readHardware("/")
	problem := gpus.accessProblem()
	fmt.Fprintln(r, "\nGPUs")
	r.line("AMD GPU", gpus.targets != nil, strings.Join(gpus.targets, ", "),
		"the amdgpu driver shows none; `wavetap run --vgpu gfx90a` needs none")
	if gpus.targets != nil {
		r.line("Permissions", problem == "", "you may open "+strings.Join(gpus.devices, ", "), problem)
	} else {
		problem = "there is no AMD GPU; add --vgpu gfx90a"
		r.line("Permissions", true, "the virtual GPU needs none", "")
	}

	onGPU, onVirtual, on942 := trial{problem: problem}, trial{problem: installROCm}, trial{problem: installROCm}
	if hip.path == "" {
		onGPU = onVirtual
	} else {
		if problem == "" {
			onGPU = runTrial(hip.path)
		}
		onVirtual = runTrial(hip.path, "--vgpu=gfx90a")
		on942 = runTrial(hip.path, "--vgpu=gfx942")
	}
	fmt.Fprintln(r, "\nFeatures")
	r.line("Reading traces", true, "needs no ROCm", "")
	r.line("Decoding thread traces", true, "needs no ROCm; their assembly needs a comgr that knows the GPU", "")
	r.line("Tracing on a real GPU", onGPU.problem == "", "tried with a small HIP program", onGPU.problem)
	r.line("Counters on a real GPU", noCounters == nil, "aqlprofile and the power state allow it", fmt.Sprint(noCounters))
	r.line("Tracing on the virtual GPU", onVirtual.problem == "", "tried with a small HIP program", onVirtual.problem)
	r.line("The virtual gfx942", on942.problem == "", "likewise", "it needs ROCm 6 or later ("+on942.problem+")")
	best := onGPU
	if best.problem != "" {
		best = onVirtual
	}
	features(r, best, hsa)
	return r.Flush()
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
