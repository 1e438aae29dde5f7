// MFMA instructions, on small integers so that every sum is exact. Operands are
// loaded and results stored in the layouts that AMD documents for each shape.
#pragma once
#include "harness.h"

BOTH int elementA(int block, int i, int k) { return (i * 7 + k * 3 + block * 5) % 11 - 5; }
BOTH int elementB(int block, int k, int j) { return (j * 5 + k * k + block) % 9 - 4; }
BOTH int elementC(int block, int i, int j) { return i * 40 + j + block * 2000; }

struct Place {
  int block, i, j;
};
using Layout = Place(int lane, int item);
BOTH Place of32x32(int lane, int item) {
  return {item / 16, item % 16 / 4 * 8 + lane / 32 * 4 + item % 4, lane % 32};
}
BOTH Place of16x16(int lane, int item) { return {item / 4, lane / 16 * 4 + item % 4, lane % 16}; }
BOTH Place of4x4(int lane, int item) { return {lane / 4, item, lane % 4}; }
BOTH Place of16x16Doubles(int lane, int item) { return {0, item * 4 + lane / 16, lane % 16}; }
BOTH Place of4x4Doubles(int lane, int) { return {lane / 4 % 4, lane / 16, lane % 4}; }

struct BF16 {
  u16 bits;
  BOTH BF16(int x = 0) : bits(as<u32>(float(x)) >> 16) {}
};

template <class In, class Out, int size, int depth, int blocks, Layout layout>
struct Product {
  static constexpr int perLane = size * depth * blocks / 64, results = size * size * blocks / 64;

  template <class Instruction>
  __device__ static void run(Item &out, Instruction instruction) {
    int lane = out.lane(), row = lane % size, block = lane / size % blocks;
    In a[perLane], b[perLane];
    Out c[results];
    for (int n = 0; n < perLane; n++) {
      int k = lane / (size * blocks) * perLane + n;
      a[n] = elementA(block, row, k), b[n] = elementB(block, k, row);
    }
    for (int n = 0; n < results; n++) {
      Place p = layout(lane, n);
      c[n] = elementC(p.block, p.i, p.j);
    }
    instruction(a, b, c);
    for (Out d : c) out << d;
  }

  // With broadcast, every block multiplies that block of A.
  __host__ static void run(Item &out, int broadcast = -1) {
    for (int n = 0; n < results; n++) {
      Place p = layout(out.lane(), n);
      int sum = elementC(p.block, p.i, p.j);
      for (int k = 0; k < depth; k++)
        sum += elementA(broadcast < 0 ? p.block : broadcast, p.i, k) * elementB(p.block, k, p.j);
      out << Out(sum);
    }
  }
};

template <class To, class From>
__device__ To load(const From &from) {
  To to;
  static_assert(sizeof to == sizeof from);
  memcpy(&to, &from, sizeof to);
  return to;
}

#define APPLY(builtin, Operand, Sum, cbsz, abid)                                              \
  [](auto &a, auto &b, auto &c) {                                                             \
    Sum d = __builtin_amdgcn_mfma_##builtin(load<Operand>(a), load<Operand>(b), load<Sum>(c), \
                                            cbsz, abid, 0);                                   \
    memcpy(c, &d, sizeof d);                                                                  \
  }

#define MFMA(builtin, Operand, Sum, ...)                                                      \
  GPU(mfma_##builtin) { Product<__VA_ARGS__>::run(out, APPLY(builtin, Operand, Sum, 0, 0)); } \
  HOST(mfma_##builtin) { Product<__VA_ARGS__>::run(out); }

using F4 = Vec<float, 4>;
using F16 = Vec<float, 16>;
using F32 = Vec<float, 32>;
using H4 = Vec<f16, 4>;
using S4 = Vec<i16, 4>;
using I4 = Vec<i32, 4>;
using I16 = Vec<i32, 16>;
using D4 = Vec<double, 4>;

MFMA(f32_16x16x4f32, float, F4, float, float, 16, 4, 1, of16x16)
MFMA(f32_32x32x2f32, float, F16, float, float, 32, 2, 1, of32x32)
MFMA(f32_32x32x1f32, float, F32, float, float, 32, 1, 2, of32x32)
MFMA(f32_4x4x1f32, float, F4, float, float, 4, 1, 16, of4x4)
MFMA(f32_16x16x16f16, H4, F4, f16, float, 16, 16, 1, of16x16)
MFMA(f32_32x32x8f16, H4, F16, f16, float, 32, 8, 1, of32x32)
MFMA(f32_16x16x16bf16_1k, S4, F4, BF16, float, 16, 16, 1, of16x16)
MFMA(i32_16x16x4i8, i32, I16, i8, i32, 16, 4, 4, of16x16)
MFMA(f64_16x16x4f64, double, D4, double, double, 16, 4, 1, of16x16Doubles)
MFMA(f64_4x4x4f64, double, double, double, double, 4, 4, 4, of4x4Doubles)
#ifdef GFX942
MFMA(i32_32x32x16_i8, i64, I16, i8, i32, 32, 16, 1, of32x32)

// The integers up to 8 are exact in FP8 (three fraction bits) and in BF8 (two).
template <int fraction>
struct Float8 {
  u8 bits;
  BOTH Float8(int x = 0) {
    u32 magnitude = (as<u32>(fabsf(x)) >> (23 - fraction)) - (127 << fraction) + 0x40;
    bits = x ? (x < 0) << 7 | magnitude : 0;
  }
};
using F2 = Vec<float, 2>;
MFMA(f32_16x16x32_fp8_fp8, i64, F4, Float8<3>, float, 16, 32, 1, of16x16)
MFMA(f32_32x32x16_bf8_bf8, i64, F16, Float8<2>, float, 32, 16, 1, of32x32)
MFMA(f32_16x16x8_xf32, F2, F4, float, float, 16, 8, 1, of16x16)
#else
MFMA(i32_16x16x16i8, i32, I4, i8, i32, 16, 16, 1, of16x16)
#endif

using FourBlocks = Product<f16, float, 16, 4, 4, of16x16>;
GPU(mfmaBroadcast) { FourBlocks::run(out, APPLY(f32_16x16x4f16, H4, F16, 2, 3)); }
HOST(mfmaBroadcast) { FourBlocks::run(out, 3); }
