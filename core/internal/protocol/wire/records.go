// Package wire defines what the probe, the agent and the collector share in memory.
//
// The probe's wire.h is generated from this package, so its declarations stay simple:
// constants, and structs of integers without hidden padding, each declared after its parts.
// The three always come from one build, so nothing here is a stable format.
// Times are nanoseconds on CLOCK_BOOTTIME.
package wire

//go:generate go run ../probegen

// Kind says what a record is.
type Kind uint16

// The kinds of record. Those before FirstEssential may be dropped, if the user chose that; the others
// define something that later records need, or end something that is already recorded. A record that
// begins with an Origin belongs between KindDispatch and KindScratch, where the probe drops those of earlier captures.
const (
	KindCall Kind = iota
	KindMarker
	KindOperator
	KindDispatch
	KindCopy
	KindCopyRequest
	KindAllocation
	KindScratch
	KindCounters
	KindSample
	KindThreadName
	KindMarkerEnd
	KindOperatorEnd
	KindFinish
	KindProcess
	KindExit
	KindStream
	KindHostFunction
	KindAgent
	KindCodeObject
	KindUnload
	KindSymbol
	KindCodeBytes
	KindCapture
	KindChunk
	KindCaptureEnd
	KindNote
	KindThreadStart
	KindLeftOut
	KindLabel
	KindStep
	KindSpawn
	KindSampled
	KindModule
	KindMirrors
	KindModuleEnd
	KindLine
	KindFault
	KindPause
	KindNotReplayed
	KindGraph
	KindGraphLaunch
	KindCount
)

// FirstEssential is the first kind of record that is never dropped.
const FirstEssential = KindMarkerEnd

// Head begins every record. Text may follow the record's struct; the next record is 8-byte aligned.
type Head struct {
	Kind  Kind
	Flags uint16
	Size  uint32 // Of the struct and its text.
}

// Bits of Head.Flags and Origin.Flags. Most apply to one kind of record, which is named first.
const (
	FlagHidden   = 1 << iota // Collection is paused, or a range is wanted only for its name.
	FlagPushed               // Marker: roctxRangePush made it.
	FlagStarted              // Marker: roctxRangeStart made it.
	FlagLaunched             // MarkerEnd and OperatorEnd: GPU work was submitted directly inside it.
	FlagStream               // Origin: its stream is known.
	FlagNamed                // ThreadName: the program gave it through ROCTx. Marker: it is a call of the function in its text.
	FlagCopy                 // Finish: it belongs to a copy, and not to a dispatch.
	FlagInRange              // Origin: one of the ranges in TextRanges is open.
	FlagDeferred             // CopyRequest: one of HIP's own threads submits the work.
	FlagCrossed              // MarkerEnd: ranges that were pushed after this one may still be open.
	FlagNode                 // Operator: it is autograd's node, and its parent is the engine's step for it.
)

// PerThreadStream is hipStreamPerThread.
const PerThreadStream = 2

// Origin says where something was submitted from.
type Origin struct {
	TID         uint32
	Flags       uint16
	Generation  uint16 // Tells the captures of a process apart.
	Correlation uint64 // The correlation id of the call that submitted it, or 0.
	Stream      uint64 // Its hipStream_t.
	Range       uint64 // The innermost pushed range, or 0.
	Operator    uint64 // The ID of the innermost open Operator, or 0.
	Line        uint64 // The ID of a Line, or 0.
	External    uint64 // The user's id, for hooks.
	GraphLaunch uint64 // The ID of the GraphLaunch that submitted it, or 0.
	Time        int64
}

// Line is a line of Python. Its text is the file's name. It may be defined more than once.
type Line struct {
	Head   Head
	ID     uint64
	Number int64
}

// Call is a finished HIP or HSA call. Its text is what rocm.Catalog.Describe reads, if requested.
type Call struct {
	Head        Head
	TID         uint32
	Function    uint32 // An index into rocm.Catalog.Functions.
	Correlation uint64
	Parent      uint64
	Start       int64
	End         int64
	Line        uint64 // As in Origin.
}

