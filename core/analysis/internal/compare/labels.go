package compare

import (
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Labelled returns rows with their kernels' categories, and with short names that tell apart the kernels of both traces.
func (d *Diff) Labelled(rows []Row) arrow.Record {
	names, inAfter := map[string]bool{}, map[maybe.Text]bool{}
	for name := range d.After.KernelNames() {
		names[name], inAfter[withoutSpaces(arrowout.Some(name))] = true, true
	}
	for name := range d.Before.KernelNames() {
		if !inAfter[withoutSpaces(arrowout.Some(name))] {
			names[name] = true
		}
	}
	d.After.TellApart(maps.Keys(names))
	return d.After.WithLabels(scan.Record(rows), func(row int) bool {
		return !slices.Contains([]string{"copy", "call", "range", "operator"}, rows[row].Kind)
	})
}
