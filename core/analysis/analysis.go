// Package analysis answers questions about a trace, each with an Arrow table. Questions lists them, Ask
// answers one, and Diff compares two traces. An answer reads only the tables that it needs, a batch at a time.
package analysis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/assertions"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/analysis/internal/findings"
	"wavetap/core/analysis/internal/occupancy"
	"wavetap/core/internal/rows/scan"
)

// ErrQuery is wrapped by every error that a mistake in a Query causes.
var ErrQuery = scan.ErrQuery

// Query narrows a question. The zero Query selects everything in the trace's first pass. Its fields are the keywords
// of the Python methods, such as Pattern, Range, AnyThread, Start, End, Processes and Limit. Start and End
// count from the first event, as in Query{Start: arrowout.Some(250 * time.Millisecond)}.
type Query = scan.Query

// Arguments returns the fields of Query, as Python and the command line know them.
func Arguments() []scan.Argument { return scan.Arguments() }

// Answer is a table, and what its reader should know about it.
//
// The metadata of a numeric field may have a "unit": "ns", "timestamp", "bytes", "bytes/s", "fraction",
// "change" (a signed fraction) or "metric" (the unit of the row's metric).
type Answer struct {
	Rows     arrow.Record
	Omitted  int      // The number of rows that Query.Limit left out.
	Emulated bool     // The times are modelled by the virtual GPU.
	Overview []string // Sentences that come before the rows.
	Notes    []string
	OfTrace  int // The last OfTrace notes are about losses in the trace, and not about this question.
}

// Ask answers the question that has a Method, such as "top_kernels".
func Ask(ctx context.Context, trace *arrowout.Trace, method string, query Query) (Answer, error) {
	q, err := findFor(method, &query)
	if err != nil {
		return Answer{}, err
	}
	r, err := openWithRanges(ctx, trace, query)
	if err != nil {
		return Answer{}, err
	}
	return q.answer(r, q.method.Answer(r))
}

// Rows returns the rows that Python's expectations and plots need. Its selections may change with any release.
func Rows(ctx context.Context, trace *arrowout.Trace, selection string, query Query) (Answer, error) {
	r, err := openWithRanges(ctx, trace, query)
	if err != nil {
		return Answer{}, err
	}
	var rows arrow.Record
	switch selection {
	case "findings":
		rows = findings.Checks(r)
	case "clocks":
		rows = scan.Record(clocks(r))
	case "later_passes":
		rows = scan.Record(laterPasses(r))
	default:
		rows = assertions.Select(r, selection)
	}
	return Answer{Rows: rows, Emulated: trace.Emulated()}, r.Err
}

// A CountedKernel has a kernel's metrics and roofline.
type CountedKernel = efficiency.Kernel

// CountedKernels returns the metrics and the roofline of each kernel that was counted. It is exported for package report.
func CountedKernels(ctx context.Context, trace *arrowout.Trace) ([]CountedKernel, error) {
	r, err := open(ctx, trace, Query{})
	if err != nil {
		return nil, err
	}
	kernels := efficiency.Kernels(r)
	return kernels, r.Err
}

func open(ctx context.Context, trace *arrowout.Trace, query Query) (*scan.Reader, error) {
	if query.Target != "" && !occupancy.KnowsTarget(query.Target) {
		return nil, fmt.Errorf("%w: the limits of %q are unknown; give a target such as gfx90a, gfx942 or gfx1100",
			ErrQuery, query.Target)
	}
	return scan.Open(ctx, trace, query)
}

func openWithRanges(ctx context.Context, trace *arrowout.Trace, query Query) (*scan.Reader, error) {
	r, err := open(ctx, trace, query)
	if err != nil {
		return nil, err
	}
	found := r.ReadQueryRanges()
	return r, cmp.Or(r.Err, checkRange(query, found))
}

func checkRange(query Query, found bool) error {
	if found || query.Range == "" {
		return nil
	}
	return fmt.Errorf("%w: no marker range matches %q; `wavetap show --ranges` and range_times() list them", ErrQuery, query.Range)
}

// answer adds the notes to a question's rows.
func (q Question) answer(r *scan.Reader, rows arrow.Record) (Answer, error) {
	if table, _ := arrowout.TableNamed(q.table); table != nil && rows.NumRows() == 0 && !r.HasAny(q.table) {
		r.Note(table.Remedy)
	}
	r.CheckPattern(rows.NumRows() > 0)
	own := len(r.Notes)
	r.NoteLosses()
	return Answer{rows, r.Omitted, r.Trace.Emulated(), r.Overview, r.Notes, len(r.Notes) - own}, r.Err
}

// Labelled returns the rows with "emulated" and "notes" in their schema's metadata.
func (a Answer) Labelled() arrow.Record {
	labels := arrow.NewMetadata(
		[]string{"emulated", "notes"}, []string{strconv.FormatBool(a.Emulated), strings.Join(slices.Concat(a.Overview, a.Notes), "\n")})
	return array.NewRecord(arrow.NewSchema(a.Rows.Schema().Fields(), &labels), a.Rows.Columns(), a.Rows.NumRows())
}
