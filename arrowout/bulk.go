package arrowout

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Bulk collects the rows of a table of integers that come in millions. Unlike Rows, it moves them
// into columns at once, while they are in the cache.
type Bulk[Row any] struct{ stream *stream }

// BulkOf is RowsOf for a table whose columns are all integers.
func BulkOf[Row any](w *Writer) *Bulk[Row] {
	b := &Bulk[Row]{RowsOf[Row](w).stream}
	e := b.stream.encoder
	for i, c := range e.table.Columns {
		t := e.table.Schema.Field(i).Type
		e.gathered = append(e.gathered, bulkColumn{Column: c, t: t, width: width(t)})
	}
	b.stream.flush = b.flush
	return b
}

// blockRows is how many rows stay in the fastest cache while each column is taken from them.
const blockRows = 256

// AddAll appends rows.
func (b *Bulk[Row]) AddAll(rows []Row) {
	e := b.stream.encoder
	for len(rows) > 0 {
		n := min(len(rows), blockRows, batchRows-e.gatheredRows)
		e.gather(cellsOf(rows[:n]))
		if rows = rows[n:]; e.gatheredRows == batchRows {
			b.flush()
		}
	}
}

func (b *Bulk[Row]) flush() {
	s := b.stream
	if s.encoder.gatheredRows > 0 && s.w.err == nil {
		s.w.err = s.writeBatch(cells{})
	}
	s.encoder.gatheredRows = 0
	for i := range s.encoder.gathered {
		s.encoder.gathered[i].nulls = s.encoder.gathered[i].nulls[:0]
	}
}

func (e *rowEncoder) gather(rows cells) {
	for i := range e.gathered {
		e.gathered[i].add(rows, e.gatheredRows)
	}
	e.gatheredRows += rows.n
}

// encodeGathered returns the batch of the rows gathered so far. It is valid until the next are.
func (e *rowEncoder) encodeGathered() arrow.Record {
	arrays := make([]arrow.Array, len(e.gathered))
	for i := range e.gathered {
		arrays[i] = e.gathered[i].array(e.gatheredRows)
	}
	return array.NewRecord(e.table.Schema, arrays, int64(e.gatheredRows))
}

type bulkColumn struct {
	Column
	t      arrow.DataType
	width  int
	values []byte
	nulls  []int32 // The rows that are null.
}

func (c *bulkColumn) add(rows cells, first int) {
	size := c.width
	if needed := (first + rows.n) * size; needed > len(c.values) {
		// A small table stays small, and a large one is not copied again and again.
		c.values = slices.Grow(c.values, min(8*needed, batchRows*size)-len(c.values))
		c.values = c.values[:cap(c.values)]
	}
	to, values := unsafe.Pointer(&c.values[first*size]), rows.field(c.offset)
	switch size {
	case 1:
		transpose[int8](to, values)
	case 2:
		transpose[int16](to, values)
	case 4:
		transpose[int32](to, values)
	default:
		transpose[int64](to, values)
	}
	if c.valid != 0 {
		flags, at := rows.field(c.valid), uintptr(0)
		for i := range flags.n {
			if !*(*bool)(unsafe.Add(flags.first, at)) {
				c.nulls = append(c.nulls, int32(first+i))
			}
			at += flags.stride
		}
	}
}

func transpose[T any](to unsafe.Pointer, from cells) {
	values, at := unsafe.Slice((*T)(to), from.n), uintptr(0)
	for ; len(values) >= 4; values, at = values[4:], at+4*from.stride {
		p := unsafe.Add(from.first, at)
		values[0], values[1] = *(*T)(p), *(*T)(unsafe.Add(p, from.stride))
		values[2], values[3] = *(*T)(unsafe.Add(p, 2*from.stride)), *(*T)(unsafe.Add(p, 3*from.stride))
	}
	for i := range values {
		values[i] = *(*T)(unsafe.Add(from.first, at+uintptr(i)*from.stride))
	}
}

func (c *bulkColumn) array(rows int) arrow.Array {
	var nulls validity
	if len(c.nulls) > 0 {
		bits := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(rows))))
		for _, row := range c.nulls {
			bitutil.ClearBit(bits, int(row))
		}
		nulls = validity{memory.NewBufferBytes(bits), len(c.nulls)}
	}
	return array.MakeFromData(nulls.array(c.t, rows, nil, c.values[:rows*c.width]))
}
