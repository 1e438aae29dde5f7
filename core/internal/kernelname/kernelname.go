// Package kernelname names kernels as rocprofv3 does, in its files and for its filters.
package kernelname

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Format returns the name of a symbol, which may end in ".kd", under -M and -T. Truncation wins.
func Format(symbol string, mangled, truncate bool) string {
	if mangled && !truncate {
		return symbol
	}
	name := Demangled(strings.TrimSuffix(symbol, ".kd"))
	if truncate {
		return Truncated(name)
	}
	return name
}

const log2Limit = 20 // A short mangled name can stand for an enormous one.

// InTrace prints a C++ name as a trace has it, in the style of LLVM, and any other as it is.
func InTrace(name string) string {
	return demangle.Filter(name, demangle.LLVMStyle, demangle.MaxLength(log2Limit))
}

// Demangled prints a C++ name as rocprofv3 does, in the style of GNU. The trace's names are in LLVM's.
func Demangled(name string) string {
	return demangle.Filter(name, demangle.MaxLength(log2Limit))
}

// Truncated returns the bare name of a function: "fill" for "void ns::fill<int>(int*) [clone .kd]".
func Truncated(name string) string {
	const closers, openers = ")>]", "(<["
	for name = strings.TrimRight(name, " "); name != ""; name = strings.TrimRight(name, " ") {
		bracket := strings.IndexByte(closers, name[len(name)-1])
		if bracket < 0 {
			break
		}
		name = beforeGroup(name, openers[bracket], closers[bracket])
	}
	return name[strings.LastIndexAny(name, " :")+1:]
}

// beforeGroup returns what precedes the bracketed group that text ends with.
func beforeGroup(text string, opener, closer byte) string {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch text[i] {
		case closer:
			depth++
		case opener:
			if depth--; depth == 0 {
				return text[:i]
			}
		}
	}
	return ""
}
