// Operations for generated kernels, defined for every operand so that the two
// compilers have no freedom.
#pragma once
#include "floats.h"

using u16x2 = Vec<u16, 2>;
using f16x2 = Vec<f16, 2>;
using f32x2 = Vec<float, 2>;
using f32 = float;
using f64 = double;

template <class T>
__attribute__((noinline)) BOTH T called(T a, T b, bool first) {
  return first ? a : b;
}
template <class T>
BOTH T opaque(T x) {
  volatile T copy = x;
  return copy;
}
// The dividend is hidden because LLVM 15 and 19 narrow an unsigned division
// whose operands have many leading ones, and get it wrong.
template <class T>
BOTH T quotient(T a, T b) {
  return b == 0 ? a : opaque(a) / b;
}
template <class T>
BOTH T residue(T a, T b) {
  return b == 0 || b == T(-1) ? a : a % b;
}
template <class T>
BOTH T notNaN(T x) {
  return x == x ? x : T(1);
}
template <class I, class T>
BOTH I whole(T x) {
  return x > -30000 && x < 30000 ? I(i32(x)) : I(5);
}
