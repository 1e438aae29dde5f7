package gpu

import (
	"slices"
	"sort"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

// streams numbers the HIP streams of a process. HIP reuses the handle of a destroyed stream, and the new stream's
// creation may be read before the old stream's work. So a stream is found by its handle and a time.
type streams struct {
	*tracee.Process
	byHandle map[streamKey][]generation // Oldest first.
	last     int32
}

type streamKey struct {
	handle uint64
	tid    uint64 // The thread, if the handle is hipStreamPerThread.
}

type generation struct {
	id      int32
	created int64
}

func (s *streams) create(r *wire.Stream, _ string) { s.add(streamKey{handle: r.Handle}, r.Time) }

func (s *streams) add(key streamKey, created int64) (id int32) {
	if key.handle != 0 {
		s.last++
		id = s.last
	}
	list := s.byHandle[key]
	if len(list) >= 2*recentEntries {
		list = slices.Delete(list, 0, recentEntries)
	}
	s.byHandle[key] = append(list, generation{id, created})
	arrowout.Add(s.Out, arrowout.Stream{Process: s.ID, Stream: id, Handle: key.handle, Created: arrowout.NonZero(created)})
	return id
}

// of returns the stream that a record's work was submitted to.
func (s *streams) of(o *wire.Origin) arrowout.Maybe[int32] {
	if o.Flags&wire.FlagStream == 0 {
		return arrowout.Maybe[int32]{}
	}
	key := streamKey{handle: o.Stream}
	if o.Stream == wire.PerThreadStream {
		key.tid = uint64(o.TID)
	}
	list := s.byHandle[key]
	if len(list) == 0 {
		return arrowout.Some(s.add(key, 0))
	}
	later := sort.Search(len(list), func(i int) bool { return list[i].created > o.Time })
	return arrowout.Some(list[max(later-1, 0)].id)
}
