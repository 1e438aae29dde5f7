// Package overview summarises a trace's decoded thread traces in text, for `wavetap show`.
package overview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/kernellabel"
	"wavetap/core/internal/text"
)

const topRows = 10

// Of returns text on a trace's decoded thread traces: the instructions and the source lines that
// stall most, and occupancy. It is empty if the trace has none.
func Of(ctx context.Context, trace *arrowout.Trace) (string, error) {
	h := hotspotSums{instructions: costs{}, lines: costs{}, processes: map[int32]int64{}, distinct: map[int64]bool{}}
	h.labels, _ = kernellabel.New() // The summary, of which this is a part, reports a mistake in the rules.
	kernels, err := kernellabel.Names(ctx, trace)
	h.labels.TellApart(kernels)
	units := unitLoads{map[unit]*unitLoad{}, map[engine][]int64{}}
	err = cmp.Or(err, each(ctx, trace, h.addCapture), each(ctx, trace, h.add),
		each(ctx, trace, units.addSegment), each(ctx, trace, units.add))
	if err != nil {
		return "", err
	}
	var b strings.Builder
	var stall int64
	for _, c := range h.instructions {
		stall += c.stall
	}
	h.instructions.write(&b, "Instructions", "object:pc, instruction, kernel", stall)
	if h.lacksText {
		b.WriteString("Assembly is missing where no comgr knows the GPU: install a newer ROCm, " +
			"or name its libamd_comgr.so in WAVETAP_COMGR.\n")
	}
	h.lines.write(&b, "Source lines", "line", stall)
	units.write(&b)
	return b.String(), nil
}

func each[Row any](ctx context.Context, trace *arrowout.Trace, visit func(*Row)) error {
	rows := arrowout.Read[Row](ctx, trace)
	for row := rows.Next(); row != nil; row = rows.Next() {
		visit(row)
	}
	return rows.Close()
}

// A cost is the sums over executions of instructions.
type cost struct{ hits, duration, stall int64 }

// costs sums hotspots by the text that is printed for them.
type costs map[string]cost

type hotspotSums struct {
	instructions, lines costs
	processes           map[int32]int64 // The process of each capture.
	distinct            map[int64]bool  // The set of those processes. Each has its own ids for code objects.
	lacksText           bool
	labels              *kernellabel.Labels
}

func (h *hotspotSums) addCapture(c *arrowout.Capture) {
	h.processes[c.Capture], h.distinct[c.Process] = c.Process, true
}

func (h *hotspotSums) add(row *arrowout.Hotspot) {
	name := fmt.Sprintf("%d:%#x", row.CodeObject, row.PC)
	if len(h.distinct) > 1 {
		name = fmt.Sprintf("process %d, %s", h.processes[row.Capture], name)
	}
	if row.Text.Valid {
		name += "  " + row.Text.Value
	} else {
		h.lacksText = true
	}
	if row.Name.Valid {
		name += "  in " + h.labels.Short(row.Name.Value)
	}
	h.instructions.add(name, row)
	if row.Source.Valid {
		h.lines.add(row.Source.Value, row)
	}
}

func (all costs) add(name string, row *arrowout.Hotspot) {
	name = text.Printable(name)
	c := all[name]
	all[name] = cost{c.hits + row.Hits, c.duration + row.Duration, c.stall + row.Stall}
}

func (all costs) write(b *strings.Builder, title, heading string, stall int64) {
	if len(all) == 0 {
		return
	}
	names := slices.SortedFunc(maps.Keys(all), func(x, y string) int {
		return cmp.Or(cmp.Compare(all[y].stall, all[x].stall), cmp.Compare(x, y))
	})
	const format = "%12v %6s %12v %9v  %s\n"
	fmt.Fprintf(b, "\n%s by stall, in cycles: %d traced\n", title, len(all))
	fmt.Fprintf(b, format, "stall", "share", "duration", "hits", heading)
	for _, name := range names[:min(len(names), topRows)] {
		c := all[name]
		share := fmt.Sprintf("%.1f%%", 100*float64(c.stall)/float64(max(stall, 1)))
		fmt.Fprintf(b, format, c.stall, share, c.duration, c.hits, name)
	}
}

// A unitLoad follows how many waves one compute unit holds during one capture.
type unitLoad struct {
	started, running, peak int64
	time                   int64
	busy, waveCycles       int64   // The cycles that had any wave, and the sum of waves over those cycles.
	ahead                  []int64 // The start times of the segments that are still to come.
}

type engine struct {
	capture int32
	se      int16
}

type unit struct {
	engine
	cu int16
}

type unitLoads struct {
	byUnit map[unit]*unitLoad
	begins map[engine][]int64 // The start times of each shader engine's segments.
}

func (units unitLoads) addSegment(s *arrowout.Segment) {
	e := engine{s.Capture, s.SE}
	units.begins[e] = append(units.begins[e], s.Begin)
}

func (units unitLoads) add(o *arrowout.Occupancy) {
	key := unit{engine{o.Capture, o.SE}, o.CU}
	u := units.byUnit[key]
	if u == nil {
		u = &unitLoad{ahead: units.begins[key.engine]}
		units.byUnit[key] = u
	}
	for ; len(u.ahead) > 0 && u.ahead[0] <= o.Time; u.ahead = u.ahead[1:] {
		u.running = 0 // The waves that a segment leaves running have no end.
	}
	elapsed := max(o.Time-u.time, 0)
	u.busy, u.waveCycles = u.busy+min(u.running, 1)*elapsed, u.waveCycles+u.running*elapsed
	u.time, u.started = u.time+elapsed, u.started+int64(o.IsStart)
	u.running += 2*int64(o.IsStart) - 1
	u.peak = max(u.peak, u.running)
}

func (units unitLoads) write(b *strings.Builder) {
	var all unitLoad
	distinct := map[[2]int16]bool{}
	for key, u := range units.byUnit {
		distinct[[2]int16{key.se, key.cu}] = true
		all.started, all.peak = all.started+u.started, max(all.peak, u.peak)
		all.busy, all.waveCycles = all.busy+u.busy, all.waveCycles+u.waveCycles
	}
	if all.started > 0 {
		fmt.Fprintf(b, "\nOccupancy: waves %d, compute units %d; "+
			"a busy unit held %.1f waves on average, %d at most\n",
			all.started, len(distinct), float64(all.waveCycles)/float64(max(all.busy, 1)), all.peak)
	}
}
