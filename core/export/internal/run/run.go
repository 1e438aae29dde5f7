// Package run presents one process of a trace as rocprofv3 would have seen it. The rules on which all formats
// must agree are written here, once:
//
//   - Rows without a start or an end, and counters without a value, are left out, because AMD's layouts cannot
//     say "unknown". Omitted counts them. A probed call that never returned ends with its thread, as it does in
//     the call tree.
//   - Calls and markers are numbered together, in the order of entry, and a range is the parent of what is
//     inside it. A dispatch, copy or allocation without a traced call gets the id of its innermost pushed
//     range. Outside any range it gets an id of its own, above those of all calls and markers.
//   - The times of all hosts are on one clock, which is that of arrowout's Aligned.
//   - Work outside HIP is on stream 0. Dispatches whose kernel is unknown share a symbol, "(unknown)".
//   - A table in Options.Without yields no records. Counted still yields dispatches without "kernels".
//
// To add a format, write a package beside this one with
//
//	func Write(p *run.Process, out *staged.Files) error
//
// and add it to formats, in core/export/formats.go. It makes its files with out.Fill or out.Create, takes
// definitions from the fields of Process, and ranges over the iterators: Calls, Markers, Dispatches, Counted,
// Copies, Allocations, Scratch, and those in host.go. Each loop reads the trace again, in bounded memory, and
// gets the same records in the trace's order, which is not the order of time. A record is valid until the next
// one, and its strings stay valid. If reading fails or is cancelled, the loop ends early and the format's
// caller discards the files, so a format returns only its own errors.
package run

import (
	"cmp"
	"context"
	"path"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/threadtrace/raw"
)

// EmulatedLabel is what a timeline shows beside the name of a process that ran on the virtual GPU.
const EmulatedLabel = "emulated: on the virtual GPU, whose times and counters are modelled"

// Options are the options of an export that change how a process is presented.
type Options struct {
	Mangled, Truncate, Rename bool
	AgentIndex                string // Absolute, TypeRelative, or else relative.
	GroupByQueue              bool   // For timelines: a track for each queue, not for each stream.
	Without                   []string
}

// Process is one process image. A format may add to Omitted, and must change no other field.
type Process struct {
	Row      arrowout.Process
	Options  Options
	Emulated bool

	// Start is before every time in the records, and End after.
	Start, End int64

	Threads       []arrowout.Thread
	Agents        []*Agent // These four lists are sorted by id. For agents, that is the node id.
	CodeObjects   []arrowout.CodeObject
	Symbols       []*Symbol
	HostFunctions []HostFunction
	Counters      []*Counter // There is an entry for each counter on each GPU.
	Renames       []string   // The names that Rename gave to dispatches. Dispatch.External is 1 + an index.
	Names         *Names

	// ThreadTraces are its captures, with their agents' handles.
	ThreadTraces       []raw.Capture
	OthersThreadTraced bool

	// Count is the number of records in each domain.
	Count [Domains]int64
	// Omitted counts, by table, the rows that lack a time or a value.
	Omitted map[string]int64

	ctx   context.Context
	trace *arrowout.Trace
	err   error

	statistics []Statistics
	lastThread int32 // The highest thread index.

	agents   map[int32]*Agent
	streams  map[uint64][]arrowout.Stream // By handle.
	threads  map[int64][]arrowout.Thread  // By tid.
	symbols  map[int32]*Symbol
	unknown  *Symbol
	counters map[counterKey]*Counter
	renames  map[string]int64
	ranges   ranges
	lastCall int64                                           // The highest correlation id that the trace has.
	ownIDs   struct{ dispatches, copies, allocations int64 } // Records without a call get ids above these.
}

// Open reads the definitions of a process, and counts its records. Its iterators end when ctx does.
func Open(ctx context.Context, trace *arrowout.Trace, row arrowout.Process, o Options) (*Process, error) {
	p := &Process{
		Row: row, Options: o, Emulated: trace.Emulated(), Names: newNames(), Omitted: map[string]int64{},
		ctx: ctx, trace: trace.Aligned(), renames: map[string]int64{},
	}
	p.Threads = all[arrowout.Thread](p)
	p.readAgents()
	p.readCode()
	p.readCounters()
	p.survey()
	return p, p.err
}

// Context returns what cancels the export, for work that a format does between its loops.
func (p *Process) Context() context.Context { return p.ctx }

// Err returns what ended an iterator early, if anything did.
func (p *Process) Err() error { return cmp.Or(p.err, p.ctx.Err()) }

// PID returns the process id. If the trace has none, as for a decoded thread trace, it returns the process's key.
func (p *Process) PID() int64 { return PID(p.Row) }

// PID is Process.PID for a row of the trace.
func PID(row arrowout.Process) int64 {
	if row.PID.Valid {
		return int64(row.PID.Value)
	}
	return row.Process
}

// Name returns the base name of the program.
func (p *Process) Name() string {
	if len(p.Row.Command) == 0 {
		return kernelname.Unknown
	}
	return path.Base(p.Row.Command[0])
}

func (p *Process) fail(err error) { p.err = cmp.Or(p.err, err) }

func (o Options) wants(table string) bool { return !slices.Contains(o.Without, table) }

func cursor[Row any](p *Process) *arrowout.Cursor[Row] {
	return arrowout.ReadProcess[Row](p.ctx, p.trace, p.Row.Process)
}

func all[Row any](p *Process) []Row {
	rows, err := cursor[Row](p).Collect()
	p.fail(err)
	return rows
}

// rows yields the process's rows of a table.
func rows[Row any](p *Process) func(yield func(*Row) bool) {
	return func(yield func(*Row) bool) {
		c := cursor[Row](p)
		defer func() { p.fail(c.Close()) }()
		for row := c.Next(); row != nil && yield(row); row = c.Next() {
			continue
		}
	}
}

// wanted is like rows, but yields nothing if the table is in Options.Without.
func wanted[Row any](p *Process) func(yield func(*Row) bool) {
	if !p.Options.wants(arrowout.TableOf[Row]().Name) {
		return func(func(*Row) bool) {}
	}
	return rows[Row](p)
}
