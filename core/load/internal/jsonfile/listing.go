package jsonfile

import (
	"io"
	"strings"

	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

// ReadListing reads the code.json of a folder for ROCprof Compute Viewer, as rocprofv3's att-tool/code.cpp writes it.
func ReadListing(c *build.Capture, file io.Reader) (err error) {
	defer jsonscan.Recover(&err)
	r := reader{Scanner: jsonscan.New(file, writer)}
	r.Member("code", r.ArrayOf(func() { c.AddLine(r.codeLine()) }))
	if !r.Ended() {
		r.Fail("more follows the end of the document")
	}
	return nil
}

// codeLine reads the cells ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall and Idle. A listing
// of PC samples goes on with PC_Issued and PC_Stalled.
func (r *reader) codeLine() (l build.CodeLine) {
	const needed, known = 10, 12
	texts := [known]*string{0: &l.Text, 3: &l.Source}
	numbers := [known]*int64{4: &l.CodeObject, &l.Address, &l.Hits, &l.Latency, &l.Stall, 10: &l.Issued, &l.Stalled}
	cells := 0
	for range r.Elements() {
		switch {
		case cells < known && texts[cells] != nil:
			*texts[cells] = r.String()
		case cells < known && numbers[cells] != nil:
			*numbers[cells] = r.Int()
		default:
			r.Skip()
		}
		cells++
	}
	if cells < needed || min(l.CodeObject, l.Hits, l.Latency, l.Stall) < 0 {
		r.Fail("a line of code ends that lacks some of rocprofv3's %d cells", needed)
	}
	l.Source, _, _ = strings.Cut(l.Source, " -> ") // After the arrow come the places where it was inlined.
	return l
}
