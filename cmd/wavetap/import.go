package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/load"
	"wavetap/core/record/child"
)

// tracePath returns where the options -d and -o put a trace.
func tracePath(directory, name string) string {
	if name = strings.TrimSuffix(name, arrowout.Suffix) + arrowout.Suffix; filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(directory, name)
}

func declareImport(flags *pflag.FlagSet) action {
	directory := flags.StringP("output-directory", "d", ".", "write into `DIR`")
	name := flags.StringP("output-file", "o", "", "call the trace `NAME`.wavetap (default after the source)")
	overwrite := flags.Bool("overwrite", false, "replace a trace of that name")
	return func(paths []string) (int, error) {
		ctx, stop := child.Interruptible()
		defer stop()
		own, err := load.Name(paths[0])
		if err != nil {
			return 0, err
		}
		if len(paths) > 1 { // The first may be a trace of that very name.
			own += "_joined"
		}
		path := tracePath(*directory, cmp.Or(*name, own))
		if err = load.ImportAll(ctx, paths, path, *overwrite); err == nil {
			_, err = fmt.Println(path)
		}
		return 0, err
	}
}
