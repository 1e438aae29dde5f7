package analysis

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/internal/rows/scan"
)

// SpeedOfLight answers speed_of_light, and gives the rows of roofline from the same reading of the counters.
// It ignores the query's limit, and is exported for package report.
func SpeedOfLight(ctx context.Context, trace *arrowout.Trace, query Query) (_ Answer, roofline arrow.Record, _ error) {
	q, err := findFor("speed_of_light", &query)
	if err != nil {
		return Answer{}, nil, err
	}
	r, err := openWithRanges(ctx, trace, query)
	if err != nil {
		return Answer{}, nil, err
	}
	metrics, levels := efficiency.WithRoofline(r)
	answer, err := q.answer(r, r.WithLabels(scan.Record(metrics), func(int) bool { return true }))
	return answer, scan.Record(levels), err
}
