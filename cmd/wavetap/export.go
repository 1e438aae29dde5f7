package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/analysis"
	"wavetap/core/compat"
	"wavetap/core/export"
	"wavetap/core/record/child"
)

func declareExport(flags *pflag.FlagSet) action {
	directory := flags.StringP("output-directory", "d", ".", "write into `DIR`")
	name := flags.StringP("output-file", "o", "", "begin the files' names with `NAME` (default the trace's)")
	var options export.Options
	options.AddFlags(flags)
	options.AddWindowFlags(flags)
	counters := flags.String("att-perfcounters", "", "the `NAMES` of a folder's in-trace counters, as rocprofv3 was given them")
	return func(paths []string) (int, error) {
		err := options.Validate()
		if err == nil && options.Has("rocprof-sys") {
			options.Tables, err = compat.Tables()
		}
		if err != nil {
			return 0, usage(err)
		} else if !options.Wanted() {
			return 0, usagef("export needs -f and a format: %s", strings.Join(export.Formats(), ", "))
		}
		ctx, stop := child.Interruptible()
		files, err := export.Path(ctx, paths[0], options, *directory, *name, *counters)
		stop()
		for _, file := range files {
			fmt.Println(file)
		}
		if errors.Is(err, analysis.ErrQuery) {
			err = usage(err)
		}
		return 0, err
	}
}
