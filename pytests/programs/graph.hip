// graph STREAMS KERNELS PRINT: on each GPU, one thread captures a graph for each stream and replays it.
#include <hip/hip_runtime.h>
#include <pthread.h>

#include <thread>
#include <vector>

#include "check.h"

__global__ void double_it(int *value, bool print) {
  *value *= 2;
  if (print) printf("doubled to %d\n", *value);
}

__global__ void add_one(int *value, bool print) {
  *value += 1;
  if (print) printf("added one: %d\n", *value);
}

static pthread_barrier_t all_captured;
static bool print;

static void run(int device, int streams, int kernels) {
  struct Lane {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    int *value, initial;
  };
  std::vector<Lane> lanes(streams);
  OK(hipSetDevice(device));
  for (Lane &lane : lanes) {
    lane.initial = 1 + device + 10 * (&lane - lanes.data());
    OK(hipStreamCreate(&lane.stream));
    OK(hipMallocAsync((void **)&lane.value, sizeof(int), lane.stream));
    OK(hipMemcpyAsync(lane.value, &lane.initial, sizeof(int), hipMemcpyHostToDevice, lane.stream));
    OK(hipStreamSynchronize(lane.stream));
    OK(hipStreamBeginCapture(lane.stream, hipStreamCaptureModeThreadLocal));
    for (int i = 0; i < kernels; i++) {
      if (i % 2) add_one<<<1, 1, 0, lane.stream>>>(lane.value, print);
      else double_it<<<1, 1, 0, lane.stream>>>(lane.value, print);
    }
    OK(hipStreamEndCapture(lane.stream, &lane.graph));
    OK(hipGraphInstantiate(&lane.executable, lane.graph, nullptr, nullptr, 0));
  }
  pthread_barrier_wait(&all_captured);
  for (Lane &lane : lanes) OK(hipGraphLaunch(lane.executable, lane.stream));
  for (Lane &lane : lanes) {
    int got, want = lane.initial;
    for (int i = 0; i < kernels; i++) want = i % 2 ? want + 1 : want * 2;
    OK(hipMemcpyAsync(&got, lane.value, sizeof got, hipMemcpyDeviceToHost, lane.stream));
    OK(hipStreamSynchronize(lane.stream));
    EXPECT(got == want);
    OK(hipGraphExecDestroy(lane.executable));
    OK(hipGraphDestroy(lane.graph));
    OK(hipFreeAsync(lane.value, lane.stream));
    OK(hipStreamSynchronize(lane.stream));
  }
}

int main(int argc, char **argv) {
  EXPECT(argc == 4);
  print = atoi(argv[3]);
  int devices;
  OK(hipGetDeviceCount(&devices));
  pthread_barrier_init(&all_captured, nullptr, devices);
  std::vector<std::thread> threads;
  for (int device = 0; device < devices; device++)
    threads.emplace_back(run, device, atoi(argv[1]), atoi(argv[2]));
  for (std::thread &thread : threads) thread.join();
  for (int device = 0; device < devices; device++) {
    OK(hipSetDevice(device));
    OK(hipDeviceSynchronize());
  }
}
