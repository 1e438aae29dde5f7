// Runs each kernel on the GPU and its twin on the host, and compares what they
// emit. The program prints "NAME ok" or "NAME differs: ..." for each.
#pragma once
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = _Float16;
template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));

#define BOTH __host__ __device__

template <class To, class From>
BOTH To as(From x) {
  return __builtin_bit_cast(To, x);
}

constexpr int groupSize = 256, items = 3 * groupSize, maxResults = 96;

// One work-item's inputs: edge cases, random bits and everyday values.
struct Input {
  u64 u[3];
  double d[3];
  float f[3];
  f16 h[4];
};

struct Result {
  u64 bits;
  u32 floatBits;  // the width of a float, or 0
  u32 ulps;
};

// What a work-item sees. `out << x` emits a value that must be equal on both
// sides, except for a NaN's payload.
struct Item {
  const Input *all;
  int index;
  Result *next;

  BOTH Item &put(u64 bits, u32 floatBits, u32 ulps) {
    *next++ = {bits, floatBits, ulps};
    return *this;
  }
  BOTH Item &near(u32 ulps, f16 x) { return put(as<u16>(x), 16, ulps); }
  BOTH Item &near(u32 ulps, float x) { return put(as<u32>(x), 32, ulps); }
  BOTH Item &near(u32 ulps, double x) { return put(as<u64>(x), 64, ulps); }
  BOTH Item &operator<<(f16 x) { return near(0, x); }
  BOTH Item &operator<<(float x) { return near(0, x); }
  BOTH Item &operator<<(double x) { return near(0, x); }
  template <class T>
  BOTH Item &operator<<(T x) {
    return put(u64(x), 0, 0);
  }
  template <class T, int N>
  BOTH Item &operator<<(Vec<T, N> x) {
    for (int i = 0; i < N; i++) *this << T(x[i]);
    return *this;
  }

  BOTH int lane() const { return index % 64; }
  BOTH int thread() const { return index % groupSize; }
  // The inputs of a lane of this wave, and of a thread of this workgroup.
  BOTH const Input &ofLane(int l) const { return all[index - lane() + l]; }
  BOTH const Input &ofThread(int t) const { return all[index - thread() + t]; }
};

