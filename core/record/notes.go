package record

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/collector"
)

// NoWork begins the note on a run that did nothing on a GPU.
const NoWork = "no GPU work was recorded: "

// noteNoWork explains a pass without kernels or copies, unless none were to be expected.
func (r *recording) noteNoWork(p Pass, seen collector.Seen) {
	hostOnly := seen.Host && !seen.HIP && !seen.HSA
	if names := p.job.SelectedRanges; len(names) > 0 && seen.GPU && !seen.Work {
		r.out.Note(NoWork + fmt.Sprintf("nothing was launched while a range called \"%s\" was open; check the name that --selected-ranges gives, "+
			"and for a label of PyTorch's add --pytorch-trace", strings.Join(names, `" or "`)))
	} else if !seen.Work && !hostOnly && (p.job.domains&gpuWork != 0 || !seen.GPU) {
		r.out.Note(NoWork + likelyCause(seen, topology.VirtualGPU(r.env) != ""))
	}
}

// noteNothingChosen explains a pass whose counters or thread trace met no dispatch.
func (r *recording) noteNothingChosen(p Pass, seen collector.Seen) {
	if p.counters != nil && seen.Work && !seen.Counted {
		r.out.Note("no dispatch was counted: none ran on the chosen GPUs, or passed the kernel filters and --range")
	}
	if p.threadTrace != nil && seen.GPU && !seen.Captured {
		r.out.Note("no thread trace was captured: no queue was made on the chosen GPUs, no dispatch passed the " +
			"kernel filters and --range, collection was never resumed, or `losses` says why")
	}
}

func likelyCause(seen collector.Seen, virtual bool) string {
	const useVirtual = "add --vgpu gfx90a to run on the virtual GPU"
	_, missing := os.Stat("/dev/kfd")
	var files unix.Rlimit
	switch {
	case lacksDescriptors():
		return "`ulimit -n` leaves wavetap too few descriptors, so the program ran unrecorded; raise that"
	case !seen.Probe && unix.Getrlimit(unix.RLIMIT_FSIZE, &files) == nil && files.Cur <= defaultBufferBytes:
		return "the probe's buffers are larger than `ulimit -f` allows; raise that"
	case !seen.Probe:
		return "the probe was not loaded; the program may be static or setuid, or may have failed to load"
	case seen.GPU:
		return "HSA started, but nothing was launched or copied, or collection was paused or outside its periods"
	case seen.HSA && virtual:
		return "HSA found no GPU: this ROCm may not know the target (gfx942 needs ROCm 6); try gfx90a"
	case seen.HSA:
		return "HSA found no GPU; check ROCR_VISIBLE_DEVICES and your access to /dev/dri"
	case !virtual && topology.WSL("") && seen.HIP:
		return "HIP did not start HSA; under WSL it needs AMD's build of ROCm for that, or " + useVirtual
	case missing != nil && !virtual && seen.HIP:
		return "this machine has no AMD GPU (/dev/kfd is missing); " + useVirtual
	case missing != nil && !virtual && !topology.WSL(""):
		return "the program never started HIP or HSA, and this machine has no AMD GPU; if it needs one, " + useVirtual
	case missing == nil && !virtual && unix.Access("/dev/kfd", unix.R_OK|unix.W_OK) != nil:
		return "you may not open /dev/kfd; join the group that owns it (render)"
	}
	return "the program never started HIP or HSA"
}

// lacksDescriptors reports whether this process may open too few files to record anything. Go has already
// raised the limit as far as it may go.
func lacksDescriptors() bool {
	const least = 24
	var files unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil && files.Max < least
}
