package main

import (
	"bytes"
	"fmt"
	"strings"

	"wavetap/core/internal/amd/hipwork"
	"wavetap/core/internal/amd/rocm"
)

// unknownFunctions is how many thunks are kept for the slots that later releases add to their tables.
const unknownFunctions = 256

// writeFunctions lists every function for a macro that the includer defines: EXPORTED for HIP's,
// which are interposed by name, and TABLE for those that are replaced in an API table.
func writeFunctions(out *bytes.Buffer) error {
	catalog := rocm.Load()
	fmt.Fprintf(out, "#define STACK_WORDS %d\n", rocm.StackWords)
	fmt.Fprintf(out, "#define HIP_SLOTS %d\n", catalog.HIPSlots)
	fmt.Fprintf(out, "#define FIRST_UNKNOWN %d\n", len(catalog.Functions))
	fmt.Fprint(out, "// HANDOVER(library, domain, the number of each slot's function)\n#define HANDOVERS")
	for _, h := range catalog.Handovers {
		fmt.Fprintf(out, " \\\n  HANDOVER(%q, %d", h.Library, h.Domain)
		for _, name := range h.Slots {
			number, known := catalog.Number(name)
			if !known {
				return fmt.Errorf("the table of %s has %s, which its header does not declare", h.Library, name)
			}
			fmt.Fprintf(out, ", %d", number)
		}
		fmt.Fprint(out, ")")
	}
	fmt.Fprintln(out, "\n// number, symbol, domain, words, text mask, out mask, stream, role, Follow bit")
	for i, f := range catalog.Functions {
		library := "TABLE"
		if f.Domain <= rocm.HIPCompiler {
			library = "EXPORTED"
		}
		text, results := f.Masks()
		fmt.Fprintf(out, "%s(%d, %s, %d, %d, %#x, %#x, %s, %s, %d)\n",
			library, i, f.Symbol, f.Domain, f.Words(), text, results, stream(f), role(f), hipwork.Interest(&f))
	}
	// The spare thunks have a name that sorts last, and a domain that is never traced.
	for i := range unknownFunctions {
		fmt.Fprintf(out, "TABLE(%d, zzz, 15, 0, 0, 0, UNKNOWN_STREAM, UNKNOWN, 0)\n", len(catalog.Functions)+i)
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
	if f.Name == "hipLaunchKernelExC" || f.Name == "hipDrvLaunchKernelEx" {
		return "CONFIGURED_STREAM"
	}
	// Any other launch without a stream parameter has several, or has it from an earlier call.
	if f.Domain != rocm.HIPRuntime || strings.Contains(f.Name, "Launch") {
		return "UNKNOWN_STREAM"
	}
	return "DEFAULT_STREAM"
}

// role says what the probe must do for a call, besides recording it.
func role(f rocm.Function) string {
	name, perThread := strings.CutSuffix(f.Name, "_spt")
	role := "PLAIN"
	switch {
	case f.Domain > rocm.HIPCompiler:
	case name == "__hipRegisterFunction":
		role = "REGISTERS_KERNEL"
	case strings.Contains(name, "StreamCreate"):
		role = "CREATES_STREAM"
	case strings.HasPrefix(name, "hipGraphInstantiate"):
		role = "MAKES_GRAPH"
	case name == "hipGraphExecDestroy" || name == "hipGraphNodeSetEnabled":
		role = "CHANGES_GRAPH"
	case strings.HasPrefix(name, "hipStreamBeginCapture"):
		role = "BEGINS_CAPTURE"
	case name == "hipStreamEndCapture":
		role = "ENDS_CAPTURE"
	case name == "hipGraphLaunch":
		role = "LAUNCHES_GRAPH"
	case hipwork.LaunchesKernel(name):
		role = "LAUNCHES"
	}
	if perThread {
		role += " | PER_THREAD"
	}
	return role
}
