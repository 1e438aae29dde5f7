// Package arrowout defines the tables of a trace, stores them as a directory of Arrow IPC streams,
// and hands them to other Arrow libraries without a copy.
//
// The row structs are the one source of the schemas, and Tables gives each table its name and traits. The Arrow
// schemas and the rules that Check enforces come from the structs by reflection. docs/columns.md and the Python
// properties are generated from the structs and their comments. A field's tag holds:
//
//	col:"NAME"         the column's name; "NAME,key" makes it part of the table's unique key
//	dict:"BITS"        its strings are dictionary-encoded, with indices of that width
//	ref:"TABLE"        its value is the key of a row of TABLE in the same process
//	reused:"true"      the key may come again in a later row
//	null:"true"        a nil list is null, not empty
//
// A column that may be null is a Maybe. A column that wavetap always records, but that another profiler's file
// may lack, is a plain field with a flag of the same name in the row's Lacks. If row.Lacks.TID is set, the column
// is null and row.TID is zero. Unless turns the field and its flag into a Maybe.
package arrowout

// Process is one process image; exec starts a new one. In a trace that was made by decoding a thread trace, only the
// key is known.
type Process struct {
	Process   int64         `col:"process,key"`            // The key of the process, unique in the trace.
	PID       Maybe[int32]  `col:"pid"`                    // The process id.
	Parent    Maybe[int64]  `col:"parent" ref:"processes"` // The image that started this one, or became it by exec.
	Host      Maybe[string] `col:"host" dict:"32"`         // The host's name.
	Rank      Maybe[int32]  `col:"rank"`                   // The rank, from the variables of MPI, Slurm or torchrun.
	PassIndex int32         `col:"pass_index"`             // The run of the command that the process is part of, from 0.
	Command   []string      `col:"command" null:"true"`    // The program and its arguments.
	Start     Maybe[int64]  `col:"start"`                  // When the probe started in the process.
	End       Maybe[int64]  `col:"end"`                    // When the process ended; null if it outlived the command.
	ExitCode  Maybe[int32]  `col:"exit_code"`              // The exit code; null if unknown, or after exec or a signal.
	Signal    Maybe[int32]  `col:"signal"`                 // The signal that killed it; known only for the command itself.

	ClockOffset Maybe[int64] `col:"clock_offset"` // Add this to a time of the process to get nanoseconds since 1970.
	ClockError  Maybe[int64] `col:"clock_error"`  // The host's bound on the error of clock_offset; null without NTP or PTP.

	// How many of its kernels and copies were launched before torch.profiler began to record. They have no correlation_id.
	Backlog Maybe[int64] `col:"backlog"`
}

// Thread is a main thread, or a thread that was profiled or did something that was traced.
type Thread struct {
	Process int64         `col:"process,key" ref:"processes"` // The process that the row belongs to.
	TID     int32         `col:"tid,key" reused:"true"`       // The thread id. Linux may reuse that of a dead thread.
	Index   int32         `col:"thread_index"`                // 0 for the main thread, then in the order created or first seen.
	Name    Maybe[string] `col:"name" dict:"32"`              // The name from roctxNameOsThread, or else from Linux.
	Start   Maybe[int64]  `col:"start"`                       // When the thread began; null unless the host was profiled.
	End     Maybe[int64]  `col:"end"`                         // When the thread ended; null unless the host was profiled.
}

// Agent is one CPU socket or GPU, as one process sees it.
type Agent struct {
	Process       int64        `col:"process,key" ref:"processes"` // The process that the row belongs to.
	Agent         int32        `col:"agent,key"`                   // The position among HSA's agents, from 0.
	Type          string       `col:"type" dict:"8"`               // CPU or GPU.
	Name          string       `col:"name" dict:"32"`              // The name that HSA gives, such as gfx90a.
	Product       string       `col:"product" dict:"32"`           // The marketing name.
	GPUIndex      Maybe[int32] `col:"gpu_index"`                   // The position among the driver's GPUs, from 0.
	Node          int32        `col:"node"`                        // The node in the driver's topology.
	ComputeUnits  int32        `col:"compute_units"`               // The number of compute units, or of CPU cores.
	SIMDsPerCU    Maybe[int32] `col:"simds_per_cu"`                // The number of SIMDs in a compute unit.
	ShaderEngines Maybe[int32] `col:"shader_engines"`              // The number of shader engines.
	ShaderArrays  Maybe[int32] `col:"arrays_per_engine"`           // The number of shader arrays in an engine.
	WavesPerCU    Maybe[int32] `col:"max_waves_per_cu"`            // The most waves that a compute unit holds.
	WavefrontSize Maybe[int32] `col:"wavefront_size"`              // The number of work-items in a wave.
	ClockMHz      Maybe[int32] `col:"max_clock_mhz"`               // The highest clock frequency, in MHz.
	DeviceID      Maybe[int32] `col:"device_id"`                   // The PCI device id.
	LocationID    Maybe[int32] `col:"location_id"`                 // The PCI bus, device and function.

	// The driver's properties in decimal, the properties that rocprofv3 derives from them, and model_name.
	Topology []Argument `col:"topology" null:"true"`

	Lacks struct{ Type, Name, Product, Node, ComputeUnits bool }
}

