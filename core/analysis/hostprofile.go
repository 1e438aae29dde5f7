package analysis

import "github.com/apache/arrow/go/v17/arrow"

// A tally answers a question from one table as its batches come, in memory that does not grow with them.
type tally interface {
	add(*batch)
	rows(*study) arrow.Record
}

// HostProfile answers the questions about the host from batches that are handed to it, as a run writes them.
type HostProfile struct {
	study   study
	tallies map[string]tally
	batches map[string]*batch
}

// NewHostProfile returns an empty one.
func NewHostProfile() *HostProfile {
	tallies := map[string]tally{"call_tree": newFunctionTally(), "samples": &sampleTally{}, "usage": usageTally{}}
	return &HostProfile{study{nameTable: newNameTable()}, tallies, map[string]*batch{}}
}

// Add counts a batch of call_tree, samples or usage, but for the processes that are skipped.
func (h *HostProfile) Add(table string, record arrow.Record, skipped map[int64]bool) {
	if h.batches[table] == nil {
		h.batches[table] = newBatch(&h.study.nameTable)
	}
	b := h.batches[table]
	b.load(record)
	process := b.ints("process")
	b.keep(func(row int) bool { return !skipped[process[row]] })
	h.tallies[table].add(b)
}

// Answer returns the first rows of the answer that comes from one of those tables.
func (h *HostProfile) Answer(table string, limit int) Answer {
	h.study.Limit, h.study.omitted = limit, 0
	rows := h.tallies[table].rows(&h.study)
	return Answer{Rows: rows, Omitted: h.study.omitted}
}
