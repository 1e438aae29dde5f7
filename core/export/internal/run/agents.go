package run

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/kernelname"
)

// The values of Options.AgentIndex.
const (
	Absolute     = "absolute"
	Relative     = "relative"
	TypeRelative = "type-relative"
)

// Agent is a CPU or a GPU.
type Agent struct {
	arrowout.Agent
	Handle        int64 // Its id in records; above 0.
	Vendor, Model string

	// Its node_id, logical_node_id and logical_node_type_id.
	NodeID, LogicalID, TypeID int64

	Index int64  // Whichever of those Options.AgentIndex chose.
	Label string // "Agent 2", or for TypeRelative "GPU 0".

	properties map[string]uint64
}

// IsGPU reports whether the agent is one.
func (a *Agent) IsGPU() bool { return a.Type == "GPU" }

// Known reports whether a is a real agent: neither nil, nor the placeholder for a null GPU.
func (a *Agent) Known() bool { return a != nil && a != noGPU }

// Property returns a number of rocprofiler_agent_t by its name, with _x, _y and _z for the parts of a
// size. It is null if the trace does not tell. As in rocprofv3, what only GPUs have is 0 for a CPU.
func (a *Agent) Property(name string) arrowout.Maybe[uint64] {
	value, known := a.properties[name]
	cpuLacks := !a.IsGPU() && !slices.Contains(cpuProperties, name)
	return arrowout.Maybe[uint64]{Value: value, Valid: known || cpuLacks}
}

// cpuProperties are the properties that apply to a CPU, and so are null if the trace lacks them.
var cpuProperties = []string{
	"cpu_cores_count", "cu_count", "family_id", "cpu_core_id_base", "max_engine_clk_ccompute",
	"mem_banks_count", "caches_count", "io_links_count",
}

// gpuLimits are the same for every GPU: rocprofiler-sdk has them as constants.
var gpuLimits = map[string]uint64{
	"workgroup_max_size": 1024, "workgroup_max_dim_x": 1024, "workgroup_max_dim_y": 1024, "workgroup_max_dim_z": 1024,
	"grid_max_size": math.MaxUint32, "grid_max_dim_x": math.MaxInt32, "grid_max_dim_y": math.MaxUint16,
	"grid_max_dim_z": math.MaxUint16,
}

// Agent returns the agent with that key in the trace, or nil.
func (p *Process) Agent(key arrowout.Maybe[int32]) *Agent {
	if !key.Valid {
		return nil
	}
	return p.agents[key.Value]
}

func (p *Process) readAgents() {
	p.agents = map[int32]*Agent{}
	for _, row := range all[arrowout.Agent](p) {
		p.addAgent(row)
	}
}

// gpu returns the GPU with a key. If the trace lost its row, gpu adds an agent that has only that number.
func (p *Process) gpu(key int32) *Agent {
	if p.agents[key] == nil {
		p.addAgent(arrowout.Agent{Agent: key, Type: "GPU", Name: kernelname.Unknown, Node: key})
	}
	return p.agents[key]
}

// gpuOf is like gpu, for a column that may be null. For null it returns a placeholder that has no label.
func (p *Process) gpuOf(lacking bool, key int32) *Agent {
	if lacking {
		return noGPU
	}
	return p.gpu(key)
}

var noGPU = &Agent{Agent: arrowout.Agent{Type: "GPU", Name: kernelname.Unknown}}

func (p *Process) addAgent(row arrowout.Agent) {
	a := &Agent{Agent: row, Handle: int64(row.Agent) + 1, Vendor: "CPU", properties: map[string]uint64{}}
	sameType := 0
	for _, other := range p.Agents {
		if other.Type == a.Type {
			sameType++
		}
	}
	a.fromColumns(sameType)
	for _, entry := range row.Topology {
		if entry.Name == "model_name" {
			a.Model = entry.Value
		} else if value, err := strconv.ParseUint(entry.Value, 10, 64); err == nil {
			a.properties[entry.Name] = value
		}
	}
	for _, name := range []string{"fw_version", "sdma_fw_version"} {
		if _, known := a.properties[name]; known {
			a.properties[name] &= 0x3ff // The version of the microcode.
		}
	}
	id := func(name string) int64 { return int64(a.properties[name]) }
	a.NodeID, a.LogicalID, a.TypeID = id("node_id"), id("logical_node_id"), id("logical_node_type_id")
	label := "Agent"
	a.Index = a.LogicalID
	switch p.Options.AgentIndex {
	case Absolute:
		a.Index = a.NodeID
	case TypeRelative:
		label, a.Index = a.Type, a.TypeID
	}
	a.Label = fmt.Sprint(label, " ", a.Index)
	p.agents[row.Agent], p.Agents = a, append(p.Agents, a)
	slices.SortStableFunc(p.Agents, func(a, b *Agent) int { return cmp.Compare(a.NodeID, b.NodeID) })
}

// fromColumns sets the properties that are known without the driver's topology.
func (a *Agent) fromColumns(sameType int) {
	set := func(name string, factors ...arrowout.Maybe[int32]) {
		product := uint64(1)
		for _, f := range factors {
			if !f.Valid {
				return
			}
			product *= uint64(f.Value)
		}
		a.properties[name] = product
	}
	units := arrowout.NonZero(a.ComputeUnits)
	node := a.Node
	if a.Lacks.Node { // Exported records need some number for the agent.
		node = a.Agent.Agent
	}
	set("node_id", arrowout.Some(node))
	set("logical_node_id", arrowout.Some(node))
	set("logical_node_type_id", cmp.Or(a.GPUIndex, arrowout.Some(int32(sameType))))
	set("cu_count", units)
	if !a.IsGPU() {
		set("cpu_cores_count", units)
		set("max_engine_clk_ccompute", a.ClockMHz)
		set("num_xcc")
		return
	}
	a.Vendor, a.properties["cpu_cores_count"] = "AMD", 0
	maps.Copy(a.properties, gpuLimits)
	set("simd_count", units, a.SIMDsPerCU)
	set("simd_per_cu", a.SIMDsPerCU)
	set("num_shader_banks", a.ShaderEngines)
	set("simd_arrays_per_engine", a.ShaderArrays)
	set("array_count", a.ShaderEngines, a.ShaderArrays)
	set("max_waves_per_cu", a.WavesPerCU)
	set("wave_front_size", a.WavefrontSize)
	set("max_engine_clk_fcompute", a.ClockMHz)
	set("device_id", a.DeviceID)
	set("location_id", a.LocationID)
	if a.WavesPerCU.Valid && a.SIMDsPerCU.Value > 0 {
		set("max_waves_per_simd", arrowout.Some(a.WavesPerCU.Value/a.SIMDsPerCU.Value))
	}
}

// AgentColumns are the numeric columns of agent_info.csv after Agent_Type. In lower case, each is a Property.
var AgentColumns = strings.Fields(`Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base Max_Waves_Per_Simd
	Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count Array_Count Num_Shader_Banks
	Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu Gfx_Target_Version Vendor_Id Device_Id
	Location_Id Domain Drm_Render_Minor Num_Sdma_Engines Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine
	Num_Cp_Queues Max_Engine_Clk_Ccompute Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine
	Max_Waves_Per_Cu Family_Id Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id Workgroup_Max_Dim_X
	Workgroup_Max_Dim_Y Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z`)
