// The manual's ./app: three steps, each of which multiplies two matrices on the GPU and works on the host.
#include <hip/hip_runtime.h>

#include "check.h"

constexpr int N = 32;

__global__ void gemm(const float *a, const float *b, float *c) {
  float sum = 0;
  for (int k = 0; k < N; k++) sum += a[blockIdx.x * N + k] * b[k * N + threadIdx.x];
  c[blockIdx.x * N + threadIdx.x] = sum;
}

extern "C" {

__attribute__((noinline)) void inner() {
  for (long long until = boot_time() + 10000000; boot_time() < until;) continue;
}

__attribute__((noinline)) void solve() {
  static float *matrices;
  if (!matrices) OK(hipMalloc(&matrices, 3 * N * N * sizeof(float)));
  roctxRangePushA("solve");
  gemm<<<N, N>>>(matrices, matrices + N * N, matrices + 2 * N * N);
  inner();
  roctxRangePop();
}
}

int main() {
  for (int step = 0; step < 3; step++) {
    roctxRangePushA("step");
    solve();
    roctxRangePop();
    OK(hipDeviceSynchronize());
  }
}
