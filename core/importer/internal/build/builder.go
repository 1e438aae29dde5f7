// Package build turns what the readers find in other profilers' files into the tables of a trace. What
// every format must agree on is decided here, once.
//
// A reader gives a Process its definitions and records in any order. The records wait in arrays that
// spill to disk, and are named, joined and written at Flush. Numbers that a file lacks are Unknown.
package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/arrowout"
)

// Unknown stands for a number that the file does not give.
const Unknown = -1

// Builder writes one trace.
type Builder struct {
	ctx     context.Context
	out     *arrowout.Writer
	store   store
	pending []*Process
	written int64 // Processes.
	err     error

	launches launches
	lives    []life // Of this pass's processes.
	rows     rows
}

type rows struct {
	processes   *arrowout.Rows[arrowout.Process]
	threads     *arrowout.Rows[arrowout.Thread]
	agents      *arrowout.Rows[arrowout.Agent]
	streams     *arrowout.Rows[arrowout.Stream]
	calls       *arrowout.Rows[arrowout.Call]
	markers     *arrowout.Rows[arrowout.Marker]
	kernels     *arrowout.Rows[arrowout.Kernel]
	copies      *arrowout.Rows[arrowout.Copy]
	allocations *arrowout.Rows[arrowout.Allocation]
	scratch     *arrowout.Rows[arrowout.Scratch]
	objects     *arrowout.Rows[arrowout.CodeObject]
	symbols     *arrowout.Rows[arrowout.Symbol]
	functions   *arrowout.Rows[arrowout.HostFunction]
	counters    *arrowout.Rows[arrowout.Counter]
	instances   *arrowout.Rows[arrowout.CounterInstance]
	definitions *arrowout.Rows[arrowout.CounterDefinition]
	losses      *arrowout.Rows[arrowout.Loss]
}

// New returns a builder that writes to out, and spills into the directory scratch. Close it.
func New(ctx context.Context, out *arrowout.Writer, scratch string, severalPasses bool) *Builder {
	return &Builder{ctx: ctx, out: out, store: store{dir: scratch}, launches: newLaunches(severalPasses), rows: rows{
		arrowout.RowsOf[arrowout.Process](out), arrowout.RowsOf[arrowout.Thread](out),
		arrowout.RowsOf[arrowout.Agent](out), arrowout.RowsOf[arrowout.Stream](out),
		arrowout.RowsOf[arrowout.Call](out).InSmallBatches(), arrowout.RowsOf[arrowout.Marker](out),
		arrowout.RowsOf[arrowout.Kernel](out).InSmallBatches(), arrowout.RowsOf[arrowout.Copy](out),
		arrowout.RowsOf[arrowout.Allocation](out), arrowout.RowsOf[arrowout.Scratch](out),
		arrowout.RowsOf[arrowout.CodeObject](out), arrowout.RowsOf[arrowout.Symbol](out),
		arrowout.RowsOf[arrowout.HostFunction](out), arrowout.RowsOf[arrowout.Counter](out).InSmallBatches(),
		arrowout.RowsOf[arrowout.CounterInstance](out).InSmallBatches(), arrowout.RowsOf[arrowout.CounterDefinition](out),
		arrowout.RowsOf[arrowout.Loss](out),
	}}
}

// Close frees the room that the builder spilled into.
func (b *Builder) Close() { b.store.file.Close() }

// Note leaves a sentence for whoever reads the trace.
func (b *Builder) Note(format string, args ...any) { b.out.Note(fmt.Sprintf(format, args...)) }

// Flush writes the processes that were begun since the last call. They must not be used again.
func (b *Builder) Flush() error {
	for _, p := range b.pending {
		p.write()
	}
	b.pending = nil
	b.store.reset()
	return cmp.Or(b.ctx.Err(), b.store.err, b.err)
}

// stopped is asked for each row, and looks now and then whether to go on.
func (b *Builder) stopped(row int64) bool { return row&0xfff == 0 && b.ctx.Err() != nil }

// EndPass says that the processes of one run of the command have been flushed.
func (b *Builder) EndPass() {
	for _, note := range b.launches.endPass() {
		b.out.Note(note)
	}
	if apart(b.lives) {
		b.Note("these %d processes were taken for one run, but do not all overlap in time; if they are separate runs, "+
			"open each by the path that its files begin with", len(b.lives))
	}
	b.lives = nil
}

// life is the span of a process's records.
type life struct {
	host       string
	start, end int64
}

// apart reports whether the processes of some host leave a gap in time.
func apart(lives []life) bool {
	slices.SortFunc(lives, func(a, b life) int { return cmp.Or(strings.Compare(a.host, b.host), cmp.Compare(a.start, b.start)) })
	for i := 1; i < len(lives); i++ {
		if lives[i].host == lives[i-1].host {
			if lives[i].start > lives[i-1].end {
				return true
			}
			lives[i].end = max(lives[i].end, lives[i-1].end)
		}
	}
	return false
}

