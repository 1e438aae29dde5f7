package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/sqtt"
)

func declareExport(flags *pflag.FlagSet) action {
	format := flags.StringP("output-format", "f", "", "the `FORMAT`: att-ui, for ROCprof Compute Viewer")
	directory := flags.StringP("output-directory", "d", ".", "write into `DIR`")
	counters := flags.String("att-perfcounters", "", "the `NAMES` of the in-trace counters, as rocprofv3 was given them")
	return func(paths []string) (int, error) {
		if !strings.EqualFold(*format, "att-ui") {
			return 0, usagef("%q is not a format; give -f att-ui", *format)
		}
		recordings, err := sqtt.FindRecordings(paths[0])
		if err != nil {
			return 0, fmt.Errorf("%w; give a folder that `rocprofv3 --att` wrote", err)
		}
		if len(recordings) == 0 {
			return 0, fmt.Errorf("%s holds no raw thread trace; give a folder that `rocprofv3 --att` wrote", paths[0])
		}
		var names []string
		for word := range strings.FieldsSeq(strings.ReplaceAll(*counters, ",", " ")) {
			name, _, _ := strings.Cut(word, ":") // A mask of SIMDs may follow.
			names = append(names, name)
		}
		ctx, stop := interruptible()
		defer stop()
		for _, r := range recordings {
			into := *directory
			if recordings[len(recordings)-1].Process > 0 { // The folders' names do not tell processes apart.
				process, _ := filepath.Rel(paths[0], r.Prefix) // It was found below there.
				into = filepath.Join(into, process)
			}
			folder, losses, err := sqtt.ExportViewer(ctx, r, names, into)
			if err != nil {
				return 0, err
			}
			fmt.Println(folder)
			for _, l := range losses {
				fmt.Fprintf(os.Stderr, "wavetap: loss in %s: %s\n", l.Table, l.Reason)
			}
		}
		return 0, nil
	}
}
