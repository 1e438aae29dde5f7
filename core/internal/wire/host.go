package wire

// HostVariable is the environment variable that holds the fields of HostSettings, in decimal.
const HostVariable = "WAVETAP_HOST"

// HostSettings tell the probe how to profile the host.
type HostSettings struct {
	Threads      uint64 // Those with a lower index are profiled.
	Memory       uint64 // 1 to give each Enter and Leave a Memory.
	SamplePeriod uint64 // In nanoseconds; 0 for no sampling.
	SampleDelay  uint64 // From the start of a process image to its first sample.
}

// ThreadStart gives a thread its index. In a ring of RoleHost, it also says whose records follow.
type ThreadStart struct {
	Head  Head
	TID   uint32
	Index uint32
}

// ThreadsLeftOut says that one more thread is past HostSettings.Threads.
type ThreadsLeftOut struct {
	Head Head
}

// The regions that the probe times by itself. Probed functions are numbered after them.
const (
	RegionProgram = iota // All of the main thread.
	RegionThread         // All of another.
	RegionCreate         // A call of pthread_create.
	FirstFunction
)

// Label comes before a probed function's first Enter. Its text is the label.
type Label struct {
	Head Head
	ID   uint64
}

// Enter begins a call or region. Its text is a Memory, if that was asked for.
type Enter struct {
	Head     Head
	Function uint32
	Child    uint32 // Of RegionCreate: the new thread's index.
	Time     int64
}

// Leave ends the innermost call or region. Its text is as Enter's.
type Leave struct {
	Head Head
	Time int64
}

// Memory is the process's resident memory, in bytes; negative if it could not be read.
type Memory struct {
	Peak int64
	Now  int64
}
