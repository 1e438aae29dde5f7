// Floating-point arithmetic that IEEE 754 defines exactly.
#pragma once
#include "integers.h"

// Either zero is a right answer from fmin and fmax, so this makes them one.
template <class T>
BOTH T unsigned0(T x) {
  return x == 0 ? T(0) : x;
}

template <class T>
BOTH void basic(T a, T b, T c, Item &out) {
  out << a + b << a - b << a * b << a / b << T(1) / a << std::sqrt(a) << std::fma(a, b, c);
  out << -a * std::fabs(b) << -std::fabs(a) + c << std::fma(-a, b, -std::fabs(c))
      << std::copysign(a, b);
  out << a * T(0.5) << a + T(4) << std::fma(a, T(1.7), c) << std::fma(a, b, T(-3.3));
  out << unsigned0(std::fmin(a, b)) << unsigned0(std::fmax(std::fmax(a, b), c));
  out << unsigned0(std::fmin(std::fmax(a * b, T(0)), T(1)))
      << unsigned0(std::fmin(std::fmax(a, T(-2)), T(4)));
}
KERNEL(singles) { basic(in.f[0], in.f[1], in.f[2], out); }
KERNEL(doubles) { basic(in.d[0], in.d[1], in.d[2], out); }

// Quotients near both ends of the range, where the hardware scales the operands.
template <class T>
BOTH void extremeQuotients(const Input &in, int range, Item &out) {
  T a = T(in.u[0] | 1) / T(in.u[0] / 3 | 1), b = T(in.u[1] | 1) / T(in.u[1] / 5 | 1);
  for (int i = 0; i < 12; i++) {
    u64 r = (in.u[2] + out.index * 977 + i) * 0x9e3779b97f4a7c15;
    int top = int(r >> 20 & 0xfff) % (2 * range) - range, gap = range - int(r >> 40 & 127);
    out << std::ldexp(a, top) / std::ldexp(b, top + (i % 2 ? gap : -gap));
  }
}
KERNEL(quotients) {
  extremeQuotients<float>(in, 155, out);
  extremeQuotients<double>(in, 1080, out);
}

template <class T>
BOTH void rounding(T a, T b, int n, Item &out) {
  int exponent;
  T whole;
  out << std::floor(a) << std::ceil(a) << std::trunc(a) << std::rint(a) << unsigned0(std::round(a));
  out << std::ldexp(a, n) << std::frexp(a, &exponent) << (std::isfinite(a) ? exponent : 0);
  out << std::modf(a, &whole) << whole << std::fmod(a, b) << unsigned0(std::remainder(a, b));
  out << unsigned0(std::nextafter(a, b)) << std::logb(a) << std::fdim(a, b);
}
KERNEL(roundSingles) { rounding(in.f[0], in.f[1], i8(in.u[0]), out); }
KERNEL(roundDoubles) { rounding(in.d[0], in.d[1], i16(in.u[0]) / 16, out); }

template <class T>
BOTH void order(T a, T b, Item &out) {
  out << (a < b) << (a <= b) << (a > b) << (a >= b) << (a == b) << (a != b);
  out << !(a < b) << !(a <= b) << !(a > b) << !(a >= b) << (a < b || a > b) << !(a < b || a > b);
  out << __builtin_isunordered(a, b) << !__builtin_isunordered(a, b) << (a < -b ? a : b);
  out << bool(__builtin_isnan(a)) << bool(__builtin_isinf(a)) << bool(__builtin_isfinite(a));
  out << bool(__builtin_isnormal(a)) << __builtin_fpclassify(0, 1, 2, 3, 4, a);
}
KERNEL(comparisons) {
  order(in.h[0], in.h[1], out);
  order(in.f[0], in.f[1], out);
  order(in.d[0], in.d[1], out);
}

template <class I, class T>
BOTH void toInteger(T x, Item &out) {
  if (x > double(std::numeric_limits<I>::min()) && x < double(std::numeric_limits<I>::max()))
    out << I(x);
}
template <class T>
BOTH void convert(T x, u64 n, Item &out) {
  toInteger<u8>(x, out), toInteger<i16>(x, out), toInteger<u16>(x, out), toInteger<i32>(x, out);
  toInteger<u32>(x, out), toInteger<i64>(x, out), toInteger<u64>(x, out);
  out << T(i16(n)) << T(u16(n)) << T(i32(n)) << T(u32(n)) << T(i64(n)) << T(n);
  out << f16(float(x)) << float(x) << double(x);
}
KERNEL(conversions) {
  convert(in.h[0], in.u[0], out);
  convert(in.f[0], in.u[1], out);
  convert(in.d[0], in.u[2], out);
}

