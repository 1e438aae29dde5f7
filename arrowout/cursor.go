package arrowout

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout/internal/codec"
)

// blockRows is how many rows stay in the fastest cache while each of their columns is filled.
const blockRows = 256

// Cursor reads a table as structs, and so is the inverse of Rows. It holds one batch at a time.
type Cursor[Row any] struct {
	ctx     context.Context
	batches array.RecordReader
	table   *Table
	process Maybe[int64]
	reader  codec.RowReader

	index  *index     // If the cursor has an index, it reads from that and not from batches.
	ranges []rowRange // The index's ranges that are yet to be read.

	batch        arrow.Record
	owners       *Values // The batch's process column.
	scanned, end int     // The batch's rows from scanned up to end are yet to be examined.
	picked       []int32 // The batch's rows that were copied to block.
	block        []Row
	at           int
	err          error
}

// Read returns a cursor before the first row of the table whose row type is Row. Close it.
func Read[Row any](ctx context.Context, t *Trace) *Cursor[Row] {
	table := TableOf[Row]()
	return &Cursor[Row]{ctx: ctx, batches: t.Batches(table), table: table, reader: codec.NewRowReader(table.layout)}
}

// ReadProcess is like Read, for the rows of one process. The table must have a process column.
func ReadProcess[Row any](ctx context.Context, t *Trace, process int64) *Cursor[Row] {
	c := Read[Row](ctx, t.ofProcess(process))
	c.process = Some(process)
	c.index, c.err = t.indexFor(ctx, c.table, process)
	if c.index != nil {
		c.ranges = c.index.ranges[process]
	}
	return c
}

// Next returns the next row, or nil at the end or after an error. A later call overwrites the row,
// but a copy of it may be kept: its strings and lists do not change.
func (c *Cursor[Row]) Next() *Row {
	for c.at == len(c.block) {
		if !c.fill() {
			return nil
		}
	}
	c.at++
	return &c.block[c.at-1]
}

// Close frees the cursor, and returns the error that ended it early, if one did.
func (c *Cursor[Row]) Close() error {
	c.batches.Release()
	return c.err
}

// Each calls visit with each remaining row, as Next gives it, and closes the cursor.
func (c *Cursor[Row]) Each(visit func(*Row)) error {
	for row := c.Next(); row != nil; row = c.Next() {
		visit(row)
	}
	return c.Close()
}

// Collect returns the remaining rows, and closes the cursor. It is for tables that are small.
func (c *Cursor[Row]) Collect() (rows []Row, err error) {
	err = c.Each(func(row *Row) { rows = append(rows, *row) })
	return rows, err
}

// advance moves to the next batch, or to the next rowRange of an index.
func (c *Cursor[Row]) advance() bool {
	c.err = cmp.Or(c.err, c.ctx.Err())
	switch {
	case c.err != nil, c.index != nil && len(c.ranges) == 0:
		return false
	case c.index != nil:
		s := c.ranges[0]
		c.batch, c.scanned, c.end, c.ranges = c.index.batches[s.batch], int(s.start), int(s.end), c.ranges[1:]
	case c.batches.Next():
		c.batch = c.batches.Record()
		c.scanned, c.end = 0, int(c.batch.NumRows())
	default:
		c.err = c.batches.Err()
		return false
	}
	if c.process.Valid {
		c.owners = ValuesOf(c.batch, "process")
	}
	return true
}

// fill decodes the next block, which may be empty.
func (c *Cursor[Row]) fill() bool {
	if c.scanned == c.end && !c.advance() {
		return false
	}
	defer runtime.KeepAlive(c.index)
	c.picked = c.picked[:0]
	for ; c.scanned < c.end && len(c.picked) < blockRows; c.scanned++ {
		if !c.process.Valid || c.owners.Int(c.scanned) == c.process.Value {
			c.picked = append(c.picked, int32(c.scanned))
		}
	}
	c.block, c.at = slices.Grow(c.block[:0], len(c.picked))[:len(c.picked)], 0
	codec.ReadRows(c.reader, c.table.layout, c.batch, c.picked, c.block)
	return true
}
