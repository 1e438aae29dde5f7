// Package category says what kind of work a kernel does, judging by its name.
package category

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"

	"wavetap/core/internal/amd/shortname"
)

// The categories that other code asks for. rules.txt has more.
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

// collectives are what TraceLens takes for communication, anywhere in a name. It ignores case, and so also finds
// "nccl" in FuncClass.
var collectives = []string{"nccl", "Nccl", "NCCL", "rccl", "Rccl", "RCCL", "cross_device_reduce"}

//go:embed rules.txt
var rulesText string

// rules has the fields of each rule: its category, and then its words.
var rules = sync.OnceValue(func() (all [][]string) {
	for line := range strings.Lines(rulesText) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			all = append(all, fields)
		}
	}
	return all
})

// Of returns the category of a kernel.
func Of(name string) string {
	if hasAny(name, collectives) {
		return Communication
	}
	purpose := snakeCase(shortname.Purpose(name))
	for _, rule := range rules() {
		if hasAny(purpose, rule[1:]) {
			return rule[0]
		}
	}
	return Other
}

// All returns every category, in no order.
func All() []string {
	all := []string{Communication}
	for _, rule := range rules() {
		if !slices.Contains(all, rule[0]) {
			all = append(all, rule[0])
		}
	}
	return all
}

func hasAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// snakeCase returns "_mi_open_batch_norm_" for "MIOpenBatchNorm".
func snakeCase(text string) string {
	var b strings.Builder
	letters := []rune(" " + text + " ")
	for i, r := range letters {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = '_'
		} else if unicode.IsUpper(r) && (unicode.IsLower(letters[i-1]) || unicode.IsLower(letters[i+1])) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return strings.ReplaceAll(b.String(), "__", "_")
}
