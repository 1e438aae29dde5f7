package wire

// HostVariable is the environment variable that holds the fields of HostSettings, in decimal.
const HostVariable = "WAVETAP_HOST"

// HostSettings tell the probe how to profile the host.
type HostSettings struct {
	Threads      uint64 // Those with a lower index are profiled.
	Memory       uint64 // 1 to give each Step a Memory.
	SamplePeriod uint64 // In nanoseconds; 0 for no sampling.
	SampleDelay  uint64 // From the start of a process image to its first sample.
	WaitingOnly  uint64 // 1 if timers would disturb the program, so that only the collector samples.
}

// ThreadStart gives a thread its index. In a ring of RoleHost, it also says whose records follow.
type ThreadStart struct {
	Head  Head
	TID   uint32
	Index uint32
}

// LeftOut says that one more thread is past HostSettings.Threads.
type LeftOut struct {
	Head Head
}

// What a Step begins. Probed functions are numbered after these.
const (
	NoFunction    = iota
	RegionProgram // All of the main thread.
	RegionThread  // All of another.
	RegionCreate  // A call of pthread_create.
	FirstFunction
)

// MaxFunctions bounds the numbers of functions in a process.
const MaxFunctions = 1 << 22

// Label is written to the ring of definitions before a probed function's first Step. Its text is the label.
type Label struct {
	Head Head
	ID   uint64
}

// Step ends the thread's calls from Depth on, and then begins one there. The thread's own region is at
// depth 0. Its text is a Memory, if that was asked for.
type Step struct {
	Head     Head
	Function uint32
	Depth    uint32
	Time     int64
}

// Spawn says that the thread's innermost call has made another thread.
type Spawn struct {
	Head  Head
	Index uint64
}

// Memory is the process's resident memory, in bytes; negative if it could not be read.
type Memory struct {
	Peak int64
	Now  int64
}
