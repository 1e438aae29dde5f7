// Package category says what kind of work a kernel does, judging by its name.
package category

import (
	"slices"
	"strings"

	"wavetap/core/internal/amd/shortname"
)

// The categories that other code asks for.
const (
	GEMM          = "GEMM"
	Attention     = "attention"
	Convolution   = "convolution"
	Communication = "communication"
	Elementwise   = "elementwise"
	Reduction     = "reduction"
	Copy          = "copy" // Only the kernels with which HIP carries out hipMemcpy.
	Other         = "other"
)

type rule struct{ category, words string }

var rules = []rule{
	{Copy, "__amd_rocclr_copy"},
	{Attention, "attention attn fmha"},
	{Convolution, "conv_ igemm_"},
	{GEMM, "cijk_ gemm gemv matmul"},
	{Reduction, "reduce"},
	{Elementwise, "elementwise"},
}

// Of returns the category of a kernel.
func Of(name string) string {
	has := func(text, words string) bool {
		text = strings.ToLower(text)
		return slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.Contains(text, word) })
	}
	if has(name, "nccl rccl cross_device_reduce") {
		return Communication
	}
	for _, r := range rules {
		if has(shortname.Of([]string{name})[name], r.words) {
			return r.category
		}
	}
	return Other
}
