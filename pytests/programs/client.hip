// A library that is linked to HIP, for Python to load, as PyTorch's is.
#include <hip/hip_runtime.h>

#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

__global__ void add(int *total) { atomicAdd(total, 1); }
__global__ void nothing() {}
__global__ void await(int *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(127);
}

__global__ void ncclDevKernel_Generic(int *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(127);
}

static int *total() {
  static int *made = [] {
    int *memory, zero = 0;
    OK(hipMalloc(&memory, sizeof zero));
    OK(hipMemcpy(memory, &zero, sizeof zero, hipMemcpyHostToDevice));
    return memory;
  }();
  return made;
}

static hipGraphExec_t graph;
static hipStream_t capturing; // Null unless launches go into a graph.
static std::vector<std::thread> threads;
static std::atomic<bool> stopping;
static std::atomic<long> submitted;
static int *flag;

extern "C" {

void client_launch(int times, int groups) {
  for (int i = 0; i < times; i++) add<<<groups, 64, 0, capturing>>>(total());
}

void client_sync() { OK(hipDeviceSynchronize()); }

int client_total() {
  int value;
  client_sync();
  OK(hipMemcpy(&value, total(), sizeof value, hipMemcpyDeviceToHost));
  return value;
}

// This is how PyTorch's item() reads a number.
void client_read() {
  int value;
  OK(hipMemcpyWithStream(&value, total(), sizeof value, hipMemcpyDeviceToHost, nullptr));
}

void client_copy(size_t bytes) {
  void *host, *device;
  OK(hipHostMalloc(&host, bytes));
  OK(hipMalloc(&device, bytes));
  OK(hipMemcpy(device, host, bytes, hipMemcpyHostToDevice));
  OK(hipFree(device));
  OK(hipHostFree(host));
}

void client_marked() {
  roctxRangePushA("native");
  client_launch(1, 1);
  roctxRangePop();
}

void client_begin_graph() {
  total();
  OK(hipStreamCreate(&capturing));
  OK(hipStreamBeginCapture(capturing, hipStreamCaptureModeThreadLocal));
}

void client_end_graph() {
  hipGraph_t captured;
  OK(hipStreamEndCapture(capturing, &captured));
  OK(hipGraphInstantiate(&graph, captured, nullptr, nullptr, 0));
  capturing = nullptr;
}

void client_make_graph(int nodes) {
  int *pinned;
  OK(hipHostMalloc(&pinned, sizeof *pinned, 0));
  client_begin_graph();
  client_launch(nodes, 1);
  OK(hipMemcpyAsync(pinned, total(), sizeof *pinned, hipMemcpyDefault, capturing));
  client_end_graph();
}

void client_replay() { OK(hipGraphLaunch(graph, nullptr)); }

// Each thread launches on a stream of its own until client_join. With `blocked`, it launches that many,
// behind a kernel that waits for client_release.
void client_spawn(int count, int blocked) {
  int *sum = total();
  OK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
  *flag = submitted = stopping = false;
  for (int t = 0; t < count; t++)
    threads.emplace_back([=] {
      hipStream_t stream;
      OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
      if (blocked) await<<<1, 1, 0, stream>>>(flag);
      for (int i = 1; blocked ? i <= blocked : !stopping; i++, submitted++) {
        if (blocked) nothing<<<1, 1, 0, stream>>>();
        else add<<<1, 1, 0, stream>>>(sum);
        if (!blocked && i % 4 == 0) OK(hipStreamSynchronize(stream));
      }
      OK(hipStreamSynchronize(stream));
      OK(hipStreamDestroy(stream));
    });
}

// Launches a kernel that waits for client_release, under RCCL's name or another.
void client_block(bool collective) {
  OK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
  *flag = 0;
  if (collective) ncclDevKernel_Generic<<<1, 1>>>(flag);
  else await<<<1, 1>>>(flag);
}

void client_calls(int times) {
  for (int i = 0; i < times; i++) OK(hipGetLastError());
}

long client_submitted() { return submitted; }

void client_release() { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

void client_join() {
  stopping = true;
  for (std::thread &thread : threads) thread.join();
  threads.clear();
}
}
