package decode

import (
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/raw"
)

// byEngine returns the segments of each shader engine, in order.
func byEngine(streams []raw.Stream) (engines [][]raw.Stream) {
	segments := map[int16][]raw.Stream{}
	for _, s := range streams {
		segments[s.SE] = append(segments[s.SE], s)
	}
	for _, se := range slices.Sorted(maps.Keys(segments)) {
		engines = append(engines, segments[se])
	}
	return engines
}

// segmentGap keeps segments apart, although gfx9 dates a counter's sample up to 60 cycles back.
const segmentGap = 64

// A timeline puts the segments of a shader engine one after another. Each has a clock of its own, from 0,
// and the streams do not say how long the gaps between them were.
type timeline struct {
	current arrowout.Segment
	latest  int64 // The latest time in the current segment.
}

// segment returns the sink for streams[i]. Call it for each stream in order, starting with an engine's first,
// and only after the stream before has been decoded.
func (t *timeline) segment(capture int32, streams []raw.Stream, i int, sink Sink) Sink {
	se := streams[i].SE
	follows, followed := i > 0 && streams[i-1].SE == se, i+1 < len(streams) && streams[i+1].SE == se
	next := arrowout.Segment{Capture: capture, SE: se}
	if follows {
		next.Segment, next.Begin = t.current.Segment+1, t.latest+segmentGap
	}
	t.current, t.latest = next, next.Begin
	unsent := []arrowout.Segment{next}
	return func(rows *Rows) {
		rows.Segments, unsent = unsent, nil
		if follows || followed {
			t.shift(rows)
		}
		sink(rows)
	}
}

func (t *timeline) shift(r *Rows) {
	move := func(time *int64, duration int32) {
		*time += t.current.Begin
		t.latest = max(t.latest, *time+int64(duration))
	}
	for i := range r.Waves {
		move(&r.Waves[i].Begin, 0)
		if r.Waves[i].End.Valid {
			move(&r.Waves[i].End.Value, 0)
		}
	}
	for i := range r.Instructions.n {
		move(&r.Instructions.time[i], r.Instructions.duration[i])
	}
	for i := range r.Occupancy {
		move(&r.Occupancy[i].Time, 0)
	}
	for i := range r.ShaderData {
		move(&r.ShaderData[i].Time, 0)
	}
	for i := range r.Realtime {
		move(&r.Realtime[i].ShaderClock, 0)
	}
	for i := range r.PerfEvents {
		move(&r.PerfEvents[i].Time, 0)
	}
	for i := range r.OtherSIMD {
		move(&r.OtherSIMD[i].Time, int32(r.OtherSIMD[i].Cycles))
	}
}
