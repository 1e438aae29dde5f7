package arrowout

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A trace that is read only by the process that makes it need not go through files. In each part, a
// table's batches are either all held in memory or all in its file. A part that holds any has no end in
// its journal, so that nobody takes its directory for whole.

// A heldBatch is a batch of numbers in an arena.
type heldBatch struct {
	rows    int
	columns []heldColumn
}

type heldColumn struct {
	valid, values span
	nulls         int
}

// Hold makes w, and the forks made from now on, keep the batches of AddColumns in memory while there is
// room. Finish then takes the place of Close.
func (w *Writer) Hold() { w.part.arena = newArena() }

// Finish closes the writer and opens its trace, with the batches that it held.
func (w *Writer) Finish() (*Trace, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	t, err := Open(filepath.Dir(w.part.dir))
	if err != nil {
		return nil, err
	}
	for _, from := range append([]*Writer{w}, w.forks...) {
		i := slices.IndexFunc(t.parts, func(p *part) bool { return p.dir == from.part.dir })
		if i < 0 {
			return nil, fmt.Errorf("%s was removed while it was written; try again", from.part.dir)
		}
		if p := t.parts[i]; len(from.part.held) > 0 {
			p.arena, p.held, p.ended = from.part.arena, from.part.held, true
			p.save = sync.OnceValue(p.writeHeld)
		}
	}
	return t, nil
}

// Save writes what the trace holds in memory, if anything, to its directory, for other readers to open.
func (t *Trace) Save() error {
	for _, p := range t.parts {
		if p.save == nil {
			continue
		}
		if err := p.save(); err != nil {
			return fmt.Errorf("cannot write the trace: %w; make it again in a directory with more room", err)
		}
	}
	return nil
}

func (p *part) writeHeld() error {
	journal, err := os.OpenFile(filepath.Join(p.dir, journalFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	w := &Writer{part: part{dir: p.dir}, journal: journal}
	for table, batches := range p.held {
		s := &stream{w: w, encoder: newRowEncoder(table), flush: func() {}}
		w.streams, w.err = append(w.streams, s), errors.Join(w.err, s.writeHeld(batches))
	}
	defer runtime.KeepAlive(p.arena)
	return w.Close()
}

// hold keeps a copy of a batch of numbers in memory, if it can.
func (s *stream) hold(batch arrow.Record) bool {
	p := &s.w.part
	if p.arena == nil || s.file != nil {
		return false
	}
	earlier, held := p.held[s.encoder.table], heldBatch{rows: int(batch.NumRows())}
	for i, column := range batch.Columns() {
		var before span
		if len(earlier) > 0 {
			before = earlier[len(earlier)-1].columns[i].values
		}
		valid, validFits := p.arena.add(column.NullBitmapBytes(), span{})
		values, valuesFit := p.arena.add(column.Data().Buffers()[1].Bytes(), before)
		if !validFits || !valuesFit {
			return false
		}
		held.columns = append(held.columns, heldColumn{valid, values, column.NullN()})
	}
	if p.held == nil {
		p.held = map[*Table][]heldBatch{}
	}
	p.held[s.encoder.table] = append(earlier, held)
	return true
}

// spill moves the batches that the stream holds to its file.
func (s *stream) spill() error {
	p := &s.w.part
	batches, holds := p.held[s.encoder.table]
	err := s.writeHeld(batches)
	if delete(p.held, s.encoder.table); holds && len(p.held) == 0 {
		p.arena = nil // It is full, and a long stream needs the memory.
	}
	return err
}

func (s *stream) writeHeld(batches []heldBatch) error {
	for _, held := range batches {
		batch := held.record(s.encoder.table)
		err := s.writeBatch(batch)
		if batch.Release(); err != nil {
			return err
		}
	}
	return nil
}

// record returns the batch, which the caller must release.
func (b heldBatch) record(table *Table) arrow.Record {
	arrays := make([]arrow.Array, len(b.columns))
	for i, c := range b.columns {
		buffers := []*memory.Buffer{
			memory.SliceBuffer(c.valid.window, c.valid.offset, c.valid.size),
			memory.SliceBuffer(c.values.window, c.values.offset, c.values.size),
		}
		data := array.NewData(table.Schema.Field(i).Type, b.rows, buffers, nil, c.nulls, 0)
		arrays[i] = array.MakeFromData(data)
		defer arrays[i].Release()
		data.Release()
		memory.ReleaseBuffers(buffers)
	}
	return array.NewRecord(table.Schema, arrays, int64(b.rows))
}
