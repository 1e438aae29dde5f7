package findings

import (
	"cmp"
	"fmt"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/energy"
	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// Throttling is the time in which a GPU ran kernels and its firmware held its clock down.
type Throttling struct {
	Time, Lost, Cycles float64 // Lost is the part of Time that the highest clock would have saved. Cycles is Time times MHz.
	Peak               float64 // The highest clock, in MHz.
	Cause              maybe.Text
}

// A throttleTally adds up one GPU's Throttling from its kernels, which come in order of their starts.
type throttleTally struct {
	Throttling
	throttled, clocks []energy.Reading
	reached           int64
	byCause           map[scan.Name]float64
}

// throttleTallies returns one for each of the timeline's GPUs, or nil if the trace has no sensors.
func throttleTallies(r *scan.Reader, t *timeline.Timeline) (all []throttleTally) {
	if !r.Has("sensors") {
		return nil
	}
	throttled, clocks, peaks := energy.Series(r, "throttled"), energy.Series(r, "clock"), map[energy.Device]float64{}
	for _, a := range scan.Whole[arrowout.Agent](r) {
		if a.GPUIndex.Valid {
			peaks[energy.Device{Host: r.HostOf(a.Process), Index: int64(a.GPUIndex.Value)}] = float64(a.ClockMHz.Value)
		}
	}
	for _, g := range t.GPUs {
		d := energy.Device{Host: g.Host, Index: g.Index}
		tally := throttleTally{Throttling: Throttling{Peak: peaks[d]}, throttled: throttled[d], clocks: clocks[d], byCause: map[scan.Name]float64{}}
		for _, one := range tally.clocks {
			tally.Peak = max(tally.Peak, one.Value)
		}
		all = append(all, tally)
	}
	return all
}

func (t *throttleTally) add(e *timeline.Event) {
	if e.Kind != timeline.Compute || e.End <= t.reached {
		return
	}
	ran := scan.Between(max(e.Start, t.reached), e.End)
	t.reached = e.End
	for _, one := range energy.During(t.throttled, ran) {
		if clock := energy.During(t.clocks, one.Interval); one.Value > 0 && len(clock) > 0 {
			time, mhz := one.Value*float64(one.Overlap(ran)), clock[0].Value
			t.Time, t.Cycles, t.Lost = t.Time+time, t.Cycles+time*mhz, t.Lost+time*(1-mhz/max(t.Peak, 1))
			t.byCause[one.Cause] += time
		}
	}
}

func (t *throttleTally) facts(r *scan.Reader) Throttling {
	var most float64
	for name, time := range t.byCause {
		if cause := r.Text(name); time > most || time == most && cause.Value < t.Cause.Value {
			most, t.Cause = time, cause
		}
	}
	return t.Throttling
}

func (f *Facts) throttling(g *GPU) Finding {
	t := g.Throttling
	cause := cmp.Or(strings.ToLower(t.Cause.Value), "an unknown cause")
	return Finding{
		Kind: "throttling", Subject: cause, Saving: int64(t.Lost),
		Evidence: fmt.Sprintf("%s computes for %s while it is throttled for %s. Its clock is then %.0f MHz on average, against %.0f MHz at most. It computes for %s in all.",
			f.nameOf(g), g.part(int64(t.Time)), cause, t.Cycles/max(t.Time, 1), t.Peak, text.Duration(g.Compute)),
		Estimate: "The part of that time that the highest clock would save, if the kernels are bound by computing.",
		Advice: "For temperature, check the cooling. For power, raise the cap if it is below the GPU's default (amd-smi static --limit); " +
			"dense matrix work reaches even the default, and then only narrower types or less data movement help.",
		Command: f.showRun("--sensors"),
	}
}
