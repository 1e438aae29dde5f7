package alu

import (
	"math"

	"wavetap/vgpu/internal/minifloat"
)

var conversionOps = table{
	"v_cvt_f32_i32": unary(convert[int32, float32]),
	"v_cvt_f32_u32": unary(convert[uint32, float32]),
	"v_cvt_f64_i32": unary(convert[int32, float64]),
	"v_cvt_f64_u32": unary(convert[uint32, float64]),
	"v_cvt_f16_i16": unary(convert[int16, half]), "v_cvt_f16_u16": unary(convert[uint16, half]),
	"v_cvt_f16_f32": unary(convert[float32, half]), "v_cvt_f32_f16": unary(convert[half, float32]),
	"v_cvt_f64_f32": unary(convert[float32, float64]),
	"v_cvt_f32_f64": unary(convert[float64, float32]),

	"v_cvt_i32_f32": unary(truncate[float32, int32]),
	"v_cvt_u32_f32": unary(truncate[float32, uint32]),
	"v_cvt_i32_f64": unary(truncate[float64, int32]),
	"v_cvt_u32_f64": unary(truncate[float64, uint32]),
	"v_cvt_i16_f16": unary(truncate[half, int16]), "v_cvt_u16_f16": unary(truncate[half, uint16]),

	"v_cvt_flr_i32_f32": unary(func(x float32) int32 { return floorToInt(float64(x)) }),
	"v_cvt_rpi_i32_f32": unary(func(x float32) int32 { return floorToInt(float64(x) + 0.5) }),
	"v_cvt_off_f32_i4":  unary(func(x int32) float32 { return float32(field(x, 0, 4)) / 16 }),

	"v_cvt_f32_ubyte0": unary(func(x uint32) float32 { return float32(x & 0xff) }),
	"v_cvt_f32_ubyte1": unary(func(x uint32) float32 { return float32(x >> 8 & 0xff) }),
	"v_cvt_f32_ubyte2": unary(func(x uint32) float32 { return float32(x >> 16 & 0xff) }),
	"v_cvt_f32_ubyte3": unary(func(x uint32) float32 { return float32(x >> 24) }),
	"v_cvt_pk_u8_f32":  ternary(insertByte), "v_cvt_pkaccum_u8_f32": ternary(insertByte),

	"v_cvt_norm_i16_f16":   unary(normalised[half, int16]),
	"v_cvt_norm_u16_f16":   unary(normalised[half, uint16]),
	"v_cvt_pknorm_i16_f32": both(normalised[float32, int16]),
	"v_cvt_pknorm_u16_f32": both(normalised[float32, uint16]),
	"v_cvt_pknorm_i16_f16": both(normalised[half, int16]),
	"v_cvt_pknorm_u16_f16": both(normalised[half, uint16]),
	"v_cvt_pk_i16_i32":     both(func(x int32) int16 { return saturate[int16](int64(x)) }),
	"v_cvt_pk_u16_u32":     both(func(x uint32) uint16 { return saturate[uint16](int64(x)) }),
	"v_cvt_pkrtz_f16_f32": both(func(x float32) uint16 {
		return uint16(minifloat.Half.Truncate(float64(x)))
	}),
	"v_sat_pk_u8_i16": unary(func(x int32) int32 {
		return min(max(field(x, 0, 16), 0), 255) | min(max(x>>16, 0), 255)<<8
	}),

	"v_cvt_f32_fp8": fromByte(minifloat.FP8), "v_cvt_f32_bf8": fromByte(minifloat.BF8),
	"v_cvt_pk_f32_fp8": fromBytes(minifloat.FP8), "v_cvt_pk_f32_bf8": fromBytes(minifloat.BF8),
	"v_cvt_pk_fp8_f32": toBytes(minifloat.FP8), "v_cvt_pk_bf8_f32": toBytes(minifloat.BF8),
}

func convert[A, D number](x A) D { return D(x) }

// truncate saturates, and turns NaN into 0.
func truncate[A float, D integer](x A) D {
	if isNaN(x) {
		return 0
	}
	return saturate[D](int64(min(max(float64(x), -0x1p40), 0x1p40)))
}

func floorToInt(x float64) int32 { return truncate[float64, int32](math.Floor(x)) }

// normalised maps [-1, 1], or [0, 1] if D is unsigned, onto D.
func normalised[A float, D integer](x A) D {
	_, highest := limits[D]()
	return truncate[float64, D](math.RoundToEven(max(float64(x), -1) * float64(highest)))
}

func insertByte(x float32, position, into uint32) uint32 {
	b := min(truncate[float64, uint32](math.RoundToEven(float64(x))), 255)
	at := position & 3 * 8
	return into&^(0xff<<at) | b<<at
}

// both converts two sources into the halves of the result.
func both[A number, D int16 | uint16](f func(A) D) Op {
	return binary(func(a, b A) uint32 { return pack(f(a), f(b)) })
}

func fromByte(f minifloat.Format) Op {
	return unary(func(x uint32) float32 { return float32(f.Decode(x)) })
}

func fromBytes(f minifloat.Format) Op {
	single := func(x uint32) uint32 { return math.Float32bits(float32(f.Decode(x))) }
	return unary(func(x uint32) uint64 { return join(single(x>>8), single(x)) })
}

func toBytes(f minifloat.Format) Op {
	return binary(func(a, b float32) uint32 {
		return f.Encode(float64(a)) | f.Encode(float64(b))<<8
	})
}
