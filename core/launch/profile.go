package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/collector"
)

const probeLibrary = "libwavetap-probe.so"

// Profile is a command that runs with the probe in it.
type Profile struct {
	PID       int
	plan      Plan
	command   collector.Command
	collector *collector.Collector
	out       *arrowout.Writer
	hasDevice bool
}

// Start starts the command in the environment env. libdir holds the probe and the agent, and its
// path has no blank or colon, which LD_PRELOAD cannot express. The plan must be valid.
func Start(command Command, env []string, libdir string, plan Plan, out *arrowout.Writer) (*Profile, error) {
	virtualGPU := lookup(env, "WAVETAP_VGPU")
	c, err := collector.New(plan.settings(), virtualGPU, out)
	if err != nil {
		return nil, err
	}
	start := collector.Now()
	process, err := command.Start(append(withProbe(env, filepath.Join(libdir, probeLibrary)), c.Variable()))
	if err != nil {
		c.Close()
		return nil, err
	}
	return &Profile{
		PID: process.PID, plan: plan, collector: c, out: out, hasDevice: virtualGPU != "",
		command: collector.Command{PID: process.PID, Args: command.Args, Start: start, Ended: process.Ended},
	}, nil
}

// Wait collects the trace until the command ends. The writer is left open.
func (p *Profile) Wait() syscall.WaitStatus {
	status, seen := p.collector.Collect(p.command)
	p.collector.Close()
	if status.Signaled() {
		p.out.SetStatus(-int(status.Signal()))
	} else {
		p.out.SetStatus(status.ExitStatus())
	}
	if !seen.Work && (p.plan.Domains&gpuWork != 0 || !seen.GPU) {
		p.out.Note("no GPU work was recorded: " + p.likelyCause(seen))
	}
	return status
}

func (p *Profile) likelyCause(seen collector.Seen) string {
	const useVirtual = "add --vgpu gfx90a to run on the virtual GPU"
	_, missing := os.Stat("/dev/kfd")
	switch {
	case !seen.Probe:
		return "the probe was not loaded; the program may be static or setuid, or may have failed to load"
	case seen.GPU:
		return "HSA started, but nothing was launched or copied, or collection was paused"
	case seen.HSA && p.hasDevice:
		return "HSA found no GPU: this ROCm may not know the target (gfx942 needs ROCm 6); try gfx90a"
	case seen.HSA:
		return "HSA found no GPU; check ROCR_VISIBLE_DEVICES and your access to /dev/dri"
	case missing != nil && !p.hasDevice && seen.HIP:
		return "this machine has no AMD GPU (/dev/kfd is missing); " + useVirtual
	case missing != nil && !p.hasDevice:
		return "the program never started HIP or HSA, and this machine has no AMD GPU; if it needs one, " + useVirtual
	case !p.hasDevice && unix.Access("/dev/kfd", unix.R_OK|unix.W_OK) != nil:
		return "you may not open /dev/kfd; join the group that owns it (render)"
	}
	return "the program never started HIP or HSA, or its GPU worker was started with an emptied environment"
}

// withProbe returns env with the probe added. It is preloaded last, since sanitizers must come first.
// Among HSA's tools it is first, so that the others wrap it and it sees the queues that they make.
func withProbe(env []string, probe string) []string {
	return append(slices.Clip(env), // Later entries win.
		"LD_PRELOAD="+strings.TrimPrefix(lookup(env, "LD_PRELOAD")+":"+probe, ":"),
		"HSA_TOOLS_LIB="+strings.TrimSpace(probe+" "+lookup(env, "HSA_TOOLS_LIB")),
		// AddressSanitizer refuses to start behind any preloaded library, though it works behind this one.
		"ASAN_OPTIONS="+strings.TrimSuffix("verify_asan_link_order=0:"+lookup(env, "ASAN_OPTIONS"), ":"),
		// Without it, an HSA runtime that finds rocprofiler-sdk skips HSA_TOOLS_LIB, and so OnUnload.
		"HSA_TOOLS_ROCPROFILER_V1_TOOLS=1")
}

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
