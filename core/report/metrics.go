package report

import (
	"cmp"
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

func (a presetAnswer) write(b *strings.Builder, short func(kernel string) string) {
	if slices.Contains(a.presets, metric.Roofline) || slices.Contains(a.presets, metric.SpeedOfLight) {
		a.writeRoofline(b, short)
	}
	lines, shown := 0, 0
	for _, k := range a.kernels[:min(len(a.kernels), topRows)] {
		rows := a.metricLines(k)
		lines += len(rows)
		if rows == nil || shown > 0 && lines > counterLines {
			break
		} else if shown == 0 {
			b.WriteString("\nMetrics of the mean dispatch, and their shares of the peak (--speed-of-light)\n")
		}
		fmt.Fprintf(b, "  %s\n%s", short(cmp.Or(k.Name.Value, scan.Unknown)), strings.Join(rows, ""))
		shown++
	}
	if shown > 0 && len(a.kernels) > shown {
		fmt.Fprintf(b, "  and %s\n", text.Counted(len(a.kernels)-shown, "more kernel"))
	}
}

// writeRoofline shows each kernel at the level of memory that limits it, or else at the outermost.
func (a presetAnswer) writeRoofline(b *strings.Builder, short func(kernel string) string) {
	var rows []analysis.RooflineLevel
	for _, k := range a.kernels {
		if level, known := k.Verdict(); known {
			rows = append(rows, level)
		} else if len(k.Levels) > 0 && k.Levels[0].Bytes.Valid {
			rows = append(rows, k.Levels[0])
		}
	}
	if rows == nil {
		return
	}
	omitted := max(len(rows)-topRows, 0)
	rows = rows[:len(rows)-omitted]
	for i := range rows {
		rows[i].Name.Value = short(rows[i].Name.Value)
	}
	writeTable(b, "Roofline, at the level of memory that limits each kernel (--roofline)",
		analysis.Answer{Rows: scan.Record(rows), Omitted: omitted},
		layout{columns: "name level flops bytes intensity bound share_of_roof flop_rate bandwidth"})
}

// metricLines returns a line for each of the presets' metrics that has a value. The roofline's own metrics are in its
// table, and a rate of 0 is that of a unit which the kernel does not use.
func (a presetAnswer) metricLines(k analysis.CountedKernel) (lines []string) {
	table := metric.For(k.Target.Value)
	for _, m := range k.Metrics {
		wanted := slices.Contains(a.presets, m.Metric) || slices.ContainsFunc(table.Named(m.Metric).Presets, func(preset string) bool {
			return preset != metric.Roofline && slices.Contains(a.presets, preset) && (m.Value.Value != 0 || !strings.HasSuffix(m.Unit, "OP/s"))
		})
		if !wanted || !m.Value.Valid {
			continue
		}
		share := ""
		if m.Share.Valid && m.Unit != "fraction" {
			share = quantity(m.Share.Value, "fraction")
		}
		lines = append(lines, fmt.Sprintf("%28s  %6s  %s\n", quantity(m.Value.Value, m.Unit), share, m.Metric))
	}
	return lines
}
