// interrupted SECONDS DEPTH WAITERS: watches the time-stamp counter from under DEPTH frames of 1 KiB, while
// other threads wait. Prints the share of its time on a CPU that was taken from it, and its parent's share of a CPU.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

// In cycles. A shorter gap is the loop itself, and a longer one another program's turn.
#define SHORTEST_GAP 1000
#define LONGEST_GAP 1000000

static double seconds(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static double taken_share(double duration) {
  double end = seconds(CLOCK_MONOTONIC) + duration, kept = 0, taken = 0;
  while (seconds(CLOCK_MONOTONIC) < end)
    for (unsigned long long i = 0, last = __rdtsc(), gap; i < 100000; i++, last += gap) {
      gap = __rdtsc() - last;
      if (gap < SHORTEST_GAP) kept += gap;
      else if (gap < LONGEST_GAP) taken += gap;
    }
  return taken / (kept + taken);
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
  descend(atoi(argv[2]), duration / 2); // Meanwhile the collector reads the files' symbols.
  double before = seconds(parent), taken = descend(atoi(argv[2]), duration);
  printf("%f %f\n", taken, (seconds(parent) - before) / duration);
}
