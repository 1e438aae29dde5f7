package scan

import (
	"cmp"
	"iter"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/rows/kernellabel"
	"wavetap/core/internal/rows/maybe"
)

// kernelLabels holds what is derived from kernels' names. Each part is made on first use.
type kernelLabels struct {
	labels      *kernellabel.Labels
	toldApart   bool
	byShortName arrowout.Maybe[map[string]bool] // The kernels whose short names the pattern selects.
}

func (r *Reader) rules() *kernellabel.Labels {
	if r.labels == nil {
		var err error
		r.labels, err = kernellabel.New()
		r.Err = cmp.Or(r.Err, err)
	}
	return r.labels
}

// Category returns the kind of work that a kernel does, such as category.GEMM.
func (r *Reader) Category(kernel maybe.Text) string {
	if !kernel.Valid {
		return category.Other
	}
	return r.rules().Category(kernel.Value)
}

// ShortName returns a kernel's name for people. No other kernel of the trace has it, whatever the query selects.
func (r *Reader) ShortName(kernel maybe.Text) maybe.Text {
	return maybe.If(kernel.Valid, r.shortNames().Short(kernel.Value))
}

// KernelNames returns the names of all the trace's kernels, whatever the query selects.
func (r *Reader) KernelNames() iter.Seq[string] {
	names, err := kernellabel.Names(r.ctx, r.Trace)
	r.Err = cmp.Or(r.Err, err)
	return names
}

// TellApart makes ShortName tell these kernels apart, in place of the trace's own.
func (r *Reader) TellApart(kernels iter.Seq[string]) {
	r.rules().TellApart(kernels)
	r.toldApart = true
}

func (r *Reader) shortNames() *kernellabel.Labels {
	if !r.toldApart {
		r.TellApart(r.KernelNames())
	}
	return r.labels
}

// matchesShortName reports whether the query's pattern selects a kernel by its short name.
func (r *Reader) matchesShortName(kernel string) bool {
	if !r.byShortName.Valid {
		r.byShortName = arrowout.Some(r.shortNames().Selected(r.pattern))
	}
	return r.byShortName.Value[kernel]
}

// withLabels adds columns to an answer for each column X that has the unit "kernel": short_X, and for `name`, category.
func (r *Reader) withLabels(rows arrow.Record) arrow.Record {
	return r.WithLabels(rows, func(int) bool { return true })
}

// WithLabels is withLabels for an answer in which only some rows are about kernels. The others get nulls.
func (r *Reader) WithLabels(rows arrow.Record, isKernel func(row int) bool) arrow.Record {
	fields, columns := rows.Schema().Fields(), slices.Clone(rows.Columns())
	add := func(column string, names *array.String, label func(maybe.Text) string) {
		labels := make([]struct {
			Label maybe.Text `col:"label"`
		}, names.Len())
		for row := range labels {
			if names.IsValid(row) && isKernel(row) {
				labels[row].Label = arrowout.Some(label(arrowout.Some(names.Value(row))))
			}
		}
		fields = append(fields, arrow.Field{Name: column, Type: arrow.BinaryTypes.String, Nullable: true})
		columns = append(columns, arrowout.RecordOf(labels).Column(0))
	}
	for i, field := range rows.Schema().Fields() {
		if unit, _ := field.Metadata.GetValue("unit"); unit != "kernel" {
			continue
		}
		names := rows.Column(i).(*array.String)
		add("short_"+field.Name, names, func(name maybe.Text) string { return r.ShortName(name).Value })
		if field.Name == "name" {
			add("category", names, r.Category)
		}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), columns, rows.NumRows())
}
