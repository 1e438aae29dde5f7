// Ties the time-stamp counter to the trace's clock. An anchor is trusted for some tens of microseconds, and
// only while the counter keeps its pace; so a counter that jumps, or differs between cores, does no harm.
#include "probe.h"

#define SPAN (1 << 16)
#define SLOW_READ (1 << 11) // The thread was interrupted while it read the clock.

// Returns the time, and moves the anchor there if the last one is far enough back to measure the pace.
int64_t ticks_anchor(struct ticks *t) {
  uint64_t before = __builtin_ia32_rdtsc();
  int64_t time = now();
  uint64_t width = __builtin_ia32_rdtsc() - before, middle = before + width / 2;
  if (width > SLOW_READ || middle - t->anchor < SPAN) return time;
  uint64_t scale = ((uint64_t)(time - t->time) << TICK_SHIFT) / (middle - t->anchor);
  uint64_t change = scale > t->scale ? scale - t->scale : t->scale - scale;
  t->span = 0; // In case a signal handler never returns here.
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->anchor = middle, t->time = time, t->scale = scale;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->span = change < scale / 256 ? SPAN : 0;
  return time;
}
