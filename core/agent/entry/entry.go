// Package entry gives the library that links it the one C function through which the probe enters the agent. It is no
// part of the Go API.
package entry

// #include <stdint.h>
import "C"

import (
	"unsafe"

	"wavetap/core/agent"
)

//export wavetapAgentEnter
func wavetapAgentEnter(hook C.uintptr_t, arguments unsafe.Pointer) C.uintptr_t {
	return C.uintptr_t(agent.Enter(int(hook), arguments))
}
