package scan

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// A Method computes one question's answer, either at once or from pieces of a trace that have some ranks each.
type Method struct {
	Schema func() *arrow.Schema
	Answer func(*Reader) arrow.Record

	// These are the three stages, on partial results that are encoded with gob.
	ReadPiece func(*Reader) ([]byte, error)
	Combine   func([][]byte) ([]byte, error)
	Conclude  func(*Reader, []byte) (arrow.Record, error)
}

// A Scope is the part of a Reader that the last stage may use. It cannot scan, because that stage may run
// on another machine than those that read the rows.
type Scope interface {
	Matches(name maybe.Text) bool
	ShortName(kernel maybe.Text) maybe.Text
	Category(kernel maybe.Text) string
	Note(sentence string)
	Introduce(sentences []string)
	Has(table string) bool
	RankOf(process int64) int64
	OneClock() bool
}

// Staged returns the Method that reads a partial result, merges those of the pieces, and finishes the rows.
// Merging two pieces must give what reading them together does. Only exported fields of T are merged.
func Staged[T, Row any](read func(*Reader) T, merge func(into *T, from T), finish func(Scope, T) []Row) Method {
	return Method{
		Schema:    func() *arrow.Schema { return new(Reader).withLabels(Record[Row](nil)).Schema() },
		Answer:    func(r *Reader) arrow.Record { return r.withLabels(Record(Limited(r, finish(r, read(r))))) },
		ReadPiece: func(r *Reader) ([]byte, error) { return Encode(read(r)) },
		Combine: func(pieces [][]byte) ([]byte, error) {
			var all T
			for _, piece := range pieces {
				partial, err := Decode[T](piece)
				if err != nil {
					return nil, err
				}
				merge(&all, partial)
			}
			return Encode(all)
		},
		Conclude: func(r *Reader, encoded []byte) (arrow.Record, error) {
			all, err := Decode[T](encoded)
			return r.withLabels(Record(Limited(r, finish(r, all)))), err
		},
	}
}

// Listed is Staged for rows that each come from one piece. Without an order, they stay as they were read.
func Listed[Row any](read func(*Reader) []Row, order func(a, b Row) int) Method {
	return Staged(read, Append[Row], func(_ Scope, rows []Row) []Row {
		if order != nil {
			slices.SortStableFunc(rows, order)
		}
		return rows
	})
}

// Keyed is Staged for totals by some key.
func Keyed[K comparable, V, Row any](
	read func(*Reader) map[K]*V, merge func(into, from *V), finish func(Scope, map[K]*V) []Row,
) Method {
	return Staged(read, func(into *map[K]*V, from map[K]*V) { MergeEach(into, from, merge) }, finish)
}

// Append merges two lists.
func Append[Row any](into *[]Row, from []Row) { *into = append(*into, from...) }

// MergeEach merges two maps, key by key.
func MergeEach[K comparable, V any](into *map[K]*V, from map[K]*V, merge func(into, from *V)) {
	if *into == nil {
		*into = map[K]*V{}
	}
	for key, value := range from {
		merge(Entry(*into, key), value)
	}
}

// Encode returns a partial result as bytes.
func Encode(value any) ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(value)
	return b.Bytes(), err
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	return value, err
}

// Limited cuts rows to Query.Limit, and counts the rest as omitted.
func Limited[Row any](r *Reader, rows []Row) []Row {
	if r.Limit > 0 && len(rows) > r.Limit {
		r.Omitted += len(rows) - r.Limit
		return rows[:r.Limit]
	}
	return rows
}

// Record returns rows as an Arrow table. Their tags are those of arrowout, and `unit` goes into the metadata.
func Record[Row any](rows []Row) arrow.Record {
	plain := arrowout.RecordOf(rows)
	fields := plain.Schema().Fields()
	for i := range fields {
		if unit := reflect.TypeFor[Row]().Field(i).Tag.Get("unit"); unit != "" {
			fields[i].Metadata = arrow.NewMetadata([]string{"unit"}, []string{unit})
		}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), plain.Columns(), plain.NumRows())
}
