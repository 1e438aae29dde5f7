// Package pytorch holds facts of PyTorch: the types of its tensors, and the work that its operators do.
package pytorch

// A Type is the type of a tensor's elements. The zero Type is that of any other input.
type Type struct {
	Name  string // Such as f32, bf16 or i64.
	Bytes int64
}

// types lists each type under its name in C++, as the profiler gives an input's, and that of its ScalarType.
var types = func() map[string]Type {
	all := map[string]Type{}
	for t, names := range map[Type][]string{
		{"f64", 8}: {"double", "Double"}, {"f32", 4}: {"float", "Float"},
		{"f16", 2}: {"c10::Half", "Half"}, {"bf16", 2}: {"c10::BFloat16", "BFloat16"},
		{"i64", 8}: {"long int", "long", "long long", "__int64", "Long", "long unsigned int", "UInt64"},
		{"i32", 4}: {"int", "Int", "unsigned int", "UInt32"},
		{"i16", 2}: {"short int", "short", "Short", "short unsigned int", "UInt16"},
		{"i8", 1}:  {"signed char", "Char", "unsigned char", "Byte"}, {"bool", 1}: {"bool", "Bool"},
		{"c32", 4}: {"c10::complex<c10::Half>", "ComplexHalf"}, {"c64", 8}: {"c10::complex<float>", "ComplexFloat"},
		{"c128", 16}: {"c10::complex<double>", "ComplexDouble"},
	} {
		for _, name := range names {
			all[name] = t
		}
	}
	for _, format := range []string{"e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"} {
		all["Float8_"+format], all["c10::Float8_"+format] = Type{"f8", 1}, Type{"f8", 1}
	}
	return all
}()

// TypeNamed returns the type that the profiler calls by a name, such as c10::BFloat16 or Float.
func TypeNamed(name string) Type { return types[name] }

// IsBackwardStep reports whether an operator's name is that of a step of the autograd engine.
func IsBackwardStep[Text string | []byte](name Text) bool {
	const prefix = "autograd::engine::evaluate_function"
	return len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix
}
