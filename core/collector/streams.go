package collector

import (
	"slices"
	"sort"

	"wavetap/arrowout"
	"wavetap/core/internal/wire"
)

// streams numbers the HIP streams of a process. HIP reuses the handle of a destroyed stream, and the
// next one's creation may be read before the last one's work, so a stream is found by handle and time.
type streams struct {
	byHandle map[streamKey][]generation // Oldest first.
	last     int32
}

type streamKey struct {
	handle uint64
	tid    uint64 // For hipStreamPerThread.
}

type generation struct {
	id      int32
	created int64
}

func newStreams() streams { return streams{byHandle: map[streamKey][]generation{}} }

func (p *process) createStream(r *wire.Stream, _ string) {
	p.addStream(streamKey{handle: r.Handle}, r.Time)
}

func (p *process) addStream(key streamKey, created int64) int32 {
	s, id := &p.streams, int32(0)
	if key.handle != 0 {
		s.last++
		id = s.last
	}
	list := s.byHandle[key]
	if len(list) >= 2*recentEntries {
		list = slices.Delete(list, 0, recentEntries)
	}
	s.byHandle[key] = append(list, generation{id, created})
	p.rows.streams.Add(arrowout.Stream{
		Process: p.id, Stream: id, Handle: key.handle, Created: arrowout.NonZero(created),
	})
	return id
}

// stream returns the stream that something was submitted to.
func (p *process) stream(o *wire.Origin) arrowout.Maybe[int32] {
	if o.Flags&wire.FlagStream == 0 {
		return arrowout.Maybe[int32]{}
	}
	key := streamKey{handle: o.Stream}
	if o.Stream == wire.PerThreadStream {
		key.tid = uint64(o.TID)
	}
	list := p.streams.byHandle[key]
	if len(list) == 0 {
		return arrowout.Some(p.addStream(key, 0))
	}
	later := sort.Search(len(list), func(i int) bool { return list[i].created > o.Time })
	return arrowout.Some(list[max(later-1, 0)].id)
}
