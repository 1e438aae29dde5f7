package pmc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"wavetap/core/counters/counter"
	"wavetap/core/counters/metric"
)

// ParsePresets returns the presets that some entries name, each once. A metric's name is a preset too, of just that
// metric's counters. Letter case does not matter, and - and _ are the same.
func ParsePresets(entries []string) (presets []string, _ error) {
	for _, word := range split(entries) {
		name := strings.ReplaceAll(strings.ToLower(word), "-", "_")
		if !slices.ContainsFunc(metric.All(), func(m *metric.Metric) bool { return m.Name == name }) {
			name = strings.ReplaceAll(name, "_", "-")
			if !slices.Contains(metric.Presets, name) {
				return nil, fmt.Errorf("unknown preset %q; choose from %s, or name a metric such as l2_hit_rate",
					word, strings.Join(metric.Presets, ", "))
			}
		}
		if !slices.Contains(presets, name) {
			presets = append(presets, name)
		}
	}
	return presets, nil
}

// withPresets adds the counters that the presets need on each chosen GPU. It fails if a preset has none on any of them.
func (p *planner) withPresets(items []item) ([]item, error) {
	for _, preset := range p.request.Presets {
		var problems []error
		for _, gpu := range p.chosen {
			needed := metric.Counters(preset, gpu.Target())
			defined := slices.DeleteFunc(slices.Clone(needed), func(name string) bool {
				_, err := p.definitions.Resolve(name, gpu.Target(), gpu.Properties)
				return errors.Is(err, counter.ErrUndefined)
			})
			if err := p.presetProblem(preset, gpu.Target(), needed, defined); len(defined) == 0 {
				problems = append(problems, err)
			} else if err != nil {
				p.warn("%v", err)
			}
			for _, name := range defined {
				i := slices.IndexFunc(items, func(it item) bool { return it.name == name })
				if i < 0 {
					i, items = len(items), append(items, item{name: name})
				}
				items[i].devices = append(items[i].devices, uint64(gpu.GPUIndex()))
			}
		}
		if len(problems) == len(p.chosen) {
			return nil, MachineError{problems[0]}
		}
		for _, err := range problems {
			p.warn("%v", err)
		}
	}
	return items, nil
}

// presetProblem says why a preset will lack values on a target, if it will.
func (p *planner) presetProblem(preset, target string, needed, defined []string) error {
	const remedy = "give ROCm's counter_defs.yaml with --extra-counters"
	switch {
	case len(needed) == 0:
		return fmt.Errorf("the preset %s has no counters for %s; choose another, or choose counters from `wavetap counters`", preset, target)
	case len(defined) == 0 && p.DefinedIn == "":
		return fmt.Errorf("no counter of the preset %s is defined for %s; %s", preset, target, remedy)
	case len(defined) < len(needed):
		lacking := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return slices.Contains(defined, name) })
		return fmt.Errorf("%s has no %s, so some metrics of the preset %s will be null", target, strings.Join(lacking, ", "), preset)
	}
	return nil
}
