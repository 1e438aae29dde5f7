// A small program with each thing that an expectation looks for, in a range of its own.
#include <hip/hip_runtime.h>

#include <thread>

#include "check.h"

#define IN(name, ...) (roctxRangePushA(name), [&] { __VA_ARGS__; }(), roctxRangePop())

__global__ void add(int *values) { values[blockIdx.x] += 1; }
__global__ void spill(int *out, int n) {
  volatile int table[300];
  for (int i = 0; i < 300; i++) table[i] = i * n;
  *out = table[n];
}

int main(int argc, char **argv) {
  const int large = 1 << 20, steps = argc > 1 ? atoi(argv[1]) : 3;
  int *device, *other, *pinned, *lost, small = 0;
  hipStream_t stream;
  IN("setup", OK(hipMalloc(&device, large)); OK(hipMalloc(&other, large));
     OK(hipHostMalloc((void **)&pinned, large, 0)); OK(hipStreamCreate(&stream)));
  IN("upload small", OK(hipMemcpy(device, &small, sizeof small, hipMemcpyHostToDevice)));
  IN("upload large", OK(hipMemcpyAsync(device, pinned, large, hipMemcpyHostToDevice, stream)));
  for (int i = 1; i <= steps; i++) IN("step", add<<<i, 1, 0, stream>>>(device));
  IN("wait", OK(hipStreamSynchronize(stream)));
  IN("fill", OK(hipMemsetAsync(other, 0, large, stream)));
  IN("within", OK(hipMemcpyAsync(other, device, large, hipMemcpyDeviceToDevice, stream)));
  IN("download small", OK(hipMemcpy(&small, device, sizeof small, hipMemcpyDeviceToHost)));
  IN("download large", OK(hipMemcpyDtoHAsync(pinned, device, large, stream)); OK(hipStreamSynchronize(stream)));
  IN("guess", OK(hipMemcpy(pinned, &small, sizeof small, hipMemcpyDefault)));
  IN("no-ops", OK(hipMemcpy(&small, device, 0, hipMemcpyDeviceToHost)); OK(hipFree(nullptr)));
  IN("threaded", std::thread([=] { spill<<<1, 1, 0, stream>>>(other, 7); }).join());
  IN("leak", OK(hipMalloc(&lost, 3 * large)));
  IN("pool", int *brief; OK(hipMallocAsync((void **)&brief, 4096, stream)); OK(hipFreeAsync(brief, stream)));

  hipGraph_t graph;
  hipGraphExec_t runnable;
  IN("record", OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
     OK(hipMemcpyAsync(other, device, large, hipMemcpyDeviceToDevice, stream));
     OK(hipMemcpyAsync(pinned, device, large, hipMemcpyDeviceToHost, stream));
     OK(hipStreamEndCapture(stream, &graph)); OK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0)));
  IN("replay", OK(hipGraphLaunch(runnable, stream)); OK(hipStreamSynchronize(stream)));
  IN("free", OK(hipFree(device)); OK(hipFree(other)); OK(hipHostFree(pinned)));
}