// Stream is one HIP stream that was created or used.
type Stream struct {
	Process int64        `col:"process,key" ref:"processes"` // The process that the row belongs to.
	Stream  int32        `col:"stream,key"`                  // 0 for the null stream; the others count from 1.
	Handle  uint64       `col:"handle"`                      // The hipStream_t, which HIP may reuse.
	Created Maybe[int64] `col:"created"`                     // When it was created; null for the null and per-thread streams.

	Lacks struct{ Handle bool }
}

// Call is one call of HIP, HSA, RCCL, rocDecode or rocJPEG.
type Call struct {
	Process     int64         `col:"process,key" ref:"processes"` // The process that the row belongs to.
	TID         int32         `col:"tid" ref:"threads"`           // The calling thread.
	Domain      string        `col:"domain" dict:"8"`             // The API, such as HIP_RUNTIME_API, HSA_CORE_API or RCCL_API.
	Name        string        `col:"name" dict:"16"`              // The function.
	Start       int64         `col:"start"`                       // When the function was entered.
	End         Maybe[int64]  `col:"end"`                         // When the function returned; null if it never did.
	Duration    Maybe[int64]  `col:"duration"`                    // end minus start.
	Correlation int64         `col:"correlation_id,key"`          // The call's number, from 1 in order of entry.
	Parent      Maybe[int64]  `col:"parent_id" ref:"api"`         // The traced call that this one was made in.
	Arguments   []Argument    `col:"arguments" null:"true"`       // The arguments by name, and "return"; null unless requested.
	Line        Maybe[string] `col:"source" dict:"32"`            // The Python line that made a HIP call, as in kernels.

	Lacks struct{ TID bool }
}

// Argument is an entry of a map, such as Call.Arguments.
type Argument struct{ Name, Value string }

