// The device's maths library against the host's. The bounds allow for both sides' errors.
#pragma once
#include "harness.h"

template <class T>
BOTH void exponential(T x, T y, Item &out) {
  out.near(3, std::exp(x)).near(3, std::exp2(x)).near(3, std::expm1(x)).near(3, std::pow(x, y));
  out.near(4, std::log(x)).near(3, std::log2(x)).near(4, std::log10(x)).near(3, std::log1p(x));
  out.near(4, std::cbrt(x)).near(3, std::hypot(x, y));
}
KERNEL(exponentialSingles) { exponential(in.f[0], in.f[1], out); }
KERNEL(exponentialDoubles) { exponential(in.d[0], in.d[1], out); }

template <class T>
BOTH void trigonometric(T x, T y, Item &out) {
  out.near(3, std::sin(x)).near(3, std::cos(x)).near(4, std::tan(x));
  out.near(4, std::asin(x)).near(4, std::acos(x)).near(4, std::atan(x)).near(4, std::atan2(x, y));
}
KERNEL(trigonometricSingles) { trigonometric(in.f[0], in.f[1], out); }
KERNEL(trigonometricDoubles) { trigonometric(in.d[0], in.d[1], out); }

template <class T>
BOTH void hyperbolic(T x, Item &out) {
  out.near(4, std::sinh(x)).near(4, std::cosh(x)).near(4, std::tanh(x));
  out.near(4, std::asinh(x)).near(4, std::acosh(x)).near(4, std::atanh(x));
}
KERNEL(hyperbolicFunctions) { hyperbolic(in.f[0], out), hyperbolic(in.d[0], out); }

template <class T>
BOTH void special(T x, Item &out) {
  out.near(4, std::erf(x)).near(8, std::erfc(x));
  if (x > 0.01 && x < 30) out.near(16, std::tgamma(x)).near(8, std::lgamma(x + 3));
}
KERNEL(specialFunctions) { special(in.f[0], out), special(in.d[0], out); }

BOTH float moderate(const Input &in) { return 0.25f + u16(in.u[0] * 0x9e37) / 65536.0f; }

GPU(fastIntrinsics) {
  float x = moderate(in);
  out.near(4, __expf(x)).near(4, __logf(x + 2)).near(4, __sinf(x)).near(16, __cosf(x));
  out.near(2, rsqrtf(x)).near(2, __fdividef(3, x)).near(2, rsqrt(double(x)))
      << __saturatef(x * 2 - 1);
  out.near(1, f16(__builtin_amdgcn_rcph(x))).near(1, f16(__builtin_amdgcn_sinh(x / 8)));
  out << __builtin_amdgcn_fractf(x * -7);
}
HOST(fastIntrinsics) {
  float x = moderate(in);
  out.near(4, expf(x)).near(4, logf(x + 2)).near(4, sinf(x)).near(16, cosf(x));
  out.near(2, 1 / sqrtf(x)).near(2, 3 / x).near(2, 1 / sqrt(double(x)))
      << fminf(fmaxf(x * 2 - 1, 0), 1);
  out.near(1, f16(1 / float(f16(x)))).near(1, f16(sin(2 * M_PI * double(f16(x / 8)))));
  out << x * -7 - floorf(x * -7);
}
