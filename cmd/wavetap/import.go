package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/load"
)

func declareImport(flags *pflag.FlagSet) action {
	directory := flags.StringP("output-directory", "d", ".", "write into `DIR`")
	name := flags.StringP("output-file", "o", "", "call the trace `NAME`.wavetap (default after the source)")
	overwrite := flags.Bool("overwrite", false, "replace a trace of that name")
	return func(paths []string) (int, error) {
		ctx, stop := interruptible()
		defer stop()
		own, err := load.Name(paths[0])
		if err != nil {
			return 0, err
		}
		path := strings.TrimSuffix(cmp.Or(*name, own), traceSuffix) + traceSuffix
		if !filepath.IsAbs(path) {
			path = filepath.Join(*directory, path)
		}
		if err = load.Import(ctx, paths[0], path, *overwrite); err == nil {
			_, err = fmt.Println(path)
		}
		return 0, err
	}
}
