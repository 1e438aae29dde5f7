// ranks STEPS: a rank of a job. In each step it copies, and launches one workgroup more than its rank.
#include <hip/hip_runtime.h>

#include <string>

#include "check.h"

extern "C" __global__ void solve(int *sum) { atomicAdd(sum, 1); }
extern "C" __global__ void exchange() {}

// A mark whose name is the real time just before it.
static void mark_real_time() {
  timespec t;
  clock_gettime(CLOCK_REALTIME, &t);
  roctxMarkA(std::to_string(t.tv_sec * 1000000000LL + t.tv_nsec).c_str());
}

int main(int argc, char **argv) {
  int rank = 0, *host, *device, bytes = 1 << 16;
  for (const char *name : {"SLURM_PROCID", "OMPI_COMM_WORLD_RANK"})
    if (getenv(name)) rank = atoi(getenv(name));
  OK(hipHostMalloc((void **)&host, bytes, 0));
  OK(hipMalloc(&device, bytes));
  *host = 0;
  mark_real_time();
  for (int step = 0; step < atoi(argv[argc - 1]); step++) {
    roctxRangePushA("step");
    OK(hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice));
    solve<<<rank + 1, 64>>>(device);
    exchange<<<1, 1>>>();
    OK(hipDeviceSynchronize());
    roctxRangePop();
  }
  mark_real_time();
}
