package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/counter"
	"wavetap/core/launch"
	"wavetap/core/pmc"
	"wavetap/vgpu"
)

var dimensionNames = [counter.Dimensions]string{"XCC", "AID", "SHADER_ENGINE", "SHADER_ARRAY", "WGP", "INSTANCE"}

func declareListing(flags *pflag.FlagSet) action {
	var sources pmc.Sources
	target := flags.String("target", "", "list those of a `GPU` such as gfx1100, which need not be here")
	declareSources(flags, &sources)
	virtual := flags.String("vgpu", "", "list those of the virtual GPU: `TARGET`, such as gfx90a")
	return func(patterns []string) (int, error) {
		pattern, err := regexp.Compile("(?i)" + strings.Join(patterns, ""))
		if err != nil {
			return 0, usagef("%w; give a regular expression, such as 'SQ_INSTS|LDS'", err)
		}
		gpus, definedIn, err := listCounters(sources, strings.ToLower(*target), *virtual)
		if err != nil {
			return 0, err
		}
		out := bufio.NewWriter(os.Stdout)
		for i, gpu := range gpus {
			if slices.IndexFunc(gpus, func(g pmc.GPU) bool { return g.Target == gpu.Target }) == i {
				listed := slices.DeleteFunc(gpu.Counters, func(c pmc.Counter) bool {
					return !pattern.MatchString(c.Name) && !pattern.MatchString(c.Description)
				})
				fmt.Fprintf(out, "%s: %d counters, from %s\n", gpu.Target, len(listed), cmp.Or(definedIn, "the built-in table"))
				for _, c := range listed {
					describeCounter(out, c)
				}
			}
		}
		return 0, out.Flush()
	}
}

// listCounters is done with the virtual GPU before anything is printed, since a closed pipe ends the process.
func listCounters(sources pmc.Sources, target, virtual string) (_ []pmc.GPU, definedIn string, err error) {
	var config *vgpu.Config
	if virtual != "" {
		if config, err = parseDevice(virtual); err != nil {
			return nil, "", err
		}
	}
	env, _, stop, err := startDevice(config)
	if err != nil {
		return nil, "", err
	}
	defer stop()
	sources.VirtualGPU = launch.VirtualGPU(env)
	machine, err := pmc.Open(sources)
	if err != nil {
		return nil, "", usageError{err}
	}
	if target == "" {
		gpus, err := machine.List()
		if err != nil {
			err = fmt.Errorf("%w, or name a GPU with --target", err)
		}
		return gpus, machine.DefinedIn, err
	}
	gpu := machine.ListFor(target)
	if !slices.ContainsFunc(gpu.Counters, func(c pmc.Counter) bool { return len(c.Events) > 0 }) {
		return nil, "", usagef("no counters are defined for %q; give a name such as gfx942, or definitions with -E", target)
	}
	return []pmc.GPU{gpu}, machine.DefinedIn, nil
}

func describeCounter(out *bufio.Writer, c pmc.Counter) {
	definition := "= " + c.Expression
	if e := c.Hardware; e != nil {
		definition = fmt.Sprintf("event %d of %s", e.ID, e.Block)
	}
	for d, size := range c.Shape {
		if size > 1 {
			definition += fmt.Sprintf(", %d x %s", size, dimensionNames[d])
		}
	}
	fmt.Fprintf(out, "\n%s\n", c.Name)
	for _, line := range []string{c.Description, definition, c.Unreadable} {
		if line != "" && line != "= " {
			fmt.Fprintln(out, "   ", strings.Join(strings.Fields(line), " "))
		}
	}
}

// listAsRocprof prints the counters as `rocprofv3 -L` does.
func listAsRocprof(machine *pmc.Machine) error {
	gpus, err := machine.List()
	out := bufio.NewWriter(os.Stdout)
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
					dimensions = append(dimensions, fmt.Sprintf("DIMENSION_%s[0:%d]", dimensionNames[d], size-1))
				}
			}
			field("Dimensions", strings.Join(dimensions, " "))
			fmt.Fprint(out, "\n\n")
		}
	}
	return cmp.Or(err, out.Flush())
}
