package arrowout

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

const (
	// maxBlobBytes keeps a value within Arrow's 32-bit offsets, and its extent within the journal's limit.
	maxBlobBytes = 1 << 30
	// pieceBytes is how much of a value is written and then summed, while it is still in the cache. Pieces
	// end at multiples of it in the file, so that the kernel can fill whole large pages.
	pieceBytes = 1 << 20
)

// A blobStream is the file of a table whose rows are some integers and then one large binary value.
// Each row is a batch. Their messages differ only in a few numbers, so Arrow encodes one, and those
// numbers are changed in place.
type blobStream struct {
	table *Table
	file  *os.File
	size  int          // Of the file.
	row   arrow.Record // The last row without its value, for OnBatch.
	line  []byte       // For the journal.
	zeros [8]byte

	head      []byte   // What precedes the value: the schema, if it is yet to be written, and message.
	message   []byte   // The row's message, up to the value.
	integers  [][]byte // The rest are places in message.
	bodySize  []byte
	valueSize []byte
	valueEnd  []byte
	valueAt   int // In the body.
	trailer   []byte
}

func newBlobStream(table *Table) (*blobStream, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, table.Schema)
	for _, column := range builder.Fields() {
		column.AppendEmptyValue()
	}
	var encoded bytes.Buffer
	writer := ipc.NewWriter(&encoded, ipc.WithSchema(table.Schema))
	row := builder.NewRecord()
	err := writer.Write(row)
	end := encoded.Len()
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	s := &blobStream{table: table, row: row, head: encoded.Bytes()[:end], trailer: encoded.Bytes()[end:]}
	s.message = s.head[8+binary.LittleEndian.Uint32(s.head[4:]):] // A schema has no body.
	meta := s.message[8:][:binary.LittleEndian.Uint32(s.message[4:])]
	body := s.message[8+len(meta):]
	message := flatbuffers.Table{Bytes: meta, Pos: flatbuffers.GetUOffsetT(meta)}
	s.bodySize = meta[message.Pos+flatbuffers.UOffsetT(message.Offset(messageBodySize)):]
	buffers := pairsOf(child(message, messageHeader), batchBuffers)
	for _, f := range table.Schema.Fields() {
		buffers.next() // Validity.
		at, _ := buffers.next()
		if f.Type.ID() == arrow.BINARY {
			s.valueEnd, s.valueSize, s.valueAt = body[at+4:], buffers[8:], len(body)
		} else {
			s.integers = append(s.integers, body[at:][:width(f.Type)])
		}
	}
	return s, nil
}

func (w *Writer) addBlob(stream **blobStream, table *Table, value []byte, integers ...int64) {
	if w.err == nil && len(value) > maxBlobBytes {
		w.err = fmt.Errorf("a row of %s has %d bytes, above the limit of 1 GiB", table.Name, len(value))
	}
	if w.err == nil && *stream == nil {
		if *stream, w.err = newBlobStream(table); w.err == nil {
			(*stream).file, w.err = os.Create(w.part.file(table.Name))
		}
	}
	if w.err != nil {
		return
	}
	s := *stream
	var number [8]byte
	for i, place := range s.integers {
		binary.LittleEndian.PutUint64(number[:], uint64(integers[i]))
		copy(place, number[:])
		copy(s.row.Column(i).Data().Buffers()[1].Bytes(), place)
	}
	if w.OnBatch != nil {
		w.OnBatch(table, s.row)
	}
	padding := s.zeros[:-len(value)&7]
	binary.LittleEndian.PutUint64(s.bodySize, uint64(s.valueAt+len(value)+len(padding)))
	binary.LittleEndian.PutUint64(s.valueSize, uint64(len(value)))
	binary.LittleEndian.PutUint32(s.valueEnd, uint32(len(value)))
	w.err = s.commit(w.journal, s.head, value, padding)
	s.head = s.message
}

// commit writes the parts as one extent.
func (s *blobStream) commit(journal *os.File, parts ...[]byte) error {
	start, crc := s.size, uint32(0)
	for _, rest := range parts {
		for len(rest) > 0 {
			piece := rest[:min(len(rest), pieceBytes-s.size%pieceBytes)]
			if _, err := s.file.Write(piece); err != nil {
				return err
			}
			rest, s.size, crc = rest[len(piece):], s.size+len(piece), crc32.Update(crc, castagnoli, piece)
		}
	}
	// Package fmt would allocate.
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc)
	s.line = append(append(s.line[:0], "data "...), s.table.Name...)
	s.line = strconv.AppendInt(append(s.line, ' '), int64(s.size-start), 10)
	s.line = append(hex.AppendEncode(append(s.line, ' '), sum[:]), '\n')
	_, err := journal.Write(s.line)
	return err
}

// closeBlobs ends the files of the tables that addBlob wrote.
func (w *Writer) closeBlobs() {
	for _, s := range []*blobStream{w.chunks, w.codeObjectFiles} {
		if s == nil {
			continue
		}
		if w.err == nil {
			w.err = s.commit(w.journal, s.trailer)
		}
		if err := s.file.Close(); w.err == nil {
			w.err = err
		}
	}
}
