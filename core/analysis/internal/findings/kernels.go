package findings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/analysis/internal/occupancy"
	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

const (
	kernelShare    = 100  // A finding about a kernel must save at least one part in so many of all kernels' time.
	shortestKernel = 5000 // No change to a kernel takes it below about this many nanoseconds.
)

// A kernelUse adds up the timed dispatches that have one name. Its times leave out shortestKernel of each dispatch.
type kernelUse struct {
	Count, Total int64 // Total is the whole of their time.
	GPUs         int64
	LastStart    int64

	Time, WithScratch, Filling int64 // The time of all, of those that use scratch memory, and of those that fill the GPU.
	ScratchBytes               int64

	Unfilled                      int64 // The time in which compute units had no workgroup, as if that were the whole GPU's.
	SmallGrids, Workgroups, Units int64 // The last two are sums over the dispatches with small grids.

	gpus []*scan.GPU
}

func (k *kernelUse) merge(from *kernelUse) {
	k.Count, k.Total, k.GPUs, k.LastStart = k.Count+from.Count, k.Total+from.Total, k.GPUs+from.GPUs, max(k.LastStart, from.LastStart)
	k.Time, k.WithScratch, k.Filling = k.Time+from.Time, k.WithScratch+from.WithScratch, k.Filling+from.Filling
	k.ScratchBytes, k.Unfilled = max(k.ScratchBytes, from.ScratchBytes), k.Unfilled+from.Unfilled
	k.SmallGrids, k.Workgroups, k.Units = k.SmallGrids+from.SmallGrids, k.Workgroups+from.Workgroups, k.Units+from.Units
}

// computeUnits returns the number that each GPU has, where the trace says.
func computeUnits(r *scan.Reader, gpuOf func(process, agent int64) *scan.GPU) map[*scan.GPU]int64 {
	units := map[*scan.GPU]int64{}
	r.Scan("agents", func(b *scan.Batch) {
		process, agent, count := b.Ints("process"), b.Ints("agent"), b.Ints("compute_units")
		for _, row := range b.Rows {
			units[gpuOf(process[row], agent[row])] = max(count[row], 0)
		}
	})
	return units
}

func (f *Facts) readKernels(r *scan.Reader) {
	gpuOf := r.GPUs()
	unitsOf := computeUnits(r, gpuOf)
	var uses []kernelUse
	var gpu *scan.GPU
	var units int64
	r.ScanWithin("kernels", func(b *scan.Batch) {
		process, agent, names, start := b.Ints("process"), b.Ints("agent"), b.Names("name"), b.Ints("start")
		duration, scratch, workgroups := b.Ints("duration"), b.Ints("scratch_bytes"), countWorkgroups(b)
		for _, row := range b.Rows {
			if duration[row] == maybe.Null {
				continue
			}
			if own := gpuOf(process[row], agent[row]); own != gpu {
				gpu, units = own, unitsOf[own]
			}
			k, groups := scan.At(&uses, names[row]), workgroups(row)
			k.add(duration[row], scratch[row], groups, units)
			k.LastStart = max(k.LastStart, start[row])
			if !slices.Contains(k.gpus, gpu) {
				k.gpus, k.GPUs = append(k.gpus, gpu), k.GPUs+1
			}
			f.Has[needsGrid] = f.Has[needsGrid] || groups > 0 && units > 0
		}
	})
	f.Kernels = scan.ByText(&r.Names, uses, func(k *kernelUse) bool { return k.Count > 0 })
	f.Configurations, f.Counted = occupancy.Read(r), efficiency.Kernels(r)
	for c := range f.Configurations {
		f.Has[needsResources] = f.Has[needsResources] || c.VGPRs != maybe.Null && occupancy.KnowsTarget(c.Target.Value)
	}
	for _, k := range f.Counted {
		_, known := k.Verdict()
		conflicts, _ := k.Metric("lds_conflict_time")
		f.Has[needsRoofline], f.Has[needsLDS] = f.Has[needsRoofline] || known, f.Has[needsLDS] || conflicts.Value.Valid
	}
}

// countWorkgroups returns a function from a dispatch to the number of its workgroups, or 0 if that is unknown.
func countWorkgroups(b *scan.Batch) func(row int) int64 {
	var grid, workgroup [3][]int64
	for i, axis := range []string{"x", "y", "z"} {
		grid[i], workgroup[i] = b.Ints("grid_"+axis), b.Ints("workgroup_"+axis)
	}
	return func(row int) int64 {
		if grid[0][row] <= 0 || workgroup[0][row] <= 0 {
			return 0
		}
		count := int64(1)
		for i := range grid { // A file without y and z has the whole size in x.
			if size := max(workgroup[i][row], 1); grid[i][row] > size {
				count = min(count*((grid[i][row]+size-1)/size), 1<<30)
			}
		}
		return count
	}
}

