package build

import "wavetap/arrowout"

// Frame is a call of a function on the host.
type Frame struct {
	Name  Word
	Line  Word // For a function in Python, its FILE:LINE.
	Users bool // That file is not part of Python or of an installed package.

	node int32 // Its place in the call tree.
}

type frames struct {
	nesting[Frame]
	count int64
	tree  callTree
}

// AddFrame adds a call of a function.
func (p *Process) AddFrame(e *Event, f Frame) {
	if e.Start < 0 || e.TID <= 0 {
		p.Lose("host_calls", noTime)
		return
	}
	p.frames.count++
	p.frames.add(e, p.frames.count, f)
}

// at returns the innermost frame of a thread at a time. It has the line of the innermost frame that is the
// user's, or failing that, of the innermost that has a line.
func (f *frames) at(tid, time int64) Frame {
	_, s := f.of(tid).around(time, time)
	return s.item
}

func (p *Process) writeFrames() {
	if p.frames.count == 0 {
		return
	}
	rows := arrowout.RowsOf[arrowout.HostCall](p.b.out)
	rows.Expect(int(p.frames.count))
	p.frames.nest(p.Base, func(t *spans[Frame], _ int64, s, parent *span[Frame]) {
		if s.item.Line == 0 || parent.item.Users && !s.item.Users {
			s.item.Line, s.item.Users = parent.item.Line, parent.item.Users
		}
		row := arrowout.HostCall{
			Process: p.key, Name: p.word(s.item.Name).Value, Depth: s.depth - 1,
			Start: s.start, End: arrowout.Some(s.end), Duration: arrowout.Some(s.end - s.start),
		}
		row.TID, _ = p.thread(t.tid)
		rows.Add(row)
		if s.parent == 0 || parent.item.node > 0 {
			s.item.node = p.frames.tree.add(callPath{row.TID, parent.item.node, s.item.Name}, s.end-s.start)
		}
		if s.item.node == 0 {
			p.Lose("call_tree", tooManyPaths)
		}
	})
}
