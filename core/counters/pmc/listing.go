package pmc

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"wavetap/core/counters/counter"
	"wavetap/core/internal/text"
)

// matching returns one GPU of each target, with only the counters whose name or description matches.
func matching(gpus []GPU, pattern *regexp.Regexp) (listed []GPU) {
	for _, gpu := range gpus {
		if !slices.ContainsFunc(listed, func(g GPU) bool { return g.Target == gpu.Target }) {
			gpu.Counters = slices.DeleteFunc(gpu.Counters, func(c Counter) bool {
				return !pattern.MatchString(c.Name) && !pattern.MatchString(c.Description)
			})
			listed = append(listed, gpu)
		}
	}
	return listed
}

// Print lists, once for each target, the counters whose name or description matches.
func (m *Machine) Print(w io.Writer, gpus []GPU, pattern *regexp.Regexp) error {
	out := bufio.NewWriter(w)
	for _, gpu := range matching(gpus, pattern) {
		fmt.Fprintf(out, "%s: %s, from %s\n", gpu.Target, text.Counted(len(gpu.Counters), "counter"), cmp.Or(m.DefinedIn, "the built-in table"))
		for _, c := range gpu.Counters {
			describeCounter(out, c)
		}
	}
	return out.Flush()
}

// PrintJSON writes the counters that Print lists as the rows of Python's list_counters. An empty text is left out.
func PrintJSON(w io.Writer, gpus []GPU, pattern *regexp.Regexp) error {
	rows := []map[string]any{}
	for _, gpu := range matching(gpus, pattern) {
		for _, c := range gpu.Counters {
			row := map[string]any{
				"target": gpu.Target, "name": c.Name, "description": c.Description, "expression": c.Expression, "unreadable": c.Unreadable,
			}
			if c.Hardware != nil {
				row["block"], row["event"] = c.Hardware.Block, c.Hardware.ID
			}
			maps.DeleteFunc(row, func(_ string, value any) bool { return value == "" })
			rows = append(rows, row)
		}
	}
	return json.NewEncoder(w).Encode(rows)
}

func describeCounter(out *bufio.Writer, c Counter) {
	definition := "= " + c.Expression
	if e := c.Hardware; e != nil {
		definition = fmt.Sprintf("event %d of %s", e.ID, e.Block)
	}
	for d, size := range c.Shape {
		if size > 1 {
			definition += fmt.Sprintf(", %d x %s", size, counter.DimensionNames[d])
		}
	}
	fmt.Fprintf(out, "\n%s\n", c.Name)
	for _, line := range []string{c.Description, definition, c.Unreadable} {
		if line != "" && line != "= " {
			fmt.Fprintln(out, "   ", strings.Join(strings.Fields(line), " "))
		}
	}
}

// PrintAsRocprofv3 prints the counters as `rocprofv3 -L` does.
func (m *Machine) PrintAsRocprofv3(w io.Writer) error {
	gpus, err := m.List()
	out := bufio.NewWriter(w)
	field := func(name, value string) { fmt.Fprintf(out, "%-20s:\t%s\n", name, value) }
	for _, gpu := range gpus {
		fmt.Fprintf(out, "GPU:%d\nName:%s\n", gpu.Index, gpu.Target)
		for _, c := range gpu.Counters {
			field("Counter_Name", c.Name)
			field("Description", c.Description)
			if c.Hardware != nil {
				field("Block", c.Hardware.Block)
			} else {
				field("Expression", c.Expression)
			}
			var dimensions []string
			for d, size := range c.Shape {
				if size > 0 {
					dimensions = append(dimensions, fmt.Sprintf("DIMENSION_%s[0:%d]", counter.DimensionNames[d], size-1))
				}
			}
			field("Dimensions", strings.Join(dimensions, " "))
			fmt.Fprint(out, "\n\n")
		}
	}
	return cmp.Or(err, out.Flush())
}
