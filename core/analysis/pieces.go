package analysis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/scan"
)

// A question can be spread over machines that see the same files. Split divides it into pieces, and
// ReadPiece turns each into a partial result. Combine merges the partial results of neighbouring pieces,
// and Conclude turns the result of all pieces into the answer that Ask gives.

// Piece is a question about some ranks of a parallel job's trace.
type Piece struct {
	Run    string // The trace's Run.
	Query  Query
	Ranks  []int
	Tables []string // The tables that have rows in any rank.
}

type partial struct {
	Result []byte // Encoded by the question's method.
	Log    scan.Log
	Ranged bool // Some range matches Query.Range.
}

// Split returns a piece for each rank, or for each host if the question is about GPUs, which ranks may share.
func Split(ctx context.Context, trace *arrowout.Trace, method string, query Query) (pieces []Piece, _ error) {
	q, r, err := prepare(ctx, trace, method, query)
	if err != nil {
		return nil, err
	}
	if r.Windowed() && trace.Ranks() > 0 { // A piece does not see the job's first event.
		w := r.Window(0)
		query.Start.Value, query.End.Value, query.Timestamps = time.Duration(w.Start), time.Duration(w.End), true
	}
	var tables []string
	for _, table := range arrowout.Tables {
		if trace.Has(table) {
			tables = append(tables, table.Name)
		}
	}
	for _, ranks := range groupRanks(trace, q.byHost) {
		p := Piece{trace.Run(), query, ranks, tables}
		p.Query.Processes = slices.DeleteFunc(slices.Clone(query.Processes), func(process int64) bool {
			return !slices.Contains(ranks, trace.RankOf(process))
		})
		if query.Processes == nil || len(p.Query.Processes) > 0 {
			pieces = append(pieces, p)
		}
	}
	return pieces, nil
}

func prepare(ctx context.Context, trace *arrowout.Trace, method string, query Query) (Question, *scan.Reader, error) {
	q, err := findFor(method, &query)
	if err != nil {
		return q, nil, err
	}
	r, err := open(ctx, trace, query)
	return q, r, err
}

func groupRanks(trace *arrowout.Trace, byHost bool) (groups [][]int) {
	if !byHost {
		return slices.Collect(slices.Chunk(trace.Present(), 1))
	}
	onHost := map[string][]int{}
	for _, rank := range trace.Present() {
		host := trace.Host(arrowout.Member{Rank: rank}.Process(0))
		onHost[host] = append(onHost[host], rank)
	}
	for _, host := range slices.Sorted(maps.Keys(onHost)) {
		groups = append(groups, onHost[host])
	}
	return groups
}

// ReadPiece returns a piece's partial result. The trace must have been opened with the piece's ranks.
func ReadPiece(ctx context.Context, trace *arrowout.Trace, method string, p Piece) ([]byte, error) {
	q, r, err := prepare(ctx, trace, method, p.Query)
	if err != nil {
		return nil, err
	}
	r.Tables = p.Tables
	ranged := r.ReadQueryRanges()
	result, err := q.method.ReadPiece(r)
	if err := cmp.Or(err, r.Err); err != nil {
		return nil, err
	}
	return scan.Encode(partial{result, r.Log, ranged})
}

// Combine merges partial results, which must be in the order of their pieces.
func Combine(method string, partials [][]byte) ([]byte, error) {
	q, err := Find(method)
	if err != nil {
		return nil, err
	}
	all := partial{Log: scan.Log{Read: map[string]bool{}}}
	var results [][]byte
	for _, encoded := range partials {
		p, err := scan.Decode[partial](encoded)
		if err != nil {
			return nil, err
		}
		results, all.Ranged = append(results, p.Result), all.Ranged || p.Ranged
		all.Log.Merge(p.Log)
	}
	if all.Result, err = q.method.Combine(results); err != nil {
		return nil, err
	}
	return scan.Encode(all)
}

// Conclude returns the answer, given the partial result of all pieces. It reads only processes and losses.
func Conclude(ctx context.Context, trace *arrowout.Trace, method string, query Query, encoded []byte) (Answer, error) {
	q, r, err := prepare(ctx, trace, method, query)
	p, decodeErr := scan.Decode[partial](encoded)
	if err := cmp.Or(err, decodeErr, checkRange(query, p.Ranged)); err != nil {
		return Answer{}, err
	}
	r.Merge(p.Log)
	rows, err := q.method.Conclude(r, p.Result)
	if err != nil {
		return Answer{}, err
	}
	return q.answer(r, rows)
}
