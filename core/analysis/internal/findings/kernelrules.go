package findings

import (
	"fmt"

	"wavetap/core/internal/text"
)

// nearRoof is the share of its roof from which a kernel is limited by that roof, and not by latency.
const nearRoof = 0.5

func (f *Facts) smallGrid(k kernel) Finding {
	if k.SmallGrids == 0 {
		return Finding{}
	}
	return Finding{
		Kind: "small_grid", Saving: k.Unfilled,
		Evidence: fmt.Sprintf("In %s it has %s on average, for %d compute units.",
			countedDispatches(k.SmallGrids), text.Counted(int(k.Workgroups/k.SmallGrids), "workgroup"), k.Units/k.SmallGrids),
		Estimate: "Its time beyond 5 us a dispatch, times the share of the compute units that get no workgroup.",
		Advice:   "Divide the work into more workgroups, batch several problems in one launch, or run independent kernels on several streams.",
		Command:  f.show("--occupancy", "--match", k.short),
	}
}

func (f *Facts) spills(k kernel) Finding {
	evidence := fmt.Sprintf("Each work-item uses %s of scratch memory.", text.Size(k.ScratchBytes))
	if k.limit.VGPRs.Valid {
		evidence = fmt.Sprintf("Each work-item uses %s of scratch memory, beside %d vector registers.", text.Size(k.ScratchBytes), k.limit.VGPRs.Value)
	}
	return Finding{
		Kind: "spills", Saving: k.WithScratch / 4, Evidence: evidence,
		Estimate: "A quarter of its time, as a rule of thumb: the trace does not say how often it touches scratch memory.",
		Advice: "Scratch memory holds spilled registers, arrays that are indexed at run time, and the stack of calls. Allow more registers " +
			"with __launch_bounds__, unroll the loops over local arrays, or keep fewer values alive. -Rpass-analysis=kernel-resource-usage shows which it is.",
		Command: f.record("--att", "--kernel-include-regex", k.filter()),
	}
}

var limitAdvice = map[string]string{
	"vgprs":     "Keep fewer values alive, unroll less, or cap the registers with __launch_bounds__.",
	"sgprs":     "Pass fewer arguments, or keep fewer uniform values alive.",
	"lds":       "Use less LDS for each workgroup, or share it among more work-items with a larger workgroup.",
	"workgroup": "Choose a workgroup size that is a multiple of the wave's size, such as 256.",
}

func (f *Facts) lowOccupancy(k kernel) Finding {
	const low, enough = 0.25, 0.5
	l := k.limit
	verdict, _ := k.counted.Verdict()
	if !l.Occupancy.Valid || l.Occupancy.Value > low || l.AGPRs.Value > 0 && l.LimitedBy.Value == "vgprs" && l.VGPRs.Value > 256 ||
		tunedKernel.MatchString(k.name.Value) || verdict.Share.Value >= nearRoof {
		return Finding{}
	}
	return Finding{
		Kind: "low_occupancy", Saving: int64(float64(k.Filling) / 2 * (1 - l.Occupancy.Value/enough)),
		Evidence: fmt.Sprintf("It can fill only %.0f%% of the wave slots, limited by %s: it has %d vector registers, and %s of LDS for %d work-items.",
			100*l.Occupancy.Value, l.LimitedBy.Value, l.VGPRs.Value, text.Size(l.LDS.Value), l.Workgroup.Value),
		Estimate: "As a rule of thumb, half of its time is latency, which an occupancy of 50% would hide. Only grids that fill the GPU count.",
		Advice:   limitAdvice[l.LimitedBy.Value] + " This helps only a kernel that waits for memory, which its speed of light shows.",
		Command:  f.record("--preset", "speed-of-light", "--kernel-include-regex", k.filter()),
	}
}

var levelNames = map[string]string{"hbm": "the GPU's memory", "l2": "the L2 cache", "l1": "the L1 cache", "lds": "LDS"}

func (f *Facts) memoryBound(k kernel) Finding {
	v, known := k.counted.Verdict()
	if !known || v.Bound.Value != "memory" {
		return Finding{}
	}
	found := Finding{
		Kind: "memory_bound", Saving: int64(float64(k.Time) * min(max(v.Share.Value, nearRoof), 1) / 2),
		Evidence: fmt.Sprintf("It does %.3g FLOPs for each byte that it moves through %s, and reaches %s, or %.0f%% of that roof.",
			v.Intensity.Value, levelNames[v.Level], text.Quantity(v.Bandwidth.Value, "bytes/s"), 100*v.Share.Value),
		Estimate: "The time that half of its traffic takes at the roof.",
		Advice:   "Move fewer bytes: fuse it with the kernels before and after it, use a narrower type, or reuse data in LDS and registers.",
		Command:  f.show("--roofline", "--speed-of-light", "--match", k.short),
	}
	switch {
	case v.Modelled: // Its rate says nothing, so only its intensity counts.
		found.Evidence = fmt.Sprintf("It does %.3g FLOPs for each byte that it moves through %s, which is too few for arithmetic to bound it.",
			v.Intensity.Value, levelNames[v.Level])
		found.Estimate = "A quarter of its time, as a rule of thumb, since the virtual GPU does not show how near it is to the roof."
	case v.Share.Value < nearRoof:
		found.Kind, found.Estimate = "memory_latency", "A quarter of its time, as a rule of thumb."
		found.Advice = "It is far below every roof, so it waits for latency. Let neighbouring work-items touch neighbouring addresses, " +
			"and keep more loads in flight, with wider loads or more waves."
	}
	return found
}

func (f *Facts) bankConflicts(k kernel) Finding {
	share, _ := k.counted.Metric("lds_conflict_time")
	conflicts, _ := k.counted.Metric("lds_conflicts")
	if conflicts.Value.Value < 0.25 {
		return Finding{}
	}
	return Finding{
		Kind: "bank_conflicts", Saving: int64(float64(k.Time) * min(share.Value.Value, 1)),
		Evidence: fmt.Sprintf("For each useful cycle, its LDS spends %.3g more on bank conflicts, which is %.0f%% of the kernel's cycles.",
			conflicts.Value.Value, 100*share.Value.Value),
		Estimate: "Its time, times the share of its cycles that the conflicts take. Other waves may hide some of that.",
		Advice:   "Pad the rows of the shared array by one element, or swizzle its indices, so that a wave's lanes fall in different banks.",
		Command:  f.record("--att", "--kernel-include-regex", k.filter()),
	}
}

// filter returns a pattern for the kernel filters of a run, which know only full names.
func (k kernel) filter() string {
	const enough = 60 // A pattern may be the beginning of a name.
	if name := []rune(k.name.Value); len(name) > enough {
		return string(name[:enough]) + "..."
	}
	return k.name.Value
}
