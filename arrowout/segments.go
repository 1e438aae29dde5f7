package arrowout

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"wavetap/arrowout/internal/journal"
)

// Keep says how much of a run a flight recorder keeps: the last stretch of some length, or of some size.
type Keep struct {
	Time  time.Duration
	Bytes int64
}

func (k Keep) String() string {
	if k.Bytes != 0 {
		return fmt.Sprintf("%d MiB", k.Bytes>>20)
	}
	return k.Time.String()
}

// segmentsKept is about how many segments make up what is kept.
const segmentsKept = 8

// rolling is the state of a writer that keeps only the last stretch. The Rolling tables go into one segment after
// another, and the oldest segments are removed.
type rolling struct {
	keep     Keep
	began    int64
	segments []*segment // Oldest first. The last is being written.
	dropped  []*segment // Those to be removed once a checkpoint says so.
	count    int
}

type segment struct {
	journal.Writer
	began int64
}

// KeepLast makes the writer a flight recorder. Call it before any row is added, and call Roll before each Checkpoint.
// Times are on the trace's clock.
func (w *Writer) KeepLast(keep Keep, now int64) {
	w.rolling = &rolling{keep: keep, began: now}
	w.part.Log("segmented")
	w.beginSegment(now)
}

// partFor returns where a table's rows go now.
func (w *Writer) partFor(t *Table) *journal.Writer {
	if w.rolling == nil || !t.Is(Rolling) {
		return &w.part
	}
	return &w.rolling.current().Writer
}

func (r *rolling) current() *segment { return r.segments[len(r.segments)-1] }

func (w *Writer) beginSegment(now int64) {
	r := w.rolling
	r.count++
	s := &segment{journal.Writer{Dir: filepath.Join(w.part.Dir, journal.SegmentName(r.count))}, now}
	s.Err = s.Create()
	if r.count > 1 {
		s.Log("note %q", fmt.Sprintf("the flight recorder keeps the last %v: this trace covers the time from %s UTC, which is %v into the run",
			r.keep, time.Unix(0, now+ReadClock().Offset).UTC().Format("2006-01-02 15:04:05.000"), time.Duration(now-r.began).Round(time.Millisecond)))
	}
	r.segments, w.part.Err = append(r.segments, s), cmp.Or(w.part.Err, s.Err)
	for _, rows := range w.tables {
		if rows.of().Is(Rolling) {
			rows.restart()
		}
	}
}

func (w *Writer) endSegment() {
	s := w.rolling.current()
	s.End()
	w.part.Err = cmp.Or(w.part.Err, s.Close())
}

// SegmentFull reports whether a flight recorder of some size needs a Roll now.
func (w *Writer) SegmentFull() bool {
	r := w.rolling
	return r != nil && r.keep.Bytes != 0 && !w.Failed() && r.current().Size() >= r.keep.Bytes/segmentsKept
}

// Roll begins a new segment if one is due, and chooses the segments that the next Checkpoint removes. It returns the
// time from which the trace is whole then, or 0 if that is the start of the run.
func (w *Writer) Roll(now int64) (since int64) {
	r := w.rolling
	if r == nil {
		return 0
	}
	if w.SegmentFull() || r.keep.Time != 0 && !w.Failed() && time.Duration(now-r.current().began) >= r.keep.Time/segmentsKept {
		w.Commit()
		w.endSegment()
		w.beginSegment(now)
	}
	for len(r.segments) > 2 && r.outgrown(now) {
		r.segments, r.dropped = r.segments[1:], append(r.dropped, r.segments[0])
	}
	if len(r.segments) == r.count {
		return 0
	}
	return r.segments[0].began
}

// outgrown reports whether the oldest segment is to go. Of a size, room is left for the current one to fill.
func (r *rolling) outgrown(now int64) bool {
	if r.keep.Time != 0 {
		return time.Duration(now-r.segments[1].began) >= r.keep.Time
	}
	bytes := r.keep.Bytes / segmentsKept
	for _, s := range r.segments[:len(r.segments)-1] {
		bytes += s.Size()
	}
	return bytes > r.keep.Bytes
}

// removeDropped renames each segment first, so that a reader finds all of it or nothing.
func (w *Writer) removeDropped() {
	gone := filepath.Join(w.part.Dir, "removed")
	for _, s := range w.rolling.dropped {
		w.part.Err = cmp.Or(w.part.Err, os.Rename(s.Dir, gone), os.RemoveAll(gone))
	}
	w.rolling.dropped = nil
}
