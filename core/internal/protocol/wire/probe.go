package wire

// Hooks: the numbers under which the probe enters the agent. The agent hands out the rest.
const (
	HookNothing    = iota // Only waits for the Go runtime to start.
	HookLoad              // (HsaApiTable*, Probe*)
	HookBegin             // (Settings*, generation, TextOrder): recording begins.
	HookFinish            // A capture ends, and the process goes on.
	HookCall              // (Call*, capture, its size, external id, Probe.Hook): a call begins, or has ended.
	HookEnd               // The process is ending.
	HookUnload            // HSA is shutting down.
	HookDrain             // The process has begun to exit.
	HookCollecting        // The process was paused or resumed.
	HookPacket            // (packet, queue id, Dispatch* or 0, packet[RewrittenPackets] out, PlainKernel* out), returns how many it wrote.
	HookBacklog           // (queue id): packets wait for space in the hardware queue.
	HookFollow            // (Followed*), returns the Follow bits that are needed from now on.
	HookGraph             // (hipGraphExec_t): the collector may lack the description of a graph that was just launched.
	HookWindow            // A window has begun, and all that is launched from now on is recorded.
	FirstFreeHook
)

// The kinds of HIP call that the agent is told of, so that it knows the program's copies and graphs.
const (
	FollowAlways   = 1 << iota // Calls that build, edit or destroy a graph. thunks.S has this value too.
	FollowCaptured             // Calls that add a node if their stream is capturing. They matter while any stream is.
	FollowCopies               // Calls that copy. They matter while copies are recorded.
	FollowLaunches             // Launches of graphs. They matter once a graph has a copy.
	FollowLinear               // With FollowCopies: the call takes two pointers, a size and a kind, so the probe can record it.
	FollowBefore               // With FollowAlways: the call frees a handle, which another thread may get before the call returns.
)

// Copying is what the agent gives the probe, so that the probe can record calls with FollowLinear.
type Copying struct {
	PointerInfo  uintptr // hsa_amd_pointer_info. It is stored last.
	AgentInfo    uintptr // hsa_agent_get_info
	Reservations uint32  // How many ranges of virtual addresses are reserved.
	Flags        uint32  // For the Head of a CopyRequest.
}

// Caller says where a thread is. Unlike an Origin it needs no collector, since a graph may be built before a capture.
type Caller struct {
	LastRange uint64  // The id of the range that the process pushed last.
	Ranges    uintptr // The NamedRange of each of the thread's pushed ranges, outermost first.
	Depth     uint64
	File      uintptr // The file of its Python line, or 0.
	Line      int64
	Operator  uintptr // The name of its innermost PyTorch operator, or 0.

	OperatorID, Generation uint64 // The operator's id in the recording of that generation, or 0.
}

// NamedRange is a pushed range.
type NamedRange struct {
	ID       uint64
	Name     uintptr // 0 if there was no memory for it.
	Capacity uint64  // Of the memory at Name, which the next range at this depth uses again.
}

// Followed is a call that the agent is told of. It has succeeded.
type Followed struct {
	Origin    Origin  // With FlagHidden if nothing is being recorded.
	Start     int64   // When it began.
	Captured  uint64  // Its stream, if that may be capturing into a graph; otherwise 0.
	Function  uint64  // As in Call.
	Registers uintptr // The first words of its frame.
	Stack     uintptr // The frame's other words.
	Caller    Caller  // Only if the call was captured, or has FollowAlways.
}

// Limits of the entries into the agent.
const (
	Hooks            = 128
	HookArguments    = 12
	DispatchMarkers  = 32                   // The most code objects that are marked in a dispatch's thread trace.
	RewrittenPackets = 13 + DispatchMarkers // The most that the agent makes of one packet.
)

// Probe is what the probe offers the agent: mostly the addresses of C functions.
type Probe struct {
	Possible    uint64  // The bits that Settings.Traced may have. In an armed process, all.
	Emit        uintptr // bool (role, record, text, text size): writes a record to a shared ring.
	Origin      uintptr // void (Origin*): describes the calling thread at this moment.
	Gate        uintptr // (hook, original): a function that enters the hook, or after fork calls original.
	Thunk       uintptr // (function number, target): a function that records the call and makes it.
	Unknown     uintptr // (target): a function that notes that it was called, and calls the target.
	Target      uintptr // (function number, 0): HIP's own function, or 0 if it has none.
	Copying     uintptr // The process's Copying.
	Place       uintptr // uint8 (address): where the address lies, as in CopyRequest.
	Claim       uintptr // void (): the queue that the thread has just made is the runtime's own.
	Interpose   uintptr // void (uintptr[QueueFunctions]): exchanges the runtime's functions for the probe's.
	Watch       uintptr // (hsa_queue_t*, id): the data for Packets, which begins with a Tally.
	Unwatch     uintptr // void (data, bool destroyed): forgets a queue. Call it before the queue is destroyed, and after.
	Resume      uintptr // bool (data): hands over the packets that waited for space, and says whether some still do.
	Sweeps      uintptr // A uint64 that the agent increments after each look at the work in flight; 0 if it makes none.
	Dispatching uintptr // The process's Dispatching.
	Packets     uintptr // The hsa_amd_queue_intercept_handler.
	Share       uintptr // Ring* (role, bytes): memory that is shared with the collector, behind a ring's header.
	EmitTo      uintptr // bool (Ring*, record, text, text size): as Emit, to a ring from Share that has one writer.
	Alive       uintptr // bool (): whether the collector is alive.
	Collecting  uintptr // bool (): whether a thread trace of the device may run: nothing is paused, or outside its periods.
	Hook        uintptr // void (JSON): gives an event to a capture's hooks.
	Guard       uintptr // The process's Guard.
}

// Guard is how the probe holds a thread that touches the GPU's memory while the agent has protected it for a replay.
type Guard struct {
	Handler uintptr // The handler of SIGSEGV that does so.
	Changes uint32  // The agent increments it before it protects memory, and after it has undone that.
	Waiting uint32  // How many threads the probe holds.
}

// Tally is what the probe and the agent share of a queue.
type Tally struct {
	// Whether packets that are to be recorded have yet to reach the handler. Both are a packet's index, plus 1.
	Wanted uint64 // The last of those.
	Handed uint64

	// How the probe learns what the hardware queue has room for. The agent may set them before the first packet.
	Hardware uintptr // Its hsa_queue_t. From ROCr 6 on, the probe finds it by itself.
	Progress uintptr // On ROCr 5: a signal whose value is 1.

	Shortcut Shortcut
}

// QueueFunctions is how many functions Probe.Interpose takes.
const QueueFunctions = 15
