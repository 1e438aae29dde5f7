package arrowout

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/cdata"

	"wavetap/arrowout/internal/journal"
)

// Batches reads a table. It stops reading a file at the first extent that differs from what was committed. The
// batches point into the mapped files, which stay mapped until their last batch is released.
func (t *Trace) Batches(table *Table) array.RecordReader { return t.batches(table) }

func (t *Trace) batches(table *Table) *batchReader {
	r := &batchReader{table: table, owner: true, narrow: t.narrow}
	for _, p := range t.partsOf(table) {
		file := p.NewReader(table.Name, table.Schema)
		file.Unverified = t.unverified
		r.files = append(r.files, file)
	}
	if t.aligned && !table.Decoded() {
		r.shift = t.shift
	}
	return r
}

type batchReader struct {
	table    *Table
	files    []*journal.Reader
	owner    bool                      // Releasing the reader releases the files too.
	shift    func(*journal.Part) int64 // Nil unless the times are aligned.
	narrow   Narrowing
	at       int // The index of the file that is being read.
	current  arrow.Record
	err      error
	retained atomic.Int64 // The references besides the first.
}

func (r *batchReader) Schema() *arrow.Schema { return r.table.Schema }
func (r *batchReader) Record() arrow.Record  { return r.current }
func (r *batchReader) Err() error            { return r.err }
func (r *batchReader) Retain()               { r.retained.Add(1) }

func (r *batchReader) Release() {
	if r.retained.Add(-1) >= 0 {
		return
	}
	r.dropCurrent()
	if r.owner {
		for _, f := range r.files {
			f.Release()
		}
	}
}

func (r *batchReader) dropCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

// Next may be called from C, so it turns a panic into an error. A malformed message also ends in a panic, because the
// decoder relies on Go's bounds checks.
func (r *batchReader) Next() bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			r.err = fmt.Errorf("%s is malformed (%v); record the trace again", r.files[r.at].Path(), cause)
		}
	}()
	r.dropCurrent()
	for ; r.at < len(r.files) && r.err == nil; r.at++ {
		file := r.files[r.at]
		for batch := file.Next(); batch != nil; batch = file.Next() {
			r.current = r.narrowed(batch)
			if r.current == nil {
				continue
			} else if r.shift != nil {
				r.current = shifted(r.current, r.shift(file.Part))
			}
			return true
		}
		r.err = file.Err
	}
	return false
}

// narrowed takes over the caller's reference to a batch.
func (r *batchReader) narrowed(batch arrow.Record) arrow.Record {
	if r.narrow == nil {
		return batch
	}
	left := r.narrow(r.table, batch)
	if left != batch {
		batch.Release()
	}
	return left
}

// Scan calls visit with each batch of a table. The batch is valid only during the call.
func (t *Trace) Scan(ctx context.Context, table *Table, visit func(arrow.Record)) error {
	return t.batches(table).each(ctx, visit)
}

// each visits the remaining batches, and then releases the reader.
func (r *batchReader) each(ctx context.Context, visit func(arrow.Record)) error {
	defer r.Release()
	for r.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		visit(r.current)
	}
	return r.err
}

// ScanWhole is like Scan, and also reports whether it saw all of the table. That is so if the trace was finished and
// none of the table's files was cut short or altered.
func (t *Trace) ScanWhole(ctx context.Context, table *Table, visit func(arrow.Record)) (bool, error) {
	r := t.batches(table)
	err := r.each(ctx, visit)
	cut := slices.ContainsFunc(r.files, func(f *journal.Reader) bool { return f.Damaged || !f.Part.Ended })
	return err == nil && !cut && t.absentRanks() == nil, err
}

// Place says where in a file a binary value lies.
type Place struct {
	Path         string
	Offset, Size int64
}

// Locate calls visit with each row of chunks or code_object_files, and the place of its data. The batch
// is valid only during the call.
func (t *Trace) Locate(ctx context.Context, table *Table, visit func(batch arrow.Record, row int, data Place)) error {
	r := t.batches(table)
	err := r.each(ctx, func(batch arrow.Record) {
		file, values := r.files[r.at], batch.Column(len(table.Columns)-1).(*array.Binary)
		for row := range values.Len() {
			place := Place{Path: file.Path(), Size: int64(values.ValueLen(row))}
			if place.Size > 0 {
				place.Offset = file.Offset(values.Value(row))
			}
			visit(batch, row, place)
		}
	})
	return cmp.Or(err, ctx.Err())
}

// ExportStream moves a reader into the zeroed ArrowArrayStream at address, which C allocated. No buffer is copied. C
// may keep the buffers, because they lie in mapped files and not in Go's heap.
func ExportStream(r array.RecordReader, address uintptr) {
	cdata.ExportRecordReader(r, (*cdata.CArrowArrayStream)(unsafe.Pointer(address)))
	r.Release()
}
