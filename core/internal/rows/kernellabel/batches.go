package kernellabel

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"wavetap/arrowout"
)

var (
	shortNameType = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	categoryType  = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
)

// Batches reads the table `kernels` with the columns short_name and category after its own. A row costs one byte of
// the allocator's, because short_name shares the indices of name. Nothing is read before the first batch is.
func Batches(trace *arrowout.Trace, allocator memory.Allocator) array.RecordReader {
	stored := trace.Batches(arrowout.TableOf[arrowout.Kernel]())
	fields := append(stored.Schema().Fields(),
		arrow.Field{Name: "short_name", Type: shortNameType, Nullable: true},
		arrow.Field{Name: "category", Type: categoryType, Nullable: true})
	metadata := stored.Schema().Metadata()
	return &reader{stored: stored, trace: trace, allocator: allocator, schema: arrow.NewSchema(fields, &metadata)}
}

type reader struct {
	stored    array.RecordReader
	trace     *arrowout.Trace
	labels    *Labels
	allocator memory.Allocator
	schema    *arrow.Schema

	current  arrow.Record
	err      error
	retained atomic.Int64 // The references besides the first.

	// These follow from the last batch's dictionary of names.
	names                  arrow.ArrayData
	shortNames, categories arrow.Array
	categoryOf             []int8 // For each name, an index into categories.
}

func (r *reader) Schema() *arrow.Schema { return r.schema }
func (r *reader) Record() arrow.Record  { return r.current }
func (r *reader) Err() error            { return r.err }
func (r *reader) Retain()               { r.retained.Add(1) }

func (r *reader) Release() {
	if r.retained.Add(-1) < 0 {
		release(r.current, r.shortNames, r.categories, r.stored)
	}
}

func release(all ...interface{ Release() }) {
	for _, one := range all {
		if one != nil {
			one.Release()
		}
	}
}

func (r *reader) Next() bool {
	release(r.current)
	r.current = nil
	if r.labels == nil {
		names, err := Names(context.Background(), r.trace)
		r.labels, r.err = New()
		r.labels.TellApart(names)
		r.err = cmp.Or(r.err, err)
	}
	if r.err != nil {
		return false
	} else if !r.stored.Next() {
		r.err = r.stored.Err()
		return false
	}
	batch := r.stored.Record()
	names := arrowout.ValuesOf(batch, "name")
	if names.Data().Dictionary() != r.names {
		r.translate(names)
	}
	indices := memory.NewResizableBuffer(r.allocator)
	indices.Resize(names.Len())
	categories := arrow.GetData[int8](indices.Bytes())
	for row := range categories {
		if names.IsValid(row) {
			categories[row] = r.categoryOf[names.Int(row)]
		}
	}
	short := likeNames(names, shortNameType, names.Data().Buffers()[1], r.shortNames)
	category := likeNames(names, categoryType, indices, r.categories)
	r.current = array.NewRecord(r.schema, slices.Concat(batch.Columns(), []arrow.Array{short, category}), batch.NumRows())
	release(indices, short, category)
	return true
}

// translate works out the labels of each entry in a batch's dictionary.
func (r *reader) translate(names *arrowout.Values) {
	release(r.shortNames, r.categories)
	dictionary := names.Dictionary()
	short := make([]string, dictionary.Len())
	r.names, r.categoryOf = names.Data().Dictionary(), make([]int8, len(short))
	for i := range short {
		short[i] = r.labels.Short(dictionary.Value(i))
		r.categoryOf[i] = int8(slices.Index(r.labels.categories, r.labels.Category(dictionary.Value(i))))
	}
	r.shortNames, r.categories = r.texts(short), r.texts(r.labels.categories)
}

func (r *reader) texts(values []string) arrow.Array {
	b := array.NewStringBuilder(r.allocator)
	defer b.Release()
	b.AppendValues(values, nil)
	return b.NewArray()
}

// likeNames returns a dictionary-encoded column that is null where the names are.
func likeNames(names arrow.Array, t arrow.DataType, indices *memory.Buffer, dictionary arrow.Array) arrow.Array {
	buffers := []*memory.Buffer{names.Data().Buffers()[0], indices}
	data := array.NewDataWithDictionary(t, names.Len(), buffers, names.NullN(), 0, dictionary.Data().(*array.Data))
	defer data.Release()
	return array.MakeFromData(data)
}
