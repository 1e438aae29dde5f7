package arrowout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// Snapshot copies a trace that is still being written, as a finished trace at path. The rows that are open stay so.
func Snapshot(ctx context.Context, from, path string, overwrite bool) error {
	whole, err := openCommitted(from)
	if err != nil {
		return err
	}
	taken := time.Now().UTC().Format(time.DateTime)
	return whole.Rewrite(path, overwrite, true, func(w *Writer, rank int) error {
		t, err := OpenRanks(from, rank)
		if err != nil {
			return err
		}
		for _, p := range t.parts {
			defer p.Pin()()
		}
		for _, note := range slices.Concat(t.Notes(), []string{fmt.Sprintf("this is a snapshot of the run at %s UTC", taken)}) {
			w.Note(note)
		}
		for _, table := range Tables {
			stream := w.part.NewStream(table.Name)
			var failed error
			if err := t.Scan(ctx, table, func(batch arrow.Record) {
				if failed == nil {
					failed = stream.Write(batch)
				}
			}); err != nil || failed != nil {
				return errors.Join(err, failed)
			}
		}
		return nil
	})
}
