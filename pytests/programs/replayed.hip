// Kernels that give another result if they run twice, on every kind of memory. Each scenario checks its own results.
#include <errno.h>
#include <hip/hip_runtime.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

#define KERNEL extern "C" __global__ void
#define HERE (blockIdx.x * 64 + threadIdx.x)
constexpr int GROUPS = 4, N = GROUPS * 64, BYTES = N * sizeof(int);

__device__ int variable[N];
__constant__ int *constant_pointer;

KERNEL bump(int *data) { data[HERE]++; }
KERNEL bump_shared(int *data) { data[HERE]++; }
KERNEL bump_through(int ***root) { (**root)[HERE]++; }
KERNEL bump_shared_through(int ***root) { (**root)[HERE]++; }
KERNEL bump_at(int *base, ptrdiff_t offset) { base[offset + HERE]++; }
KERNEL bump_variable() { variable[HERE]++; }
KERNEL bump_shared_by_constant() { constant_pointer[HERE]++; }
KERNEL bump_in_scratch(int *data, int step) {
  volatile int own[64];
  for (int i = 0; i < 64; i++) own[i * step % 64] = 1;
  data[HERE] += own[threadIdx.x];
}
KERNEL speak(int *data, bool aloud) {
  if (aloud && !HERE) printf("said once\n");
  data[HERE]++;
}
KERNEL await_flag(int *flag, int *data) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(127);
  data[HERE]++;
}

static int *zeros(size_t bytes = BYTES) {
  int *data;
  std::vector<int> host(N);
  OK(hipMalloc(&data, bytes));
  OK(hipMemcpy(data, host.data(), BYTES, hipMemcpyHostToDevice));
  return data;
}

