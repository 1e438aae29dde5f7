// Package scan reads the rows of a trace that a query selects, a record batch at a time, and defines the
// stages in which an analysis makes an answer of them.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// A Reader reads a trace for one query. After an error its scans visit nothing, so an analysis need not
// check for errors: it runs to its end, and the caller returns Err in place of the answer.
type Reader struct {
	Query
	Names
	Log
	Trace  *arrowout.Trace
	Err    error
	Passes Passes
	Within *Ranges // The ranges that match Query.Range; nil if that is empty.

	// Tables is set if the Reader has only some ranks of a trace. It lists the tables with rows in any rank.
	Tables []string

	ctx         context.Context
	verified    map[string]bool // The tables whose checksums were all found right, and need not be computed again.
	stored      *arrowout.Trace // Trace, with the times as they are stored.
	laterPasses map[int64]bool  // Passes.Later, which TakeAllPasses does not clear.
	window
	patterns
	launchIndex
	kernelLabels
}

// A Log holds what an answer must tell besides its rows.
type Log struct {
	Overview   []string // Sentences that come before the rows.
	Notes      []string
	Read       map[string]bool // The tables that were scanned.
	Incomplete bool            // One of those tables was cut short.
	Omitted    int             // The number of rows that Query.Limit left out.
}

// Note adds a sentence to the notes, unless they have it already.
func (l *Log) Note(sentence string) {
	if !slices.Contains(l.Notes, sentence) {
		l.Notes = append(l.Notes, sentence)
	}
}

// Introduce sets the overview.
func (l *Log) Introduce(sentences []string) { l.Overview = sentences }

// Merge adds the log of other ranks.
func (l *Log) Merge(other Log) {
	maps.Copy(l.Read, other.Read)
	l.Incomplete, l.Omitted = l.Incomplete || other.Incomplete, l.Omitted+other.Omitted
	for _, note := range other.Notes {
		l.Note(note)
	}
}

// Open checks a query, and reads the table `processes`. For a window, it also finds the first event.
func Open(ctx context.Context, trace *arrowout.Trace, query Query) (*Reader, error) {
	r := &Reader{Query: query, Log: Log{Read: map[string]bool{}}, verified: map[string]bool{}, Trace: trace.Aligned(), stored: trace, ctx: ctx}
	if query.Limit < 0 {
		return nil, fmt.Errorf("%w: the limit is %d; give a number of rows", ErrQuery, query.Limit)
	}
	if query.PerStep && query.Range == "" {
		return nil, fmt.Errorf("%w: to compare step by step, give the range that is a step", ErrQuery)
	}
	if err := r.compilePatterns(); err != nil {
		return nil, err
	}
	r.ScanAll("processes", func(b *Batch) { r.Passes.Add(b.record) })
	r.laterPasses = r.Passes.Later
	hosts := r.Passes.Hosts
	for _, process := range r.Processes {
		if _, known := hosts[process]; !known && r.Err == nil {
			return nil, fmt.Errorf("%w: the trace has no process %d; give keys from its table `processes`, such as %v, not pids",
				ErrQuery, process, slices.Sorted(maps.Keys(hosts))[:min(len(hosts), 8)])
		}
	}
	if err := r.openWindow(); err != nil {
		return nil, err
	}
	return r, r.Err
}

// ScanAll visits the rows of every process that are in the window.
func (r *Reader) ScanAll(table string, visit func(*Batch)) {
	t, _ := arrowout.TableNamed(table)
	narrow := r.windowFilter(t)
	r.scanUnfiltered(table, func(b *Batch) {
		narrow(b)
		visit(b)
	})
}

func (r *Reader) scanUnfiltered(table string, visit func(*Batch)) {
	if r.Err != nil {
		return
	}
	r.Read[table] = true
	t, _ := arrowout.TableNamed(table)
	b := r.NewBatch()
	trace := r.Trace
	if r.verified[table] {
		trace = trace.Unverified()
	}
	whole, err := trace.ScanWhole(r.ctx, t, func(record arrow.Record) {
		b.Load(record)
		visit(b)
	})
	r.Err, r.Incomplete = cmp.Or(r.Err, err), r.Incomplete || !whole
	r.verified[table] = whole
}

// Scan is like ScanAll, for the processes that the query selects.
func (r *Reader) Scan(table string, visit func(*Batch)) {
	r.ScanAll(table, func(b *Batch) {
		if r.Processes != nil || len(r.Passes.Later) > 0 {
			process, last, taken := b.Ints("process"), int64(maybe.Null), false
			b.Keep(func(row int) bool {
				if process[row] != last {
					last, taken = process[row], r.Takes(process[row])
				}
				return taken
			})
		}
		visit(b)
	})
}

// ScanWithin is like Scan, but visits only the rows that were launched in the query's ranges.
func (r *Reader) ScanWithin(table string, visit func(*Batch)) {
	r.Scan(table, func(b *Batch) {
		if r.Within != nil {
			launches := r.LaunchesForRanges(b)
			b.Keep(func(row int) bool { return r.TakesLaunch(table, launches(row)) })
		}
		visit(b)
	})
}

// Has reports whether a table has rows. An empty table may not have been traced.
func (r *Reader) Has(table string) bool {
	t, _ := arrowout.TableNamed(table)
	return r.Trace.Has(t) || slices.Contains(r.Tables, table)
}

// HasAny is like Has, but for `copies` it also counts the copies that left only a request.
func (r *Reader) HasAny(table string) bool {
	return r.Has(table) || table == "copies" && r.Has("copy_requests")
}

// Serialized reports whether the query's kernels waited for counters or thread traces.
func (r *Reader) Serialized() bool {
	serialized := r.Has("counters") || r.Has("chunks")
	if serialized && len(r.Passes.Later) > 0 { // The selected processes may be those of a run that only traced.
		serialized = false
		for _, table := range []string{"counter_definitions", "captures"} {
			r.Lookup(table, func(b *Batch) { serialized = serialized || len(b.Rows) > 0 })
		}
	}
	return serialized
}

// NoteSerialized is for the answers that depend on when kernels ran, and not only on their durations.
func (r *Reader) NoteSerialized() {
	if r.Serialized() {
		r.Note("Counters or thread traces were collected, which makes kernels wait. Trace without them to judge idle time and latency.")
	}
}

// NoteLosses adds a note for each loss in the tables that were scanned.
func (r *Reader) NoteLosses() {
	if r.Incomplete {
		r.Note("The trace is incomplete, so rows may be missing.")
	}
	r.Scan("losses", func(b *Batch) {
		table, reason := b.Names("table"), b.Names("reason")
		for _, row := range b.Rows {
			if name := r.Text(table[row]).Value; r.Read[name] {
				r.Note(fmt.Sprintf("Loss of %s: %s", name, r.Text(reason[row]).Value))
			}
		}
	})
}
