// HIP programs whose counters follow from their grids: a launch of n waves has n workgroups of 64.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "check.h"

extern "C" __global__ void red() {}
extern "C" __global__ void green() {}
namespace paint {
template <int N> __global__ void blue(int) {}
}
extern "C" __global__ void copy(int *out, const int *in) {
  int i = blockIdx.x * 64 + threadIdx.x;
  out[i] = in[i];
}
// Each wave executes 100 more vector and 50 more scalar instructions than an empty kernel's.
extern "C" __global__ void arithmetic() {
  asm volatile(".rept 100\n v_mov_b32 v1, 0\n .endr\n .rept 50\n s_mov_b32 s8, 0\n .endr" ::: "v1", "s8");
}

static const char *operand;

// Launch i, from 1, of red, green and blue has i, 10 i and 100 i waves.
static void colours() {
  for (int i = 1; i <= 5; i++) {
    red<<<i, 64>>>();
    green<<<10 * i, 64>>>();
    paint::blue<7><<<100 * i, 64>>>(0);
  }
  OK(hipDeviceSynchronize());
}

static void work() {
  int *in, *out;
  OK(hipMalloc(&in, 1 << 18));
  OK(hipMalloc(&out, 1 << 18));
  copy<<<1024, 64>>>(out, in);
  arithmetic<<<32, 64>>>();
  red<<<32, 64>>>();
  OK(hipDeviceSynchronize());
}

// Streams of every GPU race, each with grids of its own, and wait for one another through an event.
static void crowd() {
  int devices;
  OK(hipGetDeviceCount(&devices));
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([=] {
      hipStream_t first, second;
      hipEvent_t event;
      OK(hipSetDevice(t % devices));
      OK(hipStreamCreate(&first));
      OK(hipStreamCreate(&second));
      OK(hipEventCreate(&event));
      for (int i = 1; i <= 25; i++) {
        red<<<50 * t + i, 64, 0, first>>>();
        OK(hipEventRecord(event, first));
        OK(hipStreamWaitEvent(second, event, 0));
        green<<<50 * t + 25 + i, 64, 0, second>>>();
      }
      OK(hipStreamSynchronize(second));
    });
  for (auto &thread : threads) thread.join();
}

// The n-th run, as a file counts them, launches the kernels that the n-th word of the operand spells.
static void changing() {
  FILE *runs = fopen("runs", "a");
  const char *word = operand;
  for (long n = ftell(runs); n > 0; n--) word = strchr(word, ',') + 1;
  fputc('.', runs);
  fclose(runs);
  for (; *word && *word != ','; word++) {
    if (*word == 'r') red<<<1, 64>>>();
    if (*word == 'R') red<<<2, 64>>>();
    if (*word == 'g') green<<<10, 64>>>();
    if (*word == '!') exit(3);
    if (*word == '(') roctxRangePushA("special");
    if (*word == ')') roctxRangePop();
  }
  OK(hipDeviceSynchronize());
}

static void ranges() {
  roctxRangePushA("warmup");
  red<<<1, 64>>>();
  roctxRangePop();
  roctxRangePushA("solve");
  red<<<2, 64>>>();
  roctxRangePushA("inner");
  red<<<3, 64>>>();
  roctxRangePop();
  roctxRangePop();
  roctxRangePushA("solver\tof the pressure\u200b, by conjugate gradients with a multigrid preconditioner");
  red<<<4, 64>>>();
  roctxRangePop();
  uint64_t started = roctxRangeStartA("solve");
  std::thread([] { red<<<5, 64>>>(); }).join();
  roctxRangeStop(started);
  red<<<6, 64>>>();
  OK(hipDeviceSynchronize());
}

static void regions() {
  red<<<1, 64>>>();
  roctxProfilerResume(0);
  red<<<2, 64>>>();
  roctxProfilerPause(0);
  red<<<3, 64>>>();
  roctxProfilerResume(0);
  red<<<4, 64>>>();
  OK(hipDeviceSynchronize());
}

static void nested_regions() {
  roctxProfilerPause(0);
  roctxProfilerResume(0);
  roctxProfilerResume(0);
  roctxProfilerPause(0);
  red<<<1, 64>>>();
  roctxProfilerPause(0);
  red<<<2, 64>>>();
  roctxRangePushA("wanted");
  auto started = roctxRangeStartA("wanted");
  roctxRangePop();
  roctxRangePushA("other");
  red<<<3, 64>>>();
  roctxRangeStop(started);
  red<<<4, 64>>>();
  roctxRangePop();
  OK(hipDeviceSynchronize());
}

// One stream waits for what the other writes later.
static void wait_value() {
  hipStream_t waiting, writing;
  uint64_t *flag;
  OK(hipStreamCreate(&waiting));
  OK(hipStreamCreate(&writing));
  OK(hipExtMallocWithFlags((void **)&flag, sizeof *flag, hipMallocSignalMemory));
  *flag = 0;
  OK(hipStreamWaitValue32(waiting, flag, 1, hipStreamWaitValueEq, ~0u));
  red<<<1, 64, 0, waiting>>>();
  green<<<2, 64, 0, writing>>>();
  OK(hipStreamWriteValue32(writing, flag, 1, 0));
  OK(hipDeviceSynchronize());
}

// Exits with its work still queued.
static void hasty() {
  for (int i = 1; i <= 100; i++) red<<<i, 64>>>();
}

int main(int argc, char **argv) {
  operand = argv[argc - 1];
  SCENARIO(colours);
  SCENARIO(work);
  SCENARIO(crowd);
  SCENARIO(changing);
  SCENARIO(ranges);
  SCENARIO(regions);
  SCENARIO(nested_regions);
  SCENARIO(hasty);
  SCENARIO(wait_value);
  return 2;
}
