package arrowout

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout/internal/codec"
	"wavetap/arrowout/internal/journal"
)

const (
	batchRows    = 1 << 15 // The most rows that wait for a record batch.
	maxBlobBytes = 1 << 30 // It keeps a value within Arrow's 32-bit offsets, and an extent within the journal's limit.
)

// Rows collects the rows of one table.
type Rows[Row any] struct {
	w       *Writer
	table   *Table
	encoder *codec.Encoder
	blobs   *codec.BlobEncoder // It replaces encoder in a table with a binary column.
	stream  *journal.Stream
	batch   int   // How many rows make a batch.
	pending []Row // The rows of the next batch.
	open    []Row // The rows for the next checkpoint.
	kept    []Row // The rows of a vital table that could not be written. Every checkpoint has them.
}

// anyRows is a Rows of any type.
type anyRows interface {
	of() *Table
	flush()
	restart()
	takeOpen() []byte
}

func (r *Rows[Row]) of() *Table { return r.table }

// RowsOf returns the writer's Rows for the table whose row type is Row. Every call returns the same one.
func RowsOf[Row any](w *Writer) *Rows[Row] {
	for _, rows := range w.tables {
		if r, found := rows.(*Rows[Row]); found {
			return r
		}
	}
	t := TableOf[Row]()
	r := &Rows[Row]{w: w, table: t, batch: batchRows}
	r.restart()
	w.tables = append(w.tables, r)
	slices.SortFunc(w.tables, func(a, b anyRows) int { return slices.Index(Tables, a.of()) - slices.Index(Tables, b.of()) })
	return r
}

// restart begins a stream, whose dictionaries have none of the earlier names.
func (r *Rows[Row]) restart() {
	r.stream = r.w.partFor(r.table).NewStream(r.table.Name)
	if r.table.hasBlobs() {
		r.blobs = codec.NewBlobEncoder(r.table.Schema)
	} else {
		r.encoder = codec.NewEncoder(r.table.layout)
	}
}

// Add appends a row to its table. Where rows come in millions, keep the result of RowsOf instead.
func Add[Row any](w *Writer, row Row) { RowsOf[Row](w).Add(row) }

// Add appends a row. The row's lists must not change afterwards.
func (r *Rows[Row]) Add(row Row) {
	r.pending = append(r.pending, row)
	if len(r.pending) == r.batch {
		r.flush()
	}
}

// Expect makes room for that many rows at once, which is cheaper than growing as they come.
func (r *Rows[Row]) Expect(rows int) {
	r.pending = slices.Grow(r.pending, min(rows, r.batch-len(r.pending)))
}

// InSmallBatches makes the batches fit the processor's cache, and returns r. That is faster for a table whose
// rows come without pause and seldom bring new names.
func (r *Rows[Row]) InSmallBatches() *Rows[Row] {
	r.batch = batchRows / 8
	return r
}

func (r *Rows[Row]) flush() {
	if len(r.pending) > 0 && !r.w.Failed() {
		r.write(codec.Encode(r.encoder, r.pending))
	}
	if r.w.Failed() {
		r.keepOrLose(r.pending)
	}
	r.pending = r.pending[:0]
}

func (r *Rows[Row]) write(batch arrow.Record) {
	r.w.part.Err = r.stream.Write(batch)
	r.observe(batch)
}

func (r *Rows[Row]) observe(batch arrow.Record) {
	if r.w.OnBatch != nil {
		r.w.OnBatch(r.table, batch)
	}
}

// Vector holds the values of one column, for AddColumns.
type Vector = codec.Vector

// VectorOf returns numbers as a Vector, without a copy. nulls lists the rows that are null, each once.
func VectorOf[T arrow.NumericType](values []T, nulls []int32) Vector {
	return Vector{Values: arrow.GetBytes(values), Nulls: nulls}
}

// NamesOf returns a Vector of names. Each is given by its position in a list, which may only grow between calls.
func NamesOf(positions []int32, names []string) Vector {
	return Vector{Values: arrow.GetBytes(positions), Names: names}
}

// Nulls is a column of any type whose rows are all null.
var Nulls Vector

// AddColumns writes rows that are already in columns, as one batch. It is for tables whose rows come in
// millions. The columns must be those of the table, in order and of the same types.
func (r *Rows[Row]) AddColumns(rows int, columns ...Vector) {
	r.flush()
	if rows > 0 && !r.w.Failed() {
		r.write(r.encoder.EncodeColumns(rows, columns))
	}
	if r.w.Failed() && r.table.startsWithProcess() {
		for _, process := range arrow.GetData[int64](columns[0].Values)[:rows] {
			r.w.Lose(process, r.table.Name)
		}
	}
}

// AddChunk writes and commits a chunk of at most 1 GiB, and ignores c.Bytes. It neither copies nor keeps c.Data,
// and it allocates only for the first chunk.
func (w *Writer) AddChunk(c Chunk) {
	RowsOf[Chunk](w).addBlob(c.Data, int64(c.Capture), int64(c.SE), c.Sequence, int64(c.Flags), int64(len(c.Data)))
}

// AddCodeObjectFile is AddChunk for a code object. A file above 1 GiB is left out, with a note.
func (w *Writer) AddCodeObjectFile(f CodeObjectFile) {
	if len(f.Data) > maxBlobBytes {
		w.Note(fmt.Sprintf("Code object %d is above 1 GiB and was not stored, so its instructions have no address.", f.ID))
		return
	}
	RowsOf[CodeObjectFile](w).addBlob(f.Data, f.Process, int64(f.ID))
	if w.Failed() {
		w.Lose(f.Process, "code_object_files")
	}
}

func (r *Rows[Row]) addBlob(value []byte, integers ...int64) {
	switch part := &r.w.part; {
	case part.Err != nil:
	case len(value) > maxBlobBytes:
		part.Err = fmt.Errorf("a row of %s has %d bytes, above the limit of 1 GiB", r.table.Name, len(value))
	default:
		head, padding := r.blobs.Encode(len(value), integers...)
		part.Err = r.stream.WriteLarge(head, value, padding)
		r.observe(r.blobs.Row)
	}
}
