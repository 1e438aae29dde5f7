// Package pftrace writes a process as a Perfetto trace, with rocprofv3's tracks, categories and annotations.
//
// Perfetto pairs the beginnings and ends of slices by their order, so events must be written in order of time,
// which a trace's rows are not. Each record becomes a span, the spans are sorted (on disk if there are many),
// and a sweep over them writes the events.
package pftrace

import (
	"bufio"
	"errors"
	"math"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// Write writes PREFIX_results.pftrace.
func Write(p *run.Process, out *staged.Files) error { return WriteAs(p, out, "_results.pftrace") }

// WriteAs is like Write, with another suffix for the file's name.
func WriteAs(p *run.Process, out *staged.Files, suffix string) error {
	var sortErr error
	err := out.Fill(suffix, func(file *bufio.Writer) { sortErr = write(p, file, filepath.Dir(out.Prefix+suffix)) })
	return errors.Join(sortErr, err)
}

func write(p *run.Process, file *bufio.Writer, spillDirectory string) error {
	w := &packets{out: file}
	w.write(message{}.number(packetFirst, 1), stateCleared)
	s := &converter{
		p: p, tracks: newTracks(w, p), sorter: newSorter(p.Context(), spillDirectory),
		categories: w.interner(internedCategories), names: w.interner(internedNames), keys: w.interner(internedAnnotations),
	}
	s.calls()
	s.kernels()
	s.copies()
	s.memory()
	s.operators()
	s.frames()
	s.usage()
	sweep := newSweep(s.tracks)
	defer sweep.endUntil(math.MaxInt64)
	return s.sorter.drain(sweep.begin)
}

// A converter turns records into spans.
type converter struct {
	p                       *run.Process
	tracks                  *tracks
	sorter                  *sorter
	categories, names, keys *interner

	event, annotation message // The slice that is being put together, and a buffer.
}

// name starts a slice.
func (s *converter) name(category, name string) {
	s.event = s.event[:0].number(eventCategory, s.categories.id(category))
	s.event = s.names.name(s.event, eventNameID, eventName, name)
}

// begin starts a slice with the annotations that all of rocprofv3's have. Arrows join slices with the same correlation id.
func (s *converter) begin(e *run.Event) {
	s.name(e.Operation.Domain.Key(), e.Name)
	s.event = s.event.fixed(eventFlow, uint64(e.Correlation))
	s.number("begin_ns", e.Start)
	s.number("end_ns", e.End)
	s.number("delta_ns", e.End-e.Start)
	ifKnown(s, "tid", e.Thread())
	s.number("kind", int64(e.Operation.KindID))
	s.number("corr_id", e.Correlation)
}

func (s *converter) key(name string) message {
	return s.keys.name(s.annotation[:0], annotationNameID, annotationName, name)
}

func (s *converter) annotate(annotation message) {
	s.annotation, s.event = annotation, s.event.nested(eventAnnotation, annotation)
}

func (s *converter) number(name string, value int64) {
	s.annotate(s.key(name).number(annotationUnsigned, value))
}

func (s *converter) operation(e *run.Event) {
	s.annotate(s.key("operation").number(annotationSigned, int64(e.Operation.ID)))
}

func (s *converter) agent(name string, a *run.Agent) {
	if a.Known() {
		s.annotate(s.key(name).text(annotationText, strings.Replace(a.Label, " ", "-", 1)))
	}
}

func ifKnown[T int16 | int32 | int64](s *converter, name string, value arrowout.Maybe[T]) {
	if value.Valid {
		s.number(name, int64(value.Value))
	}
}

func (s *converter) slice(on *track, e *run.Event, rank int64) {
	s.sorter.add(on, e.Start, e.End, rank, s.event)
}

// calls adds calls and markers. If a range and a call have exactly the same times, the range is the outer slice.
func (s *converter) calls() {
	const afterMarkers = 1 << 32
	for c := range s.p.AllCalls() {
		s.begin(&c.Event)
		s.operation(&c.Event)
		s.number("ancestor_id", c.Parent)
		s.slice(s.tracks.thread(c.TID), &c.Event, afterMarkers+c.Correlation)
	}
	for m := range s.p.Markers() {
		s.begin(&m.Event)
		s.operation(&m.Event)
		s.number("ancestor_id", m.Parent)
		s.slice(s.tracks.thread(m.TID), &m.Event, int64(m.Depth))
	}
}

func (s *converter) kernels() {
	for d := range s.p.AllDispatches() {
		for _, v := range d.Values {
			s.sorter.addAmount(s.tracks.pmc(d.Agent, v.Counter.Counter), d.Start, d.End, v.Sum)
		}
		if s.p.Count[run.Dispatches] == 0 {
			continue // Only its counters were asked for.
		}
		k := d.Row
		s.begin(&d.Event)
		s.agent("agent", d.Agent)
		s.annotate(s.key("agent_type").text(annotationText, d.Agent.Type))
		ifKnown(s, "queue", run.Known(k.Lacks.Queue, max(k.Queue-1, 0)))
		s.number("kernel_id", int64(d.Symbol.KernelID))
		ifKnown(s, "Scratch_Size", d.Scratch())
		ifKnown(s, "LDS_Block_Size", d.LDS())
		ifKnown(s, "VGPR_Count", d.Symbol.VGPRs)
		ifKnown(s, "Accum_VGPR_Count", d.Symbol.AGPRs)
		ifKnown(s, "SGPR_Count", d.Symbol.SGPRs)
		ifKnown(s, "workgroup_size", k.WorkgroupSize())
		ifKnown(s, "grid_size", k.GridSize())
		ifKnown(s, "stream_ID", k.Stream)
		for _, v := range d.Values {
			s.annotate(s.key(v.Counter.Counter).double(annotationDouble, v.Sum))
		}
		s.slice(s.tracks.kernel(&d.Dispatch), &d.Event, k.Dispatch)
	}
}

func (s *converter) copies() {
	for c := range s.p.Copies() {
		s.begin(&c.Event)
		s.operation(&c.Event)
		s.agent("src_agent", c.Source)
		s.agent("dst_agent", c.Destination)
		ifKnown(s, "copy_bytes", c.Size())
		ifKnown(s, "stream_ID", c.Row.Stream)
		s.slice(s.tracks.copy(c), &c.Event, c.Correlation)
		if c.Destination != nil && c.Size().Valid {
			s.sorter.addAmount(s.tracks.bytes("COPY BYTES to", c.Destination, sumOfOpen), c.Start, c.End, float64(c.Row.Bytes))
		}
	}
}

// memory adds the steps of the tracks of allocated and scratch memory.
func (s *converter) memory() {
	step := func(what string, agent *run.Agent, time, bytes int64) {
		s.sorter.addAmount(s.tracks.bytes(what, agent, runningSum), time, time, float64(bytes))
	}
	// A free counts only if its allocation was recorded. A pause may have hidden that.
	type allocation struct {
		owner *run.Agent
		bytes int64
	}
	live := map[uint64]allocation{}
	for a := range s.p.Allocations() {
		if a.Row.Lacks.Address { // Then nothing tells when it was freed.
			continue
		}
		if old, freed := live[a.Row.Address]; freed {
			step("ALLOCATE BYTES on", old.owner, a.Start, -old.bytes)
			delete(live, a.Row.Address)
		}
		if a.Agent != nil && a.Bytes.Valid {
			step("ALLOCATE BYTES on", a.Agent, a.Start, a.Bytes.Value)
			live[a.Row.Address] = allocation{a.Agent, a.Bytes.Value}
		}
	}
	// A queue has a main and an alternate block of scratch. An allocation replaces what the block held.
	type block struct{ queue, alternate int32 }
	held := map[block]int64{}
	for e := range s.p.Scratch() {
		if b := (block{e.Row.Queue, e.Row.Flags & 2}); e.Bytes.Valid {
			step("SCRATCH MEMORY on", e.Agent, e.Start, e.Bytes.Value-held[b])
			held[b] = e.Bytes.Value
		}
	}
}
