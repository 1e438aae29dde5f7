// Command wavetap-vgpu is the virtual GPU's device process. wavetap starts it.
package main

import (
	"fmt"
	"os"

	"wavetap/vgpu"
)

func main() {
	if err := vgpu.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "wavetap-vgpu:", err)
		os.Exit(1)
	}
}
