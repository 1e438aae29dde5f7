// Ways to end a process that run no exit handler. Python's forked workers, for one, end by _exit.
#include "probe.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

EXPORT void _exit(int code) {
  if (announced_here()) await_sweep();
  emit_exit(code);
  for (;;) syscall(SYS_exit_group, code);
}

EXPORT void _Exit(int code) { _exit(code); }

static void (*real_abort)(void);
__attribute__((constructor)) static void find_abort(void) { real_abort = real_dlsym(RTLD_NEXT, "abort"); }

EXPORT void abort(void) {
  if (announced_here()) await_sweep();
  if (!real_abort) find_abort(); // Another library's constructor got here first.
  real_abort();
  __builtin_unreachable();
}
