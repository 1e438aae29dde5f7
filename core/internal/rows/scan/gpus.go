package scan

import (
	"cmp"
	"fmt"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// A GPU is one device, however many processes share it. Any field may be null.
type GPU struct {
	Host, Target maybe.Text
	Index, Agent int64 // Its gpu_index, and its agent id in the first process that has it.
}

// Compare orders GPUs by host and index.
func (g *GPU) Compare(other *GPU) int {
	return cmp.Or(cmp.Compare(g.Host.Value, other.Host.Value), cmp.Compare(g.Index, other.Index),
		cmp.Compare(g.Agent, other.Agent), cmp.Compare(g.Target.Value, other.Target.Value))
}

// GPUs reads `agents`, and returns a function from a process's agent to its device. That gives nil for a CPU.
func (r *Reader) GPUs() func(process, agent int64) *GPU {
	byAgent, devices, counts := map[ID]*GPU{}, map[GPU]*GPU{}, map[int64]int{}
	add := func(process, agent, index int64, target maybe.Text) *GPU {
		device := GPU{r.HostOf(process), target, index, maybe.Null}
		if rank := r.RankOf(process); !device.Host.Valid && rank != maybe.Null {
			// Ranks of unknown hosts may all call their GPU 0, and they hardly ever share one.
			device.Host = arrowout.Some(fmt.Sprintf("(rank %d)", rank))
		}
		if index == maybe.Null {
			device.Agent = agent
		}
		devices[device] = cmp.Or(devices[device], &GPU{device.Host, target, index, agent})
		byAgent[ID{process, agent}] = devices[device]
		return devices[device]
	}
	r.Scan("agents", func(b *Batch) {
		process, agent, index := b.Ints("process"), b.Ints("agent"), b.Ints("gpu_index")
		kind, target := b.Names("type"), b.Names("name")
		for _, row := range b.Rows {
			if r.Text(kind[row]).Value == "CPU" {
				byAgent[ID{process[row], agent[row]}] = nil
				continue
			}
			// Work that names no agent ran on the process's GPU, if it has only one.
			unnamed := ID{process[row], maybe.Null}
			byAgent[unnamed] = add(process[row], agent[row], index[row], r.Text(target[row]))
			counts[process[row]]++
			if counts[process[row]] > 1 {
				delete(byAgent, unnamed)
			}
		}
	})
	var lastID ID
	var last *GPU
	return func(process, agent int64) *GPU {
		if id := (ID{process, agent}); id != lastID || last == nil {
			g, known := byAgent[id]
			if !known {
				g = add(process, agent, maybe.Null, maybe.Text{})
			}
			lastID, last = id, g
		}
		return last
	}
}
