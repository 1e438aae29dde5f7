// Compiles kernels at run time, for whichever target the GPU is.
#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>

#include <vector>

#include "scenario.h"

static const char source[] = R"(
extern "C" __global__ void squares(unsigned *p, unsigned k) {
  volatile unsigned table[40];
  for (unsigned j = 0; j < 40; j++) table[j] = j * j;
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  p[i] += table[(i + k) % 40];
  if (i == 5) printf("lane %u has %u\n", i, k);
}
)";

SCENARIO(compiled) {
  hiprtcProgram program;
  size_t size;
  OK(hiprtcCreateProgram(&program, source, "squares.hip", 0, nullptr, nullptr));
  OK(hiprtcCompileProgram(program, 0, nullptr));
  OK(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  OK(hiprtcGetCode(program, code.data()));

  int gpus;
  OK(hipGetDeviceCount(&gpus));
  for (int gpu = 0; gpu < gpus; gpu++) {
    OK(hipSetDevice(gpu));
    hipModule_t module;
    hipFunction_t squares;
    OK(hipModuleLoadData(&module, code.data()));
    OK(hipModuleGetFunction(&squares, module, "squares"));

    unsigned *p, *copy, k = 7 + gpu, got[512];
    OK(hipMalloc(&p, sizeof got));
    OK(hipMalloc(&copy, sizeof got));
    OK(hipMemset(p, 1, sizeof got));
    void *arguments[] = {&p, &k};
    OK(hipModuleLaunchKernel(squares, 4, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr));
    OK(hipMemcpy(copy, p, sizeof got, hipMemcpyDeviceToDevice));
    OK(hipMemcpy(got, copy, sizeof got, hipMemcpyDeviceToHost));
    for (unsigned i = 0; i < 512; i++)
      EXPECT(got[i] == 0x01010101 + (i + k) % 40 * ((i + k) % 40));
    OK(hipModuleUnload(module));
  }
}
