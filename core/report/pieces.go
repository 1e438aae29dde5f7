package report

import (
	"context"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/scan"
)

// The summary can be spread over machines, as a question of package analysis can. Each piece adds up its
// tables of events and verifies its files, which is nearly all of the work.

// eventTables are the tables that the pieces read.
var eventTables = arrowout.NamesWith(arrowout.Span | arrowout.Tested)

type partial struct {
	Events  eventTotals
	Altered []string // What Trace.Damage says about the files.
}

// ReadPiece returns the partial result of some ranks of a trace.
func ReadPiece(ctx context.Context, piece *arrowout.Trace, window analysis.Query) ([]byte, error) {
	s := Summary{window: window}
	if _, err := s.scan(ctx, piece, slices.Concat([]string{"processes"}, eventTables)); err != nil {
		return nil, err
	}
	if err := s.AddCopies(ctx, piece); err != nil {
		return nil, err
	}
	damage, err := piece.Damage(ctx)
	if err != nil {
		return nil, err
	}
	return scan.Encode(partial{s.events, damage[len(piece.Unfinished()):]})
}

// Combine merges partial results, which must be in the order of their pieces.
func Combine(partials [][]byte) ([]byte, error) {
	var all partial
	for _, encoded := range partials {
		p, err := scan.Decode[partial](encoded)
		if err != nil {
			return nil, err
		}
		all.Altered = append(all.Altered, p.Altered...)
		all.Events.Rows += p.Events.Rows
		all.Events.TooManyCopies = all.Events.TooManyCopies || p.Events.TooManyCopies
		for table, groups := range p.Events.Groups {
			for name, g := range groups {
				all.Events.group(table, name).merge(g)
			}
		}
	}
	return scan.Encode(all)
}

// Damage is like Trace.Damage, given the partial result of all pieces.
func Damage(trace *arrowout.Trace, encoded []byte) ([]string, error) {
	p, err := scan.Decode[partial](encoded)
	return append(trace.Unfinished(), p.Altered...), err
}

// Conclude is like Of, given the partial result of all pieces.
func Conclude(ctx context.Context, trace *arrowout.Trace, window analysis.Query, encoded []byte) (string, error) {
	p, err := scan.Decode[partial](encoded)
	if err != nil {
		return "", err
	}
	s := Summary{stored: trace, window: window, events: p.Events}
	err = s.complete(ctx, eventTables)
	return s.Text(trace, append(trace.Unfinished(), p.Altered...)), err
}
