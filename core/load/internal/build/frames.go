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

// A callTree adds up the calls of functions by their path. Its first node is none, and stands for any path past the limit.
type callTree struct {
	nodes []callNode
	index map[callPath]int32
}

type callPath struct {
	tid, parent int32
	name        Word
}

type callNode struct {
	callPath
	firstChild, nextSibling, lastChild int32
	count, total, inner, least, most   int64
	mean, squares                      float64 // For Welford's variance.
}

const (
	mostPaths    = 500_000
	tooManyPaths = "the file has more than 500,000 call paths, so the time of the others counts as their callers'; profile fewer steps"
)

// add counts a call, and returns its node, or 0 if there is no room for that.
func (c *callTree) add(path callPath, duration int64) int32 {
	at := c.index[path]
	if at == 0 {
		if len(c.nodes) > mostPaths {
			return 0
		} else if c.nodes == nil {
			c.nodes, c.index = make([]callNode, 1), map[callPath]int32{}
		}
		at = int32(len(c.nodes))
		c.nodes, c.index[path] = append(c.nodes, callNode{callPath: path, least: duration}), at
		parent := &c.nodes[path.parent]
		if parent.firstChild == 0 {
			parent.firstChild = at
		} else {
			c.nodes[parent.lastChild].nextSibling = at
		}
		parent.lastChild = at
	}
	n := &c.nodes[at]
	n.count, n.total, n.least, n.most = n.count+1, n.total+duration, min(n.least, duration), max(n.most, duration)
	distance := float64(duration) - n.mean
	n.mean += distance / float64(n.count)
	n.squares += distance * (float64(duration) - n.mean)
	c.nodes[path.parent].inner += duration
	return at
}

// writeCallTree writes each node before its children. It must follow the last use of a thread.
func (p *Process) writeCallTree() {
	nodes := p.frames.tree.nodes
	if nodes == nil {
		return
	}
	rows := arrowout.RowsOf[arrowout.CallNode](p.b.out).InSmallBatches()
	var path []int32 // The numbers of the rows above.
	for at, number := nodes[0].firstChild, int32(0); at > 0; number++ {
		n := &nodes[at]
		row := arrowout.CallNode{
			Process: p.key, Thread: p.threadIndex(n.tid), Node: number, Name: p.word(n.name).Value, Depth: int32(len(path)),
			Count: n.count, Total: n.total, Self: n.total - n.inner, Min: n.least, Max: n.most, Variance: n.squares / float64(max(n.count-1, 1)),
		}
		if len(path) > 0 {
			row.Parent = arrowout.Some(path[len(path)-1])
		}
		rows.Add(row)
		if n.firstChild > 0 {
			at, path = n.firstChild, append(path, number)
			continue
		}
		for ; n.nextSibling == 0 && n.parent > 0; n = &nodes[n.parent] {
			path = path[:len(path)-1]
		}
		at = n.nextSibling
	}
}
