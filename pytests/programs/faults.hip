// Each fault that `wavetap explain` knows of a run. The first operand names it, and a second asks for its mended twin.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <chrono>
#include <string>

#include "check.h"

constexpr int STEPS = 12, WIDE = 256;
constexpr size_t BYTES = 16 << 20;

__device__ void last_for(int microseconds) {
  auto end = __builtin_amdgcn_s_memrealtime() + 100 * microseconds;
  while (__builtin_amdgcn_s_memrealtime() < end) __builtin_amdgcn_s_sleep(8);
}

extern "C" __global__ void compute(int microseconds) { last_for(microseconds); }
extern "C" __global__ void ncclDevKernel_Generic(int microseconds) { last_for(microseconds); }
extern "C" __global__ void touch(int *out) { out[threadIdx.x] = 1; }

// The grid shares one amount of work, whatever its size.
extern "C" __global__ void strided(int *out) {
  for (int i = blockIdx.x * 64 + threadIdx.x; i < WIDE * 64; i += gridDim.x * 64) out[i] = i;
}

// An index that is known only at run time puts the array in scratch memory.
template <bool Dynamic> __global__ void lookup(int *out, int index) {
  int table[80];
#pragma unroll
  for (int i = 0; i < 80; i++) table[i] = out[i];
  out[100 + threadIdx.x] = table[Dynamic ? (index + threadIdx.x) % 80 : 7];
}

extern "C" __global__ void tiled(int *out) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = blockIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

// Rows of 32 words put a whole column in one bank.
extern "C" __global__ void column_sums(int *out, int row_words) {
  __shared__ int tile[64 * 33];
  int sum = 0;
  for (int i = 0; i < 32; i++) tile[threadIdx.x * row_words + i] = i;
  __syncthreads();
  for (int i = 0; i < 32; i++) sum += tile[(63 - threadIdx.x) * row_words + i];
  out[threadIdx.x] = sum;
}

extern "C" __global__ void polynomial(float *values, int terms) {
  float at = values[blockIdx.x * 64 + threadIdx.x], sum = 1;
  for (int term = 0; term < terms; term++) sum = fmaf(sum, at, 1);
  values[blockIdx.x * 64 + threadIdx.x] = sum;
}

static void work_for(int microseconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) continue;
}

static void launch_many(bool in_graph, hipStream_t stream, int *data) {
  hipGraph_t graph;
  hipGraphExec_t replay;
  if (in_graph) OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < (in_graph ? 200 : 2000); i++) {
    touch<<<1, 1, 0, stream>>>(data);
    work_for(140);
  }
  if (!in_graph) return;
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 10; i++) OK(hipGraphLaunch(replay, stream));
}

int main(int argc, char **argv) {
  std::string fault = argv[1];
  bool mended = argc > 2;
  int *data;
  void *host;
  hipStream_t stream, other;
  OK(hipMalloc(&data, BYTES));
  OK(hipHostMalloc(&host, BYTES));
  OK(hipStreamCreate(&stream));
  if (fault == "straggler") OK(hipSetDevice(1));
  OK(hipStreamCreate(&other));
  OK(hipSetDevice(0));

  if (fault == "launch_bound") launch_many(mended, stream, data);
  for (int step = 0; step < STEPS; step++) {
    if (fault == "synchronization") {
      compute<<<1, 1, 0, stream>>>(10000);
      if (!mended) OK(hipStreamSynchronize(stream));
      usleep(5000);
    } else if (fault == "allocation") {
      void *temporary = nullptr;
      if (!mended) OK(hipMalloc(&temporary, BYTES));
      compute<<<1, 1, 0, stream>>>(10000);
      if (!mended) OK(hipFree(temporary));
      usleep(5000);
    } else if (fault == "host_work") {
      compute<<<1, 1, 0, stream>>>(mended ? 30000 : 1000);
      if (!mended) usleep(20000);
    } else if (fault == "copies") {
      if (!mended || step == 0) OK(hipMemcpyAsync(data, host, BYTES, hipMemcpyHostToDevice, stream));
      compute<<<1, 1, 0, stream>>>(2000);
    } else if (fault == "communication") {
      compute<<<1, 1, 0, stream>>>(20000);
      ncclDevKernel_Generic<<<1, 1, 0, mended ? other : stream>>>(8000);
    } else if (fault == "straggler") {
      for (int gpu : {0, 1}) {
        OK(hipSetDevice(gpu));
        compute<<<1, 1, 0, gpu ? other : stream>>>(gpu || mended ? 40000 : 10000);
      }
    } else if (fault == "small_grid") {
      strided<<<mended ? WIDE : 2, 64, 0, stream>>>(data);
    } else if (fault == "spills") {
      (mended ? lookup<false> : lookup<true>)<<<2, 64, 0, stream>>>(data, step);
    } else if (fault == "bank_conflicts") {
      column_sums<<<16, 64, 0, stream>>>(data, mended ? 33 : 32);
    } else if (fault == "memory_bound") {
      polynomial<<<16, 64, 0, stream>>>((float *)data, mended ? 400 : 1);
    } else if (fault == "low_occupancy") {
      tiled<<<WIDE, 64, mended ? 256 : 60000, stream>>>(data);
    }
  }
  OK(hipStreamSynchronize(stream));
  OK(hipStreamSynchronize(other));
}
