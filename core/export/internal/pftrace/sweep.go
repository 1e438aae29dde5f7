package pftrace

import (
	"container/heap"
	"math"
)

// maxDepth is how deep older trace processors nest slices. They drop the deeper ones.
const maxDepth = 255

// A sweep writes the events of spans, which it is given in order of start.
type sweep struct {
	*tracks
	rows []row // By uuid.
	open endings
}

// A row is what is open on a track.
type row struct {
	*track
	ends  []int64 // Of its slices, outermost first.
	spare []int64 // Idle tracks of the same name, for slices that do not fit on it.
	spans int     // On a counter track, with their sum.
	sum   float64
}

// An ending is the end of an open span.
type ending struct {
	time   int64
	row    *row
	lane   int64 // The uuid of the track that a slice went to.
	amount float64
}

func newSweep(t *tracks) *sweep {
	s := &sweep{tracks: t, rows: make([]row, t.to.tracks+1)}
	for _, known := range t.known {
		s.rows[known.uuid].track = known
	}
	for i := range s.rows {
		if r := &s.rows[i]; r.track != nil && (r.form == counted || r.form == stepped) {
			s.sample(r, t.p.Start)
		}
	}
	return s
}

func (s *sweep) begin(next span) {
	s.endUntil(next.start)
	r := &s.rows[next.track]
	end := ending{time: next.end, row: r, amount: next.amount}
	if r.form == gauged {
		r.sum = 0
	}
	if r.form >= counted {
		r.spans, r.sum = r.spans+1, r.sum+next.amount
		s.sample(r, next.start)
	} else {
		end.lane = s.lane(r, next.end)
		s.to.finish(next.start, append(s.to.start(typeBegin, end.lane), next.event...))
	}
	if r.form < stepped {
		s.open = append(s.open, end)
		heap.Fix(&s.open, len(s.open)-1) // Push would allocate.
	}
}

// lane returns the track for a slice: the row's own if it fits there, and else one of the same name,
// which Perfetto draws as part of the row. So no time has to be changed.
func (s *sweep) lane(r *row, end int64) int64 {
	depth := len(r.ends)
	if depth == 0 || r.form == nested && depth < maxDepth && end <= r.ends[depth-1] {
		r.ends = append(r.ends, end)
		return r.uuid
	}
	if len(r.spare) == 0 {
		return s.to.describe(s.child(r.name, nil))
	}
	lane := r.spare[len(r.spare)-1]
	r.spare = r.spare[:len(r.spare)-1]
	return lane
}

func (s *sweep) finish() { s.endUntil(math.MaxInt64) }

func (s *sweep) endUntil(time int64) {
	for len(s.open) > 0 && s.open[0].time <= time {
		e := s.open[0]
		heap.Pop(&s.open)
		switch r := e.row; {
		case r.form == counted:
			if r.spans, r.sum = r.spans-1, r.sum-e.amount; r.spans == 0 {
				r.sum = 0 // Whatever rounding has left.
			}
			s.sample(r, e.time)
			continue
		case e.lane == r.uuid:
			r.ends = r.ends[:len(r.ends)-1]
		default:
			r.spare = append(r.spare, e.lane)
		}
		s.to.finish(e.time, s.to.start(typeEnd, e.lane))
	}
}

func (s *sweep) sample(r *row, time int64) {
	event := s.to.start(typeCounter, r.uuid)
	if whole := int64(r.sum); float64(whole) == r.sum {
		s.to.finish(time, event.number(eventInteger, whole))
	} else {
		s.to.finish(time, event.double(eventDouble, r.sum))
	}
}

// endings is a heap, earliest first.
type endings []ending

func (h *endings) Len() int           { return len(*h) }
func (h *endings) Less(i, j int) bool { return (*h)[i].time < (*h)[j].time }
func (h *endings) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *endings) Push(e any)         { *h = append(*h, e.(ending)) }

func (h *endings) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
