package pftrace

import (
	"fmt"

	"wavetap/core/export/internal/run"
)

// frames adds probed calls to their threads' tracks, and samples to a second track for each thread. The
// categories are rocprof-sys's.
func (s *converter) frames() {
	add := func(on *track, f *run.Frame) {
		s.sorter.add(on, f.Start, f.End, int64(f.Depth), s.event)
	}
	for f := range s.p.TimedFrames() {
		s.name("host", f.Name)
		if f.Unfinished {
			s.number("unfinished", 1)
		}
		add(s.tracks.thread(f.TID), f)
	}
	for f := range s.p.SampledFrames() {
		s.name("timer_sampling", f.Name)
		s.number("samples", f.Samples)
		add(s.tracks.find(trackKey{what: "samples", id: f.TID}, nested, func() string {
			return fmt.Sprintf("THREAD %d (%d) SAMPLES", s.tracks.threadIndex(f.TID), f.TID)
		}, nil), f)
	}
}

// operators adds PyTorch's operators to a track of their own for each thread, since ranges need not nest with them.
func (s *converter) operators() {
	for op := range s.p.Operators() {
		s.name("cpu_op", op.Name)
		if op.Shapes.Valid {
			s.annotate(s.key("shapes").text(annotationText, op.Shapes.Value))
			s.annotate(s.key("types").text(annotationText, op.Types.Value))
		}
		tid := int64(op.TID)
		on := s.tracks.find(trackKey{what: "operators", id: tid}, nested, func() string {
			return fmt.Sprintf("THREAD %d (%d) OPERATORS", s.tracks.threadIndex(tid), tid)
		}, nil)
		s.sorter.add(on, op.Start, op.End.Value, op.ID, s.event)
	}
}

// usage adds the tracks of the process's memory and CPU use, and of the GPUs' sensors.
func (s *converter) usage() {
	for l := range s.p.Levels() {
		unit := plainCounter
		if l.Unit == run.Bytes {
			unit = byteCounter
		}
		on := s.tracks.find(trackKey{what: l.Gauge}, lastValue, func() string { return l.Gauge }, unit)
		s.sorter.addAmount(on, l.Time, l.Time, float64(l.Value))
	}
}
