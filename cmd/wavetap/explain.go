package main

import (
	"context"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/report"
)

func declareExplain(flags *pflag.FlagSet) action {
	var query analysis.Query
	query.AddFlags(flags, "range", "any_thread", "start", "end", "processes", "target")
	flags.IntVarP(&query.Limit, "limit", "n", report.PageFindings, "print at most `N` findings; 0 for all")
	return func(paths []string) (int, error) {
		return 0, printFrom([][]string{paths}, func(ctx context.Context, traces []*arrowout.Trace, _ []string) (string, error) {
			answer, err := analysis.Ask(ctx, traces[0], "explain", query)
			if err != nil {
				return "", err
			}
			return report.Explanation(traces[0], query, answer), nil
		})
	}
}
