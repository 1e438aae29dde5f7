// Integer arithmetic, at every width.
#pragma once
#include "harness.h"

template <class T>
BOTH T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
BOTH T greatest(T a, T b) {
  return a > b ? a : b;
}

template <class U, class S>
BOTH void arithmetic(U a, U b, U c, Item &out) {
  int n = b % (8 * sizeof a);
  out << U(a + b) << U(a - b) << U(1u * a * b) << U(1u * a * b + c) << U(a + b + c) << U(-a);
  out << U(a & b) << U(a | b) << U(a ^ b) << U(~(a ^ b)) << U((a & b) | (~a & c)) << U((a & b) | c);
  out << U(a << n) << U(a >> n) << S(S(a) >> n) << U((a << 3) + c) << U((a + b) << 2)
      << U((a ^ b) + c);
  out << least(a, b) << greatest(a, b) << least<S>(a, b) << greatest<S>(a, b);
  out << least(least(a, b), c) << greatest<S>(greatest<S>(a, b), c)
      << least<S>(greatest<S>(a, -9), 40);
  out << (a < b) << (a >= c) << (a == b) << (a != c) << (S(a) <= S(b)) << (S(a) > S(c));
}
KERNEL(bytes) { arithmetic<u8, i8>(in.u[0], in.u[1], in.u[2], out); }
KERNEL(shorts) { arithmetic<u16, i16>(in.u[0], in.u[1], in.u[2], out); }
KERNEL(ints) { arithmetic<u32, i32>(in.u[0], in.u[1], in.u[2], out); }
KERNEL(longs) { arithmetic<u64, i64>(in.u[0], in.u[1], in.u[2], out); }

// The operands are the same in the whole wave, so the scalar unit does the work.
#ifdef __HIP_DEVICE_COMPILE__
#define UNIFORM(x) \
  (u32(__builtin_amdgcn_readfirstlane(x)) | u64(__builtin_amdgcn_readfirstlane((x) >> 32)) << 32)
#else
#define UNIFORM(x) (x)
#endif

template <class U, class S>
BOTH void division(U a, U b, Item &out) {
  out << U(a / 7) << U(a % 10) << S(S(a) / 3) << S(S(a) % 1000);
  if (b != 0) out << U(a / b) << U(a % b);
  if (b != 0 && S(b) != -1) out << S(S(a) / S(b)) << S(S(a) % S(b));
}
KERNEL(integerDivision) {
  division<u16, i16>(in.u[0], in.u[1], out);
  division<u32, i32>(in.u[0], in.u[1], out);
  division<u64, i64>(in.u[0], in.u[1], out);
}

BOTH void countBits(u64 x, u64 y, Item &out) {
  u32 a = x, b = y, n = y >> 32;
  out << __builtin_popcount(a) << __builtin_popcountll(x) << __builtin_popcount(~a);
  out << (a ? __builtin_clz(a) : -1) << (x ? __builtin_clzll(x) : -1) << __builtin_clrsb(a);
  out << __builtin_ffs(a) << __builtin_ffsll(x) << __builtin_bitreverse32(a)
      << __builtin_bitreverse64(x);
  out << __builtin_bswap16(a) << __builtin_bswap32(a) << __builtin_bswap64(x);
  out << __builtin_rotateleft32(a, b) << __builtin_rotateright64(x, b);
  out << (a >> 5 & 0x7ff) << (i32(a << 7) >> 20) << (a >> (b & 15) & ((1u << (n & 15)) - 1));
  out << (((1u << (b & 31)) - 1) << (n & 31)) << (a | 1u << (b & 31))
      << (x & ~(u64(1) << (b & 63)));
  out << i32(i8(a)) << i32(i16(a)) << (a & 0xffff | b << 16) << (a >> 16 | b & 0xffff0000);
}
KERNEL(bitCounts) { countBits(in.u[0], in.u[1], out); }

BOTH void widen(u64 x, u64 y, u64 z, Item &out) {
  u32 a = x, b = y, sum;
  i32 signedSum;
  out << u64(a) * b + z << u64(i64(i32(a)) * i32(b)) + z << (u64(a) * b >> 32)
      << (i64(i32(a)) * i32(b) >> 32);
  out << (a & 0xffffff) * (b & 0xffffff) + u32(z) << i64(i32(a << 8) >> 8) * (i32(b << 8) >> 8);
  out << u64(a & 0xffffff) * (b & 0xffffff);
  unsigned __int128 wide = (unsigned __int128)x * y + ((unsigned __int128)z << 40) - x;
  out << u64(wide) << u64(wide >> 64) << u64(wide >> (z & 127));
  out << __builtin_add_overflow(a, b, &sum) << __builtin_sub_overflow(a, b, &sum);
  out << __builtin_add_overflow(i32(a), i32(b), &signedSum) << __builtin_mul_overflow(a, b, &sum);
}
KERNEL(wideProducts) { widen(in.u[0], in.u[1], in.u[2], out); }

