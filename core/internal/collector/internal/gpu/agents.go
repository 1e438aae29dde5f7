package gpu

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/protocol/wire"
)

func (p *Process) agent(r *wire.Agent, text string) {
	name, product, _ := strings.Cut(text, "\x00")
	known := func(value uint32) arrowout.Maybe[int32] { return arrowout.NonZero(int32(value)) }
	row := arrowout.Agent{
		Process: p.ID, Agent: int32(r.ID), Type: "CPU", Name: name, Product: product, Node: int32(r.Node),
		ComputeUnits: int32(r.ComputeUnits), SIMDsPerCU: known(r.SIMDsPerCU),
		ShaderEngines: known(r.ShaderEngines), ShaderArrays: known(r.ShaderArrays),
		WavesPerCU: known(r.WavesPerCU), WavefrontSize: known(r.WavefrontSize), ClockMHz: known(r.ClockMHz),
		DeviceID: known(r.DeviceID), LocationID: known(r.LocationID),
	}
	if !p.UsedHSA {
		p.takeRole()
	}
	p.UsedHSA, p.Seen.HSA, p.nodes[row.Agent] = true, true, r.Node
	if r.GPUIndex >= 0 {
		row.Type, row.GPUIndex, p.Seen.GPU = "GPU", arrowout.Some(r.GPUIndex), true
	}
	if int(r.Node) < len(p.machine.nodes) {
		node := p.machine.nodes[r.Node]
		row.Topology = properties(node)
		if row.GPUIndex.Valid {
			row.GPUIndex.Value = int32(node.GPUIndex())
		}
	}
	if row.GPUIndex.Valid {
		p.GPUs = append(p.GPUs, row.GPUIndex.Value)
	}
	if strings.HasPrefix(product, virtualProduct) {
		p.Out.MarkEmulated()
	}
	arrowout.Add(p.Out, row)
	p.counters.define(r)
}

func properties(node topology.Node) []arrowout.Argument {
	entries := []arrowout.Argument{{Name: "model_name", Value: node.Model}}
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		entries = append(entries, arrowout.Argument{Name: name, Value: strconv.FormatUint(node.Properties[name], 10)})
	}
	return entries
}

func agentID(id int32) arrowout.Maybe[int32] { return arrowout.Unless(id == wire.NoAgent, id) }
