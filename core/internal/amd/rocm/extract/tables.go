package main

import (
	"debug/dwarf"
	"fmt"
	"io"
	"log"
	"slices"
	"strconv"
	"strings"
)

func describeHIP(out io.Writer, table dwarf.Type, macros map[string]string) func(string) bool {
	fmt.Fprintln(out, "hip", macros["HIP_VERSION_MAJOR"], macros["HIP_VERSION_MINOR"], len(pointers(table)))
	return func(name string) bool { return !strings.HasPrefix(name, "hiprtc") }
}

// describeHandover writes the table that a library hands to rocprofiler-register.
func describeHandover(library string) header {
	return func(out io.Writer, table dwarf.Type, _ map[string]string) func(string) bool {
		var names []string
		for _, slot := range pointers(table) {
			names = append(names, functionIn(slot))
		}
		fmt.Fprintln(out, "handover", library, strings.Join(names, " "))
		return func(name string) bool { return slices.Contains(names, name) }
	}
}

// functionIn names a slot's function after its type, as a PfnRocJpegDecode is rocJpegDecode, or else after the
// member, as ncclSend_fn holds ncclSend.
func functionIn(slot *dwarf.StructField) string {
	if rest, typed := strings.CutPrefix(slot.Type.Common().Name, "PfnRoc"); typed {
		return "roc" + rest
	}
	return strings.TrimSuffix(slot.Name, "_fn")
}

// versionMacros names the macro that holds the major version of each member of HsaApiTable.
var versionMacros = map[string]string{
	"core":            "HSA_CORE_API_TABLE_MAJOR_VERSION",
	"amd_ext":         "HSA_AMD_EXT_API_TABLE_MAJOR_VERSION",
	"finalizer_ext":   "HSA_FINALIZER_API_TABLE_MAJOR_VERSION",
	"image_ext":       "HSA_IMAGE_API_TABLE_MAJOR_VERSION",
	"tools":           "HSA_TOOLS_API_TABLE_MAJOR_VERSION",
	"pc_sampling_ext": "HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION",
}

// describeHSA writes the layout of HsaApiTable.
func describeHSA(out io.Writer, root dwarf.Type, macros map[string]string) func(string) bool {
	version := func(macro string) int64 {
		n, err := strconv.ParseInt(macros[macro], 0, 32)
		if err != nil {
			log.Fatalf("no version in macro %q", macro)
		}
		return n
	}
	fmt.Fprintln(out, "root", version("HSA_API_TABLE_MAJOR_VERSION"))
	traced := map[string]bool{}
	for _, member := range pointers(root) {
		name := strings.TrimSuffix(member.Name, "_")
		fmt.Fprint(out, "table ", name, " ", version(versionMacros[name]))
		for _, slot := range pointers(member.Type.(*dwarf.PtrType).Type) {
			function := functionIn(slot)
			traced[function] = name != "tools" && name != "pc_sampling_ext"
			fmt.Fprint(out, " ", function)
		}
		fmt.Fprintln(out)
	}
	return func(name string) bool { return traced[name] }
}

// pointers returns the members of a table that follow its version or size.
func pointers(table dwarf.Type) []*dwarf.StructField {
	resolved, _ := resolve(table)
	fields := resolved.(*dwarf.StructType).Field
	members := fields[1:]
	for i, m := range members {
		if m.ByteOffset != fields[0].Type.Size()+int64(8*i) {
			log.Fatalf("%s is not where a table of pointers would have it", m.Name)
		}
	}
	return members
}
