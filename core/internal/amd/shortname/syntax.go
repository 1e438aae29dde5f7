package shortname

import (
	"cmp"
	"strconv"
	"strings"
)

// This file takes demangled C++ names apart. They come in GNU's, LLVM's and NVIDIA's styles, and other profilers
// may have cut them short, so nothing here fails: a bracket that is never closed ends with the text.

// A scope is one of the parts that "::" separates in a name, such as f<int>(float) or {lambda(int)#2}.
type scope struct {
	name      string // It is "lambda" for a lambda.
	arguments string // What is between the angle brackets.
	params    string // What is between the parentheses.
}

// A path is a qualified name, outermost scope first.
type path []scope

const lambda = "lambda"

// parse returns the path of a function, a type or a constant. It leaves out return types, casts and qualifiers.
func parse(text string) (p path) {
	joined := false // The last token was "::".
	for text != "" {
		token, rest := nextToken(text)
		switch last := len(p) - 1; {
		case token == "::":
			joined = true
		case strings.Contains("<({[", token):
			var inside string
			inside, rest = bracketed(rest)
			switch {
			case token != "<" && strings.HasPrefix(inside, lambda):
				_, params, _ := strings.Cut(inside, "(")
				params, _ = bracketed(params)
				p, joined = append(p, scope{name: lambda, params: params}), false
			case last >= 0 && !joined && token == "<":
				p[last].arguments = inside
			case last >= 0 && !joined && token == "(" && inside != anonymous:
				p[last].params = inside
			case inside == anonymous && !joined:
				p = nil
			case last < 0 && rest == "": // This is the address of a function, as in &(f(int)).
				rest = inside
			}
		case isWord(token) && token != "const" && token != "volatile":
			if !joined {
				p = nil
			}
			if strings.HasPrefix(token, "'lambda") || strings.HasPrefix(token, "$_") {
				token = lambda
			}
			p, joined = append(p, scope{name: plain(token)}), false
		}
		text = rest
	}
	return p
}

const anonymous = "anonymous namespace"

// nextToken returns a word, "::" or one other byte. The names of C's integer types are one word each.
func nextToken(text string) (token, rest string) {
	if strings.HasPrefix(text, "::") {
		return "::", text[2:]
	}
	for _, integer := range integerTypes {
		if text[0] == integer[0] && strings.HasPrefix(text, integer) {
			return integer, text[len(integer):]
		}
	}
	end := 0
	for end < len(text) && inWord(text[end]) {
		end++
	}
	return text[:max(end, 1)], text[max(end, 1):]
}

var integerTypes = []string{
	"unsigned long long", "unsigned long", "unsigned int", "unsigned short", "unsigned char", "signed char", "long long",
}

func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c >= 0x80 ||
		c == '_' || c == '$' || c == '\'' || c == '#' || c == '-' || c == '.'
}

func isWord(token string) bool { return inWord(token[0]) }

// bracketed splits the text that follows an opening bracket at the bracket that closes it.
func bracketed(text string) (inside, rest string) {
	depth := 1
	for i := range len(text) {
		depth += nesting[text[i]]
		if depth == 0 {
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

var nesting = [256]int{'<': 1, '(': 1, '{': 1, '[': 1, '>': -1, ')': -1, '}': -1, ']': -1}

// parseList returns the paths in a list of arguments or parameters.
func parseList(list string) (paths []path) {
	depth, start := 0, 0
	for i := 0; i <= len(list); i++ {
		if i < len(list) && (depth > 0 || list[i] != ',') {
			depth += nesting[list[i]]
			continue
		}
		if p := parse(strings.TrimSpace(list[start:i])); p != nil {
			paths = append(paths, p)
		}
		start = i + 1
	}
	return paths
}

// named returns the index of the innermost scope that has a name of its own, unlike a lambda or its operator().
func (p path) named() int {
	i := len(p) - 1
	for i > 0 && (p[i].name == lambda || p[i].name == "operator") {
		i--
	}
	return i
}

func (p path) isLambda() bool { return p[len(p)-1].name == lambda }

// plain returns a type's short spelling, or a number without its suffix.
func plain(word string) string {
	if isNumber(word) {
		return strings.TrimRight(word, "ul")
	}
	return cmp.Or(dataTypes[word], word)
}

func isNumber(word string) bool {
	digits := strings.TrimPrefix(word, "-")
	return digits != "" && '0' <= digits[0] && digits[0] <= '9'
}

// dataTypes has the types of data that kernels work on. A short spelling is a key too.
var dataTypes = func() map[string]string {
	types := map[string]string{}
	for _, spellings := range [][]string{
		{"bf16", "BFloat16", "__hip_bfloat16", "hip_bfloat16", "__nv_bfloat16", "bfloat16_t", "__bf16", "rocblas_bfloat16"},
		{"half", "Half", "__half", "_Float16", "half_t"},
		{"fp8", "Float8_e4m3fn", "Float8_e4m3fnuz", "__hip_fp8_e4m3", "__hip_fp8_e4m3_fnuz", "f8_fnuz_t", "f8_ocp_t"},
		{"ulong", "unsigned long", "unsigned long long"}, {"long", "long long"}, {"uint", "unsigned int"},
		{"ushort", "unsigned short"}, {"uchar", "unsigned char"}, {"char", "signed char"},
		{"complex", "rocblas_complex_num"}, {"float"}, {"double"}, {"int"}, {"short"}, {"bool"},
	} {
		for _, spelling := range spellings {
			types[spelling] = spellings[0]
		}
	}
	return types
}()

// casting says what PyTorch's two ways of launching a functor differ in.
var casting = map[string]string{"gpu_kernel_impl": "cast", "gpu_kernel_impl_nocast": "nocast"}

// words returns the identifiers, numbers and pointer marks of a name, in order. Lambdas are numbered from 1.
func words(text string) (all []string) {
	for text != "" {
		var token string
		token, text = nextToken(text)
		if number, found := strings.CutPrefix(token, "'lambda"); found { // LLVM writes 'lambda', 'lambda0', 'lambda1'.
			n, err := strconv.Atoi(strings.TrimSuffix(number, "'"))
			if err != nil {
				n = -1
			}
			token = "#" + strconv.Itoa(n+2)
		}
		if number, found := strings.CutPrefix(token, "#"); found {
			all = append(all, lambda+number)
		} else if token == "*" || isWord(token) && token != lambda {
			all = append(all, cmp.Or(casting[token], plain(token)))
		}
	}
	return all
}