// Kernel is one kernel dispatch.
type Kernel struct {
	Process      int64         `col:"process,key" ref:"processes"` // The process that the row belongs to.
	TID          int32         `col:"tid" ref:"threads"`           // The launching thread.
	Dispatch     int64         `col:"dispatch_id,key"`             // The dispatch's number, from 1 across all queues and GPUs.
	Launch       Maybe[int64]  `col:"launch"`                      // A number that the same dispatch has in every pass.
	Correlation  Maybe[int64]  `col:"correlation_id" ref:"api"`    // The launching call, if it was traced.
	Name         Maybe[string] `col:"name" dict:"32"`              // The kernel's demangled name, with parameters.
	KernelID     Maybe[int32]  `col:"kernel_id" ref:"symbols"`     // The kernel's symbol.
	Agent        int32         `col:"agent" ref:"agents"`          // The GPU.
	Queue        int32         `col:"queue"`                       // The HSA queue, from 1.
	Stream       Maybe[int32]  `col:"stream" ref:"streams"`        // The HIP stream; null outside HIP.
	Enqueue      int64         `col:"enqueue"`                     // When the dispatch took its place in the queue.
	Start        Maybe[int64]  `col:"start"`                       // When it began on the GPU; null if it was not seen to finish.
	End          Maybe[int64]  `col:"end"`                         // When it ended on the GPU; null if it was not seen to finish.
	Duration     Maybe[int64]  `col:"duration"`                    // end minus start.
	GridX        uint32        `col:"grid_x"`                      // Work-items along x, or in the whole grid if grid_y is null.
	GridY        uint32        `col:"grid_y"`                      // Work-items in the grid along y.
	GridZ        uint32        `col:"grid_z"`                      // Work-items in the grid along z.
	WorkgroupX   int16         `col:"workgroup_x"`                 // Work-items along x, or in the whole workgroup if workgroup_y is null.
	WorkgroupY   int16         `col:"workgroup_y"`                 // Work-items in a workgroup along y.
	WorkgroupZ   int16         `col:"workgroup_z"`                 // Work-items in a workgroup along z.
	LDSBytes     int32         `col:"lds_bytes"`                   // Static and dynamic LDS per workgroup.
	ScratchBytes int32         `col:"scratch_bytes"`               // Scratch memory per work-item.
	VGPRs        Maybe[int16]  `col:"vgprs"`                       // Vector registers allocated, as in symbols.
	SGPRs        Maybe[int16]  `col:"sgprs"`                       // Scalar registers allocated, as in symbols.

	// The roctxRangePush ranges open on the thread at launch, outermost first; null if lost. In a graph, those that
	// were pushed inside its capture follow.
	Range []string `col:"range" dict:"32" null:"true"`

	// The Python line that launched it, or captured its node, as FILE:LINE; null unless lines were recorded.
	Line Maybe[string] `col:"source" dict:"32"`

	Operator   Maybe[string] `col:"operator" dict:"32"`          // The name of the innermost PyTorch operator that launched it.
	OperatorID Maybe[int64]  `col:"operator_id" ref:"operators"` // That operator's row.

	Graph      Maybe[int32] `col:"graph"`                             // The HIP graph that it was launched in, from 1 in order of instantiation.
	GraphNode  Maybe[int32] `col:"graph_node"`                        // Its node, from 0 in the order of capture; null unless that is certain.
	GraphRange []string     `col:"graph_range" dict:"32" null:"true"` // All the ranges that were open when its node was captured.

	Lacks struct {
		TID, Agent, Queue, Enqueue, LDSBytes, ScratchBytes      bool
		GridX, GridY, GridZ, WorkgroupX, WorkgroupY, WorkgroupZ bool
	}
}

// GridSize returns the number of work-items in the grid.
func (k *Kernel) GridSize() Maybe[int64] {
	return volume(k.GridX, k.GridY, k.GridZ, k.Lacks.GridX, k.Lacks.GridY)
}

// WorkgroupSize returns the number of work-items in a workgroup.
func (k *Kernel) WorkgroupSize() Maybe[int64] {
	return volume(k.WorkgroupX, k.WorkgroupY, k.WorkgroupZ, k.Lacks.WorkgroupX, k.Lacks.WorkgroupY)
}

func volume[T int16 | uint32](x, y, z T, unknown, flat bool) Maybe[int64] {
	if flat {
		y, z = 1, 1
	}
	return Unless(unknown, int64(x)*int64(y)*int64(z))
}

// KernelRange is the innermost range around an imported kernel, where the file says nothing else about the launch.
type KernelRange struct {
	Process  int64 `col:"process,key" ref:"processes"`   // The process that the row belongs to.
	Dispatch int64 `col:"dispatch_id,key" ref:"kernels"` // The kernel dispatch.
	Start    int64 `col:"start"`                         // When the range opened, on the kernel's thread.
}

// Copy is one copy made by the HSA runtime's copy engines.
type Copy struct {
	Process     int64         `col:"process" ref:"processes"`     // The process that the row belongs to.
	TID         int32         `col:"tid" ref:"threads"`           // The submitting thread.
	Correlation Maybe[int64]  `col:"correlation_id" ref:"api"`    // The submitting call, if it was traced.
	Direction   string        `col:"direction" dict:"8"`          // The direction, such as HOST_TO_DEVICE or DEVICE_TO_DEVICE.
	Bytes       int64         `col:"bytes"`                       // The size of the copy.
	Source      Maybe[int32]  `col:"src_agent" ref:"agents"`      // The agent that owns the source, if known.
	Destination Maybe[int32]  `col:"dst_agent" ref:"agents"`      // The agent that owns the destination, if known.
	Stream      Maybe[int32]  `col:"stream" ref:"streams"`        // The HIP stream; null outside HIP.
	Enqueue     int64         `col:"enqueue"`                     // When the copy was submitted.
	Start       Maybe[int64]  `col:"start"`                       // When it began on the engine; null if it was not seen to finish.
	End         Maybe[int64]  `col:"end"`                         // When it ended on the engine; null if it was not seen to finish.
	Duration    Maybe[int64]  `col:"duration"`                    // end minus start.
	Range       []string      `col:"range" dict:"32" null:"true"` // The ranges that were open on the thread, as in kernels.
	Line        Maybe[string] `col:"source" dict:"32"`            // The Python line that asked for the copy, as in kernels.

	Operator   Maybe[string] `col:"operator" dict:"32"`          // The name of the innermost PyTorch operator that asked for the copy.
	OperatorID Maybe[int64]  `col:"operator_id" ref:"operators"` // That operator's row.

	Lacks struct{ TID, Direction, Bytes, Enqueue bool }
}

