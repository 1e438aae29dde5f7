package arrowout

import (
	"context"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Place says where a binary value lies.
type Place struct {
	Path         string
	Offset, Size int64
}

// Locate calls visit with each row of chunks or code_object_files, and the place of its data. The batch
// is valid only during the call.
func (t *Trace) Locate(ctx context.Context, table *Table, visit func(batch arrow.Record, row int, data Place)) error {
	r := t.Batches(table).(*batchReader)
	defer r.Release()
	for ctx.Err() == nil && r.Next() {
		file, values := r.files[r.at], r.current.Column(len(table.Columns)-1).(*array.Binary)
		for row := range values.Len() {
			place := Place{Path: file.path(), Size: int64(values.ValueLen(row))}
			if place.Size > 0 {
				place.Offset = file.base + address(values.Value(row)) - address(file.window.Bytes())
			}
			visit(r.current, row, place)
		}
	}
	if r.err != nil {
		return r.err
	}
	return ctx.Err()
}

func address(data []byte) int64 { return int64(uintptr(unsafe.Pointer(&data[0]))) }
