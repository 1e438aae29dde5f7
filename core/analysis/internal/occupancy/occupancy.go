// Package occupancy computes how many waves of a kernel fit on a SIMD, and which resource limits them.
package occupancy

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Kernels is the method of kernel_occupancy.
var Kernels = scan.Keyed(Read, (*Use).Merge, Rows)

// A Row says how many waves fit, for one Configuration.
type Row struct {
	Name        maybe.Text  `col:"name" unit:"kernel"`
	Target      maybe.Text  `col:"target"`
	Count       int64       `col:"count"`
	Total       maybe.Int   `col:"total" unit:"ns"`
	Workgroup   maybe.Int   `col:"workgroup_size"`
	VGPRs       maybe.Int   `col:"vgprs"`
	AGPRs       maybe.Int   `col:"agprs"`
	SGPRs       maybe.Int   `col:"sgprs"`
	LDS         maybe.Int   `col:"lds_bytes" unit:"bytes"`
	Waves       maybe.Float `col:"waves_per_simd"`
	Occupancy   maybe.Float `col:"occupancy" unit:"fraction"`
	LimitedBy   maybe.Text  `col:"limited_by"`
	ByWorkgroup maybe.Float `col:"by_workgroup"`
	ByVGPRs     maybe.Float `col:"by_vgprs"`
	BySGPRs     maybe.Float `col:"by_sgprs"`
	ByLDS       maybe.Float `col:"by_lds"`
}

// A Configuration is one way in which a kernel was launched.
type Configuration struct {
	Name, Target maybe.Text
	Resources
	WaveSize, WGPMode int64
	Imported          bool
}

// A Use adds up the dispatches that have one Configuration.
type Use struct{ Durations, Scratch stats.Totals }

// Merge adds other dispatches.
func (u *Use) Merge(from *Use) {
	u.Durations.Merge(&from.Durations)
	u.Scratch.Merge(&from.Scratch)
}

// KnowsTarget reports whether the limits of a target, such as gfx942, are known.
func KnowsTarget(target string) bool { return architectureOf(target) != nil }

// Read groups the query's dispatches by configuration.
func Read(r *scan.Reader) map[Configuration]*Use {
	type compiled struct{ agprs, waveSize, wgp int64 }
	symbols := map[scan.ID]compiled{}
	r.Scan("symbols", func(b *scan.Batch) {
		process, id := b.Ints("process"), b.Ints("kernel_id")
		agprs, waveSize, wgp := b.Ints("agprs"), b.Ints("wave_size"), b.Ints("wgp_mode")
		for _, row := range b.Rows {
			symbols[scan.ID{process[row], id[row]}] = compiled{agprs[row], waveSize[row], wgp[row]}
		}
	})
	type key struct { // It has no strings, which would have to be hashed for each row.
		Resources
		symbol   scan.ID
		gpu      *scan.GPU
		name     scan.Name
		imported bool
	}
	type latest struct { // A kernel is mostly launched as it was the last time.
		key
		use *Use
	}
	var byName []latest
	gpuOf, byKey := r.GPUs(), map[key]*Use{}
	r.ScanWithin("kernels", func(b *scan.Batch) {
		process, agent, id, names := b.Ints("process"), b.Ints("agent"), b.Ints("kernel_id"), b.Names("name")
		x, y, z := b.Ints("workgroup_x"), b.Ints("workgroup_y"), b.Ints("workgroup_z")
		vgprs, sgprs, lds := b.Ints("vgprs"), b.Ints("sgprs"), b.Ints("lds_bytes")
		enqueue, duration, scratch := b.Ints("enqueue"), b.Ints("duration"), b.Ints("scratch_bytes")
		for _, row := range b.Rows {
			asked := Resources{x[row], vgprs[row], null, sgprs[row], lds[row]}
			if x[row] != null { // A file without y and z has the whole size in x.
				asked.Workgroup *= max(y[row], 1) * max(z[row], 1)
			}
			symbol, gpu := scan.ID{process[row], id[row]}, gpuOf(process[row], agent[row])
			k, last := key{asked, symbol, gpu, names[row], enqueue[row] == null}, scan.At(&byName, names[row])
			if last.use == nil || last.key != k {
				*last = latest{k, scan.Entry(byKey, k)}
			}
			last.use.Durations.Add(duration[row])
			last.use.Scratch.Add(scratch[row])
		}
	})
	uses := map[Configuration]*Use{}
	for k, use := range byKey {
		c := Configuration{r.Text(k.name), arrowout.NonZero(r.Target), k.Resources, null, null, k.imported}
		if symbol, known := symbols[k.symbol]; known {
			c.AGPRs, c.WaveSize, c.WGPMode = symbol.agprs, symbol.waveSize, symbol.wgp
		}
		if k.gpu != nil && k.gpu.Target.Valid {
			c.Target = k.gpu.Target
		}
		scan.Entry(uses, c).Merge(use)
	}
	return uses
}

