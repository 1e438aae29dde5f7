// Kernels whose FLOPs and bytes follow from their source. Each has N work-items.
#include <hip/hip_runtime.h>

#include "check.h"

constexpr int N = 1 << 14, BLOCK = 256, TERMS = 200, PRODUCTS = 10;

// Each work-item does 2 FLOPs, reads 8 bytes and writes 4.
extern "C" __global__ void triad(float *a, const float *b, const float *c, float scale) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  a[i] = b[i] + scale * c[i];
}

// Each work-item does 2 FLOPs for each term, reads 8 bytes and writes 8.
extern "C" __global__ void horner(double *y, const double *x, double coefficient, int terms) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  double at = x[i], sum = coefficient;
  for (int term = 0; term < terms; term++) sum = fma(sum, at, coefficient);
  y[i] = sum;
}

// Each wave multiplies a matrix of 16 x 4 by one of 4 x 16 several times. Each work-item reads 4 bytes and writes 16.
using four = __attribute__((ext_vector_type(4))) float;
extern "C" __global__ void matrix(four *c, const float *a) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  four sum = {};
  for (int product = 0; product < PRODUCTS; product++) sum = __builtin_amdgcn_mfma_f32_16x16x4f32(a[i], a[i], sum, 0, 0, 0);
  c[i] = sum;
}

// Each work-item moves 4 bytes into LDS and out of it. With a stride of 32, all lanes use one bank.
extern "C" __global__ void exchange(float *out, const float *in, int stride) {
  __shared__ float shared[BLOCK * 32];
  int i = blockIdx.x * BLOCK + threadIdx.x;
  shared[threadIdx.x * stride] = in[i];
  __syncthreads();
  out[i] = shared[(BLOCK - 1 - threadIdx.x) * stride];
}

// The operand is the number of terms, and a second one the stride.
int main(int argc, char **argv) {
  float *a, *b, *c;
  for (float **buffer : {&a, &b, &c}) OK(hipMalloc(buffer, N * sizeof(four)));
  triad<<<N / BLOCK, BLOCK>>>(a, b, c, 3);
  horner<<<N / BLOCK, BLOCK>>>((double *)a, (double *)b, 0.5, argc > 1 ? atoi(argv[1]) : TERMS);
  matrix<<<N / BLOCK, BLOCK>>>((four *)a, b);
  exchange<<<N / BLOCK, BLOCK>>>(a, b, argc > 2 ? atoi(argv[2]) : 1);
  OK(hipDeviceSynchronize());
}