// Marker is a mark or the start of a range. Its text is the message.
type Marker struct {
	Head   Head
	TID    uint32
	Depth  uint32
	ID     uint64 // Pushed and started ranges are numbered apart, each from 1.
	Parent uint64 // The pushed range around it, or 0.
	Time   int64
}

// MarkerEnd closes a range.
type MarkerEnd struct {
	Head Head
	ID   uint64
	Time int64
}

// Pause is a call of roctxProfilerPause, or without FlagHidden one of roctxProfilerResume.
type Pause struct {
	Head Head
	TID  uint64 // 0 for all threads, or the edge of a window.
	Time int64
}

// Dispatch is a kernel that went to the GPU. A Finish follows when it is done.
type Dispatch struct {
	Head      Head
	Origin    Origin
	ID        uint64
	Kernel    uint32 // 0 if unknown.
	Agent     uint32
	Queue     uint32
	LDS       uint32
	Scratch   uint32
	Grid      [3]uint32
	Workgroup [4]uint16
	Group     uint64 // Which of its GPU's counter groups it collects, from 1; 0 for none. A replay adds the others.
}

// Counters is one event of a group that a Dispatch collects, and comes before its Finish. Its text is the values,
// as uint64 in the order of the event's shape.
type Counters struct {
	Head  Head
	ID    uint64
	Group uint32 // As in Dispatch.
	Event uint32 // Its position in the group.
}

// NotReplayed says that a Dispatch was not run for all of its GPU's groups, and comes before its Finish. Its text is the cause.
type NotReplayed struct {
	Head Head
	ID   uint64
}

// NoAgent stands for an agent that is not known.
const NoAgent = -1

// Copy is a copy that went to an engine. A Finish follows when it is done.
type Copy struct {
	Head           Head
	Origin         Origin
	ID             uint64
	Bytes          uint64
	Source         int32
	Destination    int32
	SourceGPU      uint32 // 1 if the source is a GPU's memory.
	DestinationGPU uint32
}

// Where an end of a CopyRequest lies.
const (
	Nowhere = iota // It is not known.
	OnHost
	OnDevice
	Unlisted // Only from Probe.Place: the HSA runtime does not know the address.
)

// CopyRequest is a copy that a call asked for. The call returned at Origin.Time.
type CopyRequest struct {
	Head     Head
	Origin   Origin
	Start    int64  // When the call began.
	Bytes    int64  // Negative if unknown.
	Position uint32 // From 1, if the call's copies are made in a known order.
	Function uint16 // As in Call.
	From, To uint8
	Node     uint64 // In a launch of a graph, 1 more than the index of its graph.Node; 0 if that is not known.
}

// Graph is the next piece of an encoded graph.Graph, which is its text. It holds for the launches that follow.
type Graph struct {
	Head   Head
	Handle uint64 // The hipGraphExec_t.
	Offset uint64
	Total  uint64
}

// GraphLaunch is written as hipGraphLaunch returns. Its dispatches come first, unless they wait for room in a queue.
type GraphLaunch struct {
	Head   Head
	ID     uint64
	Handle uint64 // 0 if the launch failed.
	TID    uint64
}

// Finish gives the times of a Dispatch or Copy. They are 0 if it was not timed.
type Finish struct {
	Head  Head
	ID    uint64
	Start int64
	End   int64
}

// Fault is a GPU's fault. It comes after the Finish of all the work that had finished. Its text describes the fault.
type Fault struct {
	Head  Head
	Agent uint32
	Queue uint32 // 0 if it is not known.
	GPU   uint64 // The agent's GPUIndex.
}

// Operations of Allocation and Scratch.
const (
	OpAllocate = iota
	OpFree
	OpVirtualAllocate
	OpVirtualFree
	OpReclaim
)

