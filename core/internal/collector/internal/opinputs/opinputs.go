// Package opinputs reads the text of a wire.Operator, and spells the inputs as torch.profiler's traces do.
package opinputs

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/pytorch"
)

// A Call is an operator's name and inputs. The inputs are null if it has none.
type Call struct {
	Name                           string
	Shapes, Types, Strides, Values arrowout.Maybe[string]
}

// cacheBytes bounds the texts that a Cache holds. Sizes and scalars may differ in every step.
const cacheBytes = 4 << 20

// A Cache remembers the latest texts, since a program repeats few.
type Cache struct {
	calls map[string]*Call
	bytes int
}

// Read returns the call that a text describes, or nil if the text is malformed.
func (c *Cache) Read(text []byte) *Call {
	call := c.calls[string(text)]
	if call == nil {
		if c.calls == nil || c.bytes > cacheBytes {
			*c = Cache{calls: map[string]*Call{}}
		}
		call = parse(text)
		c.calls[string(text)], c.bytes = call, c.bytes+len(text)
	}
	return call
}

// input holds one input's entry in each of the four lists. Its kind and value are not yet quoted.
type input struct{ shape, kind, strides, value string }

type reader struct {
	rest      []byte
	malformed bool
}

func parse(text []byte) *Call {
	length := bytes.IndexByte(text, 0)
	if length < 0 || len(text)%8 != 0 {
		return nil
	}
	call, r := &Call{Name: string(text[:length])}, reader{rest: text[length/8*8+8:]}
	var shapes, types, strides, values []string
	for len(r.rest) > 0 {
		in := r.input(true)
		shapes, strides = append(shapes, in.shape), append(strides, in.strides)
		types, values = append(types, `"`+in.kind+`"`), append(values, `"`+in.value+`"`)
	}
	if r.malformed {
		return nil
	} else if shapes != nil {
		call.Shapes, call.Types = arrowout.Some(list(shapes)), arrowout.Some(list(types))
		call.Strides, call.Values = arrowout.Some(list(strides)), arrowout.Some(list(values))
	}
	return call
}

func list(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func (r *reader) word() (word uint64) {
	if r.malformed = r.malformed || len(r.rest) == 0; !r.malformed {
		word, r.rest = binary.LittleEndian.Uint64(r.rest), r.rest[8:]
	}
	return word
}

func (r *reader) integers(count uint64) string {
	var items []string
	for ; count > 0 && !r.malformed; count-- {
		items = append(items, strconv.FormatInt(int64(r.word()), 10))
	}
	return list(items)
}

func (r *reader) input(mayBeList bool) input {
	head, in := r.word(), input{shape: "[]", strides: "[]", kind: "Scalar"}
	kind, scalarType, count := uint8(head), uint16(head>>wire.InputTypeShift), head>>wire.InputCountShift
	switch {
	case kind == wire.InputOther:
		in.kind = ""
	case kind == wire.InputTensor || kind == wire.InputUnstrided:
		in.kind, in.shape = pytorch.NameOfScalarType(int(scalarType)), r.integers(count)
		if kind == wire.InputTensor {
			in.strides = r.integers(count)
		}
	case kind == wire.InputBool:
		in.value = []string{"False", "True"}[scalarType&1]
	case kind == wire.InputInt:
		in.value = strconv.FormatInt(int64(r.word()), 10)
	case kind == wire.InputFloat:
		in.value = float(math.Float64frombits(r.word()))
	case (kind == wire.InputTensors || kind == wire.InputNumbers) && mayBeList:
		return r.list(kind, count)
	case kind != wire.InputNumber:
		r.rest, r.malformed = nil, true
	}
	return in
}

func (r *reader) list(kind uint8, count uint64) input {
	var shapes, strides, values []string
	for ; count > 0 && !r.malformed; count-- {
		item := r.input(false)
		shapes, strides, values = append(shapes, item.shape), append(strides, item.strides), append(values, item.value)
	}
	if kind == wire.InputTensors {
		return input{list(shapes), "TensorList", list(strides), ""}
	}
	return input{"[]", "ScalarList", "[]", list(values)}
}

// float spells a number as c10::IValue prints it.
func float(x float64) string {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+"))
	case math.Abs(x) < 1e10 && x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 0, 64) + "."
	default:
		return strconv.FormatFloat(x, 'g', 17, 64)
	}
}
