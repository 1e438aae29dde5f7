package arrowout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout/internal/codec"
)

// AddOpen gives a row that is not final yet to the next Checkpoint.
func (r *Rows[Row]) AddOpen(row Row) { r.open = append(r.open, row) }

// Checkpoint is Commit for a writer that may be killed. Until the next checkpoint, readers also get the rows that
// were given to AddOpen since the last one, and the count of the rows that could not be written.
func (w *Writer) Checkpoint() {
	w.Commit()
	sections := [][]byte{RowsOf[Loss](w).encodeOpen(w.unwrittenLosses())}
	var ofSegment [][]byte
	byPriority := func(a, b anyRows) int { return b.of().priority - a.of().priority }
	for _, rows := range slices.SortedStableFunc(slices.Values(w.tables), byPriority) {
		if section := rows.takeOpen(); section != nil && w.partFor(rows.of()) == &w.part {
			sections = append(sections, section)
		} else if section != nil {
			ofSegment = append(ofSegment, section)
		}
	}
	w.part.Checkpoint(sections)
	if w.rolling != nil {
		w.rolling.current().Checkpoint(ofSegment)
		w.removeDropped()
	}
}

// takeOpen returns the table's section of a checkpoint, or nil if it has no rows for one.
func (r *Rows[Row]) takeOpen() []byte {
	rows := slices.Concat(r.kept, r.open)
	r.open = r.open[:0]
	return r.encodeOpen(rows)
}

func (r *Rows[Row]) encodeOpen(rows []Row) []byte {
	if len(rows) == 0 {
		return nil
	}
	return r.stream.OpenRows(codec.Encode(codec.NewEncoder(r.table.layout), rows))
}

// mayBeOpen reports whether a checkpoint can hold rows of the table with that name.
func mayBeOpen(name string) bool {
	t, err := TableNamed(name)
	return err == nil && !t.Decoded() && !t.hasBlobs()
}

func (t *Table) hasBlobs() bool { return t.Schema.Field(len(t.Columns)-1).Type.ID() == arrow.BINARY }

// Failed reports whether a write has failed.
func (w *Writer) Failed() bool { return w.part.Err != nil }

// Lose counts a row that could not be written. The writer does so itself for a table whose first column is the
// process, so callers need it only for the other tables.
func (w *Writer) Lose(process int64, table string) {
	if w.unwritten == nil {
		w.unwritten = map[lossKey]int64{}
	}
	w.unwritten[lossKey{process, table}]++
}

func (t *Table) startsWithProcess() bool { return t.Columns[0].Name == "process" }

// keepOrLose takes rows that could not be written. It keeps those of a vital table, and counts the others as lost.
func (r *Rows[Row]) keepOrLose(rows []Row) {
	if r.table.priority > 0 && len(r.kept) < batchRows {
		r.kept = append(r.kept, rows...)
	} else if r.table.startsWithProcess() {
		for i := range rows {
			r.w.Lose(*(*int64)(unsafe.Pointer(&rows[i])), r.table.Name)
		}
	}
}

func (w *Writer) unwrittenLosses() (rows []Loss) {
	cause := w.part.Err
	if errno, ok := errors.AsType[syscall.Errno](cause); ok {
		cause = errno
	}
	reason := fmt.Sprintf("the trace could not be written (%v); make room, or choose another directory", cause)
	for _, key := range slices.SortedFunc(maps.Keys(w.unwritten), func(a, b lossKey) int {
		return cmp.Or(cmp.Compare(a.process, b.process), strings.Compare(a.table, b.table))
	}) {
		rows = append(rows, Loss{Process: key.process, Table: key.table, Count: Some(w.unwritten[key]), Reason: reason})
	}
	return rows
}
