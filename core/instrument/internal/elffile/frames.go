package elffile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// Frame is an FDE of .eh_frame: how to unwind from some code.
type Frame struct {
	Start, End uint64

	common   *common
	program  reader
	handlers uint64 // The address of its LSDA, or 0.
}

// common is a CIE.
type common struct {
	codeUnit                     uint64
	dataUnit                     int64
	augmented, signal            bool
	addressFormat, handlerFormat byte
	program                      reader
}

// Frames returns the file's frames in order.
func (f *File) Frames() ([]Frame, error) {
	section := f.Section(".eh_frame")
	if section == nil {
		return nil, nil
	}
	var frames []Frame
	commons := map[uint64]*common{}
	for table := (reader{data: f.Contents(section), address: section.Addr}); len(table.data) >= 4; {
		start := table.address
		entry := table.take(table.fixed(4))
		if len(entry.data) == 0 && !entry.bad { // A terminator.
			continue
		}
		if back := entry.fixed(4); back == 0 {
			commons[start] = readCommon(&entry)
		} else if c := commons[start+4-back]; c == nil {
			entry.bad = true
		} else if frame := c.readFrame(&entry); frame.Start < frame.End {
			frames = append(frames, frame)
		}
		if entry.bad {
			return nil, f.Damaged(fmt.Errorf("the unwind entry at %#x cannot be read", start))
		}
	}
	slices.SortFunc(frames, func(a, b Frame) int { return cmp.Compare(a.Start, b.Start) })
	return frames, nil
}

func readCommon(r *reader) *common {
	c := &common{handlerFormat: omitted}
	version := r.byte()
	letters, _, _ := bytes.Cut(r.data, []byte{0})
	r.take(uint64(len(letters)) + 1)
	if version == 4 {
		r.take(2) // The sizes of an address and a segment.
	}
	c.codeUnit, c.dataUnit = r.unsigned(), r.signed()
	r.unsigned() // The return address's column, which is 16.
	if c.augmented = bytes.HasPrefix(letters, []byte("z")); c.augmented {
		data := r.take(r.unsigned())
		for _, letter := range letters {
			switch letter {
			case 'L':
				c.handlerFormat = data.byte()
			case 'P':
				data.pointer(data.byte())
			case 'R':
				c.addressFormat = data.byte()
			case 'S':
				c.signal = true
			}
		}
		r.bad = r.bad || data.bad
	}
	c.program = *r
	return c
}

func (c *common) readFrame(r *reader) Frame {
	frame := Frame{common: c, Start: r.pointer(c.addressFormat)}
	frame.End = frame.Start + r.pointer(c.addressFormat&formatBits)
	if c.augmented {
		if data := r.take(r.unsigned()); c.handlerFormat != omitted {
			frame.handlers = data.pointer(c.handlerFormat)
		}
	}
	frame.program = *r
	return frame
}

// LandingPads returns where exceptions enter a frame's code.
func (f *File) LandingPads(frame Frame) (pads []uint64) {
	if frame.handlers == 0 {
		return nil
	}
	r, base := reader{data: f.From(frame.handlers), address: frame.handlers}, frame.Start
	if format := r.byte(); format != omitted {
		base = r.pointer(format)
	}
	if r.byte() != omitted {
		r.unsigned() // The way to the table of types.
	}
	format := r.byte()
	for sites := r.take(r.unsigned()); sites.more(); sites.unsigned() {
		sites.pointer(format) // The start of the calls,
		sites.pointer(format) // and their length.
		if pad := sites.pointer(format); pad != 0 {
			pads = append(pads, base+pad)
		}
	}
	return pads
}