// Allocation is an allocation or a free, from Origin.Time to End.
type Allocation struct {
	Head      Head
	Origin    Origin
	Operation uint32
	Agent     int32
	Address   uint64
	Bytes     uint64 // 0 if unknown.
	End       int64
}

// Scratch is a change to a queue's scratch memory, from Origin.Time to End.
type Scratch struct {
	Head      Head
	Origin    Origin
	Operation uint32
	Agent     uint32
	Queue     uint32
	Flags     uint32
	Bytes     uint64
	End       int64
}

// ThreadName names a thread. Its text is the name.
type ThreadName struct {
	Head Head
	TID  uint64
}

// Process is the first record of a process image. Its text is those entries of the environment that
// rank.Variables names, and then the arguments, each ended by a NUL.
type Process struct {
	Head    Head
	PID     int32 // In the process's own namespace, so it equals its main thread's id.
	Parent  int32
	Entries uint64 // How many bytes of the text the entries take.
	Time    int64
}

// Exit says that the process called exit, or with FlagHidden that its capture has ended.
type Exit struct {
	Head Head
	Code int64
	Time int64
}

// Stream is the creation of a HIP stream.
type Stream struct {
	Head   Head
	Handle uint64
	Time   int64
}

// HostFunction is a call of __hipRegisterFunction. Its text is the kernel's mangled name.
type HostFunction struct {
	Head    Head
	Address uint64
}

// Agent describes an HSA agent. A property that it lacks is 0. The text is its name, a NUL and its product name.
type Agent struct {
	Head          Head
	ID            uint32
	GPUIndex      int32 // Negative for a CPU.
	Node          uint32
	ComputeUnits  uint32
	SIMDsPerCU    uint32
	ShaderEngines uint32
	ShaderArrays  uint32
	WavesPerCU    uint32
	WavefrontSize uint32
	ClockMHz      uint32
	DeviceID      uint32
	LocationID    uint32
}

// CodeObject is the load of a code object. Its text is the URI.
type CodeObject struct {
	Head      Head
	ID        uint32
	Agent     int32
	LoadBase  uint64
	LoadSize  uint64
	LoadDelta int64
	Time      int64
}

// Unload ends a CodeObject.
type Unload struct {
	Head Head
	ID   uint64
	Time int64
}

// Symbol is a kernel of a CodeObject. Its text is the symbol's name.
type Symbol struct {
	Head         Head
	ID           uint32
	CodeObject   uint32
	KernelObject uint64
	Entry        uint64
	KernargBytes uint32
	KernargAlign uint32
	LDS          uint32
	Scratch      uint32
	VGPRs        uint16 // This and the fields after it are unknown if it is 0.
	AGPRs        uint16
	SGPRs        uint16
	WaveSize     uint8
	WGPMode      uint8
}

// CodeBytes is the next piece of a CodeObject's file, which is its text.
type CodeBytes struct {
	Head  Head
	ID    uint64
	Total uint64 // The file's size.
}

// Capture begins a thread trace. If one with that ID is open, it says that the trace starts again after a gap.
type Capture struct {
	Head     Head
	ID       uint32
	Agent    uint32
	Dispatch uint64 // 0 in device mode.
	Time     int64
}

// Chunk is a piece of a Capture that lies in its agent's next slot.
type Chunk struct {
	Head    Head
	Capture uint32
	Engine  uint32
	Flags   uint64 // streaming.Flags
	Offset  uint64
	Bytes   uint64
	Time    int64 // When a streamed trace was stopped, if it has been.
}

// CaptureEnd ends a Capture. Its text says what went wrong, if anything.
type CaptureEnd struct {
	Head Head
	ID   uint64
	Time int64
}

// NewerRocm is the note for a call of a function that no described release has.
const NewerRocm = "the program called a function of ROCm that is newer than any that wavetap knows, so that call " +
	"is not in the trace; upgrade wavetap"

// Note is a sentence for the user. If Lost is not 0, records of that Kind are missing, for that reason.
type Note struct {
	Head Head
	Lost uint64 // A bit for each Kind.
}
