// The loops that armed.py times. Each returns the least nanoseconds that a step took, over many rounds.
#include <hip/hip_runtime.h>

#include "../programs/check.h"

__global__ void nothing() {}

template <typename Step>
static double least(int rounds, int steps, Step step) {
  double best = 1e18;
  for (int round = 0; round < rounds; round++) {
    long long start = boot_time();
    for (int i = 0; i < steps; i++) step();
    best = std::min(best, double(boot_time() - start) / steps);
    OK(hipDeviceSynchronize());
  }
  return best;
}

extern "C" {
double clock_pair() { return least(100, 2000, [] { boot_time(), boot_time(); }); }
double call() { return least(100, 2000, [] { (void)hipGetLastError(); }); }
double launch() { return least(200, 50, [] { nothing<<<1, 1>>>(); }); }
}
