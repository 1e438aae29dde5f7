package decode

import (
	"fmt"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
	"wavetap/core/internal/threadtrace/raw"
)

// totals gathers what is known only when all of a capture's streams are decoded.
type totals struct {
	capture raw.Capture
	waves   int32
	sites   map[pc]*site
	lost    []arrowout.Loss
}

func newTotals(c raw.Capture) *totals { return &totals{capture: c, sites: map[pc]*site{}} }

func (t *totals) add(d *decoder, firstWave int32) {
	t.waves += d.waves - firstWave
	for _, l := range d.losses {
		t.lost = append(t.lost, arrowout.Loss{
			Process: t.capture.Process, Capture: arrowout.Some(int64(t.capture.ID)), Table: l.table,
			Count: arrowout.NonZero(l.count), Reason: fmt.Sprintf("shader engine %d: %s", d.se, l.reason),
		})
	}
	for i := range d.sites.all {
		t.addSite(&d.sites.all[i])
	}
}

func (t *totals) merge(later *totals) {
	t.waves, t.lost = t.waves+later.waves, append(t.lost, later.lost...)
	for _, s := range later.sites {
		t.addSite(s)
	}
}

func (t *totals) addSite(s *site) {
	if sum := t.sites[s.pc]; sum != nil {
		sum.cost = cost{sum.hits + s.hits, sum.duration + s.duration, sum.stall + s.stall}
	} else if s.Kind != amdgcn.Invalid && s.hits > 0 {
		t.sites[s.pc] = new(*s)
	}
}

func (t *totals) hotspots(code *program.Program) []arrowout.Hotspot {
	addresses := slices.SortedFunc(maps.Keys(t.sites), pc.Compare)
	rows := make([]arrowout.Hotspot, len(addresses))
	var symbol, name string
	for i, source := range code.Sources(addresses) {
		s := t.sites[addresses[i]]
		if next := code.Symbol(s.pc); next != symbol {
			symbol, name = next, kernelname.InTrace(next)
		}
		rows[i] = arrowout.Hotspot{
			Capture: t.capture.ID, CodeObject: s.pc.Object, PC: s.pc.Address,
			Name: arrowout.NonZero(name),
			Text: arrowout.NonZero(code.Assembly(s.pc, amdgcn.Family(s.family))), Source: arrowout.NonZero(source),
			Hits: s.hits, Duration: s.duration, Stall: s.stall,
		}
	}
	return rows
}

// A loss counts the rows or values that one table lacks for one reason.
type loss struct {
	table, reason string
	count         int64
}

const unknownCount = 0

// maxReasons bounds the losses of a stream, whose reasons can name any address or code object.
const maxReasons = 64

func (d *decoder) lose(table string, count int64, reason string) {
	at := func() int {
		return slices.IndexFunc(d.losses, func(l loss) bool { return l.table == table && l.reason == reason })
	}
	if at() < 0 && len(d.losses) >= maxReasons && count != unknownCount {
		reason = "further faults like those above"
	}
	if i := at(); i >= 0 {
		d.losses[i].count += count
	} else {
		d.losses = append(d.losses, loss{table, reason, count})
	}
}
