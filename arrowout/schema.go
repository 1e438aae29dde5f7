package arrowout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout/internal/codec"
)

// Maybe is a value that is null unless Valid.
type Maybe[T any] struct {
	Value T
	Valid bool
}

// Some returns v as a value that is not null.
func Some[T any](v T) Maybe[T] { return Maybe[T]{v, true} }

// NonZero returns v, or null for the zero value.
func NonZero[T comparable](v T) Maybe[T] {
	var zero T
	return Maybe[T]{v, v != zero}
}

// Unless returns v, or null if lacking is true, as in Unless(row.Lacks.TID, row.TID).
func Unless[T any](lacking bool, v T) Maybe[T] { return Maybe[T]{v, !lacking} }

// Table describes one table of a trace.
type Table struct {
	Name    string
	Schema  *arrow.Schema
	Row     reflect.Type
	Columns []Column
	Traits  Traits
	Domain  string // The name, as --trace takes it, of the domain that records the table; empty if none does.
	Remedy  string // What to tell a user who asks about the table when it has no rows; may be empty.

	layout   *codec.Layout
	priority int // See vital.
	copier   copier
}

// Column holds what a table's Arrow schema cannot say about a column.
type Column struct {
	Name string
	Key  bool   // The column is part of the table's unique key.
	Ref  string // The table whose key the column holds, if any.

	Optional bool // wavetap always records the column, so only an imported trace can have nulls in it.

	reused bool // The key need not be unique.
}

// TableNamed returns the table with that name.
func TableNamed(name string) (*Table, error) {
	if i := slices.IndexFunc(Tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return Tables[i], nil
	}
	return nil, fmt.Errorf("a trace has no table %q; choose from %s", name, strings.Join(NamesWith(0), ", "))
}

// TableOf returns the table whose row type is Row.
func TableOf[Row any]() *Table {
	return Tables[slices.IndexFunc(Tables, func(t *Table) bool { return t.Row == reflect.TypeFor[Row]() })]
}

func define[Row any](name string, traits Traits) *Table {
	t := &Table{Name: name, Traits: traits, Row: reflect.TypeFor[Row](), copier: copierOf[Row]{}}
	t.layout = codec.LayoutOf(t.Row)
	t.Schema = t.layout.Schema
	for i, column := range t.Schema.Fields() {
		tag := t.Row.Field(i).Tag
		t.Columns = append(t.Columns, Column{
			Name: column.Name, Key: strings.HasSuffix(tag.Get("col"), ",key"), Ref: tag.Get("ref"),
			Optional: t.layout.InLacks(i), reused: tag.Get("reused") != "",
		})
	}
	return t
}

// RecordOf returns rows as one batch in Go's heap. Row needs the same tags as the row type of a table.
func RecordOf[Row any](rows []Row) arrow.Record {
	return codec.Encode(codec.NewEncoder(codec.LayoutOf(reflect.TypeFor[Row]())), rows)
}
