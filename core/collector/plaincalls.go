package collector

import (
	"unsafe"

	"wavetap/arrowout"
	"wavetap/core/internal/rocm"
	"wavetap/core/internal/wire"
)

// plainCallRows is a batch that stays in the processor's cache.
const plainCallRows = 1 << 12

// plainCalls gathers calls straight into the columns of api, which is twice as fast as making rows. It
// serves the passes that record neither arguments nor Python lines.
type plainCalls struct {
	rows           *arrowout.Rows[arrowout.Call]
	functions      []rocm.Function
	names, domains []string // By function.

	count     int
	outermost []int32 // The rows with no parent.

	process, start, end, duration, correlation, parent [plainCallRows + 8]int64 // As in hostCallColumns.
	tid, function                                      [plainCallRows + 16]int32
}

func newPlainCalls(rows *arrowout.Rows[arrowout.Call]) *plainCalls {
	c := &plainCalls{rows: rows, functions: rocm.Load().Functions}
	for _, f := range c.functions {
		c.names, c.domains = append(c.names, f.Name), append(c.domains, f.Domain.String())
	}
	return c
}

// takePlainCalls takes the calls with which some records begin, and returns the other records. It leaves
// what is malformed.
func (p *process) takePlainCalls(s *source, records []byte) []byte {
	const size = int(unsafe.Sizeof(wire.Call{}))
	if p.pass.Settings.Traced&(wire.TraceArguments|wire.TraceLines) != 0 {
		return records
	}
	c := p.plainCalls
	for ; len(records) >= size; records = records[size:] {
		r, i := (*wire.Call)(unsafe.Pointer(&records[0])), c.count
		if r.Head.Kind != wire.KindCall || int(r.Head.Size) != size || int(r.Function) >= len(c.names) {
			break
		}
		p.seen.HIP = p.seen.HIP || c.functions[r.Function].Domain == rocm.HIPRuntime
		c.process[i], c.tid[i], c.function[i] = p.id, p.thread(r.TID), int32(r.Function)
		c.start[i], c.end[i], c.duration[i] = r.Start, r.End, r.End-r.Start
		c.correlation[i], c.parent[i] = int64(r.Correlation), int64(r.Parent)
		if s.lastCall = r.Correlation; r.Parent == 0 {
			c.outermost = append(c.outermost, int32(i))
		}
		if c.count++; c.count == plainCallRows {
			c.flush()
		}
	}
	return records
}

func (c *plainCalls) flush() {
	if c.count > 0 {
		c.rows.AddColumns(c.count, arrowout.VectorOf(c.process[:], nil), arrowout.VectorOf(c.tid[:], nil),
			arrowout.NamesOf(c.function[:], c.domains), arrowout.NamesOf(c.function[:], c.names),
			arrowout.VectorOf(c.start[:], nil), arrowout.VectorOf(c.end[:], nil), arrowout.VectorOf(c.duration[:], nil),
			arrowout.VectorOf(c.correlation[:], nil), arrowout.VectorOf(c.parent[:], c.outermost), arrowout.Nulls, arrowout.Nulls)
		c.count, c.outermost = 0, c.outermost[:0]
	}
}
