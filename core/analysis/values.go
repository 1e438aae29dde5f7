package analysis

import (
	"math"

	"wavetap/arrowout"
)

// null stands for a missing integer while a question is worked out. It sorts before every other.
const null = math.MinInt64

// The types of an answer's columns that may be null.
type (
	integer = arrowout.Maybe[int64]
	number  = arrowout.Maybe[float64]
	text    = arrowout.Maybe[string]
)

func maybe(v int64) integer { return when(v != null, v) }

func orNull(v integer) int64 {
	if !v.Valid {
		return null
	}
	return v.Value
}

// when returns v, or null unless it is known.
func when[T any](known bool, v T) arrowout.Maybe[T] {
	if !known {
		return arrowout.Maybe[T]{}
	}
	return arrowout.Some(v)
}

// ratio returns part/whole, or null if either is unknown or there is no whole.
func ratio(part, whole integer) number {
	return when(part.Valid && whole.Value > 0, float64(part.Value)/float64(whole.Value))
}

// sum adds up the values that are not null. It is null until there is one.
type sum integer

func (s *sum) add(v int64) {
	if v != null {
		s.Value, s.Valid = s.Value+v, true
	}
}

func (s *sum) merge(from sum) { s.add(orNull(integer(from))) }

// entry returns the value at a key, which it makes zero if there was none.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	v := m[key]
	if v == nil {
		v = new(V)
		m[key] = v
	}
	return v
}