#define OK(call)                                                         \
  if (hipError_t error = (call)) {                                       \
    printf("%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorString(error)); \
    exit(1);                                                             \
  }

// A copy of a vector in the GPU's memory.
template <class T>
struct OnGPU {
  T *p;
  size_t count;
  OnGPU(const std::vector<T> &v) : count(v.size()) {
    OK(hipMalloc(&p, count * sizeof(T)));
    OK(hipMemcpy(p, v.data(), count * sizeof(T), hipMemcpyHostToDevice));
  }
  ~OnGPU() { (void)hipFree(p); }
  std::vector<T> read() {
    std::vector<T> v(count);
    OK(hipMemcpy(v.data(), p, count * sizeof(T), hipMemcpyDeviceToHost));
    return v;
  }
};

inline std::mt19937_64 randomBits;

inline u64 drawInteger() {
  u64 x = randomBits(), power = u64(1) << randomBits() % 64;
  u64 choices[] = {x,     x,         x,         x % power,         -(x % power),
                   power, power - 1, x % 5 - 2, x << 32 | 1u << 31};
  return choices[randomBits() % std::size(choices)];
}

template <class T, class Bits>
T drawFloat(int fractionBits) {
  Bits x = randomBits(), sign = x & Bits(1) << (8 * sizeof x - 1);
  Bits fraction = (Bits(1) << fractionBits) - 1, infinity = Bits(~Bits(0)) / 2 & ~fraction;
  Bits edges[] = {
      0, 1, fraction, Bits(fraction + 1), Bits(infinity - 1), infinity, Bits(x & fraction)};
  double unit = double(i64(randomBits())) / 0x1p63;
  T choices[] = {as<T>(x),
                 as<T>(x),
                 as<T>(Bits(sign | edges[randomBits() % std::size(edges)])),
                 T(unit),
                 T(unit * 4),
                 T(unit * 100),
                 T(int(unit * 12) / 2.0)};
  T choice = choices[randomBits() % std::size(choices)];
  // C leaves what a signalling NaN does to the implementation.
  return choice == choice ? choice : T(NAN);
}

inline std::vector<Input> drawInputs() {
  std::vector<Input> inputs(items);
  for (Input &in : inputs) {
    for (u64 &x : in.u) x = drawInteger();
    for (double &x : in.d) x = drawFloat<double, u64>(52);
    for (float &x : in.f) x = drawFloat<float, u32>(23);
    for (f16 &x : in.h) x = drawFloat<f16, u16>(10);
  }
  return inputs;
}

inline bool agree(Result got, Result want) {
  if (got.floatBits != want.floatBits) return false;
  if (want.floatBits == 0) return got.bits == want.bits;
  u64 sign = u64(1) << (want.floatBits - 1), a = got.bits & (sign - 1), b = want.bits & (sign - 1);
  u64 infinity = want.floatBits == 16   ? 0x7c00
                 : want.floatBits == 32 ? 0x7f800000
                                        : u64(0x7ff) << 52;
  if (a > infinity || b > infinity) return a > infinity && b > infinity;
  if (want.ulps == 0) return got.bits == want.bits;
  return ((got.bits ^ want.bits) & sign ? a + b : a > b ? a - b : b - a) <= want.ulps;
}

using Body = void(const Input &, Item &);

inline bool compare(void (*kernel)(const Input *, Result *), Body *twin) {
  std::vector<Input> inputs = drawInputs();
  std::vector<Result> want(items * maxResults);
  OnGPU<Input> in(inputs);
  OnGPU<Result> out(want);
  kernel<<<items / groupSize, groupSize>>>(in.p, out.p);
  std::vector<Result> got = out.read();
  for (int i = 0; i < items; i++) {
    Item item{inputs.data(), i, &want[i * maxResults]};
    twin(inputs[i], item);
    long emitted = item.next - &want[i * maxResults];
    if (emitted == 0 || emitted > maxResults)
      return printf("differs: %ld results\n", emitted), false;
    for (int r = 0; r < maxResults; r++) {
      Result g = got[i * maxResults + r], w = want[i * maxResults + r];
      if (agree(g, w)) continue;
      const Input &x = inputs[i];
      printf("differs: result %d of item %d is %#lx, not %#lx, for", r, i, g.bits, w.bits);
      for (int n = 0; n < 3; n++)
        printf(" {%#lx %a %a %a}", x.u[n], x.d[n], x.f[n], double(x.h[n]));
      return printf("\n"), false;
    }
  }
  return true;
}

struct Case {
  const char *name;
  bool (*run)();
};
inline std::vector<Case> cases;

// CASE(name) { ... } is a test that launches its own kernels.
#define CASE(name)                                                         \
  static bool name##Case();                                                \
  static bool name##Listed = (cases.push_back({#name, name##Case}), true); \
  static bool name##Case()

#define EXPECT(condition) \
  if (!(condition)) return printf("differs: line %d: %s\n", __LINE__, #condition), false

#define LAUNCHER(name)                                                               \
  __global__ void name##Kernel(const Input *all, Result *results) {                  \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                                   \
    Item item{all, i, results + i * maxResults};                                     \
    name(all[i], item);                                                              \
  }                                                                                  \
  CASE(name) {                                                                       \
    return compare(name##Kernel, [](const Input &in, Item &out) { name(in, out); }); \
  }

// KERNEL(name) { ... } is one function for both sides.
#define KERNEL(name)                          \
  BOTH void name(const Input &in, Item &out); \
  LAUNCHER(name)                              \
  BOTH void name(const Input &in, Item &out)

// GPU(name) { ... } HOST(name) { ... } is for what only a GPU has.
#define GPU(name)                                   \
  __device__ void name(const Input &in, Item &out); \
  __host__ void name(const Input &in, Item &out);   \
  LAUNCHER(name)                                    \
  __device__ void name(const Input &in, Item &out)
#define HOST(name) __host__ void name(const Input &in, Item &out)

// Runs the named cases, or all.
int main(int argc, char **argv) {
  for (const Case &c : cases) {
    bool chosen = argc == 1;
    for (int i = 1; i < argc; i++) chosen |= strcmp(argv[i], c.name) == 0;
    if (!chosen) continue;
    printf("%s ", c.name);
    fflush(stdout);
    randomBits.seed(std::hash<std::string>()(c.name));
    if (c.run()) printf("ok\n");
  }
}
