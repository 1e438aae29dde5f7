package arrowout

import "slices"

//go:generate go run ./internal/describe

// Tables lists every table of a trace with its traits. Code that treats a kind of table alike selects the
// tables with TablesWith or Table.Is, and keeps no list of names.
var Tables = []*Table{
	define[Process]("processes", Summarised).vital(4),
	define[Thread]("threads", 0).vital(3),
	define[Agent]("agents", Activity|Summarised),
	define[Stream]("streams", 0),
	define[Call]("api", event).recordedBy("hip", "calls"),
	define[Kernel]("kernels", event|Marked).recordedBy("kernel", "kernels"),
	define[Copy]("copies", event|Marked).recordedBy("memory-copy", "copies"),
	define[CopyRequest]("copy_requests", event&^Activity|Marked).recordedBy("memory-copy", "copies"),
	define[Allocation]("allocations", event&^Span|Marked).recordedBy("memory-allocation", "allocations"),
	define[Scratch]("scratch", Activity|Rolling).recordedBy("scratch-memory", "changes to scratch memory"),
	define[Marker]("markers", event).recordedBy("marker", "marker ranges").
		remedy("marker ranges", "Make them with ROCTx, and record them with --marker-trace."),
	define[Operator]("operators", Span|Activity|Rolling).recordedBy("pytorch", "operators").
		remedy("operators", "Record them with --pytorch-trace, or open a trace from torch.profiler that has ProfilerActivity.CPU."),
	define[Collective]("collectives", Rolling),
	define[CodeObject]("code_objects", 0).vital(1),
	define[Symbol]("symbols", 0),
	define[HostFunction]("host_functions", 0),
	define[Skipped]("skipped", Summarised|Rolling),
	define[Loss]("losses", Span|Summarised).vital(5),
	define[Pause]("pauses", Marked|Rolling),
	define[ROCTxCall]("roctx_calls", Rolling),
	define[KernelRange]("kernel_ranges", 0),
	define[Capture]("captures", 0).vital(2),
	define[Sensor]("sensors", Rolling).remedy("readings of the GPUs' sensors", "Record them with --sensors."),

	define[HostCall]("host_calls", Host|Span|Activity|Rolling),
	define[CallNode]("call_tree", Host|Activity|Summarised).remedy("probed calls", "Record them with `wavetap instrument`."),
	define[Sample]("samples", Host|Activity|Summarised|Rolling).remedy("stack samples", bySampling),
	define[Usage]("usage", Host|Summarised|Rolling).remedy("readings of the host's memory", bySampling),

	define[Counter]("counters", Activity|Summarised|Rolling).remedy("counters", "Collect them with --pmc."),
	define[CounterInstance]("counter_instances", Rolling),
	define[CounterDefinition]("counter_definitions", 0),

	define[Chunk]("chunks", 0),
	define[CodeObjectFile]("code_object_files", 0),
	define[Wave]("waves", Decoded),
	define[Occupancy]("occupancy", Decoded),
	define[Instruction]("instructions", Decoded),
	define[WaveState]("wave_states", Decoded),
	define[ShaderData]("shader_data", Decoded),
	define[Realtime]("realtime", Decoded),
	define[PerfEvent]("perf_events", Decoded),
	define[OtherSIMD]("other_simd", Decoded),
	define[Hotspot]("hotspots", Decoded),
	define[Segment]("segments", Decoded),
	define[DecodeLoss]("decode_losses", Decoded),
}

const (
	event      = Span | Activity | Summarised | Tested | Rolling
	bySampling = "Record them with `wavetap run --sample`."
)

// Traits is a set of facts about a table.
type Traits uint8

// The traits that a table can have.
const (
	Span       Traits = 1 << iota // A timeline draws each row from its start to its end, and the first row sets time 0.
	Activity                      // A row shows that its process used a GPU or recorded something, so it is exported.
	Summarised                    // The summary of a run reads the table.
	Tested                        // A loss in the table makes the checks of trace.expect inconclusive.
	Marked                        // The journal says whether the table was recorded, so an empty one has a meaning.
	Host                          // The rows come from profiling the host, by probes or by sampling.
	Decoded                       // The rows come from decoding a thread trace, and their times are shader cycles.
	Rolling                       // A flight recorder keeps only the latest rows.
)

// Is reports whether the table has all of the traits.
func (t *Table) Is(traits Traits) bool { return t.Traits&traits == traits }

// Decoded is short for Is(Decoded).
func (t *Table) Decoded() bool { return t.Is(Decoded) }

// TablesWith returns the tables that have all of the traits, in the order of Tables.
func TablesWith(traits Traits) []*Table {
	return slices.DeleteFunc(slices.Clone(Tables), func(t *Table) bool { return !t.Is(traits) })
}

// NamesWith returns the names of the tables that have all of the traits.
func NamesWith(traits Traits) (names []string) {
	for _, t := range TablesWith(traits) {
		names = append(names, t.Name)
	}
	return names
}

// recordedBy sets the domain that records the table, and the remedy that follows from it.
func (t *Table) recordedBy(domain, rows string) *Table {
	t.Domain = domain
	return t.remedy(rows, "Record them with --"+domain+"-trace.")
}

func (t *Table) remedy(rows, how string) *Table {
	t.Remedy = "The trace has no " + rows + ". " + how
	return t
}

// vital marks a table whose few rows are needed to make sense of the others. After a failed write, its rows
// go into the checkpoints instead of being lost. If room is short there too, the highest priority comes first.
func (t *Table) vital(priority int) *Table {
	t.priority = priority
	return t
}
