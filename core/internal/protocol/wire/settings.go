package wire

// Bits of Settings.Traced. The lower 16 are the domains of package rocm.
const (
	TraceKernels = 1 << (iota + 16)
	TraceCopies
	TraceAllocations
	TraceScratch
	TraceMarkers
	TraceOperators
	TraceArguments
	TraceOrder   // The agent has a TextOrder.
	TracePeriods // Record only during the periods.
	TraceResumed // Record only between roctxProfilerResume and roctxProfilerPause.
	TraceNested  // Those two calls nest, and the ranges in TextRegions count as such a pair.
	TraceHost    // Profile the host from the start, and not only once a module with probes is loaded.
	TraceLines   // Record the Python line of each dispatch and copy.
	TraceReplay  // Run each counted dispatch once for each group of counters.
	TraceStandby // Record nothing until a window begins.
	TraceWindow  // These are the settings of a window.

	// The events that a capture has hooks for.
	TraceCallHooks
	TraceDispatchHooks
	TraceCodeHooks
)

// Variable is the environment variable that turns the probe on. Its value is an encoded Message.
const Variable = "WAVETAP_PROBE"

// HostSettings tell the probe how to profile the host.
type HostSettings struct {
	Threads      uint64 // Threads with a lower index are profiled.
	Memory       uint64 // 1 to give each Step a Memory.
	SamplePeriod uint64 // In nanoseconds; 0 for no sampling.
	SampleDelay  uint64 // From the start of a process image to its first sample.
	WaitingOnly  uint64 // 1 if timers would disturb the program, so that only the collector samples.
}

// SocketNameBytes is the space for the name of a socket, with the NUL that ends it.
const SocketNameBytes = 48

// Address tells the probe how to reach the collector.
type Address struct {
	Abstract [SocketNameBytes]uint8 // The name of its abstract socket, which begins with a NUL.
	Path     [SocketNameBytes]uint8 // The file of its socket for other network namespaces; empty if it has none.
	ProcPath [SocketNameBytes]uint8 // The same file as /proc/PID/fd/N, for a probe that has another /tmp.
	Inode    uint64                 // Tells that file from one of a later process with the same id.
	User     uint64
	Token    [TokenBytes]uint8
}

// MaxPeriods is the most collection periods that the probe takes.
const MaxPeriods = 64

// Period is a delay and then a time of recording, in nanoseconds. A Repeat of 0 means for ever.
type Period struct {
	Delay, Duration, Repeat int64
}

// PatchedModule names a file that is patched when a process starts with it. Its Plan is at /proc/PID/fd/Descriptor.
type PatchedModule struct {
	Device, Inode   uint64
	Modified        int64
	PID, Descriptor uint32
}

// The texts of a Message.
const (
	// TextKept lists, with blanks between, what the probe puts back into an environment that lacks it: the name of
	// a variable that keeps its value, or NAME=ITEM for a list that must have that item.
	TextKept    = iota
	TextRanges  // Patterns for the names of the chosen ROCTx ranges, each ended by RangeEnd.
	TextRegions // Likewise, for the ranges in which recording is on.
	TextOrder   // An order.Order in JSON, which the probe passes on to the agent.
	Texts
)

// The special characters of TextRanges.
const (
	RangeEnd       = 0x1f
	RangeUnprinted = 0x1e // Stands for one character other than printable ASCII.
	RangeRest      = 0x1d // Stands for the rest of a name.
)

// Settings tell the probe what to record, and where to send it.
type Settings struct {
	Traced    uint64
	RingBytes uint64 // A power of two.
	Watermark uint64 // A writer wakes the collector when a ring holds this many bytes.
	Discard   uint64 // 1 to drop records rather than wait for space.
	Start     int64  // The time from which the periods count.
	Tree      uint64 // With TraceStandby, the id of the tree.
	Host      HostSettings
	Collector Address

	// Message.Encode fills in the sizes of what follows the struct.
	Periods        uint32
	PatchedModules uint32
	TextBytes      [Texts]uint32
}
