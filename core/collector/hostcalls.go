package collector

import "wavetap/arrowout"

// hostCallRows is a batch of probed calls that stays in the processor's cache.
const hostCallRows = 1 << 13

// hostCalls gathers probed calls straight into columns, since they may come every few tens of nanoseconds.
type hostCalls struct {
	rows   *arrowout.Rows[arrowout.HostCall]
	labels map[labelKey]*label
	names  []string

	count   int
	open    []int32 // The rows with no end.
	columns *hostCallColumns
}

type labelKey struct {
	name   string
	listed bool
}

type hostCallColumns struct {
	process, start, end, duration [hostCallRows + 8]int64 // The spare rows keep them off one cache set.
	tid, name, depth              [hostCallRows + 16]int32
}

// label returns the one label with that name, for calls that are listed in host_calls or are not.
func (h *hostCalls) label(name string, listed bool) *label {
	if h.labels == nil {
		h.labels, h.columns = map[labelKey]*label{}, new(hostCallColumns)
	}
	l := h.labels[labelKey{name, listed}]
	if l == nil {
		if l = (&label{name, unlisted}); listed {
			l.position, h.names = int32(len(h.names)), append(h.names, name)
		}
		h.labels[labelKey{name, listed}] = l
	}
	return l
}

func (h *hostCalls) add(process int64, tid, name, depth int32, start, end int64, left bool) {
	c, i := h.columns, h.count
	c.process[i], c.tid[i], c.name[i], c.depth[i] = process, tid, name, depth
	c.start[i], c.end[i], c.duration[i] = start, end, end-start
	if !left {
		h.open = append(h.open, int32(i))
	}
	if h.count++; h.count == hostCallRows {
		h.flush()
	}
}

func (h *hostCalls) flush() {
	if c := h.columns; h.count > 0 {
		h.rows.AddColumns(h.count, arrowout.VectorOf(c.process[:], nil), arrowout.VectorOf(c.tid[:], nil),
			arrowout.NamesOf(c.name[:], h.names), arrowout.VectorOf(c.depth[:], nil), arrowout.VectorOf(c.start[:], nil),
			arrowout.VectorOf(c.end[:], h.open), arrowout.VectorOf(c.duration[:], h.open))
		h.count, h.open = 0, h.open[:0]
	}
}
