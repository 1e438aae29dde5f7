package arrowout

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// RecordOf returns rows as one batch in Go's heap. Their type is tagged as those of Tables are.
func RecordOf[Row any](rows []Row) arrow.Record {
	return newRowEncoder(define[Row]("")).encode(cellsOf(rows))
}

// ScanWhole is Scan, and reports whether it saw all of the table: the trace was finished, and none of
// the table's files was cut short or altered.
func (t *Trace) ScanWhole(ctx context.Context, table *Table, visit func(arrow.Record)) (bool, error) {
	r := t.Batches(table).(*batchReader)
	defer r.Release()
	for r.Next() {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		visit(r.Record())
	}
	cut := slices.ContainsFunc(r.files, func(f *fileReader) bool { return f.damaged || !f.part.ended })
	return !cut && t.absentRanks() == nil, r.Err()
}
