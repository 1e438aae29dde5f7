package codec

import (
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// RowReader copies the values of batches into structs, and so is the inverse of Encoder. It has a reader for each
// column of a layout.
type RowReader []columnReader

// NewRowReader returns a reader for rows with that layout.
func NewRowReader(l *Layout) (r RowReader) {
	for _, f := range l.Schema.Fields() {
		r = append(r, newColumnReader(f.Type))
	}
	return r
}

// ReadRows fills each element of into with the row of the batch that picked lists at the same position.
func ReadRows[Row any](r RowReader, l *Layout, batch arrow.Record, picked []int32, into []Row) {
	clear(into)
	r.read(l, batch, picked, cellsOf(into))
}

// Take returns a copy of some rows of a batch. rowType is the type from which the layout was made.
func Take(l *Layout, rowType reflect.Type, batch arrow.Record, rows []int) arrow.Record {
	picked := make([]int32, len(rows))
	for i, row := range rows {
		picked[i] = int32(row)
	}
	structs := cells{reflect.MakeSlice(reflect.SliceOf(rowType), len(rows), len(rows)).UnsafePointer(), rowType.Size(), len(rows)}
	NewRowReader(l).read(l, batch, picked, structs)
	return NewEncoder(l).encode(structs)
}

func (r RowReader) read(l *Layout, batch arrow.Record, picked []int32, rows cells) {
	for i, column := range l.fields {
		from := batch.Column(i)
		r[i](from, picked, rows.field(column.offset))
		if column.valid != 0 {
			flags, whole := rows.field(column.valid), from.NullN() == 0
			for to, row := range picked {
				*cell[bool](flags, to) = whole || from.IsValid(int(row))
			}
		} else if column.lacks != 0 && from.NullN() > 0 {
			flags := rows.field(column.lacks)
			for to, row := range picked {
				*cell[bool](flags, to) = from.IsNull(int(row))
			}
		}
	}
}

// A columnReader copies some rows of an array into zeroed cells. The cells of null rows stay zero.
type columnReader func(from arrow.Array, rows []int32, to cells)

func newColumnReader(t arrow.DataType) columnReader {
	switch t.(type) {
	case *arrow.MapType:
		return readEach(readEntries)
	case *arrow.BinaryType:
		return readEach(func(from arrow.Array, row int) []byte { return slices.Clone(from.(*array.Binary).Value(row)) })
	case *arrow.ListType:
		return readEach(new(textReader).list)
	case *arrow.DictionaryType, *arrow.StringType:
		return readEach(new(textReader).text)
	}
	// A float is copied as its bits.
	return map[int]columnReader{
		1: readIntegers[int8], 2: readIntegers[int16], 4: readIntegers[int32], 8: readIntegers[int64],
	}[Width(t)]
}

func readIntegers[T int8 | int16 | int32 | int64](from arrow.Array, rows []int32, to cells) {
	values, whole := arrow.GetData[T](from.Data().Buffers()[1].Bytes()), from.NullN() == 0
	for i, row := range rows {
		if whole || from.IsValid(int(row)) {
			*cell[T](to, i) = values[row]
		}
	}
}

func readEach[T any](value func(from arrow.Array, row int) T) columnReader {
	return func(from arrow.Array, rows []int32, to cells) {
		if from.NullN() == from.Len() {
			return
		}
		whole := from.NullN() == 0
		for i, row := range rows {
			if whole || from.IsValid(int(row)) {
				*cell[T](to, i) = value(from, int(row))
			}
		}
	}
}

// textReader copies strings out of the mapped file. It copies each string of a dictionary only once.
type textReader struct {
	dictionary arrow.ArrayData
	copied     []string
	lastList   []string
}

func (r *textReader) text(from arrow.Array, row int) string {
	encoded, ok := from.(*array.Dictionary)
	if !ok {
		return strings.Clone(from.(*array.String).Value(row))
	}
	if d := encoded.Data().Dictionary(); d != r.dictionary {
		r.dictionary, r.copied = d, make([]string, d.Len())
	}
	i := encoded.GetValueIndex(row)
	if r.copied[i] == "" {
		r.copied[i] = strings.Clone(encoded.Dictionary().(*array.String).Value(i))
	}
	return r.copied[i]
}

// list returns a row's strings. Most neighbouring rows are equal, and those share one slice.
func (r *textReader) list(from arrow.Array, row int) []string {
	lists := from.(*array.List)
	start, end := lists.ValueOffsets(row)
	same := r.lastList != nil && len(r.lastList) == int(end-start)
	for i := 0; same && i < len(r.lastList); i++ {
		same = r.lastList[i] == r.text(lists.ListValues(), int(start)+i)
	}
	if !same {
		r.lastList = make([]string, end-start)
		for i := range r.lastList {
			r.lastList[i] = r.text(lists.ListValues(), int(start)+i)
		}
	}
	return r.lastList
}

func readEntries(from arrow.Array, row int) []entry {
	m := from.(*array.Map)
	names, values := m.Keys().(*array.String), m.Items().(*array.String)
	start, end := m.ValueOffsets(row)
	entries := make([]entry, end-start)
	for i := range entries {
		entries[i] = entry{strings.Clone(names.Value(int(start) + i)), strings.Clone(values.Value(int(start) + i))}
	}
	return entries
}
