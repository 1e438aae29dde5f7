package pytorch

import (
	"strings"
	"testing"
)

func TestWork(t *testing.T) {
	const image, filter, heads = "[2, 3, 8, 8]", "[4, 3, 3, 3]", "[2, 4, 16, 8]"
	const backward = "[[2, 4, 6, 6], " + image + ", " + filter + ", [], [], [], [], [], [], [], []]"
	for _, c := range []struct {
		name, shapes, types, strides, values string // In types, f is a float, h a half and - no tensor.
		flops, bytes                         float64
	}{
		{"aten::bmm", "[[5, 2, 3], [5, 3, 4]]", "hh", "", "", 2 * 5 * 2 * 3 * 4, 2 * (30 + 60 + 40)},
		{"aten::mv", "[[2, 3], [3]]", "ff", "", "", 12, 4 * (6 + 3 + 2)},
		{"aten::mm", "[[2, 0], [0, 4]]", "ff", "", "", 0, 0},
		{
			"aten::convolution", "[" + image + ", " + filter + ", [], [], [], [], [], [], []]", "ff-------", "",
			`["", "", "", "[2, 2]", "[1]", "[1, 1]", "False", "[0, 0]", "1"]`, 2 * 128 * 27, 4 * (384 + 108 + 128),
		},
		{
			"aten::convolution", "[" + image + ", [3, 4, 2, 2], [], [], [], [], [], [], []]", "ff-------", "",
			`["", "", "", "[2, 2]", "[0, 0]", "[1, 1]", "True", "[0, 0]", "1"]`, 2 * 384 * 16, 4 * (384 + 48 + 2*4*16*16),
		},
		{"aten::convolution", "[" + image + ", " + filter + "]", "ff", "", "", 0, 0},
		{
			"aten::convolution_backward", backward, "fff--------", "",
			`["", "", "", "", "", "", "", "False", "", "1", "[False, True, False]"]`, 2 * 288 * 27, 4 * (384 + 108 + 288),
		},
		{
			"aten::_scaled_dot_product_flash_attention", "[" + strings.Repeat(heads+", ", 3) + "[], []]", "hhh--", "",
			`["", "", "", "0.", "True"]`, 4 * 2 * 4 * 16 * 16 * 8 / 2, 2 * 4 * 1024,
		},
		{"aten::add", "[[4, 1], [5], []]", "hf-", "", "", 20, 2*4 + 4*5 + 4*20},
		{"aten::mul_", "[[4, 5], [4, 5]]", "ff", "[[5, 1], [0, 1]]", "", 20, 4 * (20 + 5 + 20)},
		{"aten::copy_", "[[6], [6], []]", "hf-", "", "", 6, 4*6 + 2*6},
		{"aten::eq", "[[6], []]", "f-", "", "", 6, 4*6 + 6},
		{"aten::cat", "[[[2], [3]], []]", "--", "", "", 0, 0},
		{"aten::mm", "not JSON", "ff", "", "", 0, 0},
	} {
		types := strings.NewReplacer("f", `,"float"`, "h", `,"c10::Half"`, "-", `,"Scalar"`).Replace(c.types)
		w, known := WorkOf(c.name, c.shapes, "["+types[1:]+"]", c.strides, c.values)
		if known != (c.bytes > 0) || w.Flops != c.flops || w.Bytes != c.bytes {
			t.Errorf("%s of %s is %+v, want %v FLOPs and %v bytes", c.name, c.shapes, w, c.flops, c.bytes)
		}
	}
}
