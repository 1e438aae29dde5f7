// Divergence, calls and private memory.
#pragma once
#include "harness.h"

KERNEL(collatz) {
  u32 steps = 0, peak = 0;
  for (u32 n = u8(in.u[0]) + 1; n != 1 && steps < 60; steps++) {
    n = n % 2 ? 3 * n + 1 : n / 2;
    if (n > peak) peak = n;
  }
  out << steps << peak;
}

KERNEL(nestedExits) {
  u32 sum = 0;
  for (u32 i = 0; i < in.u[0] % 7; i++) {
    if (in.u[1] >> i & 1) continue;
    for (u32 j = i; j < 6; j++) {
      switch ((in.u[2] >> j) % 5) {
        case 0: sum += j; break;
        case 1: sum *= 3; [[fallthrough]];
        case 2: sum ^= i; break;
        case 3:
          if (sum > 20) goto done;
      }
    }
  }
done:
  out << sum;
}

KERNEL(privateSort) {
  u16 keys[12];
  memcpy(keys, in.u, sizeof keys);
  for (int i = 1; i < 12; i++)
    for (int j = i; j > 0 && keys[j - 1] > keys[j]; j--) {
      u16 larger = keys[j - 1];
      keys[j - 1] = keys[j], keys[j] = larger;
    }
  for (u16 key : keys) out << key;
}

KERNEL(privateBytes) {
  u8 buffer[200];
  for (int i = 0; i < 200; i++) buffer[i] = i * 7 + in.u[0];
  u64 word;
  memcpy(buffer + in.u[1] % 190, &in.u[2], 8);
  memcpy(&word, buffer + (in.u[1] + in.u[0] % 5) % 190, 8);
  out << word << i8(buffer[in.u[2] % 200]);
}

KERNEL(indexedRegisters) {
  Vec<u32, 16> v;
  for (int i = 0; i < 16; i++) v[i] = in.u[i % 3] >> i;
  v[in.u[0] % 16] = 99;
  v[out.index / 64] += 5;
  out << u32(v[in.u[1] % 16]) << v;
}

__attribute__((noinline)) BOTH u32 ackermann(u32 m, u32 n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}
KERNEL(recursion) { out << ackermann(in.u[0] % 3, in.u[1] % 2); }

struct Record {
  double weight;
  u8 tag;
  i16 parts[21];
};
__attribute__((noinline)) BOTH Record mirror(Record r, u32 *count) {
  Record m = {-r.weight, u8(~r.tag), {}};
  for (int i = 0; i < 21; i++) m.parts[i] = r.parts[20 - i], ++*count;
  return m;
}
KERNEL(structArguments) {
  Record r = {in.d[0], u8(in.u[0]), {}};
  for (int i = 0; i < 21; i++) r.parts[i] = in.u[1] >> i;
  u32 count = in.u[2];
  r = mirror(r, &count);
  out << r.weight << r.tag << r.parts[in.u[0] % 21] << count;
}

struct Shape {
  BOTH virtual float area(float side) const = 0;
};
struct Square : Shape {
  BOTH float area(float side) const override { return side * side; }
};
struct Triangle : Shape {
  float height;
  BOTH float area(float side) const override { return side * height / 2; }
};
KERNEL(virtualCalls) {
  Square square;
  Triangle triangle;
  triangle.height = in.f[1];
  const Shape *volatile shape = in.u[0] % 3 ? static_cast<Shape *>(&square) : &triangle;
  out << shape->area(in.f[0]);
}

KERNEL(constantTables) {
  static constexpr i16 primes[] = {2, -3, 5, -7, 11, -13, 17, -19, 23, -29, 31};
  out << primes[in.u[0] % 11] << primes[out.index / groupSize] << "wavefront"[in.u[1] % 9];
}

// More live values than a wave of this workgroup has registers for.
KERNEL(registerPressure) {
  u32 state[150];
#pragma unroll
  for (int i = 0; i < 150; i++) state[i] = u32(in.u[i % 3]) * (2 * i + 1);
#pragma unroll 1
  for (u32 round = 0; round < 2 + in.u[0] % 2; round++) {
#pragma unroll
    for (int i = 0; i < 150; i++) state[i] += state[(i + 37) % 150] >> 3;
  }
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < 150; i++) sum = sum * 31 + state[i];
  out << sum;
}