// CopyRequest is one copy that the program asked for, whether a copy engine, a kernel or the CPU then made it.
type CopyRequest struct {
	Process     int64         `col:"process" ref:"processes"`     // The process that the row belongs to.
	TID         int32         `col:"tid" ref:"threads"`           // The calling thread.
	Correlation Maybe[int64]  `col:"correlation_id" ref:"api"`    // The call, if it was traced. A batch or a graph launch has several rows.
	Name        string        `col:"name" dict:"16"`              // The function: hipMemcpy or a variant, hipGraphLaunch, or hsa_memory_copy.
	Direction   Maybe[string] `col:"direction" dict:"8"`          // The direction as in copies, judged by where the two addresses lie.
	Bytes       Maybe[int64]  `col:"bytes"`                       // The size of the copy, without the padding of rows.
	Position    Maybe[int32]  `col:"position"`                    // The position among the call's copies, from 0; null if their order is unknown.
	Deferred    int8          `col:"deferred"`                    // 1 if one of HIP's threads submits the work, as with AMD_DIRECT_DISPATCH=0; else 0.
	Stream      Maybe[int32]  `col:"stream" ref:"streams"`        // The HIP stream; null outside HIP.
	Start       int64         `col:"start"`                       // When the call began.
	End         int64         `col:"end"`                         // When the call returned.
	Range       []string      `col:"range" dict:"32" null:"true"` // The ranges that were open on the thread, as in kernels.
	Line        Maybe[string] `col:"source" dict:"32"`            // The Python line that asked for the copy, as in kernels.

	Graph      Maybe[int32] `col:"graph"`                             // The HIP graph that has the copy, as in kernels.
	GraphNode  Maybe[int32] `col:"graph_node"`                        // Its node, as in kernels.
	GraphRange []string     `col:"graph_range" dict:"32" null:"true"` // All the ranges that were open when its node was captured.
}

// Allocation is one allocation or free in the HSA runtime.
type Allocation struct {
	Process     int64        `col:"process" ref:"processes"`  // The process that the row belongs to.
	TID         int32        `col:"tid" ref:"threads"`        // The calling thread.
	Correlation Maybe[int64] `col:"correlation_id" ref:"api"` // The call that caused it, if that was traced.
	Operation   string       `col:"operation" dict:"8"`       // ALLOCATE, FREE, VMEM_ALLOCATE or VMEM_FREE.
	Address     uint64       `col:"address"`                  // The address; for VMEM operations, the handle.
	Bytes       Maybe[int64] `col:"bytes"`                    // The size; for a free, the size that was allocated.
	Agent       Maybe[int32] `col:"agent" ref:"agents"`       // The agent that owns the memory.
	Start       int64        `col:"start"`                    // When the operation began.
	End         int64        `col:"end"`                      // When the operation ended.
	Duration    int64        `col:"duration"`                 // end minus start.

	Lacks struct{ TID, Address bool }
}

// Scratch is one change to a queue's scratch memory, which ROCm 6.1 and later report.
type Scratch struct {
	Process   int64        `col:"process" ref:"processes"` // The process that the row belongs to.
	TID       int32        `col:"tid" ref:"threads"`       // The runtime's thread that made the change.
	Operation string       `col:"operation" dict:"8"`      // ALLOCATE, FREE or RECLAIM.
	Agent     int32        `col:"agent" ref:"agents"`      // The GPU.
	Queue     int32        `col:"queue"`                   // The HSA queue, as in kernels.
	Bytes     Maybe[int64] `col:"bytes"`                   // The size of an allocation.
	Flags     int32        `col:"flags"`                   // Bits: 1 for a single dispatch's scratch, 2 for alternate scratch.
	Start     int64        `col:"start"`                   // When the operation began.
	End       int64        `col:"end"`                     // When the operation ended.
	Duration  int64        `col:"duration"`                // end minus start.

	Lacks struct{ TID, Agent, Queue, Flags bool }
}

