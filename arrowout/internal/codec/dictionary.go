package codec

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// rewriteAllowance is how many bytes may be spent on rewriting a small dictionary before it is started again.
const rewriteAllowance = 256 << 10

// dictionaryEncoder encodes strings as indices into a dictionary.
//
// Polars cannot read dictionary deltas, so a batch with new strings is preceded by the whole dictionary. The
// dictionary only grows, which lets readers join the batches without changing the indices. When new strings keep
// coming, such as a marker for each step, the dictionary is started again, so that neither the file nor the writer's
// memory pays for the old strings.
type dictionaryEncoder struct {
	t       *arrow.DictionaryType
	index   map[string]int32
	values  []string
	encoded *array.Data
	size    int // The size of values in bytes.
	written int // The bytes of dictionary written since it was last empty.
	indices []int32
	recent  [recentNames]recentName
	listed  []int32 // For encodeListed: each name's index plus 1, or 0.
	narrow  encoder
}

// A batch mostly repeats a few strings, so a small cache finds them by address, without hashing their bytes.
const recentNames = 256

type recentName struct {
	name  string
	index int32
}

// begin must be called before the first value of a batch.
func (e *dictionaryEncoder) begin() {
	if e.index == nil || e.written > 2*e.size+rewriteAllowance {
		*e = dictionaryEncoder{
			t:      e.t,
			index:  map[string]int32{},
			narrow: newIntegerEncoder(e.t.IndexType, Width(e.t)),
		}
	}
	clear(e.recent[:])
}

func (e *dictionaryEncoder) add(values cells, valid []byte) {
	if len(e.indices) == 0 {
		e.begin()
	}
	for i := range values.n {
		if len(valid) > 0 && !bitutil.BitIsSet(valid, i) {
			e.indices = append(e.indices, 0)
			continue
		}
		s := *cell[string](values, i)
		address := unsafe.StringData(s)
		r := &e.recent[uintptr(unsafe.Pointer(address))*0x9e3779b97f4a7c15>>56]
		if unsafe.StringData(r.name) != address || len(r.name) != len(s) || s == "" {
			*r = recentName{s, e.lookupNext(s)}
		}
		e.indices = append(e.indices, r.index)
	}
}

// lookupNext is like lookup, but first tries the string after the last row's. Each dispatch has its counters in the
// same order, and there may be more of them than the cache holds.
func (e *dictionaryEncoder) lookupNext(s string) int32 {
	if n := len(e.indices); n > 0 {
		if next := e.indices[n-1] + 1; int(next) < len(e.values) && e.values[next] == s {
			return next
		}
	}
	return e.lookup(s)
}

// encodeListed encodes names that are given by their positions in a list, and looks each up only once.
func (e *dictionaryEncoder) encodeListed(positions []int32, names []string) arrow.ArrayData {
	e.begin()
	e.listed = append(e.listed, make([]int32, len(names)-len(e.listed))...)
	e.indices = slices.Grow(e.indices, len(positions))[:len(positions)]
	listed, indices := e.listed, e.indices // Local copies stay in registers.
	for i, position := range positions {
		if listed[position] == 0 {
			listed[position] = e.lookup(names[position]) + 1
		}
		indices[i] = listed[position] - 1
	}
	return e.finish(validity{})
}

func (e *dictionaryEncoder) finish(nulls validity) arrow.ArrayData {
	if len(e.indices) == 0 {
		e.begin()
	}
	if e.encoded == nil || e.encoded.Len() != len(e.values) {
		var text textEncoder // It must be new, because the IPC writer compares with the dictionary that it wrote last.
		text.add(cellsOf(e.values), nil)
		e.encoded, e.written = text.finish(validity{}).(*array.Data), e.written+e.size
	}
	// Reading the first bytes of each int32 narrows it: x86-64 is little-endian.
	e.narrow.add(cellsOf(e.indices), nil)
	indices := e.narrow.finish(nulls)
	e.indices = e.indices[:0]
	return array.NewDataWithDictionary(e.t, indices.Len(), indices.Buffers(), nulls.nulls, 0, e.encoded)
}

func (e *dictionaryEncoder) lookup(s string) int32 {
	at, known := e.index[s]
	if known {
		return at
	}
	if valid := ValidText(s); valid != s {
		return e.lookup(valid)
	}
	at = int32(len(e.values))
	e.index[s] = at
	e.values = append(e.values, s)
	e.size += len(s) + 4
	return at
}
