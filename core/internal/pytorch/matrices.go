package pytorch

import "math"

// A matrixProduct gives the positions of an operator's inputs. That of a bias which it never has is none.
type matrixProduct struct {
	left, right, bias int
	transposed        bool  // The right matrix is a weight of N x K.
	outputBytes       int64 // The size of an element of the result, if it is not that of the inputs.
}

const none = -1

var products = map[string]model{
	"aten::mm":         matrixProduct{right: 1, bias: none}.work,
	"aten::bmm":        matrixProduct{right: 1, bias: none}.work,
	"aten::mv":         matrixProduct{right: 1, bias: none}.work,
	"aten::dot":        matrixProduct{right: 1, bias: none}.work,
	"aten::addmm":      matrixProduct{left: 1, right: 2}.work,
	"aten::addmm_":     matrixProduct{left: 1, right: 2}.work,
	"aten::addmv":      matrixProduct{left: 1, right: 2}.work,
	"aten::addmv_":     matrixProduct{left: 1, right: 2}.work,
	"aten::baddbmm":    matrixProduct{left: 1, right: 2}.work,
	"aten::baddbmm_":   matrixProduct{left: 1, right: 2}.work,
	"aten::_int_mm":    matrixProduct{right: 1, bias: none, outputBytes: 4}.work,
	"aten::_scaled_mm": matrixProduct{right: 1, bias: 4, outputBytes: 2}.work,

	"aten::_addmm_activation":     matrixProduct{left: 1, right: 2}.work,
	"aiter::gemm_a16w16":          matrixProduct{right: 1, bias: 2, transposed: true}.work,
	"vllm::rocm_unquantized_gemm": matrixProduct{right: 1, bias: 2, transposed: true}.work,
}

func (p matrixProduct) work(all inputs) Work {
	left, right, bias := all.at(p.left), all.at(p.right), all.at(p.bias)
	if len(left.sizes) == 0 || len(right.sizes) == 0 || left.elements() == 0 {
		return Work{}
	}
	inner, columns := left.sizes[len(left.sizes)-1], 1.0
	if p.transposed {
		columns = right.sizes[0]
	} else if len(right.sizes) > 1 {
		columns = right.sizes[len(right.sizes)-1]
	}
	results := left.elements() / inner * columns
	w := Work{Flops: 2 * results * inner, Type: left.Type, Matrix: true}
	w.Bytes = left.bytes() + right.bytes() + results*float64(max(p.outputBytes, left.Bytes))
	if bias.isTensor() {
		w.Flops, w.Bytes = w.Flops+results, w.Bytes+bias.bytes()
	}
	return w
}

// A convolution gives the positions of an operator's settings. The input and the weight come first. A bias is not counted.
type convolution struct{ stride, padding, dilation, transposed, outputPadding, groups int }

var convolutions = map[string]model{
	"aten::convolution":                  convolution{3, 4, 5, 6, 7, 8}.work,
	"aten::miopen_convolution":           convolution{4, 3, 5, none, none, 6}.work,
	"aten::miopen_depthwise_convolution": convolution{4, 3, 5, none, none, 6}.work,
	"aten::cudnn_convolution":            convolution{3, 2, 4, none, none, 5}.work,
	"aten::convolution_backward":         convolutionBackward,
}

func (c convolution) work(all inputs) Work {
	x, weight := all.at(0), all.at(1)
	axes, transposed := len(x.sizes)-2, all.at(c.transposed).isSet()
	if axes < 1 || len(weight.sizes) != len(x.sizes) {
		return Work{}
	}
	stride, padding, dilation := all.at(c.stride).numbers(axes), all.at(c.padding).numbers(axes), all.at(c.dilation).numbers(axes)
	extra, groups := all.at(c.outputPadding).numbers(axes), input{value: "[" + all.at(c.groups).value + "]"}.numbers(1)
	if len(stride) != axes || len(padding) != axes || len(dilation) != axes || len(groups) != 1 || transposed && len(extra) != axes {
		return Work{}
	}
	results := x.sizes[0] * weight.sizes[0]
	if transposed {
		results = x.sizes[0] * weight.sizes[1] * groups[0]
	}
	for i := range axes {
		size, reach := x.sizes[2+i], dilation[i]*(weight.sizes[2+i]-1)+1
		if transposed {
			results *= (size-1)*stride[i] - 2*padding[i] + reach + extra[i]
		} else {
			results *= math.Floor((size+2*padding[i]-reach)/max(stride[i], 1)) + 1
		}
	}
	return convolve(x, weight, results, transposed)
}

