// interrupted SECONDS DEPTH WAITERS: watches the time-stamp counter from under DEPTH frames of 1 KiB, while
// other threads wait. Prints the share of its CPU time that was taken from it, and its parent's share of a CPU.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define SHORTEST_GAP 1000 // Cycles; less is the loop itself.

static double seconds(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

// Of its CPU time, so that other programs' turns do not count.
static double taken_share(double duration) {
  double start = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_THREAD_CPUTIME_ID);
  unsigned long long first = __rdtsc(), last = first, kept = 0, gap;
  while (seconds(CLOCK_MONOTONIC) < start + duration)
    for (int i = 0; i < 10000; i++, last += gap)
      if ((gap = __rdtsc() - last) < SHORTEST_GAP) kept += gap;
  double wall = seconds(CLOCK_MONOTONIC) - start;
  return 1 - wall * kept / (__rdtsc() - first) / (seconds(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

__attribute__((noinline)) static double descend(int depth, double duration) {
  volatile char bytes[1024] = {1};
  return (depth ? descend(depth - 1, duration) : taken_share(duration)) * bytes[0];
}

static void *rest(void *unused) {
  pause();
  return unused;
}

int main(int count, char **argv) {
  clockid_t parent;
  pthread_t thread;
  if (count != 4 || clock_getcpuclockid(getppid(), &parent)) return 2;
  for (int i = atoi(argv[3]); i > 0; i--) pthread_create(&thread, NULL, rest, NULL);
  double duration = atof(argv[1]);
  descend(atoi(argv[2]), duration); // Meanwhile the collector reads the files' symbols.
  double before = seconds(parent), taken = descend(atoi(argv[2]), duration);
  printf("%f %f\n", taken, (seconds(parent) - before) / duration);
}
