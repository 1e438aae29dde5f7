package arrowout

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// A checkpoint holds what an unfinished part's streams and journal lack: rows that are still open, and
// after a failed write, the account of it. Two files take turns, so one is always whole. They are
// overwritten in place, which costs a shared file system no metadata and works on a full disk. Each has:
//
//	checkpoint SEQUENCE SIZE CRC   and a body of SIZE bytes with that CRC-32C, which is made of:
//	rows TABLE AFTER SIZE          and an IPC stream of SIZE bytes, which follows AFTER bytes of TABLE.arrows
//	any line of a journal          that the journal had no room for
//
// What TABLE.arrows has beyond AFTER may be the same rows again, and is not read.
var checkpointFiles = [...]string{"checkpoint-0", "checkpoint-1"}

const (
	checkpointHead = "checkpoint %d %d %x\n"
	checkpointRows = "rows %s %d %d\n"
	// checkpointRoom is taken at the start for each file.
	checkpointRoom = 64 << 10
)

// checkpoints is a writer's side of them.
type checkpoints struct {
	files    []*os.File
	sequence int
	last     []byte // The body.
}

// AddOpen gives a row that is not final to the next Checkpoint.
func (r *Rows[Row]) AddOpen(row Row) { r.open = append(r.open, row) }

// takeOpen returns the table's share of a checkpoint, if it has one.
func (r *Rows[Row]) takeOpen() []byte {
	rows := slices.Concat(r.kept, r.open)
	r.open = r.open[:0]
	return encodeOpen(r.stream.w, rows)
}

func encodeOpen[Row any](w *Writer, rows []Row) []byte {
	if len(rows) == 0 {
		return nil
	}
	table, after := TableOf[Row](), int64(0)
	for _, s := range w.streams {
		if s.encoder.table == table {
			after = s.committed
		}
	}
	var encoded bytes.Buffer
	// It fails only for another schema, or if the buffer does.
	_ = ipc.NewWriter(&encoded, ipc.WithSchema(table.Schema)).Write(newRowEncoder(table).encode(cellsOf(rows)))
	return append(fmt.Appendf(nil, checkpointRows, table.Name, after, encoded.Len()), encoded.Bytes()...)
}

// Checkpoint is Commit for a writer that may be killed. Until the next, readers also get the rows that were
// given to AddOpen since the last.
func (w *Writer) Checkpoint() {
	w.Commit()
	pieces := [][]byte{w.unwritten.lines, encodeOpen(w, w.unwritten.losses(w.err))} // Most needed first.
	for _, s := range slices.SortedStableFunc(slices.Values(w.streams), func(a, b *stream) int { return b.need() - a.need() }) {
		if piece := s.takeOpen(); piece != nil {
			pieces = append(pieces, piece)
		}
	}
	err := w.checkpoints.create(w.part.dir)
	for kept := len(pieces); len(w.checkpoints.files) > 0 && kept > 0; kept-- {
		if err = w.checkpoints.write(bytes.Join(pieces[:kept], nil)); err == nil {
			break
		}
	}
	if w.err == nil {
		w.err = err
	}
}

func (c *checkpoints) create(dir string) error {
	for _, name := range checkpointFiles[len(c.files):] {
		f, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		c.files = append(c.files, f)
		_, _ = f.Write(make([]byte, checkpointRoom)) // Less may do.
	}
	return nil
}

func (c *checkpoints) write(body []byte) error {
	if bytes.Equal(body, c.last) {
		return nil
	}
	head := fmt.Appendf(nil, checkpointHead, c.sequence, len(body), crc32.Checksum(body, castagnoli))
	if _, err := c.files[c.sequence%len(c.files)].WriteAt(append(head, body...), 0); err != nil {
		return err
	}
	c.sequence, c.last = c.sequence+1, body
	return nil
}

// closeCheckpoints removes them if the part is finished, and otherwise writes the last.
func (w *Writer) closeCheckpoints() (err error) {
	if w.err != nil && len(w.checkpoints.files) > 0 {
		w.Checkpoint()
	}
	for _, f := range w.checkpoints.files {
		if f.Close(); w.err == nil {
			err = errors.Join(err, os.Remove(f.Name()))
		}
	}
	return err
}
