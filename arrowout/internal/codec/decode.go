package codec

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/arrow/memory/mallocator"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Offsets in the vtables of Message, Schema, Field, DictionaryBatch and RecordBatch (Arrow's *.fbs).
const (
	messageType, messageHeader, messageBodySize = 6, 8, 10
	schemaFields, fieldName                     = 6, 4
	dictionaryID, dictionaryData                = 4, 6
	batchLength, batchNodes, batchBuffers       = 4, 6, 8
)

// A span is a range of bytes in a mapped file.
type span struct {
	window       *memory.Buffer
	offset, size int
}

func (s span) bytes() []byte { return s.window.Bytes()[s.offset:][:s.size:s.size] }

func (s span) cut(offset, size int) span {
	_ = s.bytes()[offset:][:size]
	return span{s.window, s.offset + offset, size}
}

// Decoder turns the messages of one IPC stream into arrays that point into the mapped file. It panics on a malformed
// message.
type Decoder struct {
	Schema       *arrow.Schema
	stored       int // How many of the schema's columns the stream has. The others were added in a later version.
	dictionaries map[int64]*array.Data
}

// Decode reads the messages in a range of window, and returns their record batch if they have one.
func (d *Decoder) Decode(window *memory.Buffer, offset, length int) arrow.Record {
	for rest := (span{window, offset, length}); rest.size > 0; {
		// A message is a continuation marker, the size of its metadata, the metadata and a body.
		size := int(binary.LittleEndian.Uint32(rest.bytes()[4:]))
		if size == 0 {
			break
		}
		meta := rest.cut(8, size).bytes()
		message := flatbuffers.Table{Bytes: meta, Pos: flatbuffers.GetUOffsetT(meta)}
		body := rest.cut(8+size, int(message.GetInt64Slot(messageBodySize, 0)))
		header := child(message, messageHeader)
		switch ipc.MessageType(message.GetByteSlot(messageType, 0)) {
		case ipc.MessageSchema:
			d.start(header)
		case ipc.MessageDictionaryBatch:
			d.replace(header.GetInt64Slot(dictionaryID, 0), d.loader(child(header, dictionaryData), body))
		case ipc.MessageRecordBatch:
			return d.batch(header.GetInt64Slot(batchLength, 0), d.loader(header, body))
		}
		rest = rest.cut(8+size+body.size, rest.size-8-size-body.size)
	}
	return nil
}

// start checks the stream's column names. The columns' types follow from the format's version. Arrow Go's parser is
// not used, because a malformed schema makes it allocate without bound.
func (d *Decoder) start(schema flatbuffers.Table) {
	fields := flatbuffers.UOffsetT(schema.Offset(schemaFields))
	d.stored = schema.VectorLen(fields)
	require(0 < d.stored && d.stored <= d.Schema.NumFields(), "it has other columns")
	for i, want := range d.Schema.Fields() {
		if i >= d.stored {
			require(want.Nullable, "it lacks a column")
			continue
		}
		field := flatbuffers.Table{Bytes: schema.Bytes, Pos: schema.Indirect(schema.Vector(fields) + flatbuffers.UOffsetT(4*i))}
		name := field.ByteVector(field.Pos + flatbuffers.UOffsetT(field.Offset(fieldName)))
		require(string(name) == want.Name, "it has other columns")
	}
	d.Release()
	d.dictionaries = map[int64]*array.Data{}
}

func (d *Decoder) replace(id int64, l *loader) {
	values := l.load(arrow.BinaryTypes.String)
	if old := d.dictionaries[id]; old != nil {
		old.Release()
	}
	d.dictionaries[id] = values
}

func (d *Decoder) batch(rows int64, l *loader) arrow.Record {
	columns := make([]arrow.Array, d.Schema.NumFields())
	for i := range columns {
		if t := d.Schema.Field(i).Type; i < d.stored {
			data := l.load(t)
			columns[i] = array.MakeFromData(data)
			data.Release()
		} else {
			columns[i] = array.MakeArrayOfNull(mallocator.NewMallocator(), t, int(rows)) // C may keep the array.
		}
		defer columns[i].Release()
		require(int64(columns[i].Len()) == rows, "columns differ in length")
	}
	return array.NewRecord(d.Schema, columns, rows)
}

