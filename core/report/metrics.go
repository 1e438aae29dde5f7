package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// presetAnswer is what a summary shows in the place of the presets' counters.
type presetAnswer struct {
	kernels  []analysis.CountedKernel // The greatest time first.
	presets  []string                 // The presets and metrics to show.
	counters map[string]bool          // Their counters, as metric.Total names them.
}

// AddMetrics works out the answer of the presets that were asked for, and of any other whose counters the trace has.
// It must be called after the last Add.
func (s *Summary) AddMetrics(ctx context.Context, trace *arrowout.Trace, asked []string) (err error) {
	a, collected := &s.presets, map[string]bool{}
	for _, name := range s.counters.names {
		collected[metric.Total(name)] = true
	}
	a.presets, a.counters = slices.Clone(asked), map[string]bool{}
	for _, preset := range slices.Concat(asked, metric.Presets) {
		for gpu := range s.gpus {
			needed := metric.Counters(preset, gpu.name)
			whole := needed != nil && !slices.ContainsFunc(needed, func(name string) bool { return !collected[metric.Total(name)] })
			if !slices.Contains(asked, preset) && (!whole || asked != nil) {
				continue
			}
			a.presets = append(a.presets, preset)
			for _, name := range needed { // Where the user may have chosen them one by one, a few are listed too.
				a.counters[metric.Total(name)] = asked != nil || len(collected) > listedCounters
			}
		}
	}
	if len(s.rawCounters()) > listedCounters { // Another profiler chose them, and they give most of each preset.
		a.presets = metric.Presets
	}
	if a.presets != nil {
		a.kernels, err = analysis.CountedKernels(ctx, trace)
	}
	return err
}

// rawCounters returns the positions of the counters that no preset accounts for.
func (s *Summary) rawCounters() (positions []int) {
	for i, name := range s.counters.names {
		if !s.presets.counters[metric.Total(name)] {
			positions = append(positions, i)
		}
	}
	return positions
}

// write shows the kernels that took the longest, for as long as their lines fit.
func (a presetAnswer) write(b *strings.Builder, short func(kernel string) string) {
	lines, shown := 0, 0
	for _, k := range a.kernels[:min(len(a.kernels), topRows)] {
		body := a.describe(k)
		lines += 1 + strings.Count(body, "\n")
		if body == "" || shown > 0 && lines > counterLines {
			break
		} else if shown == 0 {
			b.WriteString("\nWhat the counters say (--roofline, --speed-of-light)\n")
		}
		heading := slices.Clone(k.Metrics[:1])
		heading[0].Name.Value = short(k.Name.Value)
		fmt.Fprintf(b, "  %s\n%s", block{scan.Record(heading)}.heading(false), body)
		shown++
	}
	if shown > 0 && len(a.kernels) > shown {
		fmt.Fprintf(b, "  and %s\n", text.Counted(len(a.kernels)-shown, "more kernel"))
	}
}

// describe returns a kernel's verdict if a preset gives the roofline, and those of the presets' other metrics that have
// a value. A rate of 0 operations is left out, since the kernel does not use that unit.
func (a presetAnswer) describe(k analysis.CountedKernel) string {
	var b strings.Builder
	hasRoofline := slices.Contains(a.presets, metric.Roofline) || slices.Contains(a.presets, metric.SpeedOfLight)
	if hasRoofline && len(k.Levels) > 0 && k.Levels[0].Bytes.Valid {
		levels := block{scan.Record(k.Levels)}
		if k.Levels[0].Intensity.Valid {
			fmt.Fprintf(&b, "    %s over %s of HBM is %s.\n", levels.cell("flops", 0), levels.cell("bytes", 0), levels.cell("intensity", 0))
		}
		fmt.Fprintf(&b, "    %s\n", verdict(levels))
	}
	table, wanted := metric.For(k.Target.Value), k.Metrics[:0:0]
	for _, m := range k.Metrics {
		inPreset := slices.ContainsFunc(table.Named(m.Metric).Presets, func(preset string) bool {
			return preset != metric.Roofline && slices.Contains(a.presets, preset)
		})
		unused := m.Value.Value == 0 && strings.HasSuffix(m.Unit, "OP/s")
		if slices.Contains(a.presets, m.Metric) || inPreset && m.Value.Valid && !unused {
			wanted = append(wanted, m)
		}
	}
	if len(wanted) > 0 {
		writeMetrics(&b, block{scan.Record(wanted)})
	}
	return b.String()
}