// Marker is one ROCTx range or mark.
type Marker struct {
	Process  int64        `col:"process" ref:"processes"` // The process that the row belongs to.
	TID      int32        `col:"tid" ref:"threads"`       // The thread that opened it.
	Kind     string       `col:"kind" dict:"8"`           // The ROCTx operation that made it: MARK, PUSH or START.
	Name     string       `col:"name" dict:"32"`          // The message.
	Start    int64        `col:"start"`                   // When it opened.
	End      Maybe[int64] `col:"end"`                     // When it closed; null if it never did. A mark ends at its start.
	Duration Maybe[int64] `col:"duration"`                // end minus start.
	Depth    int32        `col:"depth"`                   // The number of pushed ranges open around it on its thread.

	Lacks struct{ TID, Kind, Depth bool }
}

// CodeObject is one load of a code object.
type CodeObject struct {
	Process   int64        `col:"process,key" ref:"processes"` // The process that the row belongs to.
	ID        int32        `col:"code_object_id,key"`          // The load's number, from 1.
	Agent     Maybe[int32] `col:"agent" ref:"agents"`          // The GPU that it is loaded on.
	URI       string       `col:"uri"`                         // The file or memory that it came from.
	LoadBase  uint64       `col:"load_base"`                   // The code object's address on the GPU.
	LoadSize  int64        `col:"load_size"`                   // The code object's size on the GPU.
	LoadDelta int64        `col:"load_delta"`                  // A GPU address minus the corresponding ELF address.
	Start     int64        `col:"start"`                       // When it was loaded.
	End       Maybe[int64] `col:"end"`                         // When it was unloaded, if it was.

	Lacks struct{ URI, LoadBase, LoadSize, LoadDelta, Start bool }
}

// Symbol is one kernel of a loaded code object.
type Symbol struct {
	Process      int64        `col:"process,key" ref:"processes"`       // The process that the row belongs to.
	KernelID     int32        `col:"kernel_id,key"`                     // The symbol's number, from 1.
	CodeObject   int32        `col:"code_object_id" ref:"code_objects"` // The load that the kernel belongs to.
	Name         string       `col:"name" dict:"32"`                    // The demangled name, with parameters.
	Mangled      string       `col:"mangled_name" dict:"32"`            // The name in the ELF file, without ".kd".
	KernelObject uint64       `col:"kernel_object"`                     // The address of the kernel descriptor.
	Entry        uint64       `col:"entry"`                             // The address of the first instruction.
	KernargBytes int32        `col:"kernarg_bytes"`                     // The size of the kernel's arguments.
	KernargAlign int32        `col:"kernarg_alignment"`                 // The alignment of the kernel's arguments.
	LDSBytes     int32        `col:"lds_bytes"`                         // Static LDS per workgroup.
	ScratchBytes int32        `col:"scratch_bytes"`                     // Static scratch per work-item.
	VGPRs        Maybe[int16] `col:"vgprs"`                             // Vector registers allocated.
	AGPRs        Maybe[int16] `col:"agprs"`                             // Accumulation registers allocated.
	SGPRs        Maybe[int16] `col:"sgprs"`                             // Scalar registers allocated.
	WaveSize     Maybe[int16] `col:"wave_size"`                         // Work-items in a wave: 32 or 64.
	WGPMode      Maybe[int8]  `col:"wgp_mode"`                          // 1 if a workgroup may use both compute units of a WGP; else 0.

	Lacks struct{ CodeObject, Mangled, KernelObject, Entry, KernargBytes, KernargAlign, LDSBytes, ScratchBytes bool }
}

// HostFunction is one link between a kernel's stub in the host program and a loaded symbol.
type HostFunction struct {
	Process    int64  `col:"process" ref:"processes"`           // The process that the row belongs to.
	Address    uint64 `col:"address"`                           // The address that the program gives hipLaunchKernel.
	Name       string `col:"name" dict:"32"`                    // The kernel's demangled name.
	KernelID   int32  `col:"kernel_id" ref:"symbols"`           // The kernel's symbol.
	CodeObject int32  `col:"code_object_id" ref:"code_objects"` // The symbol's code object.
}

