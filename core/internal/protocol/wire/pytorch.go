package wire

// Operator is the start of one of PyTorch's operators. Its text is in words of 8 bytes: the name, with at least one NUL
// after it, and then the inputs.
type Operator struct {
	Head         Head
	TID          uint32
	Caller       uint32 // On one of autograd's own threads, the thread that waits in backward().
	ID           uint64
	Parent       uint64
	Forward      uint64 // In a backward pass, the operator whose gradient is being computed.
	ForwardRange uint64 // The innermost pushed range around that operator.
	AgainRange   uint64 // The same, if checkpointing has run the operator again in the backward pass.
	CallerRange  uint64 // The same on the thread Caller.
	Line         uint64 // As in Origin.
	Sequence     int64  // Negative if it has none.
	Time         int64
}

// OperatorEnd ends an Operator. Any thread may write it.
type OperatorEnd struct {
	Head Head
	ID   uint64
	Time int64
}

// An input begins with a word that holds one of these kinds, a type and a count.
const (
	InputOther     = iota
	InputTensor    // The type is its c10::ScalarType. The count's sizes follow, and then as many strides.
	InputUnstrided // The same without strides.
	InputBool      // The type is its value.
	InputInt       // Its value follows.
	InputFloat     // The bits of its value follow.
	InputNumber    // A complex or symbolic number.
	InputTensors   // The count's inputs follow, and none of them is a list.
	InputNumbers   // Likewise.
)

// Where the type and the count lie in that word.
const (
	InputTypeShift  = 8
	InputCountShift = 32
)
