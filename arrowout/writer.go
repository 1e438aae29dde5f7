package arrowout

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// batchRows is the most rows in a record batch.
const batchRows = 1 << 15

// Writer writes a trace as a run goes. Only one goroutine may use it at a time. After a failed write
// it discards all rows, the trace stays incomplete, and Close returns the failure.
type Writer struct {
	// OnBatch, if set, sees each batch as it is written, with binary values left empty. It must not keep the batch.
	OnBatch func(*Table, arrow.Record)

	part     part
	journal  *os.File
	streams  []*stream
	err      error
	replaced string // The directory that holds the trace which this one replaces.

	chunks, codeObjectFiles *blobStream
}

// Create makes a trace at path. With overwrite, it replaces a trace that is there, and nothing else;
// the old one is deleted at the first Commit, and until then Discard brings it back.
func Create(path string, overwrite bool) (w *Writer, err error) {
	w = &Writer{part: part{dir: filepath.Join(path, partPrefix+"0")}}
	if overwrite {
		w.replaced, err = setAside(path)
	}
	if err == nil {
		err = createDirectory(path)
	}
	if errors.Is(err, ErrExists) {
		return nil, err
	}
	if err == nil {
		err = os.Mkdir(w.part.dir, 0o777)
	}
	if err == nil {
		w.journal, err = os.Create(filepath.Join(w.part.dir, journalFile))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the trace: %w; choose a writable directory", errors.Join(err, w.restore()))
	}
	return w, nil
}

// Rows collects the rows of one table.
type Rows[Row any] struct {
	stream  *stream
	pending []Row
}

// RowsOf returns the way to add rows to the table whose row type is Row. Call it once for each table.
func RowsOf[Row any](w *Writer) *Rows[Row] {
	r := &Rows[Row]{}
	r.stream = &stream{w: w, encoder: newRowEncoder(TableOf[Row]()), flush: r.flush}
	w.streams = append(w.streams, r.stream)
	return r
}

// Add appends a row. Its lists must not change afterwards.
func (r *Rows[Row]) Add(row Row) {
	if r.pending = append(r.pending, row); len(r.pending) == batchRows {
		r.flush()
	}
}

func (r *Rows[Row]) flush() {
	if len(r.pending) > 0 && r.stream.w.err == nil {
		r.stream.w.err = r.stream.writeBatch(cellsOf(r.pending))
	}
	r.pending = r.pending[:0]
}

// Commit makes every row added so far visible to readers.
func (w *Writer) Commit() {
	for _, s := range w.streams {
		s.flush()
	}
	if w.replaced != "" {
		w.err, w.replaced = errors.Join(w.err, os.RemoveAll(w.replaced)), ""
	}
}

// Discard removes the trace, in place of Close.
func (w *Writer) Discard() error {
	w.closeBlobs()
	for _, s := range w.streams {
		s.file.Close() // It may be nil, and its contents no longer matter.
	}
	return errors.Join(w.journal.Close(), os.RemoveAll(filepath.Dir(w.part.dir)), w.restore())
}

// restore brings back the trace that was set aside, if any, in place of what there is of this one.
func (w *Writer) restore() error {
	path := filepath.Dir(w.part.dir)
	old := filepath.Join(w.replaced, filepath.Base(path))
	if _, err := os.Lstat(old); w.replaced == "" || err != nil {
		return nil
	}
	return errors.Join(os.RemoveAll(path), os.Rename(old, path), os.Remove(w.replaced))
}

// Note stores a sentence that whoever reads the trace should see, unless it is there already.
func (w *Writer) Note(text string) {
	if !slices.Contains(w.part.notes, text) {
		w.part.notes = append(w.part.notes, text)
		w.log("note %q", validText(text))
	}
}

// MarkEmulated records that the trace's GPU times are modelled.
func (w *Writer) MarkEmulated() {
	if !w.part.emulated {
		w.part.emulated = true
		w.log("emulated")
	}
}

// SetStatus records how the command ended: its exit code, or minus the signal that killed it.
func (w *Writer) SetStatus(code int) { w.log("status %d", code) }

// Close commits the remaining rows and marks the trace as finished.
func (w *Writer) Close() error {
	w.Commit()
	for _, s := range w.streams {
		if err := s.close(); w.err == nil {
			w.err = err
		}
	}
	w.closeBlobs()
	w.log("end")
	return errors.Join(w.err, w.journal.Close())
}

func (w *Writer) log(format string, args ...any) {
	if w.err == nil {
		_, w.err = fmt.Fprintf(w.journal, format+"\n", args...)
	}
}

// stream is the file of one table. It is created with the first row.
type stream struct {
	w       *Writer
	encoder *rowEncoder
	flush   func()
	file    *os.File
	buffer  *bufio.Writer
	ipc     *ipc.Writer
	extent  extent // What was written since the last commit.
}

func (s *stream) Write(p []byte) (int, error) {
	s.extent.size += int64(len(p))
	s.extent.crc = crc32.Update(s.extent.crc, castagnoli, p)
	return s.buffer.Write(p)
}

func (s *stream) writeBatch(rows cells) (err error) {
	table := s.encoder.table
	if s.file == nil {
		if s.file, err = os.Create(s.w.part.file(table.Name)); err != nil {
			return err
		}
		s.buffer = bufio.NewWriterSize(s.file, 64<<10)
		s.ipc = ipc.NewWriter(s, ipc.WithSchema(table.Schema))
	}
	batch := s.encoder.encode(rows)
	if err := s.ipc.Write(batch); err != nil {
		return err
	}
	if s.w.OnBatch != nil {
		s.w.OnBatch(table, batch)
	}
	return s.commit()
}

func (s *stream) commit() error {
	if err := s.buffer.Flush(); err != nil {
		return err
	}
	s.w.log("data %s %d %08x", s.encoder.table.Name, s.extent.size, s.extent.crc)
	s.extent = extent{}
	return s.w.err
}

func (s *stream) close() error {
	if s.file == nil {
		return nil
	}
	return errors.Join(s.ipc.Close(), s.commit(), s.file.Close())
}
