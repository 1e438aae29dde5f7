package journal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wavetap/arrowout/internal/tracedir"
)

// A flight recorder's part has its events in segments. Each is a directory inside the part, laid out as a part is.
const segmentPrefix = "segment-"

// SegmentName returns the name of the n-th segment. The names sort in order.
func SegmentName(n int) string { return fmt.Sprintf("%s%010d", segmentPrefix, n) }

// readSegments reads the segments that are there, again if the recorder began another meanwhile.
func (p *Part) readSegments(mayBeOpen func(table string) bool) error {
	const attempts = 5
	for range attempts {
		entries, err := os.ReadDir(p.Dir)
		if err != nil {
			return err
		}
		p.Segments = nil
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), segmentPrefix) {
				continue
			}
			s := NewPart(filepath.Join(p.Dir, e.Name()), p.Rank)
			s.Host, s.ClockOffset = p.Host, p.ClockOffset
			if err := cmp.Or(s.ReadJournal(), s.readOwnCheckpoint(mayBeOpen)); os.IsNotExist(err) {
				continue
			} else if err != nil {
				return err
			}
			p.Segments = append(p.Segments, s)
		}
		if n := len(p.Segments); p.Ended || n > 0 && p.Segments[n-1].open != nil {
			break
		}
	}
	return nil
}

// AllNotes returns the part's notes, and those of its first segment, which say from when it is kept.
func (p *Part) AllNotes() []string {
	if len(p.Segments) == 0 {
		return p.Notes
	}
	return slices.Concat(p.Segments[0].Notes, p.Notes)
}

// Pin opens the files of the part's segments, so that they can be read although the recorder removes them. It leaves
// out those that have gone already. It returns what closes the files.
func (p *Part) Pin() (release func()) {
	var files []*os.File
	for i, s := range slices.Backward(p.Segments) {
		s.pinned = map[string]*os.File{}
		for table := range s.extents {
			if f, err := tracedir.OpenInside(File(s.Dir, table)); err == nil {
				s.pinned[table], files = f, append(files, f)
			}
		}
		if _, err := os.Stat(s.Dir); err != nil {
			p.Segments = p.Segments[i+1:]
			break
		}
	}
	return func() {
		for _, f := range files {
			f.Close()
		}
	}
}
