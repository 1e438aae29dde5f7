package collector

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/topology"
	"wavetap/core/internal/wire"
)

func (p *process) agent(r *wire.Agent, text string) {
	name, product, _ := strings.Cut(text, "\x00")
	known := func(value uint32) arrowout.Maybe[int32] { return arrowout.NonZero(int32(value)) }
	row := arrowout.Agent{
		Process: p.id, Agent: int32(r.ID), Type: "CPU", Name: name, Product: product, Node: int32(r.Node),
		ComputeUnits: int32(r.ComputeUnits), SIMDsPerCU: known(r.SIMDsPerCU),
		ShaderEngines: known(r.ShaderEngines), ShaderArrays: known(r.ShaderArrays),
		WavesPerCU: known(r.WavesPerCU), WavefrontSize: known(r.WavefrontSize), ClockMHz: known(r.ClockMHz),
		DeviceID: known(r.DeviceID), LocationID: known(r.LocationID),
	}
	if !p.usedHSA {
		p.takeRole()
	}
	p.usedHSA, p.seen.HSA, p.agentNodes[row.Agent] = true, true, r.Node
	if r.GPUIndex >= 0 {
		row.Type, row.GPUIndex, p.seen.GPU = "GPU", arrowout.Some(r.GPUIndex), true
	}
	if int(r.Node) < len(p.nodes) {
		node := p.nodes[r.Node]
		if row.Topology = properties(node); row.GPUIndex.Valid {
			row.GPUIndex.Value = int32(node.GPUIndex())
		}
	}
	if strings.HasPrefix(product, virtualProduct) {
		p.out.MarkEmulated()
	}
	p.rows.agents.Add(row)
	p.defineCounters(r)
}

func properties(node topology.Node) []arrowout.Argument {
	entries := []arrowout.Argument{{Name: "model_name", Value: node.Model}}
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		entries = append(entries, arrowout.Argument{Name: name, Value: strconv.FormatUint(node.Properties[name], 10)})
	}
	return entries
}

func agentID(id int32) arrowout.Maybe[int32] {
	return arrowout.Maybe[int32]{Value: id, Valid: id != wire.NoAgent}
}
