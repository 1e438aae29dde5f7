package analysis

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// batch gives the columns of one record batch after another as slices, which die with the batch.
type batch struct {
	record  arrow.Record
	rows    []int // Those that the query takes.
	table   *nameTable
	columns map[string]*columnCache
}

// columnCache is what is kept of a column between batches.
type columnCache struct {
	ints       []int64
	names      []name
	dictionary arrow.ArrayData
	interned   []name // By index into the dictionary; noName until it is needed.
}

func newBatch(names *nameTable) *batch {
	return &batch{table: names, columns: map[string]*columnCache{}}
}

func (b *batch) load(record arrow.Record) {
	b.record, b.rows = record, resized(b.rows, int(record.NumRows()))
	for i := range b.rows {
		b.rows[i] = i
	}
}

// keep narrows the rows.
func (b *batch) keep(wanted func(row int) bool) {
	b.rows = slices.DeleteFunc(b.rows, func(row int) bool { return !wanted(row) })
}

func (b *batch) has(column string) bool { return b.record.Schema().HasField(column) }

func (b *batch) column(column string) arrow.Array {
	return b.record.Column(b.record.Schema().FieldIndices(column)[0])
}

// ints returns a column of integers, with null for those that are missing. It must not be changed.
func (b *batch) ints(column string) []int64 {
	from := b.column(column)
	if whole, ok := from.(*array.Int64); ok && from.NullN() == 0 {
		return whole.Int64Values()
	}
	return entry(b.columns, column).widen(from)
}

func (c *columnCache) widen(from arrow.Array) []int64 {
	c.ints = resized(c.ints, from.Len())
	switch from := from.(type) {
	case *array.Int8:
		convert(c.ints, from.Int8Values())
	case *array.Int16:
		convert(c.ints, from.Int16Values())
	case *array.Int32:
		convert(c.ints, from.Int32Values())
	case *array.Uint32:
		convert(c.ints, from.Uint32Values())
	case *array.Uint64:
		convert(c.ints, from.Uint64Values())
	default:
		copy(c.ints, from.(*array.Int64).Int64Values())
	}
	if from.NullN() > 0 {
		for i := range c.ints {
			if from.IsNull(i) {
				c.ints[i] = null
			}
		}
	}
	return c.ints
}

func convert[T arrow.IntType | arrow.UintType](to []int64, from []T) {
	for i, v := range from {
		to[i] = int64(v)
	}
}

// names returns a column of dictionary-encoded strings.
func (b *batch) names(column string) []name {
	return entry(b.columns, column).intern(b.column(column).(*array.Dictionary), b.table)
}

// lists returns a column of lists of such strings, as a function from a row to its list.
func (b *batch) lists(column string) func(row int) []name {
	lists := b.column(column).(*array.List)
	items, offsets := entry(b.columns, column).intern(lists.ListValues().(*array.Dictionary), b.table), lists.Offsets()
	return func(row int) []name { return items[offsets[row]:offsets[row+1]] }
}

func (c *columnCache) intern(from *array.Dictionary, table *nameTable) []name {
	if d := from.Data().Dictionary(); d != c.dictionary {
		c.dictionary, c.interned = d, make([]name, d.Len())
	}
	c.names = resized(c.names, from.Len())
	for row, i := range c.widen(from.Indices()) {
		if i == null {
			c.names[row] = noName
			continue
		}
		if c.interned[i] == noName {
			c.interned[i] = table.intern(from.Dictionary().(*array.String).Value(int(i)))
		}
		c.names[row] = c.interned[i]
	}
	return c.names
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
