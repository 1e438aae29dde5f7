package collector

import (
	"maps"
	"slices"

	"wavetap/arrowout"
)

// maxOpenRanges is the most that a checkpoint takes of one process. Some programs never pop theirs.
const maxOpenRanges = 1 << 16

// commit puts all that is known in the trace, so that little is lost if this process is killed.
func (c *Collector) commit() {
	c.hostCalls.flush()
	c.plainCalls.flush()
	for _, p := range c.live {
		if !p.finished {
			p.checkpoint()
		}
	}
	c.out.Checkpoint()
}

// checkpoint gives the rows that finish would write, and leaves them open.
func (p *process) checkpoint() {
	counted := p.losses // The rings' counts are added to it once, at the end.
	p.losses = maps.Clone(counted)
	for _, s := range p.rings {
		p.openCalls(s, p.rows.calls.AddOpen)
		p.countDropped(new(s.Header()))
	}
	if p.events != nil {
		p.countDropped(new(p.events.Header()))
	}
	for _, s := range p.probes.rings {
		p.countDropped(new(s.Header()))
		for depth, call := range s.open {
			if l := call.node.label; depth > 0 && l.position != unlisted {
				p.hostCalls.rows.AddOpen(arrowout.HostCall{
					Process: p.id, TID: s.thread.TID, Name: l.name, Depth: int32(depth - 1), Start: call.start,
				})
			}
		}
	}
	p.addLosses(p.rows.losses.AddOpen)
	p.losses = counted

	if len(p.ranges.open) <= maxOpenRanges {
		p.ranges.addOpen(p.rows.markers.AddOpen)
	}
	for _, row := range inOrder(p.work.kernels) {
		p.rows.kernels.AddOpen(*row)
	}
	for _, row := range inOrder(p.work.copies) {
		p.rows.copies.AddOpen(row)
	}
	for _, c := range inOrder(p.captures.open) {
		p.rows.captures.AddOpen(c.row)
	}
	p.code.addLoaded(p.rows.codeObjects.AddOpen)
	p.threads.addAll(p.rows.threads.AddOpen)
	p.rows.processes.AddOpen(p.row)
}

func inOrder[K uint32 | uint64, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
