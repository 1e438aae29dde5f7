package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/amd/shortname"
	"wavetap/core/internal/rows/maybe"
)

// kernelLabels holds what is derived from kernels' names. Each map is filled on first use.
type kernelLabels struct {
	shortNames, categories map[string]string
}

// Category returns the kind of work that a kernel does, such as category.GEMM.
func (r *Reader) Category(kernel maybe.Text) string {
	if r.categories == nil {
		r.categories = map[string]string{}
	}
	if r.categories[kernel.Value] == "" {
		r.categories[kernel.Value] = category.Of(kernel.Value)
	}
	return r.categories[kernel.Value]
}

// ShortName returns a kernel's name for people. No other kernel of the trace has it, whatever the query selects.
func (r *Reader) ShortName(kernel maybe.Text) maybe.Text {
	if r.shortNames == nil {
		names := map[string]bool{}
		table, _ := arrowout.TableNamed("kernels")
		r.Err = cmp.Or(r.Err, r.Trace.Scan(r.ctx, table, func(batch arrow.Record) {
			all := arrowout.ValuesOf(batch, "name").Dictionary()
			for i := range all.Len() {
				if !names[all.Value(i)] {
					names[strings.Clone(all.Value(i))] = true
				}
			}
		}))
		r.shortNames = shortname.Of(slices.Collect(maps.Keys(names)))
	}
	return maybe.If(kernel.Valid, cmp.Or(r.shortNames[kernel.Value], kernel.Value))
}

type labelRow struct {
	ShortName maybe.Text `col:"short_name"`
	Category  string     `col:"category"`
}

// withLabels adds short_name and category to an answer whose column `name` has the unit "kernel".
func (r *Reader) withLabels(rows arrow.Record) arrow.Record {
	fields, _ := rows.Schema().FieldsByName("name")
	if len(fields) == 0 || !slices.Contains(fields[0].Metadata.Values(), "kernel") {
		return rows
	}
	names := Column(rows, "name").(*array.String)
	labels := make([]labelRow, names.Len())
	for i := range labels {
		name := maybe.If(names.IsValid(i), names.Value(i))
		labels[i] = labelRow{r.ShortName(name), r.Category(name)}
	}
	added := Record(labels)
	schema := arrow.NewSchema(slices.Concat(rows.Schema().Fields(), added.Schema().Fields()), nil)
	return array.NewRecord(schema, slices.Concat(rows.Columns(), added.Columns()), rows.NumRows())
}
