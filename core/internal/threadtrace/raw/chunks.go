package raw

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/codeobject"
)

// unknownProcess is the Process of a capture that has no row, if several processes could have made it.
const unknownProcess = -1

// InTrace returns the captures whose chunks a trace holds, in order of their numbers. Their sources read the
// trace's files. Their Agent is left to the caller, and their Process is -1 if it is not known.
func InTrace(ctx context.Context, trace *arrowout.Trace) ([]Capture, error) {
	streams, streamsErr := storedStreams(ctx, trace)
	files, filesErr := storedObjects(ctx, trace)
	captures, capturesErr := arrowout.Read[arrowout.Capture](ctx, trace).Collect()
	objects, objectsErr := arrowout.Read[arrowout.CodeObject](ctx, trace).Collect()
	if err := cmp.Or(streamsErr, filesErr, capturesErr, objectsErr); err != nil {
		return nil, err
	}
	// A capture's row is written at its end, so a killed wavetap leaves chunks without one.
	rows, likely := map[int32]arrowout.Capture{}, int64(unknownProcess)
	if len(files) == 1 {
		likely = slices.Collect(maps.Keys(files))[0]
	}
	for id := range streams {
		rows[id] = arrowout.Capture{Capture: id, Process: likely}
	}
	for _, row := range captures {
		if row.Mode.Valid || streams[row.Capture] != nil {
			rows[row.Capture] = row
		}
	}
	var found []Capture
	loaded, cache := newLoadFinder(objects), new(codeobject.Cache)
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		row := rows[id]
		found = append(found, Capture{
			ID: id, Process: row.Process, Streams: streams[id], CodeObjects: files[row.Process],
			Loads: loaded.during(row), Cache: cache, Row: row,
		})
	}
	return found, nil
}

// storedStreams joins chunks into segments, and returns the segments by capture.
func storedStreams(ctx context.Context, trace *arrowout.Trace) (map[int32][]Stream, error) {
	type segment struct {
		capture int32
		se      int16
		chunks  []arrowout.Place
		next    int64 // The sequence number of the chunk that would continue the segment.
	}
	var segments []*segment
	unended := map[[2]int64]*segment{}
	err := trace.Locate(ctx, arrowout.TableOf[arrowout.Chunk](), func(batch arrow.Record, row int, data arrowout.Place) {
		value := func(column string) int64 { return arrowout.ValuesOf(batch, column).Int(row) }
		engine := [2]int64{value("capture"), value("se")}
		s := unended[engine]
		if s == nil || s.next != value("sequence") {
			s = &segment{capture: int32(engine[0]), se: int16(engine[1])}
			unended[engine], segments = s, append(segments, s)
		}
		s.chunks, s.next = append(s.chunks, data), value("sequence")+1
		if value("flags")&arrowout.ChunkEnd != 0 {
			delete(unended, engine)
		}
	})
	slices.SortStableFunc(segments, func(a, b *segment) int { return cmp.Compare(a.se, b.se) })
	streams := map[int32][]Stream{}
	for _, s := range segments {
		streams[s.capture] = append(streams[s.capture], Stream{s.se, joined(s.chunks...)})
	}
	return streams, err
}

// storedObjects returns the ELF files by process and id.
func storedObjects(ctx context.Context, trace *arrowout.Trace) (map[int64]map[int32]Source, error) {
	files, table := map[int64]map[int32]Source{}, arrowout.TableOf[arrowout.CodeObjectFile]()
	return files, trace.Locate(ctx, table, func(batch arrow.Record, row int, data arrowout.Place) {
		process := arrowout.ValuesOf(batch, "process").Int(row)
		if files[process] == nil {
			files[process] = map[int32]Source{}
		}
		files[process][int32(arrowout.ValuesOf(batch, "code_object_id").Int(row))] = joined(data)
	})
}

// joined returns the source that reads the places one after another.
func joined(places ...arrowout.Place) Source {
	return func() (io.ReadCloser, error) { return &placeReader{rest: places}, nil }
}

type placeReader struct {
	rest []arrowout.Place
	done int64 // How many bytes of rest[0] have been read.
	file *os.File
}

func (r *placeReader) Read(p []byte) (n int, err error) {
	for len(r.rest) > 0 && r.done == r.rest[0].Size {
		r.rest, r.done = r.rest[1:], 0
	}
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	at := r.rest[0]
	if r.file == nil || r.file.Name() != at.Path {
		r.Close()
		if r.file, err = os.Open(at.Path); err != nil {
			return 0, err
		}
	}
	n, err = r.file.ReadAt(p[:min(int64(len(p)), at.Size-r.done)], at.Offset+r.done)
	r.done += int64(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // The file has shrunk.
	}
	return n, err
}

func (r *placeReader) Close() error {
	r.file.Close() // The file may be nil. It was only read, so an error loses nothing.
	return nil
}

// loadFinder finds the code objects that a capture's waves could run.
type loadFinder struct {
	objects map[int64][]arrowout.CodeObject // By process, in order of address.
	// By process and agent. Most captures can share the previous capture's slice.
	last    map[[2]int64][]Load
	scratch []Load
}

func newLoadFinder(objects []arrowout.CodeObject) *loadFinder {
	f := &loadFinder{objects: map[int64][]arrowout.CodeObject{}, last: map[[2]int64][]Load{}}
	slices.SortFunc(objects, func(a, b arrowout.CodeObject) int { return cmp.Compare(a.LoadDelta, b.LoadDelta) })
	for _, o := range objects {
		f.objects[o.Process] = append(f.objects[o.Process], o)
	}
	return f
}

// during returns the objects that were loaded on a capture's GPU while it ran. It leaves out objects that
// were loaded at the same address one after another, because only markers can tell those apart.
func (f *loadFinder) during(c arrowout.Capture) []Load {
	loads, reach := f.scratch[:0], uint64(0)
	for _, o := range f.objects[c.Process] {
		elsewhere := o.Agent.Valid && c.Agent.Valid && o.Agent != c.Agent
		if elsewhere || c.End.Valid && o.Start > c.End.Value || c.Start.Valid && o.End.Valid && o.End.Value < c.Start.Value {
			continue
		}
		base, end := uint64(o.LoadDelta), o.LoadBase+uint64(o.LoadSize)
		if n := len(loads); base >= reach {
			loads = append(loads, Load{o.ID, base, end - base})
		} else if n > 0 && base < loads[n-1].Base+loads[n-1].Size {
			loads = loads[:n-1]
		}
		reach = max(reach, end)
	}
	key := [2]int64{c.Process, int64(c.Agent.Value)}
	f.scratch = loads
	if !slices.Equal(loads, f.last[key]) {
		f.last[key] = slices.Clone(loads)
	}
	return f.last[key]
}
