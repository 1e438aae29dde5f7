package main

import (
	"bytes"
	"fmt"
	"strings"

	"wavetap/core/internal/rocm"
)

// writeFunctions lists every function for the macros HIP and HSA, which the includer defines.
func writeFunctions(out *bytes.Buffer) error {
	fmt.Fprintf(out, "#define STACK_WORDS %d\n", rocm.StackWords)
	fmt.Fprintln(out, "// number, symbol, domain, words, text mask, out mask, stream, role")
	for i, f := range rocm.Load().Functions {
		library := "HSA"
		if f.Domain <= rocm.HIPCompiler {
			library = "HIP"
		}
		text, results := f.Masks()
		fmt.Fprintf(out, "%s(%d, %s, %d, %d, %#x, %#x, %s, %s)\n",
			library, i, f.Symbol, f.Domain, f.Words(), text, results, stream(f), role(f))
	}
	return nil
}

// stream says which stream the function's GPU work goes to.
func stream(f rocm.Function) string {
	for _, p := range f.Parameters {
		if p.Type == rocm.Stream {
			return fmt.Sprint(p.Word)
		}
	}
	// A launch without a stream parameter has it in a struct, or from an earlier call.
	if f.Domain != rocm.HIPRuntime || strings.Contains(f.Name, "Launch") {
		return "UNKNOWN_STREAM"
	}
	return "DEFAULT_STREAM"
}

func role(f rocm.Function) string {
	switch {
	case f.Name == "__hipRegisterFunction":
		return "REGISTERS_KERNEL"
	case strings.Contains(f.Name, "StreamCreate"):
		return "CREATES_STREAM"
	case strings.HasSuffix(f.Name, "_spt"):
		return "PER_THREAD"
	}
	return "PLAIN"
}
