package sqtt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/sqtt/internal/comgr"
	"wavetap/core/sqtt/internal/isa"
	"wavetap/core/sqtt/internal/object"
)

// totals gathers what is known only when all of a capture's streams are decoded.
type totals struct {
	capture Capture
	waves   int32
	sites   map[pc]*site
	lost    []arrowout.Loss
}

func newTotals(c Capture) *totals { return &totals{capture: c, sites: map[pc]*site{}} }

func (t *totals) add(d *decoder) {
	t.waves += d.waves
	for _, l := range d.losses {
		t.lost = append(t.lost, l.row(t.capture, fmt.Sprintf("shader engine %d: ", d.se)))
	}
	for i := range d.sites.all {
		s := &d.sites.all[i]
		if sum := t.sites[s.pc]; sum != nil {
			sum.hits, sum.duration, sum.stall = sum.hits+s.hits, sum.duration+s.duration, sum.stall+s.stall
		} else if s.Kind != isa.Invalid && s.hits > 0 {
			t.sites[s.pc] = new(*s)
		}
	}
}

func (t *totals) hotspots(code *program) []arrowout.Hotspot {
	var rows []arrowout.Hotspot
	members := map[*object.Object][]member{}
	for _, at := range slices.SortedFunc(maps.Keys(t.sites), comparePCs) {
		s := t.sites[at]
		o, address, _ := code.locate(at)
		members[o] = append(members[o], member{address, len(rows)})
		rows = append(rows, arrowout.Hotspot{
			Capture: t.capture.ID, CodeObject: at.object, PC: at.address,
			Text: arrowout.NonZero(assembly(o, isa.Family(s.family), o.Code(address)[:s.Size])),
			Hits: s.hits, Duration: s.duration, Stall: s.stall,
		})
	}
	for o, list := range members {
		slices.SortFunc(list, func(a, b member) int { return cmp.Compare(a.address, b.address) })
		addresses := make([]uint64, len(list))
		for i, m := range list {
			addresses[i] = m.address
		}
		for i, line := range o.Lines(addresses) {
			rows[list[i].row].Source = arrowout.NonZero(line)
		}
	}
	return rows
}

// A member is a hotspot's place in its code object.
type member struct {
	address uint64
	row     int
}

// standIns names a target for the objects whose header names none. gfx9's targets differ too much.
var standIns = map[isa.Family]string{11: "gfx1100", 12: "gfx1200"}

func assembly(o *object.Object, family isa.Family, instruction []byte) string {
	return comgr.Text(cmp.Or(o.Target, standIns[family]), instruction)
}
