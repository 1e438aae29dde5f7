package collector

import (
	"wavetap/arrowout"
	"wavetap/core/internal/rocm"
	"wavetap/core/internal/wire"
)

// call writes a call's row, and reports whether its function exists.
func (p *process) call(r *wire.Call, capture []byte) bool {
	var row arrowout.Call
	exists := p.fillCall(&row, r, capture)
	if exists {
		p.addCall(row)
	}
	return exists
}

func (p *process) addCall(row arrowout.Call) {
	p.plainCalls.flush()
	p.rows.calls.Add(row)
}

// openCalls gives add the calls that a ring's thread is in.
func (p *process) openCalls(s *source, add func(arrowout.Call)) {
	for _, call := range s.OpenCalls() {
		// The thread may be between writing a call's record and striking it off.
		if row := new(arrowout.Call); call.Correlation != s.lastCall && p.fillCall(row, &call, nil) {
			add(*row)
		}
	}
}

func (p *process) fillCall(row *arrowout.Call, r *wire.Call, capture []byte) bool {
	catalog := rocm.Load()
	if int(r.Function) >= len(catalog.Functions) {
		return false
	}
	f := &catalog.Functions[r.Function]
	p.seen.HIP = p.seen.HIP || f.Domain == rocm.HIPRuntime
	*row = arrowout.Call{
		Process: p.id, TID: p.thread(r.TID), Domain: f.Domain.String(), Name: f.Name, Start: r.Start,
		Correlation: int64(r.Correlation), Parent: arrowout.NonZero(int64(r.Parent)),
	}
	row.End, row.Duration = ending(r.Start, r.End)
	if r.Line != 0 {
		row.Line = p.work.lines[r.Line]
	}
	if len(capture) > 0 {
		row.Arguments = describe(catalog, f, capture)
	}
	return true
}

func describe(catalog *rocm.Catalog, f *rocm.Function, capture []byte) []arrowout.Argument {
	arguments := make([]arrowout.Argument, 0, len(f.Parameters)+1)
	catalog.Describe(f, capture, func(name, value string) {
		arguments = append(arguments, arrowout.Argument{Name: name, Value: value})
	})
	return arguments
}

// ending returns the end and duration of something, both null if end is 0.
func ending(start, end int64) (_, duration arrowout.Maybe[int64]) {
	if end == 0 {
		return
	}
	return arrowout.Some(end), arrowout.Some(end - start)
}
