// Two streams each copy half of a vector in, transform it a few times, and copy it back.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                 \
  if (hipError_t error = (call)) {                                  \
    fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));   \
    exit(1);                                                        \
  }

__global__ void saxpy(float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i];
}

__global__ void fill(float *y, float value) { y[blockIdx.x * blockDim.x + threadIdx.x] = value; }

int main() {
  const int half = 1 << 16, n = 2 * half, block = 256, steps = 4;
  float *host, *x, *y;
  CHECK(hipHostMalloc(&host, n * sizeof(float)));
  CHECK(hipMalloc(&x, n * sizeof(float)));
  CHECK(hipMalloc(&y, n * sizeof(float)));
  for (int i = 0; i < n; i++) host[i] = i % 100;

  for (int at : {0, half}) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMemcpyAsync(x + at, host + at, half * sizeof(float), hipMemcpyHostToDevice, stream));
    fill<<<half / block, block, 0, stream>>>(y + at, 1);
    for (int step = 0; step < steps; step++) saxpy<<<half / block, block, 0, stream>>>(2, x + at, y + at);
    CHECK(hipMemcpyAsync(host + at, y + at, half * sizeof(float), hipMemcpyDeviceToHost, stream));
  }
  CHECK(hipDeviceSynchronize());

  int wrong = 0;
  for (int i = 0; i < n; i++) wrong += host[i] != 1 + steps * 2 * (i % 100);
  printf("%d of %d results are right\n", n - wrong, n);
  return wrong != 0;
}
