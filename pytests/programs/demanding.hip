// Programs of the kinds that profilers are known to hang on, miscount or garble. Each checks its own results.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "check.h"

extern "C" __global__ void count(int *counter) { atomicAdd(counter, 1); }
extern "C" __global__ void needle() {}
// Waits for the flag to have a value, and adds one.
extern "C" __global__ void take_turn(int *flag, int turn) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != turn) __builtin_amdgcn_s_sleep(8);
  __hip_atomic_store(flag, turn + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}
// Each wave executes N more vector and 2 N more scalar instructions than those of variant 0.
template <int N> __global__ void variant() {
  asm volatile(".rept %0\n v_mov_b32 v1, 0\n s_mov_b32 s8, 0\n s_mov_b32 s8, 0\n .endr" ::"n"(N) : "v1", "s8");
}

struct Ratio {
  Ratio operator/(Ratio) { return {}; }
};
int operator""_km(unsigned long long) { return 0; }
template <auto Function> __global__ void apply(int, float) {}
template <typename> __global__ void unrolled() {}
__global__ void größe_步() {}

static char **operands;

static int *host_int(int value) {
  int *shared;
  OK(hipHostMalloc((void **)&shared, sizeof *shared, hipHostMallocCoherent | hipHostMallocPortable));
  *shared = value;
  return shared;
}

// The GPUs take turns, and the one that must go first is given its work last.
static void gpus() {
  int *flag = host_int(0);
  for (int device : {1, 0}) {
    OK(hipSetDevice(device));
    for (int turn = device; turn < 10; turn += 2) take_turn<<<1, 1>>>(flag, turn);
  }
  for (int device : {0, 1}) OK(hipSetDevice(device) || hipDeviceSynchronize());
  EXPECT(*flag == 10);
}

// Launch i on stream s, both from 1, has i workgroups of s.
static void streams() {
  int *counter = host_int(0);
  hipStream_t all[16];
  for (hipStream_t &stream : all) OK(hipStreamCreate(&stream));
  for (int i = 1; i <= 20; i++)
    for (int s = 1; s <= 16; s++) count<<<i, s, 0, all[s - 1]>>>(counter);
  OK(hipDeviceSynchronize());
  EXPECT(*counter == 210 * 136);
}

// graph NODES REPLAYS: node i has a workgroup of 1 + i % 7.
static void graph() {
  int nodes = atoi(operands[0]), replays = atoi(operands[1]), *counter = host_int(0), sum = 0;
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  for (int i = 0; i < nodes; i++) {
    count<<<1, 1 + i % 7, 0, stream>>>(counter);
    sum += 1 + i % 7;
  }
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < replays; i++) {
    OK(hipGraphLaunch(executable, stream));
    OK(hipStreamSynchronize(stream));
  }
  EXPECT(*counter == sum * replays);
}

// 1,000 launches, in an order that differs from run to run. The n-th of each variant has 1 + n % 3 waves.
static void variants() {
  void (*kernels[])() = {variant<0>, variant<1>, variant<2>, variant<3>};
  std::vector<int> order(1000), launched(4);
  for (int i = 0; i < 1000; i++) order[i] = i % 4;
  std::shuffle(order.begin(), order.end(), std::mt19937(getpid()));
  for (int v : order) OK(hipLaunchKernel((void *)kernels[v], 1 + launched[v]++ % 3, 64, nullptr, 0, nullptr));
  OK(hipDeviceSynchronize());
}

// The GPU starts only when all ten steps are over on the host. Step n has n kernels.
static void ahead() {
  int *flag = host_int(-1), *counter = host_int(0);
  take_turn<<<1, 1>>>(flag, 0);
  for (int step = 1; step <= 10; step++) {
    roctxRangePushA(("step " + std::to_string(step)).c_str());
    for (int i = 0; i < step; i++) count<<<1, step>>>(counter);
    roctxRangePop();
  }
  usleep(20000);
  __atomic_store_n(flag, 0, __ATOMIC_RELEASE);
  OK(hipDeviceSynchronize());
}

static void names() {
  apply<&Ratio::operator/ ><<<1, 1>>>(0, 0);
  apply<&operator""_km><<<1, 1>>>(0, 0);
  unrolled<std::make_integer_sequence<int, 900>><<<1, 1>>>();
  größe_步<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}

// calls N: a kernel after each 10,000, and a needle in their middle. Prints its parent's peak memory in KiB.
static void calls() {
  int *counter = host_int(0), device;
  for (long i = 0, n = atol(operands[0]); i < n; i++) {
    OK(hipGetDevice(&device));
    if (i % 10000 == 0) count<<<1, 1>>>(counter);
    if (i == n / 2) needle<<<1, 1>>>();
  }
  OK(hipDeviceSynchronize());
  char line[256];
  FILE *status = fopen(("/proc/" + std::to_string(getppid()) + "/status").c_str(), "r");
  while (fgets(line, sizeof line, status))
    if (!strncmp(line, "VmHWM:", 6)) printf("%ld\n", atol(line + 6));
}

int main(int argc, char **argv) {
  operands = argv + 2;
  SCENARIO(gpus);
  SCENARIO(streams);
  SCENARIO(graph);
  SCENARIO(variants);
  SCENARIO(ahead);
  SCENARIO(names);
  SCENARIO(calls);
  return 2;
}
