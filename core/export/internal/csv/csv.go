// Package csv writes rocprofv3's CSV files.
package csv

import (
	"cmp"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

const (
	times      = " Start_Timestamp End_Timestamp "
	resources  = " LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count "
	apiColumns = "Domain Function Process_Id Thread_Id Correlation_Id" + times
)

type layout struct {
	columns string
	fill    func(*table, *run.Process, run.Domain)
}

// layouts describes the file of each domain whose records are not calls.
var layouts = map[run.Domain]*layout{
	run.Dispatches: {"Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id" + times + resources +
		"Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z", dispatches},
	run.Counted: {"Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id Kernel_Name " +
		"Workgroup_Size" + resources + "Counter_Name Counter_Value" + times, counters},
	run.Copies:      {"Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id" + times, copies},
	run.Allocations: {"Kind Operation Agent_Id Allocation_Size Address Correlation_Id" + times, allocations},
	run.Scratch:     {"Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags" + times + "Allocation_Size", scratch},
}

// fileName returns the name of a domain's file, as in hip_api_trace or kernel_stats.
func fileName(d run.Domain, ending string) string {
	if d == run.Counted {
		return d.Key()
	}
	return strings.TrimSuffix(d.Key(), "_dispatch") + ending
}

// Write writes a file for each domain that has records, one of the agents, and one of the pauses if there are any.
func Write(p *run.Process, out *staged.Files) error {
	for d := range run.Domains {
		if f := cmp.Or(layouts[d], &layout{apiColumns, calls}); p.Count[d] > 0 {
			if err := write(out, fileName(d, "_trace"), f.columns, func(t *table) { f.fill(t, p, d) }); err != nil {
				return err
			}
		}
	}
	if list := p.Pauses(); len(list) > 0 {
		if err := write(out, "pauses", "Pause_Cause Process_Id Thread_Id"+times, func(t *table) { pauses(t, p, list) }); err != nil {
			return err
		}
	}
	if len(p.Agents) == 0 {
		return nil
	}
	columns := "Node_Id Logical_Node_Id Agent_Type " + strings.Join(run.AgentColumns, " ") +
		" Name Vendor_Name Product_Name Model_Name"
	return write(out, "agent_info", columns, func(t *table) { agents(t, p) })
}

func agents(t *table, p *run.Process) {
	for _, a := range p.Agents {
		t.ints(a.NodeID, a.LogicalID)
		t.text(a.Type)
		for _, column := range run.AgentColumns {
			maybe(t, a.Property(strings.ToLower(column)))
		}
		t.text(a.Name, a.Vendor, a.Product, a.Model)
		t.endRow()
	}
}

func pauses(t *table, p *run.Process, list []arrowout.Pause) {
	for _, pause := range list {
		t.text(pause.Cause)
		maybe(t, p.Row.PID, pause.TID)
		maybe(t, arrowout.Some(pause.Start), pause.End)
		t.endRow()
	}
}

func calls(t *table, p *run.Process, d run.Domain) {
	for e := range p.Events(d) {
		t.text(e.Operation.Kind, e.Name)
		maybe(t, p.Row.PID)
		maybe(t, e.Thread())
		t.ints(e.Correlation, e.Start, e.End)
		t.endRow()
	}
}

func dispatches(t *table, p *run.Process, _ run.Domain) {
	for d := range p.Dispatches() {
		k := d.Row
		t.text(d.Operation.Kind, d.Agent.Label)
		maybe(t, d.Queue(), arrowout.Some(d.Stream), d.Thread())
		t.ints(k.Dispatch, int64(d.Symbol.KernelID))
		t.text(d.Name)
		t.ints(d.Correlation, d.Start, d.End)
		t.resources(d)
		workgroup, grid := d.Workgroup(), d.Grid()
		maybe(t, workgroup[:]...)
		maybe(t, grid[:]...)
		t.endRow()
	}
}

func (t *table) resources(d *run.Dispatch) {
	maybe(t, d.Symbol.LDSBlock(), d.Scratch())
	maybe(t, d.Symbol.VGPRs, d.Symbol.AGPRs, d.Symbol.SGPRs)
}

func counters(t *table, p *run.Process, _ run.Domain) {
	var shared table // The cells that a dispatch's rows begin with.
	for d := range p.Counted() {
		k := d.Row
		shared.buffer = shared.buffer[:0]
		shared.ints(d.Correlation, k.Dispatch)
		shared.text(d.Agent.Label)
		maybe(&shared, d.Queue())
		maybe(&shared, p.Row.PID)
		maybe(&shared, d.Thread(), k.GridSize())
		shared.ints(int64(d.Symbol.KernelID))
		shared.text(d.Name)
		maybe(&shared, k.WorkgroupSize())
		shared.resources(&d.Dispatch)
		for _, v := range d.Values {
			t.buffer = append(t.buffer, shared.buffer...)
			t.text(v.Counter.Counter)
			t.float(v.Sum, v.Sum >= 1)
			t.ints(d.Start, d.End)
			t.endRow()
		}
	}
}

func label(a *run.Agent) string {
	if a == nil {
		return ""
	}
	return a.Label
}

func copies(t *table, p *run.Process, _ run.Domain) {
	for c := range p.Copies() {
		t.text(c.Operation.Kind, c.Name)
		t.ints(c.Stream)
		t.text(label(c.Source), label(c.Destination))
		t.ints(c.Correlation, c.Start, c.End)
		t.endRow()
	}
}

func allocations(t *table, p *run.Process, _ run.Domain) {
	for a := range p.Allocations() {
		t.text(a.Operation.Kind, a.Name, label(a.Agent))
		maybe(t, a.Bytes)
		t.text(a.Address())
		t.ints(a.Correlation, a.Start, a.End)
		t.endRow()
	}
}

func scratch(t *table, p *run.Process, _ run.Domain) {
	for s := range p.Scratch() {
		t.text(s.Operation.Kind, s.Name, s.Agent.Label)
		maybe(t, s.Queue(), s.Thread(), s.Flags())
		t.ints(s.Start, s.End)
		maybe(t, s.Bytes)
		t.endRow()
	}
}
