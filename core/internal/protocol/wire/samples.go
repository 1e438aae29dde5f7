package wire

// A sample carries the registers and the stack, and the collector unwinds it. The probe and the collector
// each keep a copy of the stack as the ring's last sample left it, so only the blocks that changed are sent.
// An address has its place in the copy modulo the size of its window.
const (
	StackBlockBytes = 256
	StackWindow     = 512 << 10 // For the thread's stack.
	SideWindow      = 64 << 10  // After it, for a signal handler's alternate stack.
	StackCopyBytes  = StackWindow + SideWindow
)

// SampleRegisters is how many registers a Sample has, by their numbers in DWARF.
const SampleRegisters = 17

// Extent is a range of addresses.
type Extent struct {
	Start uint64
	End   uint64
}

// Sample is a running thread at one moment. Its text is a list of entries, each of which begins with a uint64. If that
// is below StackCopyBytes, it is a position in the copy, and a block of the stack follows. Otherwise it is the address
// at which a return stub's real address is kept, and that real address follows; it never changes.
// The text ends with a list of PythonFrame.
type Sample struct {
	Head       Head // With FlagHidden, it only updates the copy.
	TID        uint32
	Error      uint32 // The errno with which reading the stack failed, or 0.
	Time       int64
	Period     int64
	Registers  [SampleRegisters]uint64
	AgentFrame uint64 // As in SampledState.
	Stack      Extent // What was copied into each window.
	Side       Extent

	PythonBytes  uint32 // The size of that list.
	PythonFailed uint32 // 1 if it is incomplete, and so only defines code objects.
}

// Sampled says that a thread is sampled from Time on. While the thread waits, the collector reads its memory.
type Sampled struct {
	Head   Head
	TID    uint64
	Time   int64
	State  uint64 // The address of its SampledState.
	Paused uint64 // The address of a byte that is 1 while it is paused.
	Thread uint64 // Its pthread_t.
	Python PythonLayout
}

// SampledState is in a thread's own storage.
type SampledState struct {
	TID        uint64 // 0 once it is no longer sampled.
	AgentFrame uint64 // The frame pointer with which it entered Go, whose stacks cannot be unwound; or 0.
}

// VDSO is the path of the module that the kernel provides.
const VDSO = "[vdso]"

// Module is an ELF file that was loaded. Its text is the path.
type Module struct {
	Head     Head
	Extent   Extent
	Bias     uint64 // What the loader added to its addresses.
	Device   uint64
	Inode    uint64
	Modified int64
	Image    Extent // Where its probes' Image lies, if it has one.
}

// Mirrors carries, as its text, the next Mirror structs of the latest Module's Image.
type Mirrors struct {
	Head Head
}

// ModuleEnd says that a Module is gone.
type ModuleEnd struct {
	Head  Head
	Start uint64
	Time  int64
}
