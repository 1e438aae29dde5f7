package analysis

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/compare"
	"wavetap/core/internal/rows/scan"
)

// Comparison is the options of Diff.
type Comparison struct {
	Query
	Threshold float64 // The fraction by which a time must change to be reported, and anything to be a regression.
	Unchanged bool    // Also report what did not change.
	Pairs     []Pair  // Kernels to compare with each other, though their names differ.
}

// Pair has two patterns, which select one kernel in the first trace and one in the second.
type Pair = compare.Pair

// ParsePair reads a Pair that is written as BEFORE=AFTER. It is exported for the command.
func ParsePair(text string) (Pair, error) {
	before, after, _ := strings.Cut(text, "=")
	p := Pair{Before: strings.TrimSpace(before), After: strings.TrimSpace(after)}
	if p.Before == "" || p.After == "" {
		return p, fmt.Errorf("%w: the pair %q does not name two kernels; give one such as naive=tiled", ErrQuery, text)
	}
	return p, nil
}

// HaveThreadTraces reports whether Diff will compare stalls. If so, the caller must decode both traces first.
func HaveThreadTraces(before, after *arrowout.Trace) bool {
	return compare.HasThreadTraces(before) && compare.HasThreadTraces(after)
}

// Diff returns what appeared, vanished or changed from one trace to another, and how many of its rows are
// regressions. The rows that have a metric come last.
func Diff(ctx context.Context, before, after *arrowout.Trace, options Comparison) (_ Answer, regressions int, err error) {
	if !(options.Threshold >= 0) || math.IsInf(options.Threshold, 0) {
		return Answer{}, 0, fmt.Errorf("%w: the threshold is %v; give 0 or more", ErrQuery, options.Threshold)
	}
	var readers [2]*scan.Reader
	for i, trace := range []*arrowout.Trace{before, after} {
		if readers[i], err = openWithRanges(ctx, trace, options.Query); err != nil {
			return Answer{}, 0, fmt.Errorf("%s: %w", trace.Name, err)
		}
	}
	d := compare.Diff{Before: readers[0], After: readers[1], Threshold: options.Threshold, Unchanged: options.Unchanged, Pairs: options.Pairs}
	d.Run()
	for _, r := range readers {
		r.NoteLosses()
		if r.Err != nil {
			return Answer{}, 0, r.Err
		}
		for _, note := range r.Notes {
			d.Note(r.Trace.Name + ": " + note)
		}
	}
	if options.Pattern != "" && !d.Matched { // Otherwise a misspelt pattern would let every regression pass.
		return Answer{}, 0, fmt.Errorf("%w: %q is found in no name that the traces have; `wavetap show` lists them",
			ErrQuery, options.Pattern)
	}
	for _, row := range d.Rows {
		if row.Regression {
			regressions++
		}
	}
	rows := d.Labelled(scan.Limited(d.Before, d.Rows))
	emulated := before.Emulated() || after.Emulated()
	return Answer{Rows: rows, Omitted: d.Before.Omitted, Emulated: emulated, Notes: d.Notes}, regressions, cmp.Or(d.Before.Err, d.After.Err)
}