KERNEL(scalarInts) {
  const Input &first = out.ofLane(0);
  arithmetic<u32, i32>(UNIFORM(first.u[0]), UNIFORM(first.u[1]), UNIFORM(first.u[2]), out);
  arithmetic<u64, i64>(UNIFORM(first.u[0]), UNIFORM(first.u[1]), UNIFORM(first.u[2]), out);
}
KERNEL(scalarBits) {
  const Input &first = out.ofLane(0);
  countBits(UNIFORM(first.u[0]), UNIFORM(first.u[1]), out);
  widen(UNIFORM(first.u[0]), UNIFORM(first.u[1]), UNIFORM(first.u[2]), out);
  division<u32, i32>(UNIFORM(first.u[0]), UNIFORM(first.u[1]), out);
}

template <class T>
BOTH T clamped(i64 x) {
  return least<i64>(greatest<i64>(x, std::numeric_limits<T>::min()), std::numeric_limits<T>::max());
}
template <class T>
BOTH void saturate(T a, T b, Item &out) {
  out << clamped<T>(i64(a) + b) << clamped<T>(i64(a) - b);
}
KERNEL(saturation) {
  saturate<u32>(in.u[0], in.u[1], out);
  saturate<i32>(in.u[0], in.u[1], out);
  saturate<u16>(in.u[0], in.u[1], out);
  saturate<i16>(in.u[0], in.u[1], out);
  auto a = as<Vec<u16, 4>>(in.u[0]), b = as<Vec<u16, 4>>(in.u[1]);
  out << __builtin_elementwise_add_sat(a, b);
  out << __builtin_elementwise_sub_sat(as<Vec<i16, 4>>(a), as<Vec<i16, 4>>(b));
}

KERNEL(packedShorts) {
  auto a = as<Vec<u16, 2>>(u32(in.u[0])), b = as<Vec<u16, 2>>(u32(in.u[1]));
  auto s = as<Vec<i16, 2>>(a), t = as<Vec<i16, 2>>(b);
  Vec<u16, 2> swapped = b.yx, high = a.yy, counts = b & u16(15);
  out << a + b << a - swapped << a * b + high << (a << counts) << (a >> counts)
      << (s >> (t & i16(15)));
  out << __builtin_elementwise_min(a, swapped) << __builtin_elementwise_max(a, b);
  out << __builtin_elementwise_min(s, t) << __builtin_elementwise_max(s, t) << a + u16(3)
      << a - u16(7);
}

KERNEL(byteVectors) {
  auto a = as<Vec<u8, 4>>(u32(in.u[0])), b = as<Vec<u8, 4>>(u32(in.u[1]));
  Vec<u8, 4> reversed = b.wzyx;
  out << as<u32>(a + reversed) << as<u32>(a * b) << as<u32>(__builtin_elementwise_max(a, b));
  out << as<u32>(__builtin_shufflevector(a, b, 5, 0, 7, 2)) << i8(a.y) * i8(b.z) << (a.w > b.y);
  out << float(a.x) << float(a.y) << float(a.z) << float(a.w) << float(i8(b.y))
      << float(i16(in.u[2] >> 16));
}

GPU(byteIntrinsics) {
  u32 a = in.u[0], b = in.u[1], c = in.u[2];
  out << __builtin_amdgcn_sad_u8(a, b, c) << __builtin_amdgcn_sad_u16(a, b, c);
  out << __builtin_amdgcn_msad_u8(a, b, c) << __builtin_amdgcn_lerp(a, b, c);
  out << __builtin_amdgcn_udot4(a, b, c, false) << __builtin_amdgcn_sdot4(a, b, c, true);
  out << __builtin_amdgcn_udot8(a, b, c, true) << __builtin_amdgcn_sdot8(a, b, c >> 2, false);
  out << __builtin_amdgcn_sdot2(as<Vec<i16, 2>>(a), as<Vec<i16, 2>>(b), c, true);
  out << __builtin_amdgcn_alignbyte(a, b, c) << __builtin_amdgcn_perm(a, b, c & 0x07070707);
}
HOST(byteIntrinsics) {
  u32 a = in.u[0], b = in.u[1], c = in.u[2];
  auto sum = [&](int width, bool isSigned, auto term) {
    i64 total = 0;
    for (int at = 0; at < 32; at += width) {
      auto part = [&](u32 x) {
        i64 p = x >> at & ((1 << width) - 1);
        return isSigned && p >> (width - 1) ? p - (1 << width) : p;
      };
      total += term(part(a), part(b), at);
    }
    return total;
  };
  auto distance = [](i64 x, i64 y, int) { return std::abs(x - y); };
  auto product = [](i64 x, i64 y, int) { return x * y; };
  u64 both = u64(a) << 32 | b;
  out << u32(sum(8, false, distance) + c) << u32(sum(16, false, distance) + c);
  out << u32(sum(8, false, [](i64 x, i64 y, int) { return y ? std::abs(x - y) : 0; }) + c);
  out << sum(8, false, [&](i64 x, i64 y, int at) { return (x + y + (c >> at & 1)) / 2 << at; });
  out << u32(sum(8, false, product) + c) << clamped<i32>(sum(8, true, product) + i32(c));
  out << clamped<u32>(sum(4, false, product) + c) << sum(4, true, product) + (c >> 2);
  out << clamped<i32>(sum(16, true, product) + i32(c)) << u32(both >> 8 * (c & 3));
  out << sum(8, false, [&](i64, i64, int at) { return (both >> 8 * (c >> at & 7) & 255) << at; });
}
