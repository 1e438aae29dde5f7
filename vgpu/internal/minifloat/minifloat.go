// Package minifloat converts between float64 and the GPU's narrow floating-point formats.
package minifloat

import "math"

// Format describes a binary floating-point format of at most 16 bits.
type Format struct {
	exponent, fraction uint // widths of the fields
	bias               int
	// finite formats ("FNUZ") have no infinity, and the pattern of -0 is their NaN.
	finite bool
}

// The formats. FP8 and BF8 are those of CDNA 3.
var (
	Half = Format{5, 10, 15, false}
	BF16 = Format{8, 7, 127, false}
	FP8  = Format{4, 3, 8, true}
	BF8  = Format{5, 2, 16, true}
)

func (f Format) signBit() uint32  { return 1 << (f.exponent + f.fraction) }
func (f Format) infinity() uint32 { return f.signBit() - 1<<f.fraction }

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// Decode returns the value in the low bits. A NaN keeps its payload.
func (f Format) Decode(bits uint32) float64 {
	magnitude, negative := bits&(f.signBit()-1), bits&f.signBit() != 0
	exponent, fraction := int(magnitude>>f.fraction), magnitude&(1<<f.fraction-1)
	var x float64
	switch {
	case f.finite && negative && magnitude == 0:
		return math.NaN()
	case !f.finite && magnitude >= f.infinity():
		x = math.Float64frombits(0x7ff<<52 | uint64(fraction)<<(52-f.fraction))
	case exponent == 0:
		x = float64(fraction) * powerOfTwo(1-f.bias-int(f.fraction))
	default:
		x = float64(fraction|1<<f.fraction) * powerOfTwo(exponent-f.bias-int(f.fraction))
	}
	if negative {
		return -x
	}
	return x
}

// Encode rounds to the nearest value, ties to even. Overflow gives an infinity,
// or the NaN of a format that has none.
func (f Format) Encode(x float64) uint32 {
	return f.withSign(x, f.magnitude(x, math.RoundToEven))
}

// Truncate rounds toward zero.
func (f Format) Truncate(x float64) uint32 {
	magnitude := f.magnitude(x, math.Trunc)
	if !f.finite && !math.IsInf(x, 0) {
		magnitude = min(magnitude, f.infinity()-1)
	}
	return f.withSign(x, magnitude)
}

// magnitude is the pattern of |x|, as if the exponent field had no upper limit.
func (f Format) magnitude(x float64, round func(float64) float64) uint32 {
	exponent := max(int(math.Float64bits(x)>>52&0x7ff)-1023, 1-f.bias)
	if exponent > 1<<f.exponent {
		return f.signBit()
	}
	significand := round(math.Abs(x) * powerOfTwo(int(f.fraction)-exponent))
	// The significand's leading one adds the last 1 to the exponent field.
	return uint32(exponent+f.bias-1)<<f.fraction + uint32(significand)
}

func (f Format) withSign(x float64, magnitude uint32) uint32 {
	sign := uint32(math.Float64bits(x)>>63) * f.signBit()
	switch {
	case f.finite && magnitude >= f.signBit():
		return f.signBit()
	case f.finite && magnitude == 0:
		return 0
	case f.finite:
		return sign | magnitude
	case math.IsNaN(x):
		payload := uint32(math.Float64bits(x)>>(52-f.fraction)) & (1<<f.fraction - 1)
		return sign | f.infinity() | 1<<(f.fraction-1) | payload
	}
	return sign | min(magnitude, f.infinity())
}