// The values of Pause.Cause that the user does not choose.
const (
	PauseWindow    = "WINDOW"
	PauseDiscarded = "DISCARDED"
	PauseUnwritten = "UNWRITTEN"
)

// Pause is a time whose calls and launches are not all in the trace. Its cause is PERIOD outside the collection periods, and
// ROCTX until roctxProfilerResume. It is WINDOW at an edge of a window, while a GPU may be running work from outside it.
// It is DISCARDED before what a flight recorder has kept, and UNWRITTEN after a snapshot or the death of the recorder.
type Pause struct {
	Process int64        `col:"process" ref:"processes"` // The process that the row belongs to.
	TID     Maybe[int32] `col:"tid" ref:"threads"`       // The paused thread; null if all were paused.
	Cause   string       `col:"cause" dict:"8"`          // PERIOD, ROCTX, WINDOW, DISCARDED or UNWRITTEN.
	Start   int64        `col:"start"`                   // When recording stopped.
	End     Maybe[int64] `col:"end"`                     // When recording resumed; null if it never did.
}

// ROCTxCall is one call of roctxProfilerPause, roctxProfilerResume or roctxGetThreadId, if markers were traced.
type ROCTxCall struct {
	Process int64  `col:"process" ref:"processes"` // The process that the row belongs to.
	TID     int32  `col:"tid" ref:"threads"`       // The calling thread.
	Name    string `col:"name" dict:"8"`           // The function.
	Time    int64  `col:"time"`                    // When it was called.

	Lacks struct{ TID bool }
}

// Skipped is one kernel that the virtual GPU was told not to execute. All its dispatches have a modelled time.
type Skipped struct {
	Process  int64  `col:"process,key" ref:"processes"` // The process that the row belongs to.
	KernelID int32  `col:"kernel_id,key" ref:"symbols"` // The kernel's symbol.
	Name     string `col:"name" dict:"32"`              // The kernel's name, as in kernels.
}

// Loss is one gap in the trace.
type Loss struct {
	Process int64        `col:"process" ref:"processes"` // The process that it concerns.
	Table   string       `col:"table" dict:"8"`          // The table that lacks rows or values.
	Count   Maybe[int64] `col:"count"`                   // How many rows are affected; null if unknown.
	Reason  string       `col:"reason" dict:"32"`        // The cause, and what to change.
	Capture Maybe[int64] `col:"capture" ref:"captures"`  // The thread trace that it concerns, if any.
	Start   Maybe[int64] `col:"start"`                   // Where the gap begins, if known.
	End     Maybe[int64] `col:"end"`                     // Where it ends, if known.
}

// Capture is one thread trace, from its start to its stop.
type Capture struct {
	Capture    int32         `col:"capture,key"`             // The key of the thread trace, unique in the trace.
	Process    int64         `col:"process" ref:"processes"` // The process that the row belongs to.
	Agent      Maybe[int32]  `col:"agent"`                   // The GPU, as in agents.
	Dispatch   Maybe[int64]  `col:"dispatch_id"`             // The dispatch, if the thread trace covers a single one.
	Start      Maybe[int64]  `col:"start"`                   // When the thread trace started, in nanoseconds.
	End        Maybe[int64]  `col:"end"`                     // When the thread trace stopped, in nanoseconds.
	Source     Maybe[string] `col:"source"`                  // The common prefix of the paths of rocprofv3's files for it.
	Mode       Maybe[string] `col:"mode" dict:"8"`           // dispatch or device. This and the later columns are null unless wavetap captured it.
	TargetCU   Maybe[int16]  `col:"target_cu"`               // The compute unit whose instructions were traced.
	SIMDSelect Maybe[int16]  `col:"simd_select"`             // The traced SIMDs: a mask on gfx9, and an index on later GPUs.
	EngineMask Maybe[int64]  `col:"shader_engine_mask"`      // A mask of the traced shader engines.
	Detail     Maybe[int8]   `col:"detail"`                  // 1 if instructions were traced; else 0.
	Counters   []string      `col:"counters" null:"true"`    // The counters in perf_events, in order.
}
