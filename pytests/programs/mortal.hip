// HIP programs that are killed, or kill themselves. Built as a library, it lends `launch` to other hosts.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "check.h"

static char **arguments;

extern "C" __global__ void quick() {}
extern "C" __global__ void stuck(int *flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
}

extern "C" void launch(int kernels) {
  for (int i = 0; i < kernels; i++) quick<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}

static void obey(int *flag) {
  char line[16] = "";
  std::string order = read(0, line, sizeof line - 1) > 0 ? line : "kill";
  if (order == "kill") raise(SIGKILL);
  if (order == "segv") *(volatile int *)8 = 0;
  if (order == "abort") abort();
  if (order == "_exit") _exit(3);
  if (order == "syscall") syscall(SYS_exit_group, 4);
  if (order == "exec") execl("/bin/sh", "sh", "-c", "exit 5", nullptr);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

// Five kernels finish, one hangs, and two wait behind it; until a word on stdin says how to go on.
static void hang() {
  int *flag;
  OK(hipHostMalloc((void **)&flag, sizeof *flag, hipHostMallocCoherent));
  *flag = 0;
  launch(5);
  roctxRangePushA("hanging");
  stuck<<<1, 1>>>(flag);
  std::thread listener(obey, flag);
  launch(2);
  roctxRangePop();
  listener.join();
  launch(2000);
  puts("done");
}

// busy LOG: two threads launch until they are killed. Each notes the times of its steps in its half of LOG.
struct step {
  long long begun, launched, finished;
};
const int steps = 1 << 16;

static void work(volatile step *log, int thread) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (int i = 0; i < steps; i++) {
    log[i].begun = boot_time();
    roctxRangePushA((std::to_string(thread) + " " + std::to_string(i)).c_str());
    quick<<<1 + i % 5, 1 + thread, 0, stream>>>();
    roctxRangePop();
    log[i].launched = boot_time();
    if (i % 4 < 3) continue;
    OK(hipStreamSynchronize(stream));
    for (int done = i - 3; done <= i; done++) log[done].finished = boot_time();
    usleep(300);
  }
  pause();
}

static void busy() {
  int fd = open(arguments[0], O_RDWR);
  auto log = (step *)mmap(nullptr, 2 * steps * sizeof(step), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  EXPECT(log != MAP_FAILED);
  dprintf(1, "%d\n", getpid());
  OK(hipInit(0));
  std::thread other(work, log + steps, 1);
  work(log, 0);
}

int main(int argc, char **argv) {
  arguments = argv + 2;
  SCENARIO(hang);
  SCENARIO(busy);
  return 2;
}
