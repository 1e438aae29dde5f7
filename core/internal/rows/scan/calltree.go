package scan

import (
	"cmp"
	"slices"
	"sort"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// The table call_tree holds only the totals of a whole run. In a window, they are added up again from host_calls
// and the threads' lives, with each time clipped to the window.

type treeNode struct {
	arrowout.CallNode
	parent   *treeNode
	children map[Name]*treeNode // Those on the same thread.
	ran      bool               // Some call of it is in the window.
	squares  float64            // The sum of the squared differences from the mean, as in Welford's method.
}

type hostCall struct {
	Interval
	name  Name
	depth int64
}

// callTreeFilter returns the function that replaces a batch of call_tree with its nodes that ran in the window.
func (r *Reader) callTreeFilter() func(*Batch) {
	nodes, roots := r.readCallTree()
	for root, calls := range r.readHostCalls(roots) {
		slices.SortFunc(calls, func(a, b hostCall) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.depth, b.depth)) })
		path := []*treeNode{root}
		for _, c := range calls {
			path = path[:min(max(c.depth, 0)+1, int64(len(path)))]
			if node := path[len(path)-1].children[c.name]; node != nil { // The call around it may have been lost.
				node.add(c.Clipped(r.Window(root.Process)).Length())
				path = append(path, node)
			}
		}
	}
	return func(b *Batch) {
		var rows []arrowout.CallNode
		process, number := b.Ints("process"), b.Ints("node")
		for _, row := range b.Rows {
			if node := nodes[ID{process[row], number[row]}]; node != nil && node.Count > 0 {
				rows = append(rows, node.CallNode)
			}
		}
		b.Load(arrowout.RecordOf(rows))
	}
}

// readCallTree returns the nodes with no totals, by their key, and the first node of each thread, by its index.
func (r *Reader) readCallTree() (nodes, roots map[ID]*treeNode) {
	nodes, roots = map[ID]*treeNode{}, map[ID]*treeNode{}
	for _, row := range collect[arrowout.CallNode](r) {
		node := &treeNode{children: map[Name]*treeNode{}, CallNode: arrowout.CallNode{
			Process: row.Process, Thread: row.Thread, Node: row.Node, Parent: row.Parent, Name: row.Name, Depth: row.Depth,
		}}
		if row.Parent.Valid {
			node.parent = nodes[ID{row.Process, int64(row.Parent.Value)}]
		}
		nodes[ID{row.Process, int64(row.Node)}] = node
		if node.parent == nil || node.parent.Thread != row.Thread {
			roots[ID{row.Process, int64(row.Thread)}] = node
			continue
		}
		node.parent.children[r.Intern(row.Name)] = node
		if row.Name != "pthread_create" && !r.Has("host_calls") {
			r.Note("The call tree is left out of the window, because the trace has only its totals, and no `host_calls`.")
			return nil, nil
		}
	}
	return nodes, roots
}

// readHostCalls gives each root the life of its thread, and returns the thread's calls that reach into the window.
func (r *Reader) readHostCalls(roots map[ID]*treeNode) map[*treeNode][]hostCall {
	type life struct {
		Interval
		root *treeNode
	}
	ends, lives := map[int64]maybe.Int{}, map[ID][]life{} // The lives of a tid are in order, since Linux reuses tids.
	for _, p := range collect[arrowout.Process](r) {
		ends[p.Process] = p.End
	}
	threads := collect[arrowout.Thread](r)
	slices.SortFunc(threads, func(a, b arrowout.Thread) int { return cmp.Compare(a.Index, b.Index) })
	for _, t := range threads {
		if root := roots[ID{t.Process, int64(t.Index)}]; root != nil && t.Start.Valid {
			l, tid := life{Between(t.Start.Value, cmp.Or(t.End, ends[t.Process], t.Start).Value), root}, ID{t.Process, int64(t.TID)}
			lives[tid] = append(lives[tid], l)
			if clipped, inside := r.Clip(t.Process, l.Interval); inside {
				root.add(clipped.Length())
			}
		}
	}
	calls := map[*treeNode][]hostCall{}
	r.Overlapping(func() {
		r.ScanAll("host_calls", func(b *Batch) {
			process, tid, depth, names := b.Ints("process"), b.Ints("tid"), b.Ints("depth"), b.Names("name")
			start, end := b.times()
			for _, row := range b.Rows {
				if all := lives[ID{process[row], tid[row]}]; all != nil {
					l := all[sort.Search(len(all)-1, func(i int) bool { return all[i+1].Start > start[row] })]
					ran := Between(start[row], cmp.Or(maybe.Of(end[row]), maybe.Of(max(l.End, start[row]))).Value)
					calls[l.root] = append(calls[l.root], hostCall{ran, names[row], depth[row]})
				}
			}
		})
	})
	return calls
}

// add counts a call. The nodes above it stay in the tree with no time, even if they ended before the window.
func (n *treeNode) add(duration int64) {
	if !n.ran {
		n.ran, n.Count, n.Min = true, 0, duration
	}
	before := float64(n.Total) / float64(max(n.Count, 1))
	n.Count, n.Total, n.Self = n.Count+1, n.Total+duration, n.Self+duration
	n.Min, n.Max = min(n.Min, duration), max(n.Max, duration)
	n.squares += (float64(duration) - before) * (float64(duration) - float64(n.Total)/float64(n.Count))
	n.Variance = n.squares / float64(max(n.Count-1, 1))
	if n.parent != nil && n.parent.Thread == n.Thread {
		n.parent.Self -= duration
	}
	for above := n.parent; above != nil && above.Count == 0; above = above.parent {
		above.Count = 1
	}
}

// collect returns every row of a small table.
func collect[Row any](r *Reader) []Row {
	rows, err := arrowout.Read[Row](r.ctx, r.Trace).Collect()
	r.Err = cmp.Or(r.Err, err)
	return rows
}
