// Command wavetap-agent is built with -buildmode=c-shared into the library that the probe loads.
package main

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

func main() {}
