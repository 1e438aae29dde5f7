package arrowout

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"golang.org/x/sys/unix"
)

// batchRows is the most rows that wait for a record batch.
const batchRows = 1 << 15

// Writer writes a trace as a run goes. Only one goroutine may use it at a time. After a failed write
// it only counts rows, the trace stays incomplete, and Close returns the failure.
type Writer struct {
	// OnBatch, if set, sees each batch as it is written, with binary values left empty. It must not keep the batch.
	OnBatch func(*Table, arrow.Record)

	part     part
	member   Member
	journal  *os.File
	streams  []*stream
	forks    []*Writer
	err      error
	replaced string // The directory that holds the trace which this one replaces.

	chunks, codeObjectFiles *blobStream

	checkpoints checkpoints
	unwritten   unwritten
}

// Create makes a trace at path. With overwrite, it replaces a trace that is there, and nothing else;
// the old one is deleted at the first Commit, and until then Discard brings it back.
func Create(path string, overwrite bool) (w *Writer, err error) {
	w = &Writer{part: part{dir: filepath.Join(path, partPrefix+"0")}}
	if overwrite {
		w.replaced, err = setAside(path)
	}
	if err == nil {
		err = createDirectory(path, job{})
	}
	if errors.Is(err, ErrExists) && w.replaced != "" {
		return nil, fmt.Errorf("another run has just made %s, and the trace that was there is now in %s; choose another name",
			path, w.replaced)
	} else if errors.Is(err, ErrExists) {
		return nil, err
	}
	if err == nil {
		if err = w.createPart(); err != nil {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the trace: %w; choose a writable directory", errors.Join(err, w.restore()))
	}
	return w, nil
}

func (w *Writer) createPart() (err error) {
	if err = os.Mkdir(w.part.dir, 0o777); err == nil {
		w.journal, err = os.Create(filepath.Join(w.part.dir, journalFile))
	}
	return err
}

// Fork returns a writer of a further part of the trace, for another goroutine. Readers give the rows of
// w and then those of its forks, in order. w closes or discards it, and returns its failure.
func (w *Writer) Fork() *Writer {
	fork := &Writer{part: part{dir: fmt.Sprintf("%s.%02d", w.part.dir, len(w.forks)+1), arena: w.part.arena}}
	fork.err = fork.createPart()
	w.forks = append(w.forks, fork)
	return fork
}

// Rows collects the rows of one table.
type Rows[Row any] struct {
	stream  *stream
	pending []Row
	batch   int
	open    []Row               // For the next checkpoint.
	kept    []Row               // For every checkpoint, since they could not be written.
	nulls   map[int]arrow.Array // See nullColumn.
}

// RowsOf returns the way to add rows to the table whose row type is Row. Call it once for each table.
func RowsOf[Row any](w *Writer) *Rows[Row] {
	r := &Rows[Row]{batch: batchRows, nulls: map[int]arrow.Array{}}
	r.stream = &stream{w: w, encoder: newRowEncoder(TableOf[Row]()), flush: r.flush, takeOpen: r.takeOpen}
	w.streams = append(w.streams, r.stream)
	return r
}

// Add appends a row. Its lists must not change afterwards.
func (r *Rows[Row]) Add(row Row) {
	if r.pending = append(r.pending, row); len(r.pending) == r.batch {
		r.flush()
	}
}

// Expect makes room for some rows at once, which is cheaper than doing so as they come.
func (r *Rows[Row]) Expect(rows int) {
	r.pending = slices.Grow(r.pending, min(rows, r.batch-len(r.pending)))
}

// InSmallBatches returns r, after making its batches fit the processor's cache. That is faster where
// rows come without pause, and new names seldom.
func (r *Rows[Row]) InSmallBatches() *Rows[Row] {
	r.batch = batchRows / 8
	return r
}

func (r *Rows[Row]) flush() {
	if len(r.pending) > 0 && r.stream.w.err == nil {
		r.stream.w.err = r.stream.writeBatch(r.stream.encoder.encode(cellsOf(r.pending)))
	}
	if s := r.stream; s.w.err != nil && s.need() > 0 && len(r.kept) < batchRows {
		r.kept = append(r.kept, r.pending...)
	} else if s.w.err != nil {
		s.lose(cellsOf(r.pending))
	}
	r.pending = r.pending[:0]
}

// Commit makes every row added so far visible to readers.
func (w *Writer) Commit() {
	for _, s := range w.streams {
		s.flush()
	}
	if w.replaced != "" {
		if err := os.RemoveAll(w.replaced); err != nil {
			w.Note(fmt.Sprintf("the trace that this one replaced is still there: %v; remove it", err))
		}
		w.replaced = ""
	}
}

// Discard removes the trace, or a rank's part of it, in place of Close.
func (w *Writer) Discard() error {
	if w.abandon(); w.member.Ranks > 0 {
		return os.RemoveAll(w.part.dir)
	}
	return errors.Join(os.RemoveAll(filepath.Dir(w.part.dir)), w.restore())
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

// abandon closes files that may be nil, and whose contents no longer matter.
func (w *Writer) abandon() {
	for _, fork := range w.forks {
		fork.abandon()
	}
	w.closeBlobs()
	for _, s := range w.streams {
		s.file.Close()
	}
	for _, f := range w.checkpoints.files {
		f.Close()
	}
	w.journal.Close()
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

// MarkTraced records that the first pass records a table, so that a lack of rows has a meaning.
func (w *Writer) MarkTraced(table string) { w.log("traced %s", table) }

// SetStatus records how the command ended: its exit code, or minus the signal that killed it.
func (w *Writer) SetStatus(code int) { w.log("status %d", code) }

// Close commits the remaining rows and marks the trace as finished.
func (w *Writer) Close() error {
	w.Commit()
	for _, fork := range w.forks {
		if err := fork.Close(); w.err == nil {
			w.err = err
		}
	}
	for _, s := range w.streams {
		if err := s.close(); w.err == nil {
			w.err = err
		}
	}
	w.closeBlobs()
	if len(w.part.held) == 0 {
		w.appendLine("end")
	}
	return errors.Join(w.err, w.closeCheckpoints(), w.journal.Close())
}

// log adds a line about the run to the journal, or else to the checkpoints.
func (w *Writer) log(format string, args ...any) {
	if w.appendLine(format, args...); w.err != nil {
		w.unwritten.lines = fmt.Appendf(w.unwritten.lines, format+"\n", args...)
	}
}

func (w *Writer) appendLine(format string, args ...any) {
	if w.err == nil {
		_, w.err = fmt.Fprintf(w.journal, format+"\n", args...)
	}
}

// stream is the file of one table. It is created with the first row.
type stream struct {
	w        *Writer
	encoder  *rowEncoder
	flush    func()
	takeOpen func() []byte
	file     *os.File
	ipc      *ipc.Writer
	pieces   [][]byte // What was written since the last commit.

	size, reserved, committed int64 // Of the file.
}

// Write keeps p until the commit, which comes while the batch is alive. What is longer than a message's
// prefix is the batch's own buffer, or one that the IPC writer does not use again.
func (s *stream) Write(p []byte) (int, error) {
	if len(p) <= 8 {
		p = bytes.Clone(p)
	}
	s.pieces = append(s.pieces, p)
	return len(p), nil
}

func (s *stream) writeBatch(batch arrow.Record) (err error) {
	table := s.encoder.table
	if s.file == nil {
		if s.file, err = os.Create(s.w.part.file(table.Name)); err != nil {
			return err
		}
		s.ipc = ipc.NewWriter(s, ipc.WithSchema(table.Schema))
		if err := s.spill(); err != nil {
			return err
		}
	}
	if err := s.ipc.Write(batch); err != nil {
		return err
	}
	if s.w.OnBatch != nil {
		s.w.OnBatch(table, batch)
	}
	return s.commit()
}

// commit writes the pieces in one call, which costs the kernel far less than one for each column.
func (s *stream) commit() error {
	pieces, size, crc := s.pieces, 0, uint32(0)
	s.pieces = nil
	for _, p := range pieces {
		size, crc = size+len(p), crc32.Update(crc, castagnoli, p)
	}
	s.reserve(size)
	if n, _ := unix.Writev(int(s.file.Fd()), pieces); n < size { // Write finishes, or says why it cannot.
		if _, err := s.file.Write(bytes.Join(pieces, nil)[max(n, 0):]); err != nil {
			return err
		}
	}
	if s.w.appendLine("data %s %d %08x", s.encoder.table.Name, size, crc); s.w.err == nil {
		s.committed = s.size
	}
	return s.w.err
}

// reserve has the file system find room ahead of a file that grows in large steps, which is cheaper
// than doing so for each page. It is only advice.
func (s *stream) reserve(more int) {
	const large, ahead = 256 << 10, 4 << 20
	if s.size += int64(more); more >= large && s.size > s.reserved {
		s.reserved = s.size + ahead
		_ = unix.Fallocate(int(s.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, s.size-int64(more), int64(more)+ahead)
	}
}

func (s *stream) close() error {
	if s.file == nil {
		return nil
	}
	err := errors.Join(s.ipc.Close(), s.commit())
	if max(s.reserved, s.size) > s.committed { // Gives back what is left, and leaves no half of a message.
		err = cmp.Or(err, s.file.Truncate(s.committed))
	}
	return errors.Join(err, s.file.Close())
}
