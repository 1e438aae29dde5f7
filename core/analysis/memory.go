package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type memoryRow struct {
	Process int64   `col:"process"`
	Agent   integer `col:"agent"`
	Type    text    `col:"type"`
	GPU     integer `col:"gpu_index"`
	Time    int64   `col:"time" unit:"timestamp"`
	Change  int64   `col:"change" unit:"bytes"`
	InUse   int64   `col:"in_use" unit:"bytes"`
}

type peakRow struct {
	Process     int64   `col:"process"`
	Agent       integer `col:"agent"`
	Type        text    `col:"type"`
	GPU         integer `col:"gpu_index"`
	Peak        int64   `col:"peak" unit:"bytes"`
	Time        int64   `col:"time" unit:"timestamp"`
	Allocations int64   `col:"allocations"`
	Frees       int64   `col:"frees"`
	Allocated   int64   `col:"allocated" unit:"bytes"`
	Unfreed     int64   `col:"unfreed" unit:"bytes"`
}

// A block is an address, or a handle of virtual memory.
type block struct {
	process, address int64
	virtual          bool
}

type memoryEvent struct {
	block
	time, agent, bytes int64
	free               bool
}

// memoryEvents returns them in order. Memory is in use from the end of its allocation to the start of
// its free, so an address that passes between two threads is never held twice.
func (s *study) memoryEvents() (events []memoryEvent) {
	s.scan("allocations", func(b *batch) {
		process, address, agent, bytes := b.ints("process"), b.ints("address"), b.ints("agent"), b.ints("bytes")
		operations, start, end := b.names("operation"), b.ints("start"), b.ints("end")
		for _, row := range b.rows {
			operation, virtual := strings.CutPrefix(s.text(operations[row]).Value, "VMEM_")
			e := memoryEvent{block{process[row], address[row], virtual}, end[row], agent[row], bytes[row], operation == "FREE"}
			if e.free {
				e.time = start[row]
			}
			if e.free || operation == "ALLOCATE" {
				events = append(events, e)
			}
		}
	})
	slices.SortStableFunc(events, func(a, b memoryEvent) int { return cmp.Compare(a.time, b.time) })
	return events
}

// memoryChanges returns a row for each allocation and free. A free takes its size and owner from the
// allocation at its address, since rocprofv3 records neither.
func (s *study) memoryChanges() (rows []memoryRow) {
	kinds := map[agentKey]memoryRow{}
	s.scan("agents", func(b *batch) {
		process, agent, index, kind := b.ints("process"), b.ints("agent"), b.ints("gpu_index"), b.names("type")
		for _, row := range b.rows {
			kinds[agentKey{process[row], agent[row]}] = memoryRow{Type: s.text(kind[row]), GPU: maybe(index[row])}
		}
	})
	held, inUse := map[block]memoryEvent{}, map[agentKey]int64{}
	for _, e := range s.memoryEvents() {
		allocation, known := held[e.block]
		switch {
		case e.free && known:
			delete(held, e.block)
			e.agent, e.bytes = allocation.agent, -allocation.bytes
		case e.free && e.address == null && e.bytes > 0:
			e.bytes = -e.bytes
		case e.free:
			s.note("Frees of memory whose allocation is not in the trace are left out.")
			continue
		case e.bytes <= 0:
			s.note("Allocations of unknown size are left out.")
			continue
		case e.address != null:
			held[e.block] = e
		}
		owner := agentKey{e.process, e.agent}
		inUse[owner] += e.bytes
		rows = append(rows, memoryRow{e.process, maybe(e.agent), kinds[owner].Type, kinds[owner].GPU, e.time, e.bytes, inUse[owner]})
	}
	return rows
}

func compareChanges(a, b memoryRow) int { return cmp.Compare(a.Time, b.Time) }

func peakMemory(s *study) []peakRow {
	type owner struct {
		process int64
		agent   integer
	}
	peaks := map[owner]peakRow{}
	for _, change := range s.memoryChanges() {
		key := owner{change.Process, change.Agent}
		p := peaks[key]
		p.Process, p.Agent, p.Type, p.GPU, p.Unfreed = change.Process, change.Agent, change.Type, change.GPU, change.InUse
		if change.InUse > p.Peak {
			p.Peak, p.Time = change.InUse, change.Time
		}
		if change.Change > 0 {
			p.Allocations, p.Allocated = p.Allocations+1, p.Allocated+change.Change
		} else {
			p.Frees++
		}
		peaks[key] = p
	}
	return slices.Collect(maps.Values(peaks))
}

func comparePeaks(a, b peakRow) int {
	return cmp.Or(cmp.Compare(b.Peak, a.Peak), cmp.Compare(a.Process, b.Process), cmp.Compare(a.Agent.Value, b.Agent.Value))
}
