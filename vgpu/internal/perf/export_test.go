package perf

import "wavetap/vgpu/internal/isa"

// Modelled returns the numbers of a target's events, by name.
func Modelled(target isa.Target) map[string]uint32 {
	numbers := map[string]uint32{
		"SQ_ACCUM_PREV": accumulateQuads[target], "SQ_ACCUM_PREV_HIRES": accumulateCycles[target],
	}
	for _, b := range blocks {
		for _, e := range b.events {
			if e.numbers[target] != absent {
				numbers[b.name+"_"+e.name] = e.numbers[target]
			}
		}
	}
	return numbers
}
