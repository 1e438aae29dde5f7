// Uses CPU time, however busy the machine is.
#pragma once
#include <time.h>

// A function that keeps a frame of its own, and the end of one, which is then no tail call.
#define FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("")

// The thread's CPU time by the ticks that found it running. On a busy machine it may run between them.
#define TICKS_CLOCK (-4)

static inline long microseconds(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

#define FOR_MILLISECONDS(n)                                                    \
  for (long used = microseconds(CLOCK_THREAD_CPUTIME_ID) + 1000L * (n),        \
            ticked = microseconds(TICKS_CLOCK) + 1000L * (n);                  \
       microseconds(CLOCK_THREAD_CPUTIME_ID) < used || microseconds(TICKS_CLOCK) < ticked;)

FRAME __attribute__((unused)) static void spin(long milliseconds) {
  FOR_MILLISECONDS(milliseconds)
    for (int i = 0; i < 300000; i++) STAY();
}
