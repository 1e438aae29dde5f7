package arrowout

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout/internal/codec"
	"wavetap/arrowout/internal/journal"
	"wavetap/arrowout/internal/tracedir"
)

// Writer writes a trace as a run goes on. Only one goroutine may use it at a time. After a failed write it only
// counts the rows that it is given, the trace stays incomplete, and Close returns the failure.
type Writer struct {
	// OnBatch, if set, sees each batch as it is written, with binary values left empty. It must not keep the batch.
	OnBatch func(*Table, arrow.Record)

	part      journal.Writer
	member    Member
	tables    []anyRows // The tables that were used, in the order of Tables.
	forks     []*Writer
	rolling   *rolling // Nil unless it keeps only the last stretch.
	notes     []string
	emulated  bool
	unwritten map[lossKey]int64 // How many rows were given after a write had failed.
	replaced  string            // The directory that holds the trace which this one replaces.
}

// Create makes a trace at path. With overwrite, it replaces a trace that is there, but never any other file. The old
// trace is deleted at the first Commit, and until then Discard brings it back.
func Create(path string, overwrite bool) (w *Writer, err error) {
	w = &Writer{part: journal.Writer{Dir: filepath.Join(path, tracedir.OnlyPart)}}
	if overwrite {
		w.replaced, err = tracedir.SetAside(path)
	}
	if err == nil {
		err = tracedir.Create(path, tracedir.Job{})
	}
	if errors.Is(err, ErrExists) && w.replaced != "" {
		return nil, fmt.Errorf("another run has just made %s, and the trace that was there is now in %s; choose another name",
			path, w.replaced)
	} else if errors.Is(err, ErrExists) {
		return nil, err
	}
	if err == nil {
		if err = w.part.Create(); err != nil {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the trace: %w; choose a writable directory", errors.Join(err, w.restore()))
	}
	return w, nil
}

// Fork returns the writer of a further part of the trace, for another goroutine. Readers get the rows of w and then
// those of its forks, in order. Closing or discarding w does the same to its forks, and returns their failure.
func (w *Writer) Fork() *Writer {
	fork := &Writer{part: journal.Writer{Dir: fmt.Sprintf("%s.%02d", w.part.Dir, len(w.forks)+1)}}
	fork.part.Err = fork.part.Create()
	w.forks = append(w.forks, fork)
	return fork
}

// Commit makes every row added so far visible to readers.
func (w *Writer) Commit() {
	for _, rows := range w.tables {
		rows.flush()
	}
	if w.replaced != "" {
		if err := os.RemoveAll(w.replaced); err != nil {
			w.Note(fmt.Sprintf("the trace that this one replaced is still there: %v; remove it", err))
		}
		w.replaced = ""
	}
}

// Discard removes the trace, or only the rank's part if a job shares it. Call it instead of Close.
func (w *Writer) Discard() error {
	w.abandon()
	if w.member.Ranks > 0 {
		return os.RemoveAll(w.part.Dir)
	}
	return errors.Join(os.RemoveAll(filepath.Dir(w.part.Dir)), w.restore())
}

// restore puts the replaced trace back, if there was one, and removes whatever exists of the new trace.
func (w *Writer) restore() error {
	path := filepath.Dir(w.part.Dir)
	old := filepath.Join(w.replaced, filepath.Base(path))
	if _, err := os.Lstat(old); w.replaced == "" || err != nil {
		return nil
	}
	return errors.Join(os.RemoveAll(path), os.Rename(old, path), os.Remove(w.replaced))
}

// abandon closes the files of a trace whose contents no longer matter.
func (w *Writer) abandon() {
	for _, fork := range w.forks {
		fork.abandon()
	}
	if w.rolling != nil {
		w.rolling.current().Abandon()
	}
	w.part.Abandon()
}

// Note stores a sentence that whoever reads the trace should see, unless it is empty or there already.
func (w *Writer) Note(text string) {
	if text != "" && !slices.Contains(w.notes, text) {
		w.notes = append(w.notes, text)
		w.part.Log("note %q", codec.ValidText(text))
	}
}

// MarkEmulated records that the trace's GPU times are modelled.
func (w *Writer) MarkEmulated() {
	if !w.emulated {
		w.emulated = true
		w.part.Log("emulated")
	}
}

// MarkTraced notes that the first pass records a table, so that an empty table means that nothing happened.
func (w *Writer) MarkTraced(table string) { w.part.Log("traced %s", table) }

// SetStatus records how the command ended: its exit code, or minus the signal that killed it.
func (w *Writer) SetStatus(code int) { w.part.Log("status %d", code) }

// Close commits the remaining rows and marks the trace as finished.
func (w *Writer) Close() error {
	w.Commit()
	for _, fork := range w.forks {
		w.part.Err = cmp.Or(w.part.Err, fork.Close())
	}
	if w.rolling != nil {
		w.removeDropped()
		w.endSegment()
	}
	w.part.End()
	if w.Failed() && w.part.HasCheckpoints() {
		w.Checkpoint()
	}
	return w.part.Close()
}

// Finish closes the writer and opens its trace. The trace was just written, so its readers verify no checksums.
func (w *Writer) Finish() (*Trace, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	t, err := Open(filepath.Dir(w.part.Dir))
	if err != nil {
		return nil, err
	}
	return t.Unverified(), nil
}