// convolve returns the work of a convolution with that many results, which is also that of either gradient.
func convolve(x, weight input, results float64, transposed bool) Work {
	places := results // Where the filter is applied.
	if transposed {
		places = x.elements()
	}
	return Work{2 * places * product(weight.sizes[1:]), x.bytes() + weight.bytes() + results*float64(x.Bytes), x.Type, true}
}

func convolutionBackward(all inputs) Work {
	gradient, x, weight, transposed, wanted := all.at(0), all.at(1), all.at(2), all.at(7), all.at(10).numbers(3)
	if len(weight.sizes) == 0 || len(wanted) != 3 {
		return Work{}
	}
	w, gradients := convolve(x, weight, gradient.elements(), transposed.isSet()), wanted[0]+wanted[1]
	w.Flops, w.Bytes = gradients*w.Flops, gradients*w.Bytes
	return w
}

// An attention describes the inputs of a fused attention. Query, key and value come first, after the gradient if it has one.
type attention struct {
	causal     int  // The position of the flag.
	headsFirst bool // The tensors are batch x heads x sequence x size, and not batch x sequence x heads x size.
	backward   bool
}

var attentions = map[string]attention{
	"aten::_scaled_dot_product_flash_attention":              {4, true, false},
	"aten::_scaled_dot_product_efficient_attention":          {6, true, false},
	"aten::_scaled_dot_product_cudnn_attention":              {6, true, false},
	"aten::_flash_attention_forward":                         {8, false, false},
	"aten::_efficient_attention_forward":                     {9, false, false},
	"flash_attn::_flash_attn_forward":                        {5, false, false},
	"aiter::mha_fwd":                                         {5, false, false},
	"aiter::mha_bwd":                                         {8, false, true},
	"aiter::fmha_v3_fwd":                                     {5, false, false},
	"aten::_scaled_dot_product_flash_attention_backward":     {11, true, true},
	"aten::_scaled_dot_product_efficient_attention_backward": {11, true, true},
	"aten::_scaled_dot_product_cudnn_attention_backward":     {14, true, true},
	"aten::_flash_attention_backward":                        {11, false, true},
	"aten::_efficient_attention_backward":                    {14, false, true},
	"flash_attn::_flash_attn_backward":                       {11, false, true},
}

// work counts two products forward. Backward it counts five, since the scores are computed again. A causal mask
// halves them. If it is not square, its alignment differs between implementations, so the work is unknown.
func (a attention) work(all inputs) Work {
	first, sequence, causal := 0, 1, all.at(a.causal)
	if a.backward {
		first = 1
	}
	if a.headsFirst {
		sequence = 2
	}
	q, k, v := all.at(first), all.at(first+1), all.at(first+2)
	if len(q.sizes) != 4 || len(k.sizes) != 4 || len(v.sizes) != 4 || causal.value == "" ||
		causal.isSet() && q.sizes[sequence] != k.sizes[sequence] {
		return Work{}
	}
	queries, given := product(q.sizes[:3]), q.bytes()+k.bytes()+v.bytes()
	scores := queries * k.sizes[sequence]
	w := Work{2 * scores * (q.sizes[3] + v.sizes[3]), given + queries*v.sizes[3]*float64(q.Bytes), q.Type, true}
	if a.backward {
		w.Flops, w.Bytes = 2*scores*(3*q.sizes[3]+2*v.sizes[3]), w.Bytes+given
	}
	if causal.isSet() {
		w.Flops /= 2
	}
	return w
}
