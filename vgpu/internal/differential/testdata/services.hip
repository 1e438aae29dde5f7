// What kernels ask of the runtime. The argument chooses a kernel.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <string>

__host__ __device__ void report(int i) {
  printf("%3d|%-6s|%#llx|%8.3f|%e|%c|%%|%s\n", i, i % 2 ? "odd" : "even", 0x123456789abcULL * i,
         i / 7.0f, 1e100 / (i + 1), 'a' + i % 26,
         "a string that is longer than the fifty-six bytes of one packet");
}

__global__ void print() {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 11 == 0) report(i);
}

__global__ void check(int limit) { assert(int(threadIdx.x) < limit); }

__device__ __noinline__ int descend(volatile int *above, int depth) {
  volatile int frame[64];
  frame[depth % 64] = *above + 1;
  return depth ? descend(&frame[depth % 64], depth - 1) + frame[depth % 64] : 0;
}

__global__ void overflow(int depth) {
  volatile int top = 0;
  top = descend(&top, depth);
}

int main(int, char **argv) {
  std::string what = argv[1];
  if (what == "printOnHost") {
    for (int i = 0; i < 300; i += 11) report(i);
    return 0;
  }
  if (what == "print") print<<<3, 100>>>();
  if (what == "assertTrue") check<<<1, 64>>>(64);
  if (what == "assertFalse") check<<<1, 64>>>(63);
  if (what == "overflow") overflow<<<1, 64>>>(100000);
  return hipDeviceSynchronize() != hipSuccess;
}
