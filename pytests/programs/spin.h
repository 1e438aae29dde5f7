// Uses CPU time, however busy the machine is.
#pragma once
#include <time.h>

// A function that keeps a frame of its own, and the end of one, which is then no tail call.
#define FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("")

static inline long cpu_microseconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

#define FOR_MILLISECONDS(n) for (long until = cpu_microseconds() + 1000L * (n); cpu_microseconds() < until;)

FRAME __attribute__((unused)) static void spin(long milliseconds) {
  FOR_MILLISECONDS(milliseconds)
    for (int i = 0; i < 100000; i++) STAY();
}
