package arrowout

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"wavetap/arrowout/internal/journal"
	"wavetap/arrowout/internal/tracedir"
)

// Rewrite makes a trace at path that has the ranks, hosts, status and marks of t, and calls fill to write the rows and
// notes of each rank. A trace that no job shares has the one rank 0. Unless finished is set, the new trace is left
// incomplete. If Rewrite fails, whatever was at path is unchanged.
func (t *Trace) Rewrite(path string, overwrite, finished bool, fill func(w *Writer, rank int) error) error {
	if _, err := os.Lstat(path); err == nil && !overwrite {
		return tracedir.Exists(path)
	}
	draft := filepath.Join(filepath.Dir(path), ".wavetap-"+rand.Text())
	defer os.RemoveAll(draft)
	if err := tracedir.Create(draft, t.job); err != nil {
		return err
	}
	for _, p := range slices.CompactFunc(slices.Clone(t.parts), func(a, b *journal.Part) bool { return a.Rank == b.Rank }) {
		w := &Writer{part: journal.Writer{Dir: filepath.Join(draft, filepath.Base(p.Dir))}, member: Member{t.job.ID, p.Rank, t.job.Ranks}}
		if err := w.part.Create(); err != nil {
			return err
		}
		w.markLike(p)
		err := fill(w, p.Rank)
		if finished && err == nil {
			err = w.Close()
		} else {
			w.Commit()
			w.abandon()
		}
		if err := errors.Join(err, w.part.Err); err != nil {
			return err
		}
	}
	replaced, err := tracedir.SetAside(path)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(replaced)
}

// markLike logs what another part's journal says of its run, except the notes.
func (w *Writer) markLike(p *journal.Part) {
	if p.ClockOffset != nil {
		w.part.Log("host %q %d", p.Host, *p.ClockOffset)
	}
	if p.Emulated {
		w.MarkEmulated()
	}
	for _, table := range p.Traced {
		w.MarkTraced(table)
	}
	if p.Status != nil {
		w.SetStatus(*p.Status)
	}
}

// CopyProcess adds to w the table's rows of one process of a trace, and gives them another process's key. The table
// must begin with the column process, and have no binary column.
func (t *Table) CopyProcess(ctx context.Context, w *Writer, from *Trace, process, newKey int64) error {
	return t.copier.copyProcess(ctx, w, from, process, newKey)
}

// A copier is a copierOf some row type.
type copier interface {
	copyProcess(ctx context.Context, w *Writer, from *Trace, process, newKey int64) error
}

type copierOf[Row any] struct{}

func (copierOf[Row]) copyProcess(ctx context.Context, w *Writer, from *Trace, process, newKey int64) error {
	in, out := ReadProcess[Row](ctx, from, process), RowsOf[Row](w)
	for row := in.Next(); row != nil; row = in.Next() {
		reflect.ValueOf(row).Elem().Field(0).SetInt(newKey)
		out.Add(*row)
	}
	return in.Close()
}