// Corrected yields the configurations of the kernels that match, with their true numbers of VGPRs.
//
// Releases of rocprofv3 whose arch_vgpr_count does not know gfx950 count a block of 8 VGPRs as 4, and give no
// AGPRs. If the kernels do not show whether the file is from such a release, a count above harmless becomes null.
func Corrected(s scan.Scope, uses map[Configuration]*Use, harmless int64) iter.Seq2[Configuration, *Use] {
	var whole, halved bool
	for c := range uses {
		if c.mayBeHalved() {
			whole, halved = whole || c.AGPRs > 0 || c.VGPRs > 256, halved || c.AGPRs == 0 && c.VGPRs%8 != 0
		}
	}
	return func(yield func(Configuration, *Use) bool) {
		for c, use := range uses {
			switch {
			case !s.Matches(c.Name):
				continue
			case whole || !c.mayBeHalved():
			case halved:
				c.VGPRs *= 2
				s.Note("This rocprofv3 counted half of gfx950's vector registers. `vgprs` is doubled here, and includes the AGPRs.")
			case c.VGPRs > harmless:
				c.VGPRs = null
				s.Note("Some releases of rocprofv3 count half of gfx950's vector registers, and these kernels do not tell whether this one did.")
			}
			if !yield(c, use) {
				return
			}
		}
	}
}

func (c Configuration) mayBeHalved() bool {
	return c.Imported && c.VGPRs != null && architectureOf(c.Target.Value) == architectureOf("gfx950")
}

// Rows returns a row for each configuration, the greatest time first.
func Rows(s scan.Scope, uses map[Configuration]*Use) (rows []Row) {
	const harmless = 32 // Twice as many VGPRs still fill every wave slot.
	for c, use := range Corrected(s, uses, harmless) {
		rows = append(rows, c.row(s, &use.Durations))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		if order := cmp.Compare(b.Total.Value, a.Total.Value); order != 0 {
			return order
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return rows
}

func (c Configuration) row(s scan.Scope, times *stats.Totals) Row {
	row := Row{
		Name: c.Name, Target: c.Target, Count: times.Count, Total: times.Known(times.Sum), Workgroup: maybe.Of(c.Workgroup),
		VGPRs: maybe.Of(c.VGPRs), AGPRs: maybe.Of(c.AGPRs), SGPRs: maybe.Of(c.SGPRs), LDS: maybe.Of(c.LDS),
	}
	a := architectureOf(c.Target.Value)
	switch {
	case a == nil && c.Target.Valid:
		s.Note(fmt.Sprintf("The limits of %s are not known to this wavetap.", c.Target.Value))
		return row
	case a == nil:
		s.Note("The trace does not name its GPU. For occupancy, give it as the target, such as gfx942.")
		return row
	case a.waveSize == 32 && c.WaveSize == null:
		s.Note("The trace does not say how its kernels were compiled, so HIP's defaults are assumed: waves of 32, and WGP mode.")
	}
	a = a.inMode(c.WaveSize, c.WGPMode)
	wavesPerGroup, bounds := a.bounds(c.Resources)
	waves := func(b bound) maybe.Float {
		return maybe.If(b.workgroups != null, float64(b.workgroups*wavesPerGroup)/float64(a.simds))
	}
	row.ByWorkgroup, row.ByVGPRs, row.BySGPRs, row.ByLDS = waves(bounds[0]), waves(bounds[1]), waves(bounds[2]), waves(bounds[3])
	tightest := slices.MinFunc(bounds, func(a, b bound) int { return cmp.Compare(a.workgroups, b.workgroups) })
	if tightest.workgroups == null {
		s.Note("The trace lacks some kernels' registers, LDS or workgroup size, so their occupancy is unknown.")
		return row
	}
	row.Waves = waves(tightest)
	row.Occupancy, row.LimitedBy = arrowout.Some(row.Waves.Value/float64(a.slots)), arrowout.Some(tightest.resource)
	if row.Occupancy.Value == 1 {
		row.LimitedBy.Value = "none"
	}
	return row
}
