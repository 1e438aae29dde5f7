package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/load"
	"wavetap/core/report"
)

const diffExample = "wavetap diff --threshold 10% before.wavetap after.wavetap"

// declareDiff follows diff(1): the exit status is 1 for a regression, and 2 for any error.
func declareDiff(flags *pflag.FlagSet) action {
	var options analysis.Comparison
	threshold := flags.StringP("threshold", "t", "5%",
		"ignore times and counters that change by less than `PERCENT`; if it is given, exit with 1 for a regression beyond it")
	flags.BoolVar(&options.Unchanged, "unchanged", false, "list what did not change too")
	pairs := flags.StringArray("pair", nil, "compare kernel X of BEFORE with kernel Y of AFTER, given as `X=Y`; one trace is then enough")
	options.AddFlags(flags, "pattern", "range", "any_thread", "start", "end", "limit")
	fullNames := declareFullNames(flags)
	return func(paths []string) (status int, _ error) {
		if len(paths) < 2 && len(*pairs) == 0 {
			return 0, usagef("diff needs two traces, as in `%s`, or one and --pair", diffExample)
		}
		for _, text := range *pairs {
			pair, err := analysis.ParsePair(text)
			if err != nil {
				return 0, usage(err)
			}
			options.Pairs = append(options.Pairs, pair)
		}
		percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(*threshold, "%")), 64)
		switch {
		case err != nil || !(percent >= 0):
			return 0, usagef("--threshold is %q; give a percentage, such as 10%%", *threshold)
		case 0 < percent && percent < 1 && !strings.HasSuffix(*threshold, "%"):
			return 0, usagef("--threshold %s is ambiguous; give %.6g%% or %.6g%%", *threshold, percent, 100*percent)
		}
		options.Threshold = percent / 100
		sides := slices.Collect(slices.Chunk(paths, 1))
		err = printFrom(sides, func(ctx context.Context, traces []*arrowout.Trace, scratch []string) (_ string, err error) {
			last := len(traces) - 1
			if analysis.HaveThreadTraces(traces[0], traces[last]) {
				for i := range traces {
					if traces[i], err = load.Decoded(ctx, traces[i], scratch[i]); err != nil {
						return "", err
					}
				}
			}
			answer, regressions, err := analysis.Diff(ctx, traces[0], traces[last], options)
			if err != nil {
				return "", err
			}
			if regressions > 0 && flags.Changed("threshold") {
				status = 1
			}
			return report.Differences(traces[0], traces[last], answer, *fullNames) +
				fmt.Sprintf("\nRegressions beyond %g%%: %d\n", percent, regressions), nil
		})
		if err != nil && !errors.Is(err, context.Canceled) {
			err = usage(err)
		}
		return status, err
	}
}
