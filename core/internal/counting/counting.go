// Package counting defines the order that tells the agent which counters to collect. It travels as
// JSON in the environment, so it reaches every process of the tree. It is no stable format.
package counting

import (
	"wavetap/core/counter"
	"wavetap/core/filter"
	"wavetap/core/internal/aqlprofile"
)

// Order is what one run of the command collects.
type Order struct {
	Library string // The aqlprofile that the order was planned with.
	Chosen  bool   // By the user. If not, one that lies beside the program's HSA runtime is preferred.

	Filter   filter.Rules
	InRange  bool   // Only what is launched in one of the probe's ranges is counted.
	Interval uint64 // How many counted dispatches of a GPU go by before it takes its next group.
	Kinds    []Kind
}

// Kind is the GPUs that are alike, and count the same.
type Kind struct {
	Nodes  []uint32 // As HSA numbers them.
	Model  aqlprofile.Model
	Groups [][]Event // A group may be empty: its counters are constants, or cannot be read.
}

// Event is an event, and the shape that its values must have.
type Event struct {
	counter.Event
	Shape counter.Shape
}
