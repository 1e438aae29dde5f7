package wire

// PythonLayout says where a process's CPython keeps its frames. Except for the first three fields, each is the offset
// of a field in one of CPython's structs. The probe has the values, in core/probe/thread/python.c.
type PythonLayout struct {
	Interpreters uint64 // The address of the pointer to the first PyInterpreterState.
	CodeType     uint64 // The address of PyCode_Type.
	Minor        int32  // 0 if the process has no Python, or one that is not known.

	// In PyInterpreterState.
	NextInterpreter int32
	FirstThread     int32

	// In PyThreadState.
	ThreadID int32
	Frame    int32 // The innermost frame, or 0 if only the _PyCFrame holds it.
	Cframe   int32 // The innermost _PyCFrame, which is a local variable of _PyEval_EvalFrameDefault; or 0.

	// In _PyCFrame.
	CframeFrame    int32
	CframePrevious int32

	// In a frame.
	Code        int32
	Previous    int32
	Instruction int32
	Entry       int32 // The byte is_entry in 3.11, and owner since.

	// In PyCodeObject.
	Filename     int32
	Name         int32
	FirstLine    int32
	LineTable    int32
	Version      int32 // 0 if it has none.
	Instructions int32 // 0 if a frame holds the instruction's number, and not its address.

	// Where the characters of a str begin.
	ASCII int32
	Wide  int32
}

// These offsets and values are the same in every known release of CPython.
const (
	PyObjectType   = 8
	PyObjectLength = 16 // Of a str or a bytes.
	PyBytesData    = 32
	PyStrState     = 32
	PyStrCompact   = 1 << 5 // Bits of that state.
	PyStrASCII     = 1 << 6
	PyNextThread   = 8
	PyEntryOwner   = 3 // A frame with this owner or a higher one lies on the native stack, and runs no code.
	PyReferenceTag = 3 // Since 3.14, these bits of a frame's pointer to its code are a tag.
)

// PyEntryFramesMin is the first minor version that has such frames. Before it, a _PyCFrame marks each entry.
const PyEntryFramesMin = 12

// These limits end the reading of memory that only seems to be CPython's.
const (
	PyMaxThreads    = 4096
	PyMaxFrames     = 4096
	PyMaxNameBytes  = 4 << 10
	PyMaxTableBytes = 128 << 10
)

// PyCodeSlots is how many code objects the probe and the collector both remember, for each ring of samples.
const PyCodeSlots = 2048

// PythonFrame is one entry of a Sample's list of Python frames, which has the innermost first.
type PythonFrame struct {
	// If it is not 0, this entry and those since the last that had one run in the native frame that holds this address.
	Native  uint64
	Offset  int32  // Of the instruction, in bytes.
	Slot    uint16 // Of the code object; PyCodeSlots if the entry has none.
	Defines uint16 // If it is 1, the slot gets a new code object, whose PythonCode follows.
}

// PythonCode is followed by three objects as CPython stores them: a code object's name, file name and table of lines.
type PythonCode struct {
	FirstLine uint32
	Words     [3]uint32 // The size of each.
}
