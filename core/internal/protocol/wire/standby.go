package wire

// A tree of processes that stands by is reached through abstract sockets, whose names are a prefix, the tree's id in
// 16 hexadecimal digits, a dash, and a number that makes the name unique. Each side checks the other's user.
//
// An attacher listens at the window's name, whose number is 0, so there is only one at a time. It sends a byte to each
// member, which then connects to the window, as does any process that becomes a member later. The attacher sends an
// Invitation and an encoded Message, and the member answers with a byte. It records until the connection's other
// direction ends, however that happens, and closes it when its records are all in the rings.
const (
	MemberPrefix = "wavetap-member-" // A process that has started HSA, or that Python has armed.
	WindowPrefix = "wavetap-window-"
	RootPrefix   = "wavetap-root-" // The `wavetap run` that started the tree.
)

// Invitation comes before a window's Message.
type Invitation struct {
	Bytes   uint32 // The size of the Message.
	LetRead uint32 // 1 if the attacher needs the process's leave to read its memory.
}

// How the attempt to begin a capture or a window went.
const (
	CaptureBegan  = iota
	CaptureBusy   // Another is running.
	CaptureFailed // The process lacks memory or descriptors.
	CaptureLate   // The process is exiting.
)

// The values of Pause.TID for the edges of a window, when a GPU may be running work that was launched outside it.
const (
	PauseAtStart = 1<<32 + iota
	PauseAtEnd
)
