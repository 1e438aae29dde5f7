// Instructions that these compilers rarely choose, by name, each beside what it means.
#pragma once
#include "floats.h"

// VECTOR(type, text, meaning) runs text with %1, %2, %3 as a, b, c, and takes %0 as that type.
// SCALAR has a in s40, b in s41, and the result in s[42:43], which start as 0.
#ifdef __HIP_DEVICE_COMPILE__
#define VECTOR(T, text, meaning)                  \
  do {                                            \
    u32 d = 0;                                    \
    asm(text : "+v"(d) : "v"(a), "v"(b), "v"(c)); \
    out << low<T>(d);                             \
  } while (0)
#define SCALAR(T, text, meaning)                                                \
  do {                                                                          \
    u32 d0, d1;                                                                 \
    asm volatile(                                                               \
        "v_readfirstlane_b32 s40, %2\nv_readfirstlane_b32 s41, %3\n"            \
        "s_mov_b64 s[42:43], 0\n" text "\nv_mov_b32 %0, s42\nv_mov_b32 %1, s43" \
        : "=v"(d0), "=v"(d1)                                                    \
        : "v"(a), "v"(b)                                                        \
        : "s40", "s41", "s42", "s43", "scc");                                   \
    out << T(u64(d1) << 32 | d0);                                               \
  } while (0)
#else
#define VECTOR(T, text, meaning) out << T(meaning)
#define SCALAR(T, text, meaning) out << T(meaning)
#endif

template <class T>
BOTH T low(u32 word) {
  return as<Vec<T, 4 / sizeof(T)>>(word)[0];
}
template <class T>
BOTH T middle(T a, T b, T c) {
  return a + b + c - least(least(a, b), c) - greatest(greatest(a, b), c);
}

KERNEL(threeIntegers) {
  u32 a = in.u[0], b = in.u[1], c = in.u[2];
  VECTOR(u32, "v_min3_u32 %0, %1, %2, %3", least(a, least(b, c)));
  VECTOR(i32, "v_min3_i32 %0, %1, %2, %3", least<i32>(a, least<i32>(b, c)));
  VECTOR(u32, "v_max3_u32 %0, %1, %2, %3", greatest(a, greatest(b, c)));
  VECTOR(i32, "v_max3_i32 %0, %1, %2, %3", greatest<i32>(a, greatest<i32>(b, c)));
  VECTOR(u32, "v_med3_u32 %0, %1, %2, %3", middle(a, b, c));
  VECTOR(i16, "v_min3_i16 %0, %1, %2, %3", least<i16>(a, least<i16>(b, c)));
  VECTOR(u16, "v_max3_u16 %0, %1, %2, %3", greatest<u16>(a, greatest<u16>(b, c)));
  VECTOR(u16, "v_med3_u16 %0, %1, %2, %3 op_sel:[1,0,1,0]", middle<u16>(a >> 16, b, c >> 16));
  VECTOR(i16, "v_mad_i16 %0, %1, %2, %3 clamp", clamped<i16>(i16(a) * i16(b) + i16(c)));
  VECTOR(u32, "v_mad_u32_u16 %0, %1, %2, %3", u32(u16(a)) * u16(b) + c);
  VECTOR(u32, "v_mad_i32_i16 %0, %1, %2, %3", i16(a) * i16(b) + c);
  VECTOR(u32, "v_sad_u32 %0, %1, %2, %3", greatest(a, b) - least(a, b) + c);
  VECTOR(u32, "v_dot2_u32_u16 %0, %1, %2, %3",
         (a & 0xffff) * (b & 0xffff) + (a >> 16) * (b >> 16) + c);
  VECTOR(u32, "v_cvt_pk_i16_i32 %0, %1, %2",
         u16(clamped<i16>(i32(a))) | u32(clamped<i16>(i32(b))) << 16);
  VECTOR(u16, "v_sat_pk_u8_i16 %0, %1", clamped<u8>(i16(a)) | clamped<u8>(i16(a >> 16)) << 8);
}

KERNEL(halfInstructions) {
  u32 a = as<u16>(in.h[0]), b = as<u16>(in.h[1]), c = as<u16>(in.h[2]);
  float x = in.h[0], y = in.h[1], z = in.h[2];
  int exponent;
  VECTOR(f16, "v_floor_f16 %0, %1", floorf(x));
  VECTOR(f16, "v_ceil_f16 %0, %1", ceilf(x));
  VECTOR(f16, "v_trunc_f16 %0, %1", truncf(x));
  VECTOR(f16, "v_rndne_f16 %0, %1", rintf(x));
  VECTOR(f16, "v_sqrt_f16 %0, %1", sqrtf(x));
  VECTOR(f16, "v_exp_f16 %0, %1", exp2(double(x)));
  VECTOR(f16, "v_log_f16 %0, %1", log2(double(x)));
  VECTOR(f16, "v_subrev_f16 %0, %1, %2", y - x);
  VECTOR(f16, "v_ldexp_f16 %0, %1, -5", x / 32);
  VECTOR(f16, "v_frexp_mant_f16 %0, %1", frexpf(x, &exponent));
  VECTOR(i16, "v_frexp_exp_i16_f16 %0, %1", std::isfinite(x) ? exponent : 0);
  VECTOR(f16, "v_min3_f16 %0, |%1|, |%2|, |%3|", fminf(fabsf(x), fminf(fabsf(y), fabsf(z))));
  VECTOR(f16, "v_pk_fma_f16 %0, %1, %2, %3 neg_lo:[0,0,1]", (long double)x * y - z);
}

