package arrowout

import (
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// cells addresses one field in each of n rows. Turning rows into columns through it, a column at a
// time, is many times faster than Arrow's builders.
type cells struct {
	first  unsafe.Pointer
	stride uintptr
	n      int
}

func cellsOf[T any](rows []T) cells {
	return cells{unsafe.Pointer(unsafe.SliceData(rows)), unsafe.Sizeof(*new(T)), len(rows)}
}

func (c cells) field(offset uintptr) cells {
	if c.n > 0 {
		c.first = unsafe.Add(c.first, offset)
	}
	return c
}

func cell[T any](c cells, i int) T { return *(*T)(unsafe.Add(c.first, uintptr(i)*c.stride)) }

// anySet reports whether any cell has a byte that is not 0 among its first size, which are at most 16.
func (c cells) anySet(size uintptr) bool {
	var zeros [16]byte
	for i := 0; size > 0 && i < c.n; i++ {
		if unsafe.String(place[byte](c, i), size) != string(zeros[:size]) {
			return true
		}
	}
	return false
}

// An encoder turns Go values into one Arrow array. The array is valid until the next call.
type encoder interface {
	encode(values cells, nulls validity) arrow.ArrayData
}

type validity struct {
	bitmap *memory.Buffer
	nulls  int
}

func validityOf(n int, valid func(int) bool) validity {
	bits, nulls := make([]byte, bitutil.BytesForBits(int64(n))), 0
	for i := range n {
		if valid(i) {
			bitutil.SetBit(bits, i)
		} else {
			nulls++
		}
	}
	return validity{memory.NewBufferBytes(bits), nulls}
}

func (v validity) array(t arrow.DataType, n int, children []arrow.ArrayData, data ...[]byte) *array.Data {
	buffers := []*memory.Buffer{v.bitmap}
	for _, b := range data {
		buffers = append(buffers, memory.NewBufferBytes(b))
	}
	return array.NewData(t, n, buffers, children, v.nulls, 0)
}

// rowEncoder turns a table's rows into record batches.
type rowEncoder struct {
	table   *Table
	columns []encoder
}

func newRowEncoder(t *Table) *rowEncoder {
	e := &rowEncoder{table: t}
	for _, f := range t.Schema.Fields() {
		e.columns = append(e.columns, newEncoder(f.Type))
	}
	return e
}

func (e *rowEncoder) encode(rows cells) arrow.Record {
	arrays := make([]arrow.Array, len(e.columns))
	lacking := rows.field(e.table.lacks).anySet(e.table.lacksSize)
	for i, c := range e.table.Columns {
		values := rows.field(c.offset)
		var nulls validity
		switch {
		case c.valid != 0:
			flags := rows.field(c.valid)
			nulls = validityOf(rows.n, func(i int) bool { return cell[bool](flags, i) })
		case c.lacks != 0:
			if flags := rows.field(c.lacks); lacking {
				nulls = validityOf(rows.n, func(i int) bool { return !cell[bool](flags, i) })
			}
		case e.table.Schema.Field(i).Nullable:
			nulls = validityOf(rows.n, func(i int) bool { return cell[unsafe.Pointer](values, i) != nil })
		}
		arrays[i] = array.MakeFromData(e.columns[i].encode(values, nulls))
	}
	return array.NewRecord(e.table.Schema, arrays, int64(rows.n))
}

func newEncoder(t arrow.DataType) encoder {
	switch t := t.(type) {
	case *arrow.MapType:
		return &listEncoder[Argument]{t: t, items: &entryEncoder{t: t.Elem()}}
	case *arrow.ListType:
		return &listEncoder[string]{t: t, items: newEncoder(t.Elem())}
	case *arrow.DictionaryType:
		return &dictionaryEncoder{t: t}
	case *arrow.StringType:
		return &textEncoder{}
	case *arrow.BooleanType:
		return booleanEncoder{}
	}
	return newIntegerEncoder(t, width(t)) // A float is copied as its bits.
}

func newIntegerEncoder(t arrow.DataType, bytes int) encoder {
	return map[int]encoder{
		1: &integerEncoder[int8]{t: t},
		2: &integerEncoder[int16]{t: t},
		4: &integerEncoder[int32]{t: t},
		8: &integerEncoder[int64]{t: t},
	}[bytes]
}

type integerEncoder[T int8 | int16 | int32 | int64] struct {
	t      arrow.DataType
	values []T
}

func (e *integerEncoder[T]) encode(values cells, nulls validity) arrow.ArrayData {
	e.values = slices.Grow(e.values[:0], values.n)[:values.n]
	for i := range e.values {
		e.values[i] = cell[T](values, i)
	}
	return nulls.array(e.t, values.n, nil, arrow.GetBytes(e.values))
}

type textEncoder struct {
	offsets []int32
	text    []byte
}

func (e *textEncoder) encode(values cells, nulls validity) arrow.ArrayData {
	size := 0
	for i := range values.n {
		size += len(cell[string](values, i))
	}
	e.offsets, e.text = append(e.offsets[:0], 0), slices.Grow(e.text[:0], size)
	for i := range values.n {
		e.text = append(e.text, validText(cell[string](values, i))...)
		e.offsets = append(e.offsets, int32(len(e.text)))
	}
	return nulls.array(arrow.BinaryTypes.String, values.n, nil, arrow.GetBytes(e.offsets), e.text)
}

// validText makes a program's bytes fit Arrow's strings, which must be UTF-8.
func validText(s string) string {
	if utf8.ValidString(s) { // Many times faster.
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

type listEncoder[T any] struct {
	t       arrow.DataType
	items   encoder
	offsets []int32
	flat    []T
}

func (e *listEncoder[T]) encode(values cells, nulls validity) arrow.ArrayData {
	e.offsets, e.flat = append(e.offsets[:0], 0), e.flat[:0]
	for i := range values.n {
		e.flat = append(e.flat, cell[[]T](values, i)...)
		e.offsets = append(e.offsets, int32(len(e.flat)))
	}
	items := e.items.encode(cellsOf(e.flat), validity{})
	return nulls.array(e.t, values.n, []arrow.ArrayData{items}, arrow.GetBytes(e.offsets))
}

// entryEncoder encodes Arguments as the entries of a map.
type entryEncoder struct {
	t             arrow.DataType
	names, values textEncoder
}

func (e *entryEncoder) encode(entries cells, nulls validity) arrow.ArrayData {
	return nulls.array(e.t, entries.n, []arrow.ArrayData{
		e.names.encode(entries, validity{}),
		e.values.encode(entries.field(unsafe.Offsetof(Argument{}.Value)), validity{}),
	})
}