// Hosts compute halves in single precision, so each result is rounded by a cast.
KERNEL(halves) {
  f16 a = in.h[0], b = in.h[1], c = in.h[2];
  out << f16(a + b) << f16(a - b) << f16(a * b) << f16(-a * c) << f16(a * f16(4))
      << f16(a + f16(1.7));
  out.near(1, f16(a / b)).near(1, f16(__builtin_sqrtf(a)));
  out << f16(__builtin_floorf(a)) << f16(__builtin_ceilf(a)) << f16(__builtin_truncf(a));
  out << f16(__builtin_rintf(a)) << unsigned0(f16(__builtin_fminf(a, b)));
}

GPU(fusedHalves) {
  Vec<f16, 2> a = {in.h[0], in.h[1]}, b = {in.h[2], in.h[3]};
  out << f16(__builtin_fmaf16(a.x, b.x, b.y))
      << f16(__builtin_fmaf16(-a.y, b.x, __builtin_fabsf16(b.y)));
  out << as<Vec<f16, 2>>(__builtin_amdgcn_cvt_pkrtz(in.f[0], in.f[1]));
}
HOST(fusedHalves) {
  // A long double holds the sum exactly, or is too far from a tie for that to matter.
  auto fused = [](long double a, long double b, long double c) { return f16(a * b + c); };
  auto towardZero = [](float x) {
    f16 h = x;
    return std::fabs(float(h)) > std::fabs(x) ? as<f16>(u16(as<u16>(h) - 1)) : h;
  };
  out << fused(in.h[0], in.h[2], in.h[3]) << fused(-in.h[1], in.h[2], std::fabs(float(in.h[3])));
  out << towardZero(in.f[0]) << towardZero(in.f[1]);
}

KERNEL(packedHalves) {
  Vec<f16, 2> a = {in.h[0], in.h[1]}, b = {in.h[2], in.h[3]}, swapped = b.yx, low = a.xx;
  out << a + b << a * swapped << low - b << -a * b << a * f16(2) << a + Vec<f16, 2>{1, 0};
  Vec<f16, 2> smaller = __builtin_elementwise_min(a, b),
              larger = __builtin_elementwise_max(a, swapped);
  out << unsigned0<f16>(smaller.x) << unsigned0<f16>(smaller.y) << unsigned0<f16>(larger.x);
}

KERNEL(packedSingles) {
  Vec<float, 2> a = {in.f[0], in.f[1]}, b = {in.f[2], in.f[0]}, swapped = a.yx, high = b.yy;
  out << a + b << a * b << swapped - b << -a * high << a * 4.0f << a + 1.25f
      << a + Vec<float, 2>{1, 0};
  out << Vec<float, 2>{__builtin_fmaf(a.x, b.x, swapped.x), __builtin_fmaf(a.y, b.y, swapped.y)};
}

KERNEL(mixedPrecision) {
  float a = in.h[0], b = in.h[1], c = in.h[3];
  out << __builtin_fmaf(a, b, in.f[0]) << __builtin_fmaf(-a, in.f[1], __builtin_fabsf(c));
  out << f16(__builtin_fmaf(a, b, in.f[2]));
  out << Vec<f16, 2>{f16(__builtin_fmaf(a, in.f[0], c)), f16(__builtin_fmaf(b, in.f[1], c))};
}

GPU(halfDotProduct) {
  Vec<f16, 2> a = {f16(i8(in.u[0])), f16(i8(in.u[0] >> 8))}, b = {f16(i8(in.u[1])), f16(0.25)};
  out << __builtin_amdgcn_fdot2(a, b, i16(in.u[2]) + 0.125f, false);
  out << __builtin_amdgcn_fdot2(-a, b, 0.125f, true);
}
HOST(halfDotProduct) {
  float sum = i8(in.u[0]) * i8(in.u[1]) + i8(in.u[0] >> 8) * 0.25f;
  out << sum + i16(in.u[2]) + 0.125f << std::fmin(std::fmax(0.125f - sum, 0.0f), 1.0f);
}
