// The program whose threads are traced. Each iteration launches a kernel that branches and one that loops
// over LDS, and the second ends by writing a value into the trace.
//
//   traced ITERATIONS GROUPS [numbered] [turns=N] [writes=N] [toggle=N] [wait=N] [plugin=FILE]
//          [early] [regret] [nopause] [abandon]
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <vector>

#include "check.h"

extern "C" __global__ void branching(float *out, const float *in) {
  int i = blockIdx.x * 64 + threadIdx.x;
  if (blockIdx.x / 16 % 2) out[i] = in[i] + 1;
  else out[i] = sqrtf(in[i]);
}

extern "C" __global__ void looping(float *out, int turns, int writes, unsigned value) {
  __shared__ volatile float tile[64];
  float sum = 0;
  for (int i = 0; i < turns; i++) {
    tile[threadIdx.x] = i;
    sum += tile[63 - threadIdx.x];
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum;
#pragma unroll 16
  for (int i = 0; i < writes; i++) asm volatile("s_mov_b32 m0, %0\n s_nop 0\n s_ttracedata" ::"s"(value));
}

static char **words;

static const char *option(const char *name) {
  for (char **word = words; *word; word++)
    if (!strncmp(*word, name, strlen(name))) return *word + strlen(name);
  return nullptr;
}

static int number(const char *name, int otherwise) { return option(name) ? atoi(option(name)) : otherwise; }

static void run_plugin(const char *path) {
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, path));
  OK(hipModuleGetFunction(&function, module, "loaded"));
  OK(hipModuleLaunchKernel(function, 256, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr));
  OK(hipDeviceSynchronize());
  OK(hipModuleUnload(module));
}

int main(int argc, char **argv) {
  EXPECT(argc >= 3);
  words = argv + 3;
  int iterations = atoi(argv[1]), groups = atoi(argv[2]);
  int toggle = number("toggle=", 0), wait = number("wait=", 0), turns = number("turns=", 4);
  size_t bytes = groups * 64 * sizeof(float);
  if (option("early")) roctxProfilerResume(0); // Before HSA starts.
  if (option("regret")) roctxProfilerPause(0);
  float *arrays[3];
  for (float *&array : arrays) {
    OK(hipMalloc(&array, bytes));
    OK(hipMemset(array, 0, bytes));
  }
  OK(hipDeviceSynchronize());
  if (!option("regret")) roctxProfilerResume(0);
  for (int i = 0; i < iterations; i++) {
    if (toggle && i % toggle == 0) roctxProfilerPause(0), roctxProfilerResume(0);
    if (wait && i % wait == 0) EXPECT(puts("waiting") > 0 && !fflush(stdout) && getchar() == '\n');
    roctxRangePushA(i == 2 ? "third" : "iteration");
    branching<<<groups, 64>>>(arrays[0], arrays[1]);
    looping<<<groups, 64>>>(arrays[2], turns, number("writes=", 1), option("numbered") ? i : 0xdeadbeef);
    OK(hipDeviceSynchronize());
    roctxRangePop();
  }
  if (option("plugin=")) run_plugin(option("plugin="));
  if (option("abandon")) _exit(0);
  if (!option("nopause")) roctxProfilerPause(0);
  std::vector<float> sums(groups * 64);
  OK(hipMemcpy(sums.data(), arrays[2], bytes, hipMemcpyDeviceToHost));
  EXPECT(sums.back() == turns * (turns - 1) / 2);
}
