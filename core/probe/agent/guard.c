// Holds a thread that touches the GPU's memory while a dispatch is replayed. The agent has protected that memory, so that
// restoring it cannot undo a store of the CPU's. This runs in the handler of SIGSEGV, and so calls nothing in libc.
#include "agent.h"

struct guard guard = {.handler = (uintptr_t)relay_signal};

// Waits until the memory is unprotected, and returns whether the access should be tried again. The fault is the
// program's own only if it comes twice with no replay between.
bool awaited_guard(int number, const siginfo_t *info) {
  static THREAD_LOCAL uint32_t changes_at_last_try;
  uint32_t changes = LOAD(guard.changes);
  if (number != SIGSEGV || info->si_code != SEGV_ACCERR || forked_from_agent || changes == changes_at_last_try) return false;
  if (changes % 2) {
    INCREMENT(guard.waiting);
    while (LOAD(guard.changes) == changes) raw_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 50000});
    __atomic_sub_fetch(&guard.waiting, 1, __ATOMIC_RELEASE);
    changes++;
  }
  changes_at_last_try = changes;
  return true;
}
