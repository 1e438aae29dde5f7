package pytorch

import (
	"encoding/json"
	"slices"
	"strings"
)

// Work is what a call of an operator must do, however its kernels go about it. A multiply-add is two operations.
// Each input is read once, and each output is written once.
type Work struct {
	Flops, Bytes float64
	Type         Type // That of the arithmetic.
	Matrix       bool // The operations are products of matrices.
}

// WorkOf returns the work of a call, given the columns of its row in `operators`. It reports false if the operator
// has no model here, or if the columns do not tell enough.
func WorkOf(name, shapes, types, strides, values string) (Work, bool) {
	model := modelOf(name)
	if model == nil {
		return Work{}, false
	}
	w := model(parseInputs(shapes, types, strides, values))
	return w, w.Bytes > 0 && w.Type.Bytes > 0
}

// A model returns zero if the inputs are not as it expects them.
type model func(inputs) Work

func modelOf(name string) model {
	if m := products[name]; m != nil {
		return m
	} else if m := convolutions[name]; m != nil {
		return m
	} else if a, found := attentions[name]; found {
		return a.work
	}
	return elementwiseModel(name)
}

// An input is a tensor if it has a Type. Otherwise it may have a value.
type input struct {
	Type
	sizes, strides []float64
	value          string
}

type inputs []input

func parseInputs(shapes, types, strides, values string) inputs {
	// Whatever is missing or has another form, such as the sizes of a list of tensors, stays empty.
	var sizes, steps [][]float64
	var names, given []string
	_ = json.Unmarshal([]byte(shapes), &sizes)
	_ = json.Unmarshal([]byte(strides), &steps)
	_ = json.Unmarshal([]byte(types), &names)
	_ = json.Unmarshal([]byte(values), &given)
	all := make(inputs, min(len(sizes), len(names)))
	for i := range all {
		all[i] = input{Type: TypeNamed(names[i]), sizes: sizes[i]}
		if i < len(steps) && len(steps[i]) == len(sizes[i]) {
			all[i].strides = steps[i]
		}
		if i < len(given) {
			all[i].value = given[i]
		}
	}
	return all
}

// at returns an input, or one that is neither a tensor nor has a value.
func (all inputs) at(i int) input {
	if i < 0 || i >= len(all) {
		return input{}
	}
	return all[i]
}

func product(sizes []float64) float64 {
	n := 1.0
	for _, size := range sizes {
		n *= size
	}
	return n
}

func (in input) isTensor() bool    { return in.Bytes > 0 }
func (in input) elements() float64 { return product(in.sizes) }
func (in input) bytes() float64    { return in.elements() * float64(in.Bytes) }

// numbers returns a value such as [2, 2] or [True, False], with its only element repeated if it should have n.
func (in input) numbers(n int) (list []float64) {
	text := strings.NewReplacer("True", "1", "False", "0").Replace(in.value)
	if json.Unmarshal([]byte(text), &list) != nil {
		return nil
	} else if len(list) == 1 {
		return slices.Repeat(list, n)
	}
	return list
}

// isSet reports whether a flag is true or a number is not 0.
func (in input) isSet() bool { return in.value != "" && in.value != "False" && in.value != "0" }
