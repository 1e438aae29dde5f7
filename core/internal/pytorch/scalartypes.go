package pytorch

import "fmt"

// scalarTypes has the profiler's name of each c10::ScalarType. Saved models hold these numbers, so they never change.
var scalarTypes = [...]string{
	"unsigned char", "signed char", "short int", "int", "long int", "c10::Half", "float", "double",
	"c10::complex<c10::Half>", "c10::complex<float>", "c10::complex<double>", "bool", "c10::qint8", "c10::quint8", "c10::qint32",
	"c10::BFloat16", "c10::quint4x2", "c10::quint2x4", "c10::bits1x8", "c10::bits2x4", "c10::bits4x2", "c10::bits8", "c10::bits16",
	"c10::Float8_e5m2", "c10::Float8_e4m3fn", "c10::Float8_e5m2fnuz", "c10::Float8_e4m3fnuz",
	"short unsigned int", "unsigned int", "long unsigned int",
	44: "c10::Float8_e8m0fnu", "c10::Float4_e2m1fn_x2",
}

// NameOfScalarType returns the profiler's name for the elements of a tensor, such as c10::BFloat16.
func NameOfScalarType(number int) string {
	if number < len(scalarTypes) && scalarTypes[number] != "" {
		return scalarTypes[number]
	}
	return fmt.Sprint("ScalarType ", number)
}
