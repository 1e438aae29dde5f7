// Package operators adds up the GPU's work by the PyTorch operator that launched it.
package operators

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// A signature is an operator with its inputs.
type signature struct{ name, shapes, types, strides, values scan.Name }

// A call is a row of `operators`, with the kernels and copies that it launched.
type call struct {
	signature
	id, parent, tid int64
	own, all        stats.Totals // The latter includes the work of the operators that it called.
	agent           int64        // The GPU of some of that work.
	replays         int64        // How often a graph has run that work, if it was captured into one.
	node            scan.ID      // The graph and the node by which those are counted.
	inWindow        bool
	forwards        bool // It launched nothing itself, and left its work to an overload of the same name.
	crosses         bool // It copies to or from the host, so the GPU's roofs do not bound it.
}

// calls are those of one process, in the order of their ids. An operator comes before those that it calls.
type calls []call

func (all calls) find(id int64) *call {
	if id > 0 && id <= int64(len(all)) && all[id-1].id == id {
		return &all[id-1]
	} else if at, found := slices.BinarySearchFunc(all, id, func(c call, id int64) int { return cmp.Compare(c.id, id) }); found {
		return &all[at]
	}
	return nil
}

// readCalls returns the calls by process. A call is in the window if it starts there, with all its work; one that
// a graph has captured is there with the replays that start there. The work that belongs to no call goes to loose, with
// the name of its operator if it has one, as the kernels of a graph from before the recording may.
func readCalls(r *scan.Reader, loose func(operator scan.Name, duration int64)) map[int64]*calls {
	byProcess := map[int64]*calls{}
	windowOf := r.WindowOf()
	inWindow := func(process, start int64) bool { return windowOf == nil || windowOf(process).Contains(start) }
	r.Lookup("operators", func(b *scan.Batch) {
		process, id, parent, tid, start := b.Ints("process"), b.Ints("operator_id"), b.Ints("parent_id"), b.Ints("tid"), b.Ints("start")
		name, shapes, types, strides, values := b.Names("name"), b.Names("shapes"), b.Names("types"), b.Names("strides"), b.Names("values")
		for _, row := range b.Rows {
			all := scan.Entry(byProcess, process[row])
			*all = append(*all, call{
				signature: signature{name[row], shapes[row], types[row], strides[row], values[row]},
				id:        id[row], parent: parent[row], tid: tid[row], inWindow: inWindow(process[row], start[row]),
			})
		}
	})
	for _, all := range byProcess {
		slices.SortFunc(*all, func(a, b call) int { return cmp.Compare(a.id, b.id) })
	}
	within := r.Intern("DEVICE_TO_DEVICE")
	for _, work := range [][2]string{{"kernels", "agent"}, {"copies", "src_agent"}} {
		r.IgnoringWindow(func() {
			r.ScanWithin(work[0], func(b *scan.Batch) {
				process, id, agent := b.Ints("process"), b.Ints("operator_id"), b.Ints(work[1])
				start, duration := b.Ints("start"), b.Ints("duration")
				operator := b.Names("operator")
				var direction []scan.Name
				var graph, node []int64
				if b.Has("direction") {
					direction = b.Names("direction")
				} else {
					graph, node = b.Ints("graph"), b.Ints("graph_node")
				}
				for _, row := range b.Rows {
					if c := scan.Entry(byProcess, process[row]).find(id[row]); c != nil && c.name == operator[row] {
						if node != nil && node[row] != maybe.Null {
							if !inWindow(process[row], start[row]) {
								continue
							}
							c.replayed(scan.ID{graph[row], node[row]})
						}
						c.own.Add(duration[row])
						c.agent, c.crosses = agent[row], c.crosses || direction != nil && direction[row] != within
					} else if inWindow(process[row], start[row]) {
						loose(operator[row], duration[row])
					}
				}
			})
		})
	}
	for _, all := range byProcess {
		all.addUp()
	}
	return byProcess
}

func (c *call) replayed(node scan.ID) {
	if c.replays == 0 || c.node == node {
		c.replays, c.node, c.inWindow = c.replays+1, node, true
	}
}

// runs returns how often the GPU did the call's work.
func (c *call) runs() int64 { return max(c.replays, 1) }

func (all calls) addUp() {
	for i := len(all) - 1; i >= 0; i-- {
		c := &all[i]
		c.all.Merge(&c.own)
		if parent := all.find(c.parent); parent != nil && c.all.Count > 0 {
			parent.all.Merge(&c.all)
			parent.replays, parent.inWindow = max(parent.replays, c.replays), parent.inWindow || c.replays > 0
			parent.agent, parent.crosses = c.agent, parent.crosses || c.crosses
			parent.forwards = parent.forwards || parent.name == c.name && parent.own.Count == 0
		}
	}
}

// eachLaunching visits the calls in the window that led to some work. A call is repeated if it is inside another
// with the same key, whose inclusive time has its time already.
func eachLaunching[Key comparable](all calls, keyOf func(*call) Key, visit func(c *call, key Key, repeated bool)) {
	type onThread struct {
		tid int64
		key Key
	}
	stacks, open := map[int64][]*call{}, map[onThread]int{}
	for i := range all {
		c := &all[i]
		if c.all.Count == 0 {
			continue
		}
		stack, own := stacks[c.tid], onThread{c.tid, keyOf(c)}
		for ; len(stack) > 0 && stack[len(stack)-1].id != c.parent; stack = stack[:len(stack)-1] {
			if closed := stack[len(stack)-1]; !closed.forwards {
				open[onThread{c.tid, keyOf(closed)}]--
			}
		}
		stacks[c.tid] = append(stack, c)
		if c.forwards {
			continue
		} else if c.inWindow {
			visit(c, own.key, open[own] > 0)
		}
		open[own]++
	}
}

// Times returns, by an operator's name, the time of the work that each of its calls launched itself.
func Times(r *scan.Reader) stats.ByName {
	var set stats.Set
	byProcess := readCalls(r, func(operator scan.Name, duration int64) {
		if operator != scan.NoName {
			set.Add(int(operator), duration)
		}
	})
	for _, all := range byProcess {
		for _, c := range *all {
			for i := int64(0); c.inWindow && c.own.Count > 0 && i < c.runs(); i++ {
				set.Add(int(c.name), maybe.OrNull(c.own.Known((c.own.Sum+i)/c.runs()))) // The parts add up to the sum.
			}
		}
	}
	return scan.ByText(&r.Names, set.All, func(d *stats.Distribution) bool { return d.Count > 0 })
}
