package build

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// Process collects what the files say about one process. A reader sets the exported fields that it knows.
type Process struct {
	PID, Start, End int64
	Host            string
	Command         []string
	LikelyPID       int64 // The number in a file's name. It is used as the PID if a thread has that id.
	FromWavetap     bool  // The file is one of wavetap's own exports.
	Emulated        bool
	StartsLate      bool // The recording began while the program ran, and has every call from then on.
	NoRangeIDs      bool // Work whose call was not traced does not have its range's id instead, as it has in rocprofv3's formats.
	Rank            int64
	Base            int64  // It is added to the times of calls, markers, work, operators and frames, since a file may give it last.
	SinceEpoch      bool   // The times count from 1970.
	GPU             *Agent // It describes any GPU that the records use and the files do not list.

	b       *Builder
	key     int64
	life    lifetime
	lengths map[*Limit]int

	operations operations
	agents     agents
	code       code
	counters   counters
	threads    threads
	streams    map[int64]bool
	queues     idMapper
	losses     map[loss]int64
	unread     map[string]bool

	texts         *paged.Array[byte]
	calls         *paged.Array[Call]
	byCorrelation *paged.Array[correlationEntry]
	dispatches    *paged.Array[Dispatch]
	byDispatch    *paged.Array[dispatchEntry]
	copies        *paged.Array[Copy]
	allocations   *paged.Array[Allocation]
	levels        *paged.Array[Level]
	ranges        ranges
	operators     operators
	frames        frames
	launches      *paged.Array[Launch]
	shared        sharedTexts
	pauses        pauses
	backlog       backlog
	captures      []*Capture
	tracedCalls   bool

	lastCall, lastDispatch int64 // The highest correlation id and dispatch id.
	unnumbered             int64 // How many dispatches have no id.
}

// Process begins a process.
func (b *Builder) Process() *Process {
	processes.Check(int(b.written) + len(b.pending) + 1)
	pendingProcesses.Check(len(b.pending) + 1)
	s := &b.store
	p := &Process{
		PID: Unknown, Start: Unknown, End: Unknown, LikelyPID: Unknown, b: b, life: lifetime{start: math.MaxInt64},
		streams: map[int64]bool{}, losses: map[loss]int64{}, unread: map[string]bool{}, lengths: map[*Limit]int{},
		texts: paged.NewArray[byte](s), calls: paged.NewArray[Call](s), byCorrelation: paged.NewArray[correlationEntry](s),
		dispatches: paged.NewArray[Dispatch](s), byDispatch: paged.NewArray[dispatchEntry](s), copies: paged.NewArray[Copy](s),
		allocations: paged.NewArray[Allocation](s), ranges: ranges{nesting: nesting[pushed]{store: s}}, Rank: Unknown,
		frames: frames{nesting: nesting[Frame]{store: s}}, launches: paged.NewArray[Launch](s), shared: sharedTexts{texts: paged.NewArray[Text](s)},
		operators: operators{
			nesting: nesting[operator]{store: s}, links: paged.NewArray[link](s), byExternal: paged.NewArray[operatorRef](s),
			collectives: paged.NewArray[collective](s),
		},
		levels:   paged.NewArray[Level](s),
		counters: counters{values: paged.NewArray[value](s)},
		pauses:   pauses{listed: paged.NewArray[Pause](s), switches: paged.NewArray[recordingSwitch](s)},
	}
	b.pending = append(b.pending, p)
	return p
}

type loss struct{ table, reason string }

// Lose counts a row that is missing from a table, or that lacks a value.
func (p *Process) Lose(table, reason string) { p.losses[loss{table, reason}]++ }

// Unread says that the file has records of a kind for which a trace has no table.
func (p *Process) Unread(kind string) {
	const most, longest = 20, 200
	if len(p.unread) < most {
		p.unread[strings.Clone(kind[:min(len(kind), longest)])] = true
	}
}

func (p *Process) write() {
	b := p.b
	if id := max(p.lastCall, p.lastDispatch); id >= 1<<62 { // Records without an id get the ids above this one.
		b.err = fmt.Errorf("it has the id %d, and the limit is 2^62; use the file as the profiler wrote it", id)
		return
	}
	p.key, b.written = b.written, b.written+1
	p.operations.resolve(p)
	p.writeAgents()
	p.writeCode()
	p.shift()
	p.indexCalls()
	p.writeFrames()
	p.writeOperators()
	p.writeCalls()
	p.writeMarkers()
	p.writeKernels()
	p.writeCopies()
	p.writeCollectives()
	p.writeAllocations()
	p.writeSensors()
	p.writePauses()
	p.writeCaptures()
	if p.PID == Unknown && p.threads.index[p.LikelyPID] > 0 {
		p.PID = p.LikelyPID
	}
	p.writeThreads()
	p.writeCallTree()
	for _, id := range slices.Sorted(maps.Keys(p.streams)) {
		row := arrowout.Stream{Process: p.key, Stream: int32(id)}
		row.Lacks.Handle = id != 0
		arrowout.Add(b.out, row)
	}
	arrowout.Add(b.out, arrowout.Process{
		Process: p.key, PID: maybe[int32](p.PID), Host: arrowout.NonZero(p.Host), PassIndex: b.pass.index,
		Command: p.Command, Start: maybe[int64](p.Start), End: arrowout.Unless(p.End < max(p.Start, 0), p.End),
		Rank: maybe[int32](p.Rank), ClockOffset: arrowout.Unless(!p.SinceEpoch, int64(0)), Backlog: p.backlog.count(),
	})
	if p.Emulated {
		b.out.MarkEmulated()
	}
	if p.life.start <= p.life.end && !p.FromWavetap {
		p.life.host, p.life.key = p.Host, p.key
		if p.StartsLate && p.PID != Unknown {
			p.life.windowOf = [2]int64{p.PID, p.Rank}
		}
		b.pass.lifetimes = append(b.pass.lifetimes, p.life)
	}
	byText := func(a, b loss) int { return strings.Compare(a.table+a.reason, b.table+b.reason) }
	for _, l := range slices.SortedFunc(maps.Keys(p.losses), byText) {
		arrowout.Add(b.out, arrowout.Loss{Process: p.key, Table: l.table, Count: arrowout.Some(p.losses[l]), Reason: l.reason})
	}
	if len(p.unread) > 0 {
		b.Note("wavetap has no table for these records, and left them out: %s", strings.Join(slices.Sorted(maps.Keys(p.unread)), ", "))
	}
}

// put adds to a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
