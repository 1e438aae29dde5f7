package utilization

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// The methods of memory_use and peak_memory.
var (
	MemoryUse  = scan.Listed(memoryUse, func(a, b memoryRow) int { return cmp.Compare(a.Time, b.Time) })
	PeakMemory = scan.Listed(peakMemory, func(a, b peakRow) int {
		return cmp.Or(cmp.Compare(b.Peak, a.Peak), cmp.Compare(a.Process, b.Process), cmp.Compare(a.Agent.Value, b.Agent.Value))
	})
)

type memoryRow struct {
	Process int64      `col:"process"`
	Agent   maybe.Int  `col:"agent"`
	Type    maybe.Text `col:"type"`
	GPU     maybe.Int  `col:"gpu_index"`
	Time    int64      `col:"time" unit:"timestamp"`
	Change  int64      `col:"change" unit:"bytes"`
	InUse   int64      `col:"in_use" unit:"bytes"`
}

type peakRow struct {
	Process     int64      `col:"process"`
	Agent       maybe.Int  `col:"agent"`
	Type        maybe.Text `col:"type"`
	GPU         maybe.Int  `col:"gpu_index"`
	Peak        int64      `col:"peak" unit:"bytes"`
	Time        int64      `col:"time" unit:"timestamp"`
	Allocations int64      `col:"allocations"`
	Frees       int64      `col:"frees"`
	Allocated   int64      `col:"allocated" unit:"bytes"`
	Unfreed     int64      `col:"unfreed" unit:"bytes"`
}

// A block is identified by its address, or by its handle if it is virtual memory.
type block struct {
	process, address int64
	virtual          bool
}

type memoryEvent struct {
	block
	time, agent, bytes int64
	free               bool
}

// memoryEvents returns the allocations and frees in order. Memory counts as in use from the end of its
// allocation to the start of its free, so an address that passes between two threads is never held twice.
func memoryEvents(r *scan.Reader) (events []memoryEvent) {
	r.Lookup("allocations", func(b *scan.Batch) {
		process, address, agent, bytes := b.Ints("process"), b.Ints("address"), b.Ints("agent"), b.Ints("bytes")
		operations, start, end := b.Names("operation"), b.Ints("start"), b.Ints("end")
		for _, row := range b.Rows {
			operation, virtual := strings.CutPrefix(r.Text(operations[row]).Value, "VMEM_")
			where := block{process[row], address[row], virtual}
			switch operation {
			case "ALLOCATE":
				events = append(events, memoryEvent{where, end[row], agent[row], bytes[row], false})
			case "FREE":
				events = append(events, memoryEvent{where, start[row], agent[row], bytes[row], true})
			}
		}
	})
	slices.SortStableFunc(events, func(a, b memoryEvent) int { return cmp.Compare(a.time, b.time) })
	return events
}

// memoryChanges returns a row for each allocation and free, whatever the window. A free takes its size and agent from the
// allocation at its address, because rocprofv3 records neither.
func memoryChanges(r *scan.Reader) (rows []memoryRow) {
	latest := map[scan.ID]*memoryRow{} // By agent.
	r.Scan("agents", func(b *scan.Batch) {
		process, agent, index, kind := b.Ints("process"), b.Ints("agent"), b.Ints("gpu_index"), b.Names("type")
		for _, row := range b.Rows {
			latest[scan.ID{process[row], agent[row]}] = &memoryRow{Type: r.Text(kind[row]), GPU: maybe.Of(index[row])}
		}
	})
	held := map[block]memoryEvent{}
	for _, e := range memoryEvents(r) {
		allocation, known := held[e.block]
		switch {
		case e.free && known:
			delete(held, e.block)
			e.agent, e.bytes = allocation.agent, -allocation.bytes
		case e.free && e.address == null && e.bytes > 0:
			e.bytes = -e.bytes
		case e.free:
			r.Note("Frees of memory whose allocation is not in the trace are left out.")
			continue
		case e.bytes <= 0:
			r.Note("Allocations of unknown size are left out.")
			continue
		case e.address != null:
			held[e.block] = e
		}
		row := scan.Entry(latest, scan.ID{e.process, e.agent})
		row.Process, row.Agent, row.Time, row.Change, row.InUse = e.process, maybe.Of(e.agent), e.time, e.bytes, row.InUse+e.bytes
		rows = append(rows, *row)
	}
	return rows
}

func memoryUse(r *scan.Reader) []memoryRow {
	return slices.DeleteFunc(memoryChanges(r), func(change memoryRow) bool { return !r.Window(change.Process).Contains(change.Time) })
}

// peakMemory counts the memory that was allocated before the window as in use from the window's start.
func peakMemory(r *scan.Reader) []peakRow {
	peaks := map[scan.ID]peakRow{}
	for _, change := range memoryChanges(r) {
		agent, window := scan.ID{change.Process, maybe.OrNull(change.Agent)}, r.Window(change.Process)
		if change.Time >= window.End {
			continue
		}
		p := peaks[agent]
		p.Process, p.Agent, p.Type, p.GPU, p.Unfreed = change.Process, change.Agent, change.Type, change.GPU, change.InUse
		if change.Time < window.Start {
			p.Peak, p.Time = change.InUse, window.Start
			peaks[agent] = p
			continue
		}
		if change.InUse > p.Peak {
			p.Peak, p.Time = change.InUse, change.Time
		}
		if change.Change > 0 {
			p.Allocations, p.Allocated = p.Allocations+1, p.Allocated+change.Change
		} else {
			p.Frees++
		}
		peaks[agent] = p
	}
	return slices.Collect(maps.Values(peaks))
}
