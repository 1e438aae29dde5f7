// Keeps the rings mapped while threads use them, although another thread may end the capture at any time.
#include "output.h"

bool armed, standing_by, has_collector;
enum stage stage = RECORDING;
uint16_t generation = 1;
struct contended holders;

// A holder writes the count and then reads the stage; the thread that ends a capture does the reverse. All four
// accesses are sequentially consistent, so at least one of the two sees the other.
bool hold_capture(enum stage least) {
  if (LOAD(stage) < least || collector_gone()) return false;
  __atomic_add_fetch(&holders.count, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&stage, __ATOMIC_SEQ_CST) >= least) return true;
  __atomic_sub_fetch(&holders.count, 1, __ATOMIC_RELEASE);
  return false;
}

void await_zero(const uint64_t *count) {
  while (__atomic_load_n(count, __ATOMIC_SEQ_CST)) nanosleep(&(struct timespec){0, 20000}, NULL);
}
