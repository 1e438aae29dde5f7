// Ties the time-stamp counter to the trace's clock. An anchor is trusted for some tens of microseconds, and
// only while the counter keeps its pace; so a counter that jumps, or differs between cores, does no harm.
#include "probe.h"

#include <stdlib.h>

#define SPAN (1 << 16)
#define SLOW_READ (1 << 8) // The thread was held up while it read the clock, so it is unsure when it did.

__thread struct ticks call_ticks __attribute__((tls_model("initial-exec")));

// Once all before it is done, as the clock itself reads it.
static uint64_t ordered_ticks(void) {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}

// Returns the time, and moves the anchor there if the last one is far enough back to measure the pace.
int64_t ticks_anchor(struct ticks *t) {
  uint64_t before = ordered_ticks();
  int64_t time = now();
  uint64_t width = ordered_ticks() - before, at = before + width / 3; // Its arithmetic comes after.
  if (width > SLOW_READ || at - t->anchor < SPAN) return time;
  int64_t scale = ((uint64_t)(time - t->time) << TICK_SHIFT) / (at - t->anchor), change = scale - t->scale;
  bool steady = llabs(change) < scale / 256;
  t->span = 0; // In case a signal handler never returns here.
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->anchor = at, t->time = time, t->scale += steady ? change / 8 : change;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->span = steady ? SPAN : 0;
  return time;
}