func (k *kernelUse) add(duration, scratch, workgroups, units int64) {
	time := max(duration-shortestKernel, 0)
	k.Count, k.Total, k.Time = k.Count+1, k.Total+duration, k.Time+time
	if scratch > 0 {
		k.WithScratch, k.ScratchBytes = k.WithScratch+time, max(k.ScratchBytes, scratch)
	}
	switch {
	case workgroups == 0 || workgroups > units:
		k.Filling += time
	case 2*workgroups <= units:
		k.Unfilled += time - time*workgroups/units
		k.SmallGrids, k.Workgroups, k.Units = k.SmallGrids+1, k.Workgroups+workgroups, k.Units+units
	}
}

// A kernel is what the rules for findings see of one name.
type kernel struct {
	*kernelUse
	name    maybe.Text
	short   string
	limit   occupancy.Row // Of the configuration that takes the most time.
	counted efficiency.Kernel
}

// ofKernels returns the findings about single kernels. Their savings are shared among the GPUs that run the kernel,
// and shrink as far as kernels run side by side.
func (f *Facts) ofKernels(s scan.Scope) (all []Finding) {
	limits, counted := map[maybe.Text]occupancy.Row{}, map[maybe.Text]efficiency.Kernel{}
	for _, row := range slices.Backward(occupancy.Rows(withoutNotes{s}, f.Configurations)) {
		limits[row.Name] = row
	}
	for _, k := range f.Counted {
		if known, found := counted[k.Name]; !found || k.Total.Value > known.Total.Value {
			counted[k.Name] = k
		}
	}
	var total int64
	for name, use := range f.Kernels {
		if s.Category(name) != category.Communication {
			total += use.Total
		}
	}
	exposed := f.exposedShare()
	for name, use := range f.Kernels {
		if use.Total < total/kernelShare || s.Category(name) == category.Communication || runtimeKernel.MatchString(name.Value) {
			continue
		}
		k := kernel{use, name, cmp.Or(s.ShortName(name).Value, scan.Unknown), limits[name], counted[name]}
		for _, found := range []Finding{f.smallGrid(k), f.spills(k), f.lowOccupancy(k), f.memoryBound(k), f.bankConflicts(k)} {
			if found.Saving > 0 && found.Saving >= total/kernelShare {
				found.Subject, found.Saving = k.short, int64(exposed*float64(found.Saving/k.GPUs))
				found.Evidence += f.describeUse(k, total)
				all = append(all, found)
			}
		}
	}
	return all
}

// withoutNotes drops the notes of another question, which are about its own columns and arguments.
type withoutNotes struct{ scan.Scope }

func (withoutNotes) Note(string) {}

// exposedShare returns the time in which the GPUs computed, as a share of their kernels' summed durations.
func (f *Facts) exposedShare() float64 {
	var union, sum int64
	for _, g := range f.GPUs {
		union += g.Compute
		for _, w := range g.Workers {
			sum += w.Compute
		}
	}
	if sum == 0 {
		return 1
	}
	return min(float64(union)/float64(sum), 1)
}

func (f *Facts) describeUse(k kernel, total int64) string {
	words := fmt.Sprintf(" It takes %s in %s, which is %s of the time of the kernels that compute.",
		text.Duration(k.Total), countedDispatches(k.Count), percent(k.Total, total))
	if f.onlySteady() && !slices.ContainsFunc(f.Loops, func(loop Loop) bool { return k.LastStart >= loop.Start }) {
		words += " It runs only before the steady state."
	}
	return words
}

func countedDispatches(n int64) string {
	if n == 1 {
		return "1 dispatch"
	}
	return fmt.Sprint(n, " dispatches")
}

var (
	runtimeKernel = regexp.MustCompile(`^__amd_rocclr_`)

	// tunedKernel matches the kernels of AMD's libraries, which give up occupancy for larger tiles on purpose.
	tunedKernel = regexp.MustCompile(`^(Custom_)?Cijk_|^igemm_|^miopen|^MIOpen|\bck(_tile)?::|^_ZN\d+(ck|aiter)|\baiter::`)
)
