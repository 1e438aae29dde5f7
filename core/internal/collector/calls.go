package collector

import (
	"unsafe"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

// writeOpenCalls writes the calls that a ring's thread has entered and not left.
func (p *process) writeOpenCalls(s *source) {
	for _, call := range s.OpenCalls() {
		// The thread may have written a call's record, and not yet removed the call from the ring's header.
		if row, known := p.callRow(&call, nil); known && call.Correlation != s.lastCall {
			p.calls.flush()
			tracee.AddUnfinished(p.Process, row)
		}
	}
}

// callRow returns the row of a call, unless its function is unknown. capture holds its arguments, if any.
func (p *process) callRow(r *wire.Call, capture []byte) (row arrowout.Call, known bool) {
	catalog := rocm.Load()
	if int(r.Function) >= len(catalog.Functions) {
		return row, false
	}
	f := &catalog.Functions[r.Function]
	p.Seen.HIP = p.Seen.HIP || f.Domain == rocm.HIPRuntime
	row = arrowout.Call{
		Process: p.ID, TID: p.Thread(r.TID), Domain: f.Domain.String(), Name: f.Name, Start: r.Start,
		Correlation: int64(r.Correlation), Parent: arrowout.NonZero(int64(r.Parent)),
	}
	row.End, row.Duration = tracee.Ending(r.Start, r.End)
	if r.Line != 0 {
		row.Line = p.gpu.Lines[r.Line]
	}
	if len(capture) > 0 {
		row.Arguments = make([]arrowout.Argument, 0, len(f.Parameters)+1)
		catalog.Describe(f, capture, func(name, value string) {
			row.Arguments = append(row.Arguments, arrowout.Argument{Name: name, Value: value})
		})
	}
	return row, true
}

// plainCallRows is the size of a batch that stays in the processor's cache.
const plainCallRows = 1 << 12

// callTable writes the table api. In a pass that records neither arguments nor Python lines, it gathers the calls
// straight into columns, which is twice as fast as making rows.
type callTable struct {
	rows           *arrowout.Rows[arrowout.Call]
	functions      []rocm.Function
	names, domains []string // Both are indexed by function.

	count     int
	outermost []int32 // The rows with no parent.

	process, start, end, duration, correlation, parent [plainCallRows + 8]int64 // Padded to use different cache sets.
	tid, function                                      [plainCallRows + 16]int32
}

func newCallTable(out *arrowout.Writer) *callTable {
	c := &callTable{rows: arrowout.RowsOf[arrowout.Call](out).InSmallBatches(), functions: rocm.Load().Functions}
	for _, f := range c.functions {
		c.names, c.domains = append(c.names, f.Name), append(c.domains, f.Domain.String())
	}
	return c
}

// takePlainCalls gathers the calls at the start of records into columns. It returns the remaining records, from the
// first one that is not a well-formed call.
func (p *process) takePlainCalls(s *source, records []byte) []byte {
	const size = int(unsafe.Sizeof(wire.Call{}))
	if p.Traces(wire.TraceArguments | wire.TraceLines) {
		return records
	}
	c, t, sawHIP := p.calls, p.Process, p.Seen.HIP // Local copies stay in registers.
	for ; len(records) >= size; records = records[size:] {
		r, i := (*wire.Call)(unsafe.Pointer(&records[0])), c.count
		if r.Head.Kind != wire.KindCall || int(r.Head.Size) != size || int(r.Function) >= len(c.names) {
			break
		}
		sawHIP = sawHIP || c.functions[r.Function].Domain == rocm.HIPRuntime
		c.process[i], c.tid[i], c.function[i] = t.ID, t.Thread(r.TID), int32(r.Function)
		c.start[i], c.end[i], c.duration[i] = r.Start, r.End, r.End-r.Start
		c.correlation[i], c.parent[i] = int64(r.Correlation), int64(r.Parent)
		s.lastCall = r.Correlation
		if r.Parent == 0 {
			c.outermost = append(c.outermost, int32(i))
		}
		c.count++
		if c.count == plainCallRows {
			c.flush()
		}
	}
	p.Seen.HIP = sawHIP
	return records
}

func (c *callTable) flush() {
	if c.count > 0 {
		c.rows.AddColumns(c.count, arrowout.VectorOf(c.process[:], nil), arrowout.VectorOf(c.tid[:], nil),
			arrowout.NamesOf(c.function[:], c.domains), arrowout.NamesOf(c.function[:], c.names),
			arrowout.VectorOf(c.start[:], nil), arrowout.VectorOf(c.end[:], nil), arrowout.VectorOf(c.duration[:], nil),
			arrowout.VectorOf(c.correlation[:], nil), arrowout.VectorOf(c.parent[:], c.outermost), arrowout.Nulls, arrowout.Nulls)
		c.count, c.outermost = 0, c.outermost[:0]
	}
}