// Process takes what the files say of one process. A reader sets the exported fields that it knows.
type Process struct {
	PID, Start, End int64
	Host            string
	Command         []string
	LikelyPID       int64 // From a file's name. It is believed if a thread has that id.
	Ours            bool  // wavetap wrote the file.
	Emulated        bool
	GPU             *Agent // What is known of any GPU that the files use and do not list.

	b    *Builder
	key  int64
	life life

	operations operations
	agents     agents
	code       code
	counters   counters
	threads    threads
	streams    map[int64]bool
	queues     narrower
	losses     map[loss]int64
	unread     map[string]bool

	texts       *array[byte]
	calls       *array[Call]
	origins     *array[origin] // By correlation id.
	dispatches  *array[Dispatch]
	slots       *array[slot] // By dispatch id.
	copies      *array[Copy]
	allocations *array[Allocation]
	ranges      ranges

	lastCall, lastDispatch int64 // The highest ids.
	unnumbered             int64 // How many dispatches have no id.
}

// Process begins a process.
func (b *Builder) Process() *Process {
	s := &b.store
	p := &Process{
		PID: Unknown, Start: Unknown, End: Unknown, LikelyPID: Unknown, b: b, life: life{start: math.MaxInt64},
		streams: map[int64]bool{}, losses: map[loss]int64{}, unread: map[string]bool{},
		texts: newArray[byte](s), calls: newArray[Call](s), origins: newArray[origin](s),
		dispatches: newArray[Dispatch](s), slots: newArray[slot](s), copies: newArray[Copy](s),
		allocations: newArray[Allocation](s), ranges: ranges{spans: newArray[span](s)},
		counters: counters{values: newArray[value](s)},
	}
	b.pending = append(b.pending, p)
	return p
}

type loss struct{ table, reason string }

// Lose counts a row that a table lacks, or that lacks a value.
func (p *Process) Lose(table, reason string) { p.losses[loss{table, reason}]++ }

// Unread says that the file has records of a kind for which a trace has no table.
func (p *Process) Unread(kind string) {
	const most = 20
	if len(p.unread) < most {
		p.unread[kind] = true
	}
}

func (p *Process) write() {
	b := p.b
	if id := max(p.lastCall, p.lastDispatch); id >= 1<<62 { // Records that have none get those above.
		b.err = fmt.Errorf("it has the id %d, and the limit is 2^62; use the file as the profiler wrote it", id)
		return
	}
	p.key, b.written = b.written, b.written+1
	p.operations.resolve(p)
	p.writeAgents()
	p.writeCode()
	p.writeCalls()
	p.writeMarkers()
	p.writeKernels()
	p.writeCopies()
	p.writeAllocations()
	if p.PID == Unknown && p.threads.index[p.LikelyPID] > 0 {
		p.PID = p.LikelyPID
	}
	p.writeThreads()
	for _, id := range slices.Sorted(maps.Keys(p.streams)) {
		row := arrowout.Stream{Process: p.key, Stream: int32(id)}
		row.Lacks.Handle = id != 0
		b.rows.streams.Add(row)
	}
	b.rows.processes.Add(arrowout.Process{
		Process: p.key, PID: maybe[int32](p.PID), Host: arrowout.NonZero(p.Host), PassIndex: b.launches.pass,
		Command: p.Command, Start: maybe[int64](p.Start), End: arrowout.Unless(p.End < max(p.Start, 0), p.End),
	})
	if p.Emulated {
		b.out.MarkEmulated()
	}
	if p.life.host = p.Host; p.life.start <= p.life.end && !p.Ours {
		b.lives = append(b.lives, p.life)
	}
	byText := func(a, b loss) int { return strings.Compare(a.table+a.reason, b.table+b.reason) }
	for _, l := range slices.SortedFunc(maps.Keys(p.losses), byText) {
		b.rows.losses.Add(arrowout.Loss{Process: p.key, Table: l.table, Count: arrowout.Some(p.losses[l]), Reason: l.reason})
	}
	if len(p.unread) > 0 {
		b.Note("wavetap has no table for these records, and left them out: %s", strings.Join(slices.Sorted(maps.Keys(p.unread)), ", "))
	}
}

type integer interface {
	int16 | int32 | int64 | uint32
}

// fit returns n as a column's type, or says that it is unknown or too large for that.
func fit[T integer](n int64) (value T, lacking bool) {
	if n < 0 || int64(T(n)) != n {
		return 0, true
	}
	return T(n), false
}

func maybe[T integer](n int64) arrowout.Maybe[T] {
	value, lacking := fit[T](n)
	return arrowout.Unless(lacking, value)
}

// address is fit for a number whose highest bit may be set.
func address(n int64) (value uint64, lacking bool) {
	if n == Unknown {
		return 0, true
	}
	return uint64(n), false
}

// A narrower fits ids into 32 bits. It keeps those that do fit; the others, which early releases made
// of addresses, get the numbers after them.
type narrower struct {
	highest int64
	wide    map[int64]int64
}

const widest = 1 << 30 // Leaves room above.

// see must have been called with every id before narrow is with any.
func (n *narrower) see(id int64) {
	if id < widest {
		n.highest = max(n.highest, id)
	}
}

func (n *narrower) narrow(id int64) int64 {
	if id < widest {
		return id
	}
	if n.wide[id] == 0 {
		put(&n.wide, id, n.fresh())
	}
	return n.wide[id]
}

func (n *narrower) fresh() int64 {
	n.highest++
	return n.highest
}

// put adds to a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
