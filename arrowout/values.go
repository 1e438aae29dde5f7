package arrowout

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"wavetap/arrowout/internal/codec"
)

// Values is a column of one batch. It holds integers or strings.
type Values struct {
	arrow.Array
	data   []byte
	width  int
	valid  []byte // Nil if no row is null.
	offset int    // Of the first row's bit in valid.
}

// ValuesOf returns the batch's column of that name.
func ValuesOf(batch arrow.Record, name string) *Values {
	v := named(batch, name) // This function is inlined, so its caller need not allocate.
	return &v
}

func named(batch arrow.Record, name string) Values {
	return values(batch.Column(batch.Schema().FieldIndices(name)[0]))
}

// ValuesIn is ValuesOf for an array, such as the items of a column of lists.
func ValuesIn(column arrow.Array) *Values {
	v := values(column)
	return &v
}

func values(column arrow.Array) Values {
	v := Values{Array: column, offset: column.Data().Offset()}
	if _, plainText := column.(*array.String); !plainText && column.Len() > 0 {
		v.width = codec.Width(v.DataType())
		v.data = v.Data().Buffers()[1].Bytes()[v.offset*v.width:][:v.Len()*v.width]
	}
	if v.NullN() > 0 {
		v.valid = v.NullBitmapBytes()
	}
	return v
}

// IsValid reports whether a row is not null. It avoids the cost of calling the array through its interface.
func (v *Values) IsValid(row int) bool {
	return v.valid == nil || bitutil.BitIsSet(v.valid, v.offset+row)
}

// IsNull reports whether a row is null.
func (v *Values) IsNull(row int) bool { return !v.IsValid(row) }

// Int returns the signed integer in a row, or the row's index into the dictionary.
func (v *Values) Int(row int) int64 { return codec.IntegerAt(v.data, v.width, row) }

// Int64s returns all the integers of a column of int64, without a copy. The values of null rows are arbitrary.
func (v *Values) Int64s() []int64 { return v.Array.(*array.Int64).Int64Values() }

// Ints returns the integers of every row, or their indices into the dictionary, with null in the rows that are null.
// If they need converting, it uses the buffer's memory. The caller must not change them.
func (v *Values) Ints(null int64, buffer *[]int64) []int64 {
	if v.width == 8 && v.valid == nil {
		return arrow.GetData[int64](v.data)
	}
	ints := slices.Grow((*buffer)[:0], v.Len())[:v.Len()]
	widen := widenBy[v.width]
	if v.DataType().ID() == arrow.UINT32 {
		widen = widened[uint32]
	}
	widen(ints, v.data)
	for row := 0; v.valid != nil && row < len(ints); row++ {
		if v.IsNull(row) {
			ints[row] = null
		}
	}
	*buffer = ints
	return ints
}

var widenBy = [...]func([]int64, []byte){0: widened[int8], 1: widened[int8], 2: widened[int16], 4: widened[int32], 8: widened[int64]}

func widened[T arrow.IntType | arrow.UintType](to []int64, from []byte) {
	for i, value := range arrow.GetData[T](from) {
		to[i] = int64(value)
	}
}

// Dictionary returns the strings that the column's indices stand for. They are valid as long as the batch is.
func (v *Values) Dictionary() *array.String {
	return v.Array.(*array.Dictionary).Dictionary().(*array.String)
}

// Text returns the string in a row, or "" for null. The string is valid as long as the batch is.
func (v *Values) Text(row int) string {
	if v.IsNull(row) {
		return ""
	} else if plain, is := v.Array.(*array.String); is {
		return plain.Value(row)
	}
	return v.Dictionary().Value(int(v.Int(row)))
}
