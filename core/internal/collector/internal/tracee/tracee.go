// Package tracee holds what all parts of the collector know about a profiled process: its row, its threads, its
// losses, and the handler of each kind of record.
package tracee

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/counters/pmc"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/threadtrace"
)

// Recording is the state that all processes of a trace share.
type Recording struct {
	Out     *arrowout.Writer
	Pass    Pass   // The current pass.
	Began   int64  // When the pass's command started.
	Seen    Seen   // How far the pass got.
	Scratch []byte // The buffer into which records are copied from any ring.
}

// Pass is one run of the command.
type Pass struct {
	Index       int32
	Settings    wire.Settings
	Counters    *pmc.Pass         // Nil if the pass collects no counters.
	ThreadTrace *threadtrace.Plan // Nil if the pass captures no thread traces.
	Host        Host
	Sensors     Sensors

	Watched   bool          // The trace may be read at any moment, so each checkpoint says when it was made.
	HangAfter time.Duration // OnHang is called when some process has made no progress for so long; 0 for never.
	OnHang    func()

	// NextPause returns the first interval outside the collection periods that ends after elapsed. If the interval has
	// already begun, its start is elapsed.
	NextPause func(elapsed time.Duration) (start, end time.Duration)
}

// Seen says how far a pass got. It serves to explain a trace that has no GPU work.
type Seen struct {
	Probe, HIP, HSA, GPU, Work, Counted, Captured, Host bool
}

// Host says how the host is profiled in a pass.
type Host struct {
	wire.HostSettings
	Usage    bool // Record each process's memory and CPU time.
	TreeOnly bool // Write call_tree, but not host_calls.
}

// Sensors says how the GPUs' sensors are read.
type Sensors struct {
	Hz   float64 // 0 for not at all.
	GPUs []uint  // Their indexes; nil for all.
}

// Process is one process image.
type Process struct {
	*Recording
	ID  int64 // The key in the table of processes.
	PID int   // The process id in the collector's PID namespace.
	Row arrowout.Process

	Replaced bool // The process has called exec, and a newer image has its PID.
	Final    bool // The image's last rows are being written, or have been.
	Outlived bool // The image is Final because the command has ended, and the process is still running.

	threads  threads
	losses   map[loss]int64 // A count of 0 stands for an unknown number.
	handlers [wire.KindCount]func(record []byte) bool
	tables   [wire.KindCount]string // See On.
}

// NewProcess returns an image that has that row.
func (r *Recording) NewProcess(row arrowout.Process) *Process {
	p := &Process{Recording: r, ID: row.Process, PID: int(row.PID.Value), Row: row, losses: map[loss]int64{}}
	p.threads.byTID, p.threads.byIndex = map[uint32]*arrowout.Thread{}, map[uint32]*arrowout.Thread{}
	p.threads.named, p.threads.lastTID = map[*arrowout.Thread]bool{}, -1
	// These three kinds come in millions, so their rings have readers of their own and no handler.
	p.tables[wire.KindCall], p.tables[wire.KindStep], p.tables[wire.KindSample] = "api", "host_calls", "samples"
	On(p, wire.KindThreadStart, "", func(r *wire.ThreadStart, _ string) { p.StartThread(r) })
	On(p, wire.KindThreadName, "", p.nameThread)
	return p
}

// Traces reports whether the pass has any of those bits in wire.Settings.Traced.
func (r *Recording) Traces(bits uint64) bool { return r.Pass.Settings.Traced&bits != 0 }

// On makes handle the handler of one kind of the process's records. It gets the record and the text that follows it.
// table is the one that lacks rows when such a record is lost, or "" if that loss is not reported.
func On[Record any](p *Process, kind wire.Kind, table string, handle func(*Record, string)) {
	p.tables[kind] = table
	p.handlers[kind] = func(bytes []byte) bool {
		record, text, ok := ring.Parse[Record](bytes)
		if ok {
			handle(record, string(text))
		}
		return ok
	}
}

// OnBytes is On for a handler that does not keep the text, and reports whether it was well-formed.
func OnBytes[Record any](p *Process, kind wire.Kind, table string, handle func(*Record, []byte) bool) {
	p.tables[kind] = table
	p.handlers[kind] = func(bytes []byte) bool {
		record, text, ok := ring.Parse[Record](bytes)
		return ok && handle(record, text)
	}
}

// Handle passes a record to its handler, and reports whether the record was well-formed.
func (p *Process) Handle(kind wire.Kind, record []byte) bool {
	return kind < wire.KindCount && p.handlers[kind] != nil && p.handlers[kind](record)
}

// AddUnfinished takes the row of something that is still going on. The row goes into the next checkpoint or, if the
// image is Final, into its table.
func AddUnfinished[Row any](p *Process, row Row) {
	if rows := arrowout.RowsOf[Row](p.Out); p.Final {
		rows.Add(row)
	} else {
		rows.AddOpen(row)
	}
}

// WriteUnfinished has parts write what is still going on in the process, and then does the same for the process's
// own rows. The rings' headers hold totals, so the losses that parts count are forgotten again afterwards.
func (p *Process) WriteUnfinished(parts func()) {
	before := maps.Clone(p.losses)
	parts()
	p.writeThreads()
	p.writeLosses()
	AddUnfinished(p, p.Row)
	p.losses = before
}

// Now returns the current time, or the image's end if it has ended.
func (p *Process) Now() int64 { return cmp.Or(p.Row.End.Value, wire.Now()) }

// Ending returns the values of the columns end and duration. Both are null if end is 0, as the rings write "unknown".
func Ending(start, end int64) (_, duration arrowout.Maybe[int64]) {
	if end == 0 {
		return
	}
	return arrowout.Some(end), arrowout.Some(end - start)
}

// Stat returns the fields of /proc/PID/stat from the state onwards, or none if the process is gone.
func Stat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
}
