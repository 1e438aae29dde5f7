// Package counter knows what the names of hardware counters mean: which events each needs on a GPU, how its value
// follows from theirs, and which can be collected in one pass. It touches no GPU. It is no part of the Go API.
package counter

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Event is something that a block of a GPU can count.
type Event struct {
	Block string
	ID    uint32
	Flags uint32 // aqlprofile's accumulation: 1 is LOW_RES and 2 is HIGH_RES.
}

// definition is the meaning of a name on some targets.
type definition struct {
	source      string // The file and line that define it.
	description string
	event       Event // What a hardware counter counts.
	expression  string
	parsed      *term // nil for a hardware counter.
}

// Definitions is a set of counters. It never changes, and the zero value is empty.
type Definitions struct {
	byName map[string]map[string]*definition // The inner key is the target.
}

// constants are the properties of a GPU that rocprofiler-sdk offers as counters (get_agent_property), and num_xcc.
var constants = strings.Fields(`array_count caches_count cpu_core_id_base cpu_cores_count cu_per_simd_array device_id
	domain drm_render_minor gds_size_in_kb gfx_target_version hive_id io_links_count lds_size_in_kb location_id
	max_engine_clk_ccompute max_slots_scratch_cu max_waves_per_simd mem_banks_count num_cp_queues num_gws
	num_sdma_engines num_sdma_queues_per_engine num_sdma_xgmi_engines num_xcc simd_arrays_per_engine simd_count
	simd_id_base simd_per_cu vendor_id wave_front_size`)

// AnyGPU returns properties with which to resolve a counter that is only to be described, not evaluated.
func AnyGPU() map[string]uint64 {
	properties := map[string]uint64{}
	for _, name := range constants {
		properties[name] = 1
	}
	return properties
}

func (d *Definitions) set(name, target string, def *definition) {
	if d.byName == nil {
		d.byName = map[string]map[string]*definition{}
	}
	if d.byName[name] == nil {
		d.byName[name] = map[string]*definition{}
	}
	d.byName[name][target] = def
}

// With returns both sets. Where both define a name for a target, more wins, in the expressions of d too.
func (d *Definitions) With(more *Definitions) *Definitions {
	both := &Definitions{}
	for _, source := range []*Definitions{d, more} {
		for name, targets := range source.byName {
			for target, def := range targets {
				both.set(name, target, def)
			}
		}
	}
	return both
}

// corrected lists formulas of AMD's file of August 2025 that AMD has since corrected, each by a part of its text.
var corrected = []struct{ name, targets, part string }{
	{"FETCH_SIZE", "gfx950", "TCC_BUBBLE_sum"},                     // It takes 128-byte reads for 64 bytes.
	{"FETCH_SIZE", "gfx12", "128B_sum*128)"},                       // It leaves out 256-byte reads.
	{"BANDWIDTH_EA", "gfx9", "(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum)"}, // It subtracts the 64-byte reads.
}

// WithInstalled is With for the file of a ROCm installation, except that d keeps the formulas that AMD has corrected.
func (d *Definitions) WithInstalled(installed *Definitions) *Definitions {
	both := d.With(installed)
	for _, c := range corrected {
		for target, ours := range d.byName[c.name] {
			if strings.HasPrefix(target, c.targets) && strings.Contains(both.byName[c.name][target].expression, c.part) {
				both.set(c.name, target, ours)
			}
		}
	}
	return both
}

// Names returns the sorted names that are defined for a target, such as gfx90a. As in rocprofiler-sdk,
// targets match exactly: gfx11 does not stand for gfx1100.
func (d *Definitions) Names(target string) (names []string) {
	for name, targets := range d.byName {
		if targets[target] != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// targets returns the sorted targets for which a name is defined.
func (d *Definitions) targets(name string) []string {
	return slices.Sorted(maps.Keys(d.byName[name]))
}

// Canonical returns the spelling of a counter, or of a property such as simd_count, that is given in any
// letter case. It reports false if there is none, or if there are several and none is exact, as with
// LDSBankConflict and LdsBankConflict; Suggest then names those first.
func (d *Definitions) Canonical(name string) (string, bool) {
	if d.byName[name] != nil || slices.Contains(constants, name) {
		return name, true
	}
	for target := range d.byName[strings.ToUpper(strings.Split(name, "[")[0])] {
		if _, _, isChannel := d.channel(strings.ToUpper(name), target); isChannel {
			return strings.ToUpper(name), true
		}
	}
	var found []string
	for _, known := range slices.AppendSeq(slices.Clone(constants), maps.Keys(d.byName)) {
		if strings.EqualFold(known, name) && !slices.Contains(found, known) {
			found = append(found, known)
		}
	}
	if len(found) != 1 {
		return "", false
	}
	return found[0], true
}

// Suggest returns up to three names that are near a name, the nearest first. They are defined for one of
// the targets or, if none is given, for any.
func (d *Definitions) Suggest(name string, targets []string) []string {
	const longest = 200 // Comparing takes time in proportion.
	if len(name) > longest {
		return nil
	}
	typed := strings.ToUpper(name)
	distances := map[string]int{}
	for known, defs := range d.byName {
		if len(known) > longest || len(targets) > 0 && !slices.ContainsFunc(targets, func(t string) bool { return defs[t] != nil }) {
			continue
		}
		upper := strings.ToUpper(known)
		distance := levenshtein.ComputeDistance(typed, upper)
		if distance <= max(2, len(typed)/3) || len(typed) > 3 && strings.Contains(upper, typed) {
			distances[known] = distance
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], cmp.Compare(a, b))
	})
	return near[:min(3, len(near))]
}
