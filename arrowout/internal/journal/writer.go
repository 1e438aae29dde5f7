package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
)

// Writer writes one part.
type Writer struct {
	Dir string
	Err error // The first failure. After it, no more lines are added to the journal.

	journal  *os.File
	streams  []*Stream
	unlogged []byte // The lines that could not be added to the journal. Checkpoints carry them.

	checkpoints []*os.File
	sequence    int    // The number of the next checkpoint.
	lastBody    []byte // The body of the last checkpoint.
}

// Create makes the part's directory and its journal.
func (w *Writer) Create() (err error) {
	if err = os.Mkdir(w.Dir, 0o777); err == nil {
		w.journal, err = os.Create(filepath.Join(w.Dir, journalFile))
	}
	return err
}

// NewStream returns the stream of a table. Call it once for each table.
func (w *Writer) NewStream(table string) *Stream {
	s := &Stream{w: w, table: table}
	w.streams = append(w.streams, s)
	return s
}

// Size returns how many bytes the streams hold.
func (w *Writer) Size() (bytes int64) {
	for _, s := range w.streams {
		bytes += s.size
	}
	return bytes
}

// Log adds a line about the run to the journal or, after a failure, to the checkpoints.
func (w *Writer) Log(format string, args ...any) {
	if line := fmt.Appendf(nil, format+"\n", args...); !w.appendLine(line) {
		w.unlogged = append(w.unlogged, line...)
	}
}

// appendLine reports whether the line was written.
func (w *Writer) appendLine(line []byte) bool {
	if w.Err == nil {
		_, w.Err = w.journal.Write(line)
	}
	return w.Err == nil
}

// Checkpoint writes a checkpoint of sections from Stream.OpenRows. They must come in order of importance, because
// the last ones are left out if there is no room for all.
func (w *Writer) Checkpoint(sections [][]byte) {
	sections = slices.Insert(sections, 0, w.unlogged)
	err := w.createCheckpoints()
	for kept := len(sections); w.HasCheckpoints() && kept > 0; kept-- {
		if err = w.writeCheckpoint(bytes.Join(sections[:kept], nil)); err == nil {
			break
		}
	}
	w.Err = cmp.Or(w.Err, err)
}

// HasCheckpoints reports whether a file for checkpoints was created.
func (w *Writer) HasCheckpoints() bool { return len(w.checkpoints) > 0 }

func (w *Writer) createCheckpoints() error {
	for _, name := range checkpointFiles[len(w.checkpoints):] {
		f, err := os.Create(filepath.Join(w.Dir, name))
		if err != nil {
			return err
		}
		w.checkpoints = append(w.checkpoints, f)
		_, _ = f.Write(make([]byte, checkpointRoom)) // A smaller reserve may be enough.
	}
	return nil
}

func (w *Writer) writeCheckpoint(body []byte) error {
	if bytes.Equal(body, w.lastBody) {
		return nil
	}
	head := fmt.Appendf(nil, checkpointHead, w.sequence, len(body), crc32.Checksum(body, castagnoli))
	if _, err := w.checkpoints[w.sequence%len(w.checkpoints)].WriteAt(append(head, body...), 0); err != nil {
		return err
	}
	w.sequence, w.lastBody = w.sequence+1, body
	return nil
}

// End closes the streams and, unless a write has failed, marks the part as finished.
func (w *Writer) End() {
	for _, s := range w.streams {
		err := s.close()
		w.Err = cmp.Or(w.Err, err)
	}
	w.appendLine([]byte("end\n"))
}

// Close follows End, and returns the first failure. It removes the checkpoints of a finished part.
func (w *Writer) Close() error {
	err := w.Err
	for _, f := range w.checkpoints {
		f.Close()
		if w.Err == nil {
			err = errors.Join(err, os.Remove(f.Name()))
		}
	}
	return errors.Join(err, w.journal.Close())
}

// Abandon closes the files, some of which may be nil, without regard for their contents.
func (w *Writer) Abandon() {
	for _, s := range w.streams {
		s.file.Close()
	}
	for _, f := range w.checkpoints {
		f.Close()
	}
	w.journal.Close()
}
