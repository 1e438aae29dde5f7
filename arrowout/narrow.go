package arrowout

import (
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout/internal/codec"
)

// A Narrowing returns the batch that stands in for one of a table's, or nil if no row is left. It makes the
// batch with Table.Take or RecordOf, or returns the one that it was given.
type Narrowing func(*Table, arrow.Record) arrow.Record

// Narrowed returns a view of the trace whose readers pass each stored batch through narrow, which must be safe for
// concurrent use. Has and Damage still describe the whole trace. Do not pass the view's batches to ExportStream.
func (t *Trace) Narrowed(narrow Narrowing) *Trace {
	view := *t
	view.narrow, view.remembered = narrow, new(sync.Map)
	return &view
}

// Take returns a copy of some rows of one of the table's batches, in Go's heap.
func (t *Table) Take(batch arrow.Record, rows []int) arrow.Record {
	return codec.Take(t.layout, t.Row, batch, rows)
}

// Remembered returns a map in which readers of the trace keep what is costly to find and small to hold.
func (t *Trace) Remembered() *sync.Map { return t.remembered }