static int *pinned_zeros(size_t bytes = BYTES) {
  int *data;
  OK(hipHostMalloc(&data, bytes));
  return (int *)memset(data, 0, bytes);
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static void expect_all(const int *data, int value) {
  std::vector<int> host(N);
  OK(hipDeviceSynchronize());
  OK(hipMemcpy(host.data(), data, BYTES, hipMemcpyDefault));
  EXPECT(host == std::vector<int>(N, value));
}

// Returns a pointer in device memory to another there, which points to the data.
static int ***chain_to(int *data) {
  int *inner = zeros(), *outer = zeros();
  OK(hipMemcpy(inner, &data, sizeof data, hipMemcpyHostToDevice));
  OK(hipMemcpy(outer, &inner, sizeof inner, hipMemcpyHostToDevice));
  return (int ***)outer;
}

// Nothing here is shared, although the program has pinned memory.
static void own() {
  int *data = zeros(), *other = zeros(), *result = pinned_zeros(), *address;
  hipStream_t stream = new_stream();
  bump<<<GROUPS, 64>>>(data);
  bump_through<<<GROUPS, 64>>>(chain_to(data));
  bump_at<<<GROUPS, 64>>>(other, data - other);
  bump_in_scratch<<<GROUPS, 64>>>(data, 3);
  bump_variable<<<GROUPS, 64>>>();
  OK(hipGetSymbolAddress((void **)&address, HIP_SYMBOL(variable)));
  bump<<<GROUPS, 64>>>(address);
  expect_all(data, 4);
  expect_all(address, 2);

  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  for (int i = 0; i < 3; i++) bump<<<GROUPS, 64, 0, stream>>>(other);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 2; i++) OK(hipGraphLaunch(executable, stream));
  OK(hipMemcpyAsync(result, other, BYTES, hipMemcpyDeviceToHost, stream));
  expect_all(result, 6);

  OK(hipMallocAsync((void **)&data, BYTES, stream));
  OK(hipMemcpyAsync(data, result, BYTES, hipMemcpyHostToDevice, stream));
  bump<<<GROUPS, 64, 0, stream>>>(data);
  OK(hipMemcpyAsync(result, data, BYTES, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(data, stream));
  expect_all(result, 7);
}

// HIP stages each copy in pinned memory of its own, while the kernel before it may be running.
static void staged() {
  int *data = zeros(), *other = zeros(1 << 20);
  hipStream_t stream = new_stream();
  for (int i = 0; i < 24; i++) {
    bump_in_scratch<<<GROUPS, 64, 0, stream>>>(data, 3);
    usleep(i % 8 * 1000);
    std::vector<int> host(i % 2 ? N : 1 << 16, i);
    OK(hipMemcpy(other, host.data(), host.size() * sizeof(int), hipMemcpyHostToDevice));
    OK(hipStreamSynchronize(stream));
  }
  expect_all(data, 24);
}

// As PyTorch's expandable segments: an array that spans two mappings, of which the first is given up later.
static void mapped() {
  constexpr size_t SIZE = 2 << 20;
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handles[2];
  char *base;
  OK(hipMemAddressReserve((void **)&base, 4 * SIZE, 0, nullptr, 0));
  for (int i = 0; i < 2; i++) {
    OK(hipMemCreate(&handles[i], SIZE, &properties, 0));
    OK(hipMemMap(base + i * SIZE, SIZE, 0, handles[i], 0));
    OK(hipMemSetAccess(base + i * SIZE, SIZE, &access, 1));
  }
  int *data = (int *)(base + SIZE) - N, *second = data + N;
  for (int *half : {data, second}) OK(hipMemcpy(half, pinned_zeros(), BYTES, hipMemcpyHostToDevice));
  bump<<<2 * GROUPS, 64>>>(data);
  expect_all(data, 1);
  OK(hipMemUnmap(base, SIZE));
  OK(hipMemRelease(handles[0]));
  bump<<<GROUPS, 64>>>(second);
  expect_all(second, 2);
}

// On two GPUs. Only the launch that keeps quiet can be undone.
static void shared() {
  int *pinned = pinned_zeros(), *managed, *fine, *exported = zeros(), *registered, *data = zeros();
  void *pages = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  hipIpcMemHandle_t handle;
  OK(hipHostRegister(pages, 4096, hipHostRegisterDefault));
  OK(hipHostGetDevicePointer((void **)&registered, pages, 0));
  OK(hipMallocManaged(&managed, BYTES));
  memset(managed, 0, BYTES);
  OK(hipExtMallocWithFlags((void **)&fine, BYTES, hipDeviceMallocFinegrained));
  if (fine) OK(hipMemcpy(fine, pinned, BYTES, hipMemcpyHostToDevice));
  OK(hipIpcGetMemHandle(&handle, exported));
  for (int *memory : {pinned, registered, managed, fine, exported}) {
    if (!memory) continue;
    bump_shared<<<GROUPS, 64>>>(memory);
    expect_all(memory == registered ? (int *)pages : memory, 1);
  }
  bump_shared_through<<<GROUPS, 64>>>(chain_to(pinned));
  for (bool aloud : {true, false}) speak<<<GROUPS, 64>>>(data, aloud);
  void *arguments[] = {&data};
  OK(hipLaunchCooperativeKernel((void *)bump_shared, GROUPS, 64, arguments, 0, nullptr));
  expect_all(data, 3);

  // No argument points into the memory that these two write.
  for (int *memory : {pinned, managed}) {
    int before = *memory;
    bump_at<<<GROUPS, 64>>>(data, memory - data);
    expect_all(memory, before + 1);
  }

  OK(hipDeviceEnablePeerAccess(1, 0));
  OK(hipSetDevice(1));
  OK(hipDeviceEnablePeerAccess(0, 0));
  OK(hipSetDevice(0));
  int *peers = zeros();
  bump_shared<<<GROUPS, 64>>>(peers);
  expect_all(peers, 1);

  OK(hipMemcpyToSymbol(HIP_SYMBOL(constant_pointer), &pinned, sizeof pinned));
  bump_shared_by_constant<<<GROUPS, 64>>>();
  expect_all(pinned, 4);
}

// While kernels are replayed, other threads write the same allocation by copies and, if it can, from the CPU; and free memory.
static void disturbed() {
  constexpr int LAUNCHES = 30, LARGE = 1 << 17; // HIP gives a copy of this size to an engine.
  int *data = zeros(2 * LARGE), *copied = data + LARGE / sizeof(int);
  bool large_bar = syscall(SYS_access, data, F_OK) && errno != EFAULT; // Linux can read it.
  std::atomic<bool> done = false;
  std::thread copier([&] {
    int *to = pinned_zeros(LARGE), *back = pinned_zeros(LARGE);
    hipStream_t stream = new_stream();
    while (!done) {
      ++*to;
      OK(hipMemcpyAsync(copied, to, LARGE, hipMemcpyHostToDevice, stream));
      OK(hipStreamSynchronize(stream));
      usleep(500);
      OK(hipMemcpyAsync(back, copied, LARGE, hipMemcpyDeviceToHost, stream));
      OK(hipStreamSynchronize(stream));
      EXPECT(*back == *to);
    }
  });
  std::thread writer([&] {
    volatile int *word = data + N;
    for (int i = 1; large_bar && !done; i++) {
      *word = i;
      usleep(200);
      EXPECT(*word == i);
    }
  });
  std::thread freer([&] {
    for (void *memory; !done; usleep(500)) {
      OK(hipMalloc(&memory, 4 << 20));
      OK(hipFree(memory));
    }
  });
  hipStream_t stream = new_stream();
  for (int i = 0; i < LAUNCHES; i++) bump<<<GROUPS, 64, 0, stream>>>(data);
  OK(hipStreamSynchronize(stream));
  done = true;
  for (std::thread *thread : {&copier, &writer, &freer}) thread->join();
  expect_all(data, LAUNCHES);
}

// The kernel waits for a copy that the host makes only after the launch.
static void waiting() {
  constexpr int LARGE = 1 << 17;
  int *flag = zeros(LARGE), *data = zeros(), *one = pinned_zeros(LARGE);
  hipStream_t first = new_stream(), second = new_stream();
  *one = 1;
  await_flag<<<GROUPS, 64, 0, first>>>(flag, data);
  usleep(300000);
  OK(hipMemcpyAsync(flag, one, LARGE, hipMemcpyHostToDevice, second));
  bump<<<GROUPS, 64, 0, first>>>(data);
  expect_all(data, 2);
}

// The program takes all the memory that it was told is free, after a replay. Its own faults still reach its handler.
static void greedy() {
  size_t before, after, total;
  int *data = zeros();
  bump_shared<<<GROUPS, 64>>>(pinned_zeros()); // The runtime takes what any launch needs.
  expect_all(data, 0);
  OK(hipMemGetInfo(&before, &total));
  bump<<<GROUPS, 64>>>(data);
  expect_all(data, 1);
  OK(hipMemGetInfo(&after, &total));
  void *all;
  OK(hipMalloc(&all, after - (16 << 20)));
  OK(hipFree(all));
  EXPECT(before < after + (32 << 20));
  bump<<<GROUPS, 64>>>(data);

  static volatile char *page = (char *)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, [](int) { OK(mprotect((void *)page, 4096, PROT_READ | PROT_WRITE)); });
  *page = 1;
  expect_all(data, 2);
}

// Memory that is exported, and so is not saved, fills the GPU. The copy of the rest goes to the host.
static void crowded() {
  size_t free, total;
  int *data = zeros(), *filler;
  bump_shared<<<GROUPS, 64>>>(pinned_zeros());
  OK(hipMemGetInfo(&free, &total));
  OK(hipMalloc(&filler, free - (100 << 20)));
  hipIpcMemHandle_t handle;
  OK(hipIpcGetMemHandle(&handle, filler));
  bump<<<GROUPS, 64>>>(data);
  expect_all(data, 1);
}

// The program ends while its kernels are being replayed.
static void hasty() {
  int *data = zeros();
  for (int i = 0; i < 10; i++) bump<<<GROUPS, 64>>>(data);
}

int main(int argc, char **argv) {
  SCENARIO(own);
  SCENARIO(staged);
  SCENARIO(mapped);
  SCENARIO(shared);
  SCENARIO(disturbed);
  SCENARIO(waiting);
  SCENARIO(greedy);
  SCENARIO(crowded);
  SCENARIO(hasty);
  return 2;
}
