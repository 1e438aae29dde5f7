package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/load"
	"wavetap/core/record/child"
	"wavetap/core/report"
)

func declareShow(flags *pflag.FlagSet) action {
	asked := map[string]*bool{}
	for _, q := range analysis.Questions {
		asked[q.Option] = flags.Bool(q.Option, false, "show in full: "+strings.ToLower(q.Title[:1])+q.Title[1:])
	}
	var query analysis.Query
	query.AddFlags(flags)
	fullNames := declareFullNames(flags)
	return func(paths []string) (int, error) {
		var requests []report.Request
		for _, q := range analysis.Questions {
			if !*asked[q.Option] {
				continue
			}
			request := report.Request{Question: q, Query: query, FullNames: *fullNames}
			if !flags.Changed("limit") {
				request.Query.Limit = q.Limit
			}
			requests = append(requests, request)
		}
		if *fullNames && requests == nil {
			return 0, usagef("--full-names is for the answer to a question, and none is asked; add one, such as --kernels")
		}
		if err := checkNarrowing(flags, requests); err != nil {
			return 0, err
		}
		return 0, printFrom([][]string{paths}, func(ctx context.Context, traces []*arrowout.Trace, scratch []string) (string, error) {
			if requests != nil {
				return report.Answers(ctx, traces[0], requests)
			}
			return summaryOf(ctx, traces[0], scratch[0], query)
		})
	}
}

func summaryOf(ctx context.Context, trace *arrowout.Trace, scratch string, window analysis.Query) (string, error) {
	decoded, err := load.Decoded(ctx, trace, scratch)
	if err != nil {
		return "", err
	}
	return report.Of(ctx, decoded, window)
}

func declareFullNames(flags *pflag.FlagSet) *bool {
	return flags.Bool("full-names", false, "print the full names of kernels, and not their short names")
}

// checkNarrowing refuses a flag that would be ignored, and so seem to have narrowed an answer.
func checkNarrowing(flags *pflag.FlagSet, requests []report.Request) error {
	for _, a := range analysis.Arguments() {
		if !flags.Changed(a.Flag) || a.Name == "start" || a.Name == "end" { // The summary has a window too.
			continue
		}
		if requests == nil {
			return usagef("--%s narrows a question, and none is asked; add one, such as --kernels", a.Flag)
		}
		others := slices.DeleteFunc(slices.Clone(requests), func(r report.Request) bool { return slices.Contains(r.Arguments, a.Name) })
		allMustTake, oneMustTake := a.Name == "pattern" || a.Name == "range", strings.HasPrefix(a.Name, "by")
		if allMustTake && len(others) > 0 || oneMustTake && len(others) == len(requests) {
			return usagef("--%s does not take --%s; leave one of them out", others[0].Option, a.Flag)
		}
	}
	return nil
}

// A describer returns the text about some traces. It may write in the scratch directory of each.
type describer func(ctx context.Context, traces []*arrowout.Trace, scratch []string) (string, error)

// printFrom opens traces, each from the paths of its runs, and prints their text. It removes its scratch files before
// it prints, because a closed pipe ends the process.
func printFrom(paths [][]string, describe describer) error {
	text, err := describeAll(paths, describe)
	if errors.Is(err, analysis.ErrQuery) {
		return usage(err)
	} else if err == nil {
		_, err = fmt.Print(text)
	}
	return err
}

func describeAll(paths [][]string, describe describer) (string, error) {
	ctx, stop := child.Interruptible()
	defer stop()
	var traces []*arrowout.Trace
	var directories []string
	for _, runs := range paths {
		own := load.Scratch()
		defer os.RemoveAll(own)
		trace, err := load.OpenAll(ctx, runs, own)
		if err != nil {
			return "", err
		}
		traces, directories = append(traces, trace), append(directories, own)
	}
	return describe(ctx, traces, directories)
}
