// Runs and waits at the end of known chains of calls, through each kind of frame.
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static sem_t released;
static void (*leaf)();
static volatile int odd_size = 1000;

FRAME void run() { spin(40); STAY(); }

FRAME void rest() {
  while (sem_wait(&released)) {}
  STAY();
}

namespace shapes {
template <typename T> struct Box {
  FRAME void open(T, const char *) {
    leaf();
    STAY();
  }
};

__attribute__((always_inline)) inline void inner(int n) { Box<int>().open(n, ""); STAY(); }
__attribute__((always_inline)) static inline void outer(int n) { inner(n); STAY(); }
}  // namespace shapes

FRAME void inlines() { shapes::outer(odd_size); STAY(); }

// Leaves return addresses where the next function's memory will be.
FRAME void litter(int depth) {
  if (depth) litter(depth - 1);
  USE(getenv("HOME"));
}

FRAME void allocates() {
  USE(alloca(odd_size));
  leaf();
  STAY();
}

FRAME void realigns() {
  alignas(256) char aligned[256];
  USE(aligned);
  USE(alloca(odd_size));
  leaf();
  STAY();
}

FRAME void large() {
  char bytes[200000];
  USE(bytes);
  leaf();
  USE(bytes);
}

FRAME void recurses(int depth) {
  depth ? recurses(depth - 1) : leaf();
  STAY();
}

static thread_local bool compared;
FRAME int compares(const void *, const void *) {
  if (!compared) leaf();
  return compared = true;
}

FRAME void sorts() {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof *numbers, compares);
  STAY();
}

FRAME void handles(int) { leaf(); STAY(); }

FRAME void interrupt(int number, int flags) {
  struct sigaction action = {};
  action.sa_handler = handles;
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
  raise(number);
  STAY();
}

FRAME void signals() { interrupt(SIGUSR1, 0); STAY(); }

FRAME void signals_aside() {
  static char memory[1 << 17];
  stack_t stack = {memory, 0, sizeof memory};
  sigaltstack(&stack, nullptr);
  interrupt(SIGUSR2, SA_ONSTACK);
  STAY();
}

FRAME void deep() { recurses(500); STAY(); }
FRAME void littered() { litter(100); allocates(); STAY(); }

static void (*const chains[])() = {inlines, littered, realigns, large, deep, sorts, signals, signals_aside};

// Most of its time is in prologues, epilogues, the PLT and the vDSO.
FRAME long churn(int depth) {
  struct timespec t;
  if (depth) return churn(depth - 1) ^ churn(depth - 1) << 1;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &t);
  return t.tv_nsec + strlen(program_invocation_short_name);
}

FRAME void churns() { FOR_MILLISECONDS(120) USE(churn(12)); }

FRAME void loads(const char *path, const char *function) {
  void *library = dlopen(path, RTLD_NOW);
  reinterpret_cast<void (*)()>(dlsym(library, function))();
  dlclose(library);
}

FRAME void in_child() { run(); STAY(); }
FRAME void after_exec() { run(); STAY(); }
FRAME void too_deep() { recurses(5000); STAY(); }

FRAME void too_large() {
  char bytes[1 << 20];
  USE(bytes);
  leaf();
  USE(bytes);
}

// Ends just after a tick, and prints the thread's CPU time.
static void spend(long milliseconds) {
  spin(milliseconds);
  spin(1);
  printf("%ld\n", microseconds(CLOCK_THREAD_CPUTIME_ID));
}

static pthread_t start(void (*function)()) {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *f) { return reinterpret_cast<void (*)()>(f)(), f; }, (void *)function);
  return thread;
}

int main(int, char **argv) {
  constexpr size_t count = sizeof chains / sizeof *chains;
  auto is = [argv](const char *scenario) { return !strcmp(argv[1], scenario); };
  leaf = is("wait") ? rest : run;
  if (is("run")) {
    for (auto chain : chains) chain();
    churns();
  } else if (is("wait")) { // Until its input ends.
    pthread_t threads[count];
    sem_init(&released, 0, 0);
    for (size_t i = 0; i < count; i++) threads[i] = start(chains[i]);
    struct pollfd input = {0, POLLIN, 0};
    poll(&input, 1, -1);
    for (size_t i = 0; i < count; i++) sem_post(&released);
    for (auto &thread : threads) pthread_join(thread, nullptr);
  } else if (is("load")) {
    for (argv += 2; *argv; argv += 2) loads(argv[0], argv[1]);
  } else if (is("fork")) {
    if (fork()) return wait(nullptr) < 0;
    in_child();
    execl(argv[0], argv[0], "exec", nullptr);
  } else if (is("exec")) {
    after_exec();
  } else if (is("limits")) {
    too_deep();
    for (int i = 0; i < 3; i++) too_large();
  } else if (is("share")) {
    pthread_join(start([] { spend(100); }), nullptr);
    spend(300);
  }
  STAY();
}
