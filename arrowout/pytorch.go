package arrowout

// Operator is one call of a PyTorch operator, or one step of its autograd engine. The four columns about the inputs
// hold JSON lists with an entry for each input, and are null unless shapes were recorded.
type Operator struct {
	Process  int64         `col:"process,key" ref:"processes"` // The process that the row belongs to.
	TID      int32         `col:"tid" ref:"threads"`           // The calling thread.
	ID       int64         `col:"operator_id,key"`             // The call's number, from 1.
	Parent   Maybe[int64]  `col:"parent_id" ref:"operators"`   // The operator that called this one.
	Name     string        `col:"name" dict:"32"`              // The operator, such as aten::addmm.
	Start    int64         `col:"start"`                       // When the operator was entered.
	End      Maybe[int64]  `col:"end"`                         // When the operator returned; null if it never did.
	Duration Maybe[int64]  `col:"duration"`                    // end minus start.
	Shapes   Maybe[string] `col:"shapes" dict:"32"`            // The inputs' sizes, as in [[141, 512], [512, 2048], []].
	Types    Maybe[string] `col:"types" dict:"32"`             // The inputs' types, as in ["float", "float", "Scalar"].
	Strides  Maybe[string] `col:"strides" dict:"32"`           // The inputs' strides, in elements.
	Values   Maybe[string] `col:"values" dict:"32"`            // The inputs that are numbers or lists of them, as in ["", "", "0.5"].
	Sequence Maybe[int64]  `col:"sequence"`                    // Autograd's sequence number, which each thread counts by itself.
	Forward  Maybe[int64]  `col:"forward_id" ref:"operators"`  // In a backward pass, the operator whose gradient this one helps to compute.
	Caller   Maybe[int32]  `col:"caller_tid" ref:"threads"`    // On a thread of autograd's own, the thread that waits in backward().
	Line     Maybe[string] `col:"source" dict:"32"`            // The Python line that called it, as in kernels.
}

// Collective is one rank's part in a collective operation, or one send or receive.
type Collective struct {
	Process      int64         `col:"process" ref:"processes"`     // The process that the row belongs to.
	TID          int32         `col:"tid" ref:"threads"`           // The calling thread.
	Name         string        `col:"name" dict:"32"`              // The operation, such as AllReduce, AllGather, ReduceScatter or Send.
	Communicator Maybe[string] `col:"communicator" dict:"32"`      // A name that all ranks have for the communicator or process group.
	Rank         Maybe[int32]  `col:"rank"`                        // The process's rank in the communicator.
	Ranks        Maybe[int32]  `col:"ranks"`                       // The size of the communicator.
	Bytes        Maybe[int64]  `col:"bytes"`                       // The size of the input or of the output, whichever is larger.
	Type         Maybe[string] `col:"type" dict:"32"`              // The type of the elements, such as BFloat16.
	Sequence     Maybe[int64]  `col:"sequence"`                    // The operation's number in its communicator; null if there is a peer.
	Peer         Maybe[int32]  `col:"peer"`                        // The rank at the other end of a send or a receive.
	Start        int64         `col:"start"`                       // When the host began to submit it.
	End          Maybe[int64]  `col:"end"`                         // When the host had submitted it; null if it never had.
	Duration     Maybe[int64]  `col:"duration"`                    // end minus start.
	Dispatch     Maybe[int64]  `col:"dispatch_id" ref:"kernels"`   // Its kernel, which has the times on the GPU; the first, if it has several.
	Operator     Maybe[int64]  `col:"operator_id" ref:"operators"` // The operator that submitted it.
}
