package metric

import (
	"slices"

	"wavetap/core/counters/counter"
)

// The presets that give a roofline.
const (
	Roofline     = "roofline"
	SpeedOfLight = "speed-of-light"
)

// Presets are the names of the sets of counters that give some metrics. speed-of-light gives all, and the roofline.
var Presets = []string{Roofline, SpeedOfLight, "memory", "compute", "lds"}

// Counters returns the sorted counters that a preset or a metric needs on a target, such as gfx942. Each is one hardware
// event, so they can be split into passes in any way. There are none if the preset or the target is unknown.
func Counters(preset, target string) (names []string) {
	t := For(target)
	if !t.Known() {
		return nil
	}
	derived := counter.Derived(t.family.like)
	for _, m := range slices.Concat(t.Metrics, t.Operations, t.Levels) {
		if !slices.Contains(m.Presets, preset) && m != t.Named(preset) {
			continue
		}
		for _, name := range t.counters(m, false) {
			// A sum has one row in counter_instances, where an event of L1 or L2 would have hundreds.
			if slices.Contains(derived, name+"_sum") {
				name += "_sum"
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
