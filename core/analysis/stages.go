package analysis

import (
	"bytes"
	"encoding/gob"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// A method works out a question's answer, at once or from pieces of the trace.
type method interface {
	answer(*study) arrow.Record

	// These deal in encoded findings.
	readPiece(*study) ([]byte, error)
	combine([][]byte) ([]byte, error)
	conclude(*study, []byte) (arrow.Record, error)
}

// stages is a method whose findings are a T. They pass through gob, which drops unexported fields.
// Only read may scan the large tables. To read two pieces and merge their findings must give what reading
// both together does.
type stages[T any] struct {
	read   func(*study) T
	merge  func(into *T, from T)
	finish func(*study, T) arrow.Record
}

func (m stages[T]) answer(s *study) arrow.Record { return m.finish(s, m.read(s)) }

func (m stages[T]) readPiece(s *study) ([]byte, error) { return encode(m.read(s)) }

func (m stages[T]) combine(pieces [][]byte) ([]byte, error) {
	var all T
	for _, piece := range pieces {
		found, err := decode[T](piece)
		if err != nil {
			return nil, err
		}
		m.merge(&all, found)
	}
	return encode(all)
}

func (m stages[T]) conclude(s *study, encoded []byte) (arrow.Record, error) {
	found, err := decode[T](encoded)
	return m.finish(s, found), err
}

func encode(value any) ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(value)
	return b.Bytes(), err
}

func decode[T any](data []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	return value, err
}

// listed is the method of a question each of whose rows comes from one piece. Without an order, the rows
// are in that of the pieces.
func listed[Row any](read func(*study) []Row, order func(a, b Row) int) method {
	return stages[[]Row]{read, concatenate[Row], func(s *study, rows []Row) arrow.Record {
		if order != nil {
			slices.SortStableFunc(rows, order)
		}
		return result(s, rows)
	}}
}

func concatenate[Row any](into *[]Row, from []Row) { *into = append(*into, from...) }

// mergeEach merges two maps, key by key.
func mergeEach[K comparable, V any](into *map[K]*V, from map[K]*V, merge func(into, from *V)) {
	if *into == nil {
		*into = map[K]*V{}
	}
	for key, value := range from {
		merge(entry(*into, key), value)
	}
}

// keyed is the method of a question whose findings are totals by some key.
func keyed[K comparable, V any](
	read func(*study) map[K]*V, merge func(into, from *V), finish func(*study, map[K]*V) arrow.Record,
) method {
	return stages[map[K]*V]{read, func(into *map[K]*V, from map[K]*V) { mergeEach(into, from, merge) }, finish}
}
