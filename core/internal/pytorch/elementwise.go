package pytorch

import (
	"slices"
	"strings"
)

// An elementwise operator counts as one operation for each element of its result, whatever the function.
type elementwise struct {
	operands  int  // How many of the first inputs it reads. A further tensor is the argument `out`.
	compares  bool // Its result is of booleans.
	inPlace   bool
	overwrite bool // It does not read its first input.
}

var elementwiseOperators = []struct {
	elementwise
	names string
}{
	{elementwise{operands: 1}, `abs neg sign sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan tanh erf floor ceil round trunc
		sigmoid relu leaky_relu elu gelu silu mish softplus hardtanh hardswish hardsigmoid threshold bitwise_not nan_to_num`},
	{elementwise{operands: 2}, `add sub rsub mul div pow remainder fmod floor_divide maximum minimum clamp_min clamp_max atan2 masked_fill
		bitwise_and bitwise_or bitwise_xor threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward
		leaky_relu_backward hardtanh_backward hardswish_backward native_dropout_backward`},
	{elementwise{operands: 3}, `where clamp lerp addcmul addcdiv`},
	{elementwise{operands: 1, compares: true}, `logical_not isnan`},
	{elementwise{operands: 2, compares: true}, `eq ne lt le gt ge logical_and logical_or`},
	{elementwise{operands: 2, overwrite: true}, `copy fill`},
}

func elementwiseModel(name string) model {
	name, own := strings.CutPrefix(name, "aten::")
	name, inPlace := strings.CutSuffix(name, "_")
	for _, kind := range elementwiseOperators {
		if own && slices.Contains(strings.Fields(kind.names), name) {
			kind.inPlace = inPlace
			return kind.work
		}
	}
	return nil
}

func (e elementwise) work(all inputs) (w Work) {
	var sizes []float64 // Those of the result, from the last axis to the first.
	for i, in := range all[:min(e.operands, len(all))] {
		if !in.isTensor() || len(in.sizes) == 0 && i > 0 { // A number does not widen the result, and is passed as an argument.
			continue
		}
		for axis := range in.sizes {
			if axis == len(sizes) {
				sizes = append(sizes, 1)
			}
			if size := in.sizes[len(in.sizes)-1-axis]; size != 1 {
				sizes[axis] = size
			}
		}
		if i > 0 || !e.overwrite {
			w.Bytes += in.storedBytes()
		}
		w.Type = promoted(w.Type, in.Type)
	}
	result := w.Type.Bytes
	if e.inPlace {
		result = all.at(0).Bytes
	} else if e.compares {
		result = 1
	}
	w.Flops = product(sizes)
	w.Bytes += w.Flops * float64(result)
	return w
}

// storedBytes leaves out the axes along which a tensor was expanded.
func (in input) storedBytes() float64 {
	bytes := float64(in.Bytes)
	for axis, size := range in.sizes {
		if in.strides == nil || in.strides[axis] != 0 {
			bytes *= size
		}
	}
	return bytes
}

// promoted returns the type of the result of two tensors: a floating one before an integer, and then the wider.
func promoted(a, b Type) Type {
	floating := func(t Type) bool { return t.Name != "" && t.Name != "bool" && t.Name[0] != 'i' }
	if floating(a) == floating(b) && b.Bytes > a.Bytes || floating(b) && !floating(a) {
		return b
	}
	return a
}
