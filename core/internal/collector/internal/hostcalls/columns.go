package hostcalls

import "wavetap/arrowout"

// batchRows is the size of a batch that stays in the processor's cache.
const batchRows = 1 << 13

// Table writes host_calls. It gathers calls straight into columns, because they may come every few tens of
// nanoseconds.
type Table struct {
	rows   *arrowout.Rows[arrowout.HostCall]
	labels map[labelKey]*label
	names  []string

	count   int
	open    []int32 // The rows with no end.
	columns *columns
}

type labelKey struct {
	name   string
	listed bool
}

type columns struct {
	process, start, end, duration [batchRows + 8]int64 // The spare rows spread the columns over cache sets.
	tid, name, depth              [batchRows + 16]int32
}

// NewTable returns a table that writes to out.
func NewTable(out *arrowout.Writer) *Table {
	return &Table{rows: arrowout.RowsOf[arrowout.HostCall](out), labels: map[labelKey]*label{}, columns: new(columns)}
}

// label returns the one label that has that name. listed says whether its calls go into host_calls.
func (h *Table) label(name string, listed bool) *label {
	l := h.labels[labelKey{name, listed}]
	if l == nil {
		l = &label{name, unlisted}
		if listed {
			l.position, h.names = int32(len(h.names)), append(h.names, name)
		}
		h.labels[labelKey{name, listed}] = l
	}
	return l
}

func (h *Table) add(process int64, tid, name, depth int32, start, end int64, left bool) {
	c, i := h.columns, h.count
	c.process[i], c.tid[i], c.name[i], c.depth[i] = process, tid, name, depth
	c.start[i], c.end[i], c.duration[i] = start, end, end-start
	if !left {
		h.open = append(h.open, int32(i))
	}
	h.count++
	if h.count == batchRows {
		h.Flush()
	}
}

// Flush writes the calls that were gathered as one batch.
func (h *Table) Flush() {
	if c := h.columns; h.count > 0 {
		h.rows.AddColumns(h.count, arrowout.VectorOf(c.process[:], nil), arrowout.VectorOf(c.tid[:], nil),
			arrowout.NamesOf(c.name[:], h.names), arrowout.VectorOf(c.depth[:], nil), arrowout.VectorOf(c.start[:], nil),
			arrowout.VectorOf(c.end[:], h.open), arrowout.VectorOf(c.duration[:], h.open))
		h.count, h.open = 0, h.open[:0]
	}
}
