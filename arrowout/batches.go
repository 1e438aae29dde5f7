package arrowout

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Batches reads a table. It ends a file at the first byte that is not as it was committed. The
// batches lie in the mapped files, which stay mapped until the last batch in them is released.
func (t *Trace) Batches(table *Table) array.RecordReader {
	var files []*fileReader
	for _, p := range t.partsOf(table) {
		file := newFileReader(p, table)
		if file.unverified = t.unverified; t.aligned && !table.Decoded() {
			file.shift = t.shift(p)
		}
		files = append(files, file)
	}
	return newBatchReader(table, files, true)
}

type batchReader struct {
	table   *Table
	files   []*fileReader
	owner   bool // Of the files.
	at      int
	current arrow.Record
	err     error
	refs    atomic.Int64
}

func newBatchReader(table *Table, files []*fileReader, owner bool) *batchReader {
	r := &batchReader{table: table, files: files, owner: owner}
	r.Retain()
	return r
}

func (r *batchReader) Schema() *arrow.Schema { return r.table.Schema }
func (r *batchReader) Record() arrow.Record  { return r.current }
func (r *batchReader) Err() error            { return r.err }
func (r *batchReader) Retain()               { r.refs.Add(1) }

func (r *batchReader) Release() {
	if r.refs.Add(-1) > 0 {
		return
	}
	r.dropCurrent()
	if r.owner {
		for _, f := range r.files {
			f.release()
		}
	}
}

func (r *batchReader) dropCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

// Next may be called from C, so it turns a panic into an error. Malformed messages end that way too:
// their decoder relies on bounds checks.
func (r *batchReader) Next() bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			r.err = fmt.Errorf("%s is malformed (%v); record the trace again", r.files[r.at].path(), cause)
		}
	}()
	r.dropCurrent()
	for ; r.at < len(r.files) && r.err == nil; r.at++ {
		if r.current = r.files[r.at].nextBatch(); r.current != nil {
			return true
		}
		r.err = r.files[r.at].err
	}
	return false
}

// Scan calls visit with each batch of a table. The batch is valid only during the call.
func (t *Trace) Scan(ctx context.Context, table *Table, visit func(arrow.Record)) error {
	r := t.Batches(table)
	defer r.Release()
	return visitAll(ctx, r, visit)
}

func visitAll(ctx context.Context, r array.RecordReader, visit func(arrow.Record)) error {
	for r.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		visit(r.Record())
	}
	return r.Err()
}

// ScanWhole is Scan, and reports whether it saw all of the table: the trace was finished, and none of
// the table's files was cut short or altered.
func (t *Trace) ScanWhole(ctx context.Context, table *Table, visit func(arrow.Record)) (bool, error) {
	r := t.Batches(table).(*batchReader)
	defer r.Release()
	if err := visitAll(ctx, r, visit); err != nil {
		return false, err
	}
	cut := slices.ContainsFunc(r.files, func(f *fileReader) bool { return f.damaged || !f.part.ended })
	return !cut && t.absentRanks() == nil, nil
}
