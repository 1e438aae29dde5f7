// Package counted sums up the values of hardware counters by kernel.
package counted

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/core/counters/counter"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Kernels is the method of kernel_counters.
var Kernels = scan.Keyed(read, (*values).merge, finish)

type row struct {
	Name    maybe.Text  `col:"name" unit:"kernel"`
	Counter string      `col:"counter"`
	Count   int64       `col:"count"`
	Mean    maybe.Float `col:"mean" unit:"row"`
	Min     maybe.Float `col:"min" unit:"row"`
	Max     maybe.Float `col:"max" unit:"row"`
	Unit    string      `col:"unit"`
}

type key struct {
	Kernel  maybe.Text
	Counter string
}

// values adds up the values that could be read.
type values struct {
	Count         int64
	Sum, Min, Max float64
}

func (v *values) merge(from *values) {
	if v.Count == 0 {
		*v = *from
	} else if from.Count > 0 {
		*v = values{v.Count + from.Count, v.Sum + from.Sum, min(v.Min, from.Min), max(v.Max, from.Max)}
	}
}

// read takes every pass, unless the query names processes, because each pass has counters of its own.
func read(r *scan.Reader) map[key]*values {
	byName := map[[2]scan.Name]*values{}
	r.ScanAll("counters", func(b *scan.Batch) {
		process, kernel, name := b.Ints("process"), b.Names("name"), b.Names("counter")
		value := b.Column("value").(*array.Float64)
		for _, i := range b.Rows {
			if r.Processes != nil && !r.Takes(process[i]) {
				continue
			}
			all := scan.Entry(byName, [2]scan.Name{kernel[i], name[i]})
			if value.IsValid(i) {
				all.merge(&values{1, value.Value(i), value.Value(i), value.Value(i)})
			}
		}
	})
	byText := map[key]*values{}
	for names, v := range byName {
		byText[key{r.Text(names[0]), r.Text(names[1]).Value}] = v
	}
	return byText
}

func finish(s scan.Scope, all map[key]*values) (rows []row) {
	matches, units := map[maybe.Text]bool{}, map[string]string{}
	for k, v := range all {
		if _, known := matches[k.Kernel]; !known {
			matches[k.Kernel] = s.Matches(k.Kernel)
		}
		if units[k.Counter] == "" {
			units[k.Counter] = counter.Unit(k.Counter)
		}
		if matches[k.Kernel] {
			known := v.Count > 0
			rows = append(rows, row{
				k.Kernel, k.Counter, v.Count,
				maybe.If(known, v.Sum/float64(v.Count)), maybe.If(known, v.Min), maybe.If(known, v.Max), units[k.Counter],
			})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.Counter, b.Counter))
	})
	return rows
}
