// Keeps the Go runtime and the program's signal handling out of each other's way. A goroutine's stack is too small for
// a signal's frame, so Linux is told to use the alternate stack; delivery.c then moves the frame to the stack that the
// program expects. When the program asks for a signal's action, it sees only what it has set.
#undef _FORTIFY_SOURCE // With it, glibc's header would define ppoll.
#include "agent.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

// The process that has Go's threads. Only it may change `relayed`: a vfork child shares that table, and no child has Go.
static pid_t go_process;
static struct sigaction before_go[NSIG];

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  return NEXT(sigaction)(number, action, old);
}

static bool needs_relay(int number, const struct sigaction *action) {
  if (action->sa_handler == SIG_IGN || action->sa_handler == relay_signal) return false;
  if (go_handles(number)) return true; // Even for Go's own handler, if Python loaded Go before it was armed; see guard.c.
  return action->sa_handler != SIG_DFL && !(action->sa_flags & SA_ONSTACK);
}

int own_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (loading_agent && action) { // Go's handlers are never installed: other threads must not meet them, even briefly.
    go_handler = action->sa_handler;
    return real_sigaction(number, NULL, old);
  }
  if (number <= 0 || number >= NSIG) return real_sigaction(number, action, old);
  struct relayed was = relayed[number];
  struct sigaction ours;
  if (action && LOAD(go_process) && needs_relay(number, action) && getpid() == go_process) {
    ours = (struct sigaction){.sa_handler = relay_signal, .sa_flags = action->sa_flags | SA_ONSTACK | SA_SIGINFO};
    if (go_handles(number)) ours.sa_flags &= ~SA_RESETHAND; // A fault in the agent must not reset the program's handler.
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);       // All signals are blocked until the frame has been moved.
    relayed[number] = (struct relayed){action->sa_handler, action->sa_mask.__val[0], action->sa_flags};
    action = &ours;
  }
  if (real_sigaction(number, action, old)) return -1;
  if (old && old->sa_handler == relay_signal) {
    if (action != &ours) was = relayed[number]; // Another thread may have installed the relay just now.
    const int changed = SA_ONSTACK | SA_SIGINFO | SA_RESETHAND;
    old->sa_handler = was.handler;
    old->sa_mask.__val[0] = was.mask;
    old->sa_flags = (old->sa_flags & ~changed) | (was.flags & changed);
  }
  return 0;
}
EXPORT int sigaction(int, const struct sigaction *, struct sigaction *) __attribute__((alias("own_sigaction")));

static void reinstall(int number) {
  struct sigaction action;
  if (!real_sigaction(number, NULL, &action) && needs_relay(number, &action)) own_sigaction(number, &action, NULL);
}

static sighandler_t install(sighandler_t (*real)(int, sighandler_t), int number, sighandler_t handler) {
  sighandler_t old = real(number, handler);
  if (old == SIG_ERR || !LOAD(go_process)) return old;
  if (old == relay_signal) old = relayed[number].handler;
  reinstall(number);
  return old;
}

// libc's other ways to install a handler do not go through sigaction.
#define INSTALLERS(X) X(signal) X(bsd_signal) X(ssignal) X(__sysv_signal) X(sysv_signal) X(sigset)
#define DEFINE(name)                                                                                                \
  static sighandler_t own_##name(int number, sighandler_t to) { return install(NEXT_ADDRESS(name), number, to); }   \
  EXPORT sighandler_t name(int number, sighandler_t to) { return own_##name(number, to); }
INSTALLERS(DEFINE)

// These functions wait with a temporary signal mask. Linux does not tell a handler of it, so it is noted for delivery.c.
#define WAIT(name, parameters, ...)                               \
  FIND_EARLY(name)                                                \
  static int own_##name parameters {                              \
    int(*real) parameters = next_##name();                        \
    const sigset_t *outer = wait_mask;                            \
    wait_mask = mask;                                             \
    int result = real(__VA_ARGS__);                               \
    wait_mask = outer;                                            \
    return result;                                                \
  }                                                               \
  EXPORT int name parameters { return own_##name(__VA_ARGS__); }
WAIT(sigsuspend, (const sigset_t *mask), mask)
WAIT(ppoll, (struct pollfd *fds, nfds_t n, const struct timespec *time, const sigset_t *mask), fds, n, time, mask)
WAIT(pselect, (int n, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *time, const sigset_t *mask), n, in, out, odd, time, mask)
WAIT(epoll_pwait, (int fd, struct epoll_event *events, int n, int time, const sigset_t *mask), fd, events, n, time, mask)
#define WAITS(X) X(sigsuspend) X(ppoll) X(pselect) X(epoll_pwait)

#define REPLACEMENT(name) {#name, (void *)own_##name},
const struct replacement signal_functions[] = {
    INSTALLERS(REPLACEMENT) WAITS(REPLACEMENT) REPLACEMENT(sigaction) REPLACEMENT(sigaltstack){0}};

// Call this before the Go runtime starts, and restore_signals after it has.
EXPORT void wavetap_save_signals(void) {
  for (int number = 1; number < NSIG; number++) real_sigaction(number, NULL, &before_go[number]);
}

// In an armed process Go's calls of sigaction do not come through the probe, so Go has taken SIGURG, SIGPIPE, SIGSEGV,
// SIGBUS and SIGFPE. This gives them back to the program. The agent needs only that its own faults reach Go's handler.
void restore_signals(void) {
  struct sigaction now[NSIG] = {0};
  for (int number = 1; number < NSIG; number++)
    if (!real_sigaction(number, NULL, &now[number]) && agent_code(now[number].sa_handler)) go_handler = now[number].sa_handler;
  STORE(go_process, getpid());
  for (int number = 1; number < NSIG; number++) {
    if (agent_code(now[number].sa_handler)) own_sigaction(number, &before_go[number], NULL);
    else reinstall(number);
  }
}

// Runs `load`, which starts the Go runtime. Go's threads inherit a mask with every signal blocked, so
// they take none that the program means to wait for.
void with_signals_guarded(void (*load)(void)) {
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  wavetap_save_signals();
  load();
  restore_signals();
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
