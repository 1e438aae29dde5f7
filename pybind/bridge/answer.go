package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"wavetap/core/analysis"
	"wavetap/core/report"
)

// Query narrows a question.
type Query struct{ query analysis.Query }

// Kind returns the reflect.Kind of the argument that has a name, such as "bool".
func (*Query) Kind(name string) string {
	for _, a := range analysis.Arguments() {
		if a.Name == name {
			return a.Type.Kind().String()
		}
	}
	return ""
}

// Set gives an argument a value, which is spelt as on the command line. Nobody reads the bool; see fillStream.
func (q *Query) Set(name, value string) (bool, error) {
	return guarded(func() (bool, error) { return true, q.query.Set(name, value) })
}

// DescribeWindow returns words such as "from 1.5 s to 2 s", or "" if there is no window.
func (q *Query) DescribeWindow() string { return q.query.DescribeWindow() }

// encoded returns an answer as an Arrow IPC stream. Python gets a copy, because C may not keep what is in Go's heap.
func encoded(answer analysis.Answer, err error) ([][]byte, error) {
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	rows := answer.Labelled()
	w := ipc.NewWriter(&stream, ipc.WithSchema(rows.Schema()))
	err = errors.Join(w.Write(rows), w.Close())
	return one(stream.Bytes(), err)
}

// Ask answers a question. If Dask's workers have read the trace, partial is their combined result; otherwise it is empty.
func (t *Trace) Ask(method string, q *Query, partial []byte) *Job {
	return start(func(ctx context.Context) ([][]byte, error) { return encoded(t.ask(ctx, method, q, partial)) })
}

func (t *Trace) ask(ctx context.Context, method string, q *Query, partial []byte) (analysis.Answer, error) {
	if len(partial) > 0 {
		return analysis.Conclude(ctx, t.trace, method, q.query, partial)
	}
	return analysis.Ask(ctx, t.trace, method, q.query)
}

// Explanation gives the text of `wavetap explain`. partial is as for Ask.
func (t *Trace) Explanation(q *Query, partial []byte) *Job {
	return start(func(ctx context.Context) ([]string, error) {
		answer, err := t.ask(ctx, "explain", q, partial)
		if err != nil {
			return nil, err
		}
		return []string{report.Explanation(t.trace, q.query, answer)}, nil
	})
}

// Summary gives the text of `wavetap show`. partial is as for Ask.
func (t *Trace) Summary(q *Query, partial []byte) *Job {
	return start(func(ctx context.Context) ([]string, error) {
		if err := t.decode(ctx); err != nil {
			return nil, err
		} else if len(partial) > 0 {
			return one(report.Conclude(ctx, t.withDecoded(), q.query, partial))
		}
		defer debug.FreeOSMemory() // Otherwise Python's next allocations would add to the memory that the analyses used.
		return one(report.Of(ctx, t.withDecoded(), q.query))
	})
}

// Damage gives the reasons why the trace is incomplete. It takes the same partial result as Summary.
func (t *Trace) Damage(partial []byte) *Job {
	return start(func(ctx context.Context) ([]string, error) {
		if len(partial) > 0 {
			return report.Damage(t.trace, partial)
		}
		return t.trace.Damage(ctx)
	})
}

// Facts gives the headline of the summary, as texts.
func (t *Trace) Facts() *Job {
	return start(func(ctx context.Context) ([]string, error) { return report.Facts(ctx, t.trace) })
}

// Rows finds the rows of a table that a query selects.
func (t *Trace) Rows(table string, q *Query) *Job {
	return start(func(ctx context.Context) ([][]byte, error) {
		return encoded(analysis.Rows(ctx, t.trace, table, q.query))
	})
}

// Diff compares the trace with a later one. pairs has the two patterns of each analysis.Pair in turn.
func (t *Trace) Diff(after *Trace, q *Query, threshold float64, unchanged bool, pairs [][]byte) *Job {
	return start(func(ctx context.Context) ([][]byte, error) {
		if analysis.HaveThreadTraces(t.trace, after.trace) {
			if err := cmp.Or(t.decode(ctx), after.decode(ctx)); err != nil {
				return nil, err
			}
		}
		comparison := analysis.Comparison{Query: q.query, Threshold: threshold, Unchanged: unchanged}
		for pair := range slices.Chunk(pairs, 2) {
			comparison.Pairs = append(comparison.Pairs, analysis.Pair{Before: string(pair[0]), After: string(pair[1])})
		}
		answer, _, err := analysis.Diff(ctx, t.withDecoded(), after.withDecoded(), comparison)
		return encoded(answer, err)
	})
}
