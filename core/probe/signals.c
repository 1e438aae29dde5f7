// Keeps the Go runtime and the program's signal handling out of each other's way.
#include "probe.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

static bool go_loaded;
static bool stack_added[NSIG]; // The handler has SA_ONSTACK, but not because the program asked.

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  static __typeof__(&sigaction) real;
  if (!LOAD(real)) STORE(real, (__typeof__(real))real_dlsym(RTLD_NEXT, "sigaction"));
  return real(number, action, old);
}

// A handler that interrupts Go code must run on the alternate stack: a goroutine's is too small.
EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (!LOAD(go_loaded) || number <= 0 || number >= NSIG) return real_sigaction(number, action, old);
  struct sigaction guarded;
  bool hide = stack_added[number], add = action && !(action->sa_flags & SA_ONSTACK);
  if (add) {
    guarded = *action;
    guarded.sa_flags |= SA_ONSTACK;
  }
  if (real_sigaction(number, add ? &guarded : action, old)) return -1;
  if (action) stack_added[number] = add;
  if (old && hide) old->sa_flags &= ~SA_ONSTACK;
  return 0;
}

static void reinstall(int number) {
  struct sigaction action;
  if (!real_sigaction(number, NULL, &action)) sigaction(number, &action, NULL);
}

// libc's other ways to install a handler do not go through sigaction.
#define INSTALLER(name)                                                       \
  EXPORT sighandler_t name(int number, sighandler_t handler) {                \
    static sighandler_t (*real)(int, sighandler_t);                           \
    if (!LOAD(real)) STORE(real, (__typeof__(real))real_dlsym(RTLD_NEXT, #name)); \
    sighandler_t old = real(number, handler);                                 \
    if (old != SIG_ERR && handler != SIG_HOLD && LOAD(go_loaded)) reinstall(number); \
    return old;                                                               \
  }
INSTALLER(signal)
INSTALLER(__sysv_signal)
INSTALLER(sysv_signal)
INSTALLER(sigset)

// Runs `load`, which starts the Go runtime. Go's threads inherit a mask with every signal blocked, so
// they take none that the program means to wait for. Then the handlers that Go installed (SIGURG,
// SIGPIPE, SIGSEGV, SIGBUS, SIGFPE) give way to the program's; the agent is built to need none.
void with_signals_guarded(void (*load)(void)) {
  static struct sigaction before[NSIG];
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  for (int number = 1; number < NSIG; number++) real_sigaction(number, NULL, &before[number]);
  load();
  STORE(go_loaded, true);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction after;
    // Setting an action that ignores a signal discards those pending, so only what changed is set.
    if (!real_sigaction(number, NULL, &after) &&
        (after.sa_handler != before[number].sa_handler || after.sa_flags != before[number].sa_flags))
      sigaction(number, &before[number], NULL);
  }
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
