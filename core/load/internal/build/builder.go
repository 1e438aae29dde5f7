// Package build turns what the readers find in other profilers' files into the tables of a trace. The rules
// on which all formats must agree are written here, once.
//
// A reader gives a Process its definitions and records in any order. The records wait in arrays that
// spill to disk, and are named, joined and written at Flush. Numbers that a file lacks are Unknown.
package build

import (
	"cmp"
	"context"
	"fmt"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/passes"
	"wavetap/core/load/internal/paged"
)

// Builder writes one trace.
type Builder struct {
	ctx      context.Context
	out      *arrowout.Writer
	store    paged.Store
	pending  []*Process
	written  int64 // The number of processes that were flushed.
	captures int32
	kept     int // The bytes that Keep has counted since the last Flush.
	notes    map[string]bool
	paused   bool // The trace is already marked as having pauses.
	err      error

	launches passes.Launches[identity]
	pass     pass

	// These are the tables whose rows come in millions. The others are written with arrowout.Add.
	calls     *arrowout.Rows[arrowout.Call]
	kernels   *arrowout.Rows[arrowout.Kernel]
	counters  *arrowout.Rows[arrowout.Counter]
	instances *arrowout.Rows[arrowout.CounterInstance]
}

// New returns a builder that writes to out, and spills into the directory scratch. The caller must close it.
func New(ctx context.Context, out *arrowout.Writer, scratch string, severalPasses bool) *Builder {
	b := &Builder{ctx: ctx, out: out, store: paged.Store{Dir: scratch}}
	b.calls = arrowout.RowsOf[arrowout.Call](out).InSmallBatches()
	b.kernels = arrowout.RowsOf[arrowout.Kernel](out).InSmallBatches()
	b.counters = arrowout.RowsOf[arrowout.Counter](out).InSmallBatches()
	b.instances = arrowout.RowsOf[arrowout.CounterInstance](out).InSmallBatches()
	if severalPasses {
		b.launches.ExpectSeveral()
	}
	return b
}

// Close frees the temporary file into which the builder spilled.
func (b *Builder) Close() { b.store.Close() }

// Note leaves a sentence for whoever reads the trace.
func (b *Builder) Note(format string, args ...any) {
	const most = 1000
	if len(b.notes) == most {
		b.out.Note("there are more notes than these; open the files one by one to see them")
		return
	}
	text := fmt.Sprintf(format, args...)
	put(&b.notes, text, true)
	b.out.Note(text)
}

// MarkTraced says that the profiler recorded a table, so that a lack of rows means that there were none.
func (b *Builder) MarkTraced(table string) { b.out.MarkTraced(table) }

// Flush writes the processes that were begun since the last call. They must not be used again.
func (b *Builder) Flush() error {
	for _, p := range b.pending {
		p.write()
	}
	b.pending, b.kept = nil, 0
	b.store.Reset()
	return cmp.Or(b.ctx.Err(), b.store.Err, b.err)
}

// stopped reports whether the import was cancelled. To be cheap, it checks only on every 4096th row.
func (b *Builder) stopped(row int64) bool { return row&0xfff == 0 && b.ctx.Err() != nil }
