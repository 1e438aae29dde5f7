package scan

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// A Batch adds to arrowout.Values a selection of rows, and numbers for strings. Its slices are valid until the next Load.
type Batch struct {
	Rows    []int // The rows that have passed every Keep.
	Size    int   // The number of rows before any Keep.
	record  arrow.Record
	names   *Names
	columns map[string]*columnCache
}

// A columnCache is the memory that a column reuses from batch to batch.
type columnCache struct {
	ints       []int64
	names      []Name
	dictionary arrow.ArrayData
	interned   []Name // By index into the dictionary. An entry is NoName until a row needs it.
}

// NewBatch returns a Batch for the record batches of one table.
func (t *Names) NewBatch() *Batch { return &Batch{names: t, columns: map[string]*columnCache{}} }

// Load moves on to a record batch.
func (b *Batch) Load(record arrow.Record) {
	b.record, b.Size = record, int(record.NumRows())
	b.Rows = resized(b.Rows, b.Size)
	for i := range b.Rows {
		b.Rows[i] = i
	}
}

// Keep removes from Rows those that are not wanted.
func (b *Batch) Keep(wanted func(row int) bool) {
	b.Rows = slices.DeleteFunc(b.Rows, func(row int) bool { return !wanted(row) })
}

// Has reports whether the table has a column.
func (b *Batch) Has(column string) bool { return b.record.Schema().HasField(column) }

// Column returns a column of any type.
func (b *Batch) Column(column string) arrow.Array { return Column(b.record, column) }

// Column returns the column of a record batch that has a name.
func Column(record arrow.Record, name string) arrow.Array {
	return record.Column(record.Schema().FieldIndices(name)[0])
}

// Ints returns a column of integers, with maybe.Null for nulls. The caller must not change it.
func (b *Batch) Ints(column string) []int64 {
	return arrowout.ValuesOf(b.record, column).Ints(maybe.Null, &Entry(b.columns, column).ints)
}

// Names returns a column of dictionary-encoded strings.
func (b *Batch) Names(column string) []Name {
	return Entry(b.columns, column).intern(arrowout.ValuesOf(b.record, column), b.names)
}

// Lists returns a column of lists of such strings, as a function from a row to its list.
func (b *Batch) Lists(column string) func(row int) []Name {
	lists := b.Column(column).(*array.List)
	items, offsets := Entry(b.columns, column).intern(arrowout.ValuesIn(lists.ListValues()), b.names), lists.Offsets()
	return func(row int) []Name { return items[offsets[row]:offsets[row+1]] }
}

func (c *columnCache) intern(from *arrowout.Values, names *Names) []Name {
	if d := from.Data().Dictionary(); d != c.dictionary {
		c.dictionary, c.interned = d, make([]Name, d.Len())
	}
	c.names = resized(c.names, from.Len())
	for row, i := range from.Ints(maybe.Null, &c.ints) {
		if i == maybe.Null {
			c.names[row] = NoName
			continue
		}
		if c.interned[i] == NoName {
			c.interned[i] = names.Intern(from.Dictionary().Value(int(i)))
		}
		c.names[row] = c.interned[i]
	}
	return c.names
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