// Release lets go of the dictionaries, and so of the mappings that they lie in.
func (d *Decoder) Release() {
	for _, values := range d.dictionaries {
		values.Release()
	}
	clear(d.dictionaries)
}

func child(t flatbuffers.Table, slot flatbuffers.VOffsetT) flatbuffers.Table {
	return flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Pos + flatbuffers.UOffsetT(t.Offset(slot)))}
}

// pairs is a vector of FieldNode (length, nulls) or of Buffer (offset, size).
type pairs []byte

func pairsOf(t flatbuffers.Table, slot flatbuffers.VOffsetT) pairs {
	at := flatbuffers.UOffsetT(t.Offset(slot))
	return t.Bytes[t.Vector(at):][:16*t.VectorLen(at)]
}

func (p *pairs) next() (a, b int) {
	a, b = int(binary.LittleEndian.Uint64(*p)), int(binary.LittleEndian.Uint64((*p)[8:]))
	*p = (*p)[16:]
	return a, b
}

// loader builds the arrays of one RecordBatch message. It checks every size, offset and index, because
// the libraries that get the arrays do not.
type loader struct {
	*Decoder
	body           span
	nodes, buffers pairs
	dictionary     int64 // The writer numbers dictionaries in the order of their fields.
}

func (d *Decoder) loader(batch flatbuffers.Table, body span) *loader {
	return &loader{d, body, pairsOf(batch, batchNodes), pairsOf(batch, batchBuffers), 0}
}

func (l *loader) load(t arrow.DataType) *array.Data {
	n, nulls := l.nodes.next()
	require(0 <= nulls && nulls <= n && n < 1<<31, "bad array length")
	var buffers []*memory.Buffer
	var children []arrow.ArrayData
	defer func() {
		memory.ReleaseBuffers(buffers)
		for _, c := range children {
			c.Release()
		}
	}()
	take := func(atLeast int) []byte {
		s := l.body.cut(l.buffers.next())
		require(s.size >= atLeast && s.offset%8 == 0, "bad buffer")
		buffers = append(buffers, memory.SliceBuffer(s.window, s.offset, s.size))
		return s.bytes()
	}
	valid := take(min(nulls, 1) * (n + 7) / 8)
	switch t := t.(type) {
	case *arrow.StringType, *arrow.BinaryType:
		offsets := take(min(n, 1) * 4 * (n + 1))
		checkOffsets(offsets, n, len(take(0)))
	case arrow.ListLikeType:
		offsets := take(4 * (n + 1))
		children = append(children, l.load(t.Elem()))
		checkOffsets(offsets, n, children[0].Len())
	case *arrow.StructType:
		for i, f := range t.Fields() {
			children = append(children, l.load(f.Type))
			require(children[i].Len() == n, "fields differ in length")
		}
	case *arrow.DictionaryType:
		values := l.dictionaries[l.dictionary]
		l.dictionary++
		require(values != nil, "no dictionary")
		size, limit := Width(t), int64(values.Len())
		indices := take(n * size)
		for i := firstBeyond(indices, size, limit); i < n; i++ {
			if at := IntegerAt(indices, size, i); at < 0 || at >= limit {
				require(nulls > 0 && !bitutil.BitIsSet(valid, i), "bad dictionary index")
			}
		}
		return array.NewDataWithDictionary(t, n, buffers, nulls, 0, values)
	default:
		take(n * Width(t))
	}
	return array.NewData(t, n, buffers, children, nulls, 0)
}

func checkOffsets(data []byte, n, limit int) {
	if n > 0 {
		offsets := arrow.GetData[int32](data)[:n+1]
		require(offsets[0] >= 0 && slices.IsSorted(offsets) && int(offsets[n]) <= limit, "bad offsets")
	}
}

// IntegerAt returns element i of an array of signed integers that are width bytes wide.
func IntegerAt(data []byte, width, i int) int64 {
	switch width {
	case 1:
		return int64(int8(data[i]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(data[2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(data[8*i:]))
}

func require(ok bool, otherwise string) {
	if !ok {
		panic(otherwise)
	}
}

// firstBeyond returns a position before which all indices are from 0 and below a limit. It is fast for the usual width.
func firstBeyond(indices []byte, size int, limit int64) (i int) {
	if size != 4 {
		return 0
	}
	for _, index := range arrow.GetData[uint32](indices) {
		if int64(index) >= limit {
			break
		}
		i++
	}
	return i
}
