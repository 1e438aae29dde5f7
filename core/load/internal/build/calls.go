package build

import (
	"cmp"
	"encoding/binary"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/rocm"
)

// Call is an API call or a marker. Its operation tells which.
type Call struct {
	Event
	Parent    int64
	Text      Text
	Result    arrowout.Maybe[uint64]
	Operation Operation

	// ListedAtStart says that the file has ranges in the order in which they opened, and not that in which they closed.
	ListedAtStart bool

	depth int32 // For a pushed range, the number of ranges around it.
}

// AddCall adds a call or a marker.
func (p *Process) AddCall(c *Call) {
	p.lastCall = max(p.lastCall, c.Correlation)
	p.calls.Add(*c)
}

// Attach sets the text of the call or marker with a correlation id, for files that keep it in a separate record.
func (p *Process) Attach(correlation int64, text Text) {
	if correlation > 0 {
		p.byCorrelation.Edit(correlation).text = text
	}
}

func (p *Process) textOf(c *Call) Text {
	if c.Text == (Text{}) && c.Correlation > 0 {
		return p.byCorrelation.Get(c.Correlation).text
	}
	return c.Text
}

// untracedCall is the name of the placeholder that wavetap's sdk-json export writes for a call which was not traced.
const untracedCall = "(untraced call)"

// indexCalls enters the calls in byCorrelation. A call whose id is missing or repeated gets a new one.
func (p *Process) indexCalls() {
	for i, c := range p.calls.All() {
		op := &p.operations.list[c.Operation]
		if op.domain == "" || op.name == untracedCall || c.Start < 0 {
			continue
		}
		if c.Correlation <= 0 || p.byCorrelation.Get(c.Correlation).traced {
			if c.Correlation > 0 {
				p.Lose("api", "the file repeats their correlation ids, so they were given new ones; check that it holds one run, once")
			}
			p.lastCall++
			c.Text, c.Correlation = p.textOf(&c), p.lastCall
			*p.calls.Edit(i) = c
		}
		o := p.byCorrelation.Edit(c.Correlation)
		o.traced, o.tid, o.start, o.end = true, c.TID, c.Start, c.End
		if !p.tracedCalls || c.Correlation < p.backlog.firstCall {
			p.backlog.firstCall = c.Correlation
		}
		p.tracedCalls = true
	}
}

func (p *Process) writeCalls() {
	results := map[result]string{}
	for i, c := range p.calls.All() {
		switch op := &p.operations.list[c.Operation]; {
		case p.b.stopped(i):
			return
		case op.name == untracedCall:
		case op.control && c.Start >= 0:
			p.writeROCTxCall(&c, op.name)
		case op.domain == "" && !op.marker:
			p.Unread(cmp.Or(op.kind, op.name))
		case c.Start < 0 && op.marker:
			p.Lose("markers", noTime)
		case c.Start < 0:
			p.Lose("api", noTime)
		case op.marker:
			p.ranges.addMarker(i, &c, op.word)
		default:
			row := arrowout.Call{
				Process: p.key, Domain: op.domain, Name: op.name, Start: c.Start, Correlation: c.Correlation,
				Arguments: p.arguments(p.textOf(&c)), Line: p.lineOfCall(&c.Event),
			}
			_, row.End, row.Duration = p.times("api", &c.Event)
			row.TID, row.Lacks.TID = p.thread(c.TID)
			if c.Parent > 0 && c.Parent != c.Correlation && p.byCorrelation.Get(c.Parent).traced {
				row.Parent = arrowout.Some(c.Parent)
			}
			if c.Result.Valid {
				row.Arguments = result{op.name, c.Result.Value}.appendTo(row.Arguments, results)
			}
			p.b.calls.Add(row)
		}
	}
}

// result is what a function returned.
type result struct {
	function string
	bits     uint64
}

// appendTo adds the result to a call's arguments, in the words that a recorded trace would have. It adds nothing
// if the function is unknown or returns nothing.
func (r result) appendTo(arguments []arrowout.Argument, cache map[result]string) []arrowout.Argument {
	const remembered = 1 << 12 // The cache needs a bound, because some functions return addresses.
	text, known := cache[r]
	if !known {
		if len(cache) == remembered {
			clear(cache)
		}
		if number, ok := rocm.Load().Number(r.function); ok {
			bare := rocm.Function{Result: rocm.Load().Functions[number].Result}
			rocm.Load().Describe(&bare, binary.LittleEndian.AppendUint64(nil, r.bits), func(_, value string) { text = value })
		}
		cache[r] = text
	}
	if text == "" {
		return arguments
	}
	return append(arguments, arrowout.Argument{Name: "return", Value: text})
}