KERNEL(singleInstructions) {
  float x = i16(in.u[0]) / 64.0f, y = i16(in.u[1]) / 16384.0f;
  u32 a = as<u32>(x), b = as<u32>(y), c = in.u[2];
  VECTOR(i32, "v_cvt_flr_i32_f32 %0, %1", floorf(x));
  VECTOR(i32, "v_cvt_rpi_i32_f32 %0, %1", floorf(x + 0.5f));
  VECTOR(i16, "v_cvt_pknorm_i16_f32 %0, %2, 0", rint(fmin(fmax(y, -1), 1) * 32767.0));
  VECTOR(float, "v_cvt_off_f32_i4 %0, %3", (i32(c << 28) >> 28) / 16.0f);
  VECTOR(float, "v_mul_legacy_f32 %0, %1, %2", unsigned0(x * y));
  VECTOR(float, "v_min3_f32 %0, %1, %2, 0.5", fminf(x, fminf(y, 0.5f)));
}

GPU(packedFusedSingles) {
  Vec<float, 2> a = {in.f[0], in.f[1]}, b = {in.f[2], in.f[0]}, d;
  asm("v_pk_fma_f32 %0, %1, %2, %1 op_sel:[0,1,1] op_sel_hi:[1,1,0] neg_hi:[1,0,0]"
      : "=v"(d)
      : "v"(a), "v"(b));
  out << d;
}
HOST(packedFusedSingles) {
  out << fmaf(in.f[0], in.f[0], in.f[1]) << fmaf(-in.f[1], in.f[0], in.f[0]);
}

KERNEL(scalarInstructions) {
  const Input &first = out.ofLane(0);
  u32 a = first.u[0], b = first.u[1];
  u64 x = u64(b) << 32 | a;
  SCALAR(u32, "s_nand_b32 s42, s40, s41", ~(a & b));
  SCALAR(u32, "s_nor_b32 s42, s40, s41", ~(a | b));
  SCALAR(u32, "s_xnor_b32 s42, s40, s41", ~(a ^ b));
  SCALAR(u32, "s_orn2_b32 s42, s40, s41", a | ~b);
  SCALAR(u32, "s_absdiff_i32 s42, s40, s41", i32(a - b) < 0 ? b - a : a - b);
  SCALAR(u32, "s_lshl3_add_u32 s42, s40, s41", a * 8 + b);
  SCALAR(u32, "s_pack_ll_b32_b16 s42, s40, s41", u16(a) | b << 16);
  SCALAR(u32, "s_pack_lh_b32_b16 s42, s40, s41", u16(a) | b >> 16 << 16);
  SCALAR(u32, "s_pack_hh_b32_b16 s42, s40, s41", a >> 16 | b >> 16 << 16);
  SCALAR(u32, "s_sext_i32_i8 s42, s40", i8(a));
  SCALAR(u32, "s_bcnt0_i32_b64 s42, s[40:41]", 64 - __builtin_popcountll(x));
  SCALAR(u32, "s_ff0_i32_b64 s42, s[40:41]", __builtin_ffsll(~x) - 1);
  SCALAR(u32, "s_flbit_i32 s42, s40", a == 0 || a == ~0u ? -1 : __builtin_clrsb(a) + 1);
  SCALAR(u64, "s_bfe_u64 s[42:43], s[40:41], 0x21000b", x >> 11 & 0x1ffffffff);
  SCALAR(u64, "s_bfm_b64 s[42:43], s40, s41", ((u64(1) << a % 64) - 1) << b % 64);
  SCALAR(u64, "s_bitset1_b64 s[42:43], s40\ns_bitset1_b64 s[42:43], 5\ns_bitset0_b64 s[42:43], s41",
         (u64(1) << a % 64 | 32) & ~(u64(1) << b % 64));
  SCALAR(u32, "s_bitcmp0_b64 s[40:41], s40\ns_cmov_b32 s42, s41", x >> a % 64 & 1 ? 0 : b);
  SCALAR(u32, "s_cmpk_lt_i32 s40, 0xff00\ns_cmovk_i32 s42, 0x8001", i32(a) < -256 ? -32767 : 0);
  SCALAR(u32, "s_cmpk_ge_u32 s40, 0xff00\ns_cmovk_i32 s42, 7", a >= 0xff00 ? 7 : 0);
}

#ifdef GFX942
// Sixteenths up to 15/16 are exact in FP8, and quarters below 2 in BF8.
GPU(eightBitFloats) {
  float x = int(in.u[0] % 31 - 15) / 16.0f, y = in.u[1] % 8 / 4.0f;
  int word = __builtin_amdgcn_cvt_pk_fp8_f32(x, 1.07f, 0, false);
  word = __builtin_amdgcn_cvt_pk_bf8_f32(y, -3.3f, word, true);
  out << __builtin_amdgcn_cvt_f32_fp8(word, 0) << __builtin_amdgcn_cvt_f32_fp8(word, 1)
      << (word >> 8 & 255);
  Vec<float, 2> high = __builtin_amdgcn_cvt_pk_f32_bf8(word, true);
  out << high;
}
HOST(eightBitFloats) {
  out << int(in.u[0] % 31 - 15) / 16.0f << 1.125f << 0x41 << in.u[1] % 8 / 4.0f << -3.5f;
}
#endif
