package bridge

import (
	"context"
	"encoding/json"
	"fmt"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/report"
)

// summaryMethod stands for the trace's summary where a question's method is expected.
const summaryMethod = "summary"

// Split divides a question among the trace's ranks. Each analysis.Piece is in JSON, since it travels to a Dask worker.
func (t *Trace) Split(method string, q *Query) *Job {
	return start(func(ctx context.Context) ([][]byte, error) {
		if method == summaryMethod {
			method = "top_kernels" // The summary has the same pieces as this question.
		}
		pieces, err := analysis.Split(ctx, t.trace, method, q.query)
		texts := make([][]byte, len(pieces))
		for i := 0; i < len(pieces) && err == nil; i++ {
			texts[i], err = json.Marshal(pieces[i])
		}
		return texts, err
	})
}

// Directory returns where the trace is stored, or was converted to.
func (t *Trace) Directory() []byte { return []byte(t.trace.Directory()) }

// OpenPiece is Open for only the ranks of a piece.
func (t *Trace) OpenPiece(path, scratch, piece []byte) *Job {
	return startTask(func(context.Context) (err error) {
		if err := json.Unmarshal(piece, &t.piece); err != nil {
			return err
		}
		t.scratch = string(scratch)
		t.trace, err = arrowout.OpenRanks(string(path), t.piece.Ranks...)
		if err == nil && t.trace.Run() != t.piece.Run {
			err = fmt.Errorf("%s was replaced by another run's trace; open it again", t.trace.Name)
		}
		return err
	})
}

// ReadPiece gives the partial result of the piece that OpenPiece opened.
func (t *Trace) ReadPiece(method string) *Job {
	return start(func(ctx context.Context) ([][]byte, error) {
		if method == summaryMethod {
			return one(report.ReadPiece(ctx, t.trace, t.piece.Query))
		}
		return one(analysis.ReadPiece(ctx, t.trace, method, t.piece))
	})
}

// Combine merges partial results into one.
func Combine(method string, partials [][]byte) *Job {
	return start(func(context.Context) ([][]byte, error) {
		if method == summaryMethod {
			return one(report.Combine(partials))
		}
		return one(analysis.Combine(method, partials))
	})
}
