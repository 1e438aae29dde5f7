// Gives each profiled thread a timer on its CPU time, whose signal takes a sample.
//
// Linux raises such a signal only as the thread returns from the kernel, so it interrupts no system call.
// It must never be left blocked and pending, though, or ppoll and sigwait would see it. So it is the signal
// that glibc keeps for cancelling threads, which no program can block, wait for or handle through glibc.
#include "sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAMPLE_SIGNAL 32
#define RING_BYTES (1 << 20)

__thread struct sampled_state sampled_state __attribute__((tls_model("initial-exec")));
static __thread struct {
  struct sampler *sampler; // NULL unless the timer runs.
  struct extent stack;
  int timer;
} mine __attribute__((tls_model("initial-exec")));

static struct sampler *samplers; // Those of threads that have ended serve later ones.
static int64_t period, tick, first_sample;

struct kernel_action {
  void (*handler)(int, siginfo_t *, void *);
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
};
#define HAS_RESTORER 0x04000000 // SA_RESTORER

static void (*cancel_handler)(int, siginfo_t *, void *);

void return_from_signal(void) __attribute__((visibility("hidden"))); // In samplereturn.S.

static void on_signal(int number, siginfo_t *info, void *data) {
  ucontext_t *context = data;
  if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &samplers) {
    int64_t time = boot_time();
    if (mine.sampler && time >= first_sample && !hiding(&self))
      take_sample(mine.sampler, context, mine.stack, time, period, 1 + (int64_t)info->si_overrun);
  } else if (LOAD(cancel_handler)) { // It may not return.
    kernel(SYS_rt_sigprocmask, SIG_SETMASK, (long)&context->uc_sigmask, 0, sizeof(uint64_t), 0, 0);
    cancel_handler(number, info, data);
  }
}

static void claim_signal(void) {
  struct kernel_action old = {0};
  kernel(SYS_rt_sigaction, SAMPLE_SIGNAL, 0, (long)&old, sizeof old.mask, 0, 0);
  if (old.handler == on_signal) return;
  if (old.flags & SA_SIGINFO) STORE(cancel_handler, old.handler);
  struct kernel_action ours = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER, return_from_signal, ~0ull};
  kernel(SYS_rt_sigaction, SAMPLE_SIGNAL, (long)&ours, 0, sizeof ours.mask, 0, 0);
}

// glibc installs its handler at the first call.
EXPORT int pthread_cancel(pthread_t thread) {
  static __typeof__(&pthread_cancel) real;
  if (!LOAD(real)) STORE(real, (__typeof__(real))real_dlsym(RTLD_NEXT, "pthread_cancel"));
  int error = real(thread);
  if (LOAD(period)) claim_signal();
  return error;
}

// Linux looks at these timers once a tick, so a shorter period would only overrun.
static void configure(void) {
  struct timespec resolution = {0};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  tick = resolution.tv_nsec;
  first_sample = now() + host_settings.sample_delay;
  if (host_settings.waiting_only) return;
  claim_signal();
  STORE(period, (int64_t)host_settings.sample_period > tick ? (int64_t)host_settings.sample_period : tick);
}

static struct sampler *borrow_sampler(void) {
  for (struct sampler *s = LOAD(samplers); s; s = s->next)
    if (LOAD(s->idle) && __atomic_exchange_n(&s->idle, false, __ATOMIC_ACQ_REL)) return s;
  struct sampler *s = mmap(NULL, sizeof *s, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (s == MAP_FAILED) return NULL;
  madvise(s, sizeof *s, MADV_NOHUGEPAGE);
  if (!(s->ring = share_memory(ROLE_SAMPLES, s->ring_bytes = RING_BYTES))) {
    munmap(s, sizeof *s);
    return NULL;
  }
  do s->next = LOAD(samplers);
  while (!__sync_bool_compare_and_swap(&samplers, s->next, s));
  return s;
}

static struct extent own_stack(void) {
  pthread_attr_t attributes;
  void *start = NULL;
  size_t size = 0;
  if (!pthread_getattr_np(pthread_self(), &attributes)) {
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
  }
  struct extent stack = {(uintptr_t)start, (uintptr_t)start + size};
  if (within(stack, (uintptr_t)&mine)) stack.end = (uintptr_t)&mine; // Thread-local storage is at its top.
  return stack;
}

static struct timespec span_of(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static const char *start_timer(void) {
  struct sampler *s = borrow_sampler();
  if (!s) return "a thread was not sampled while it ran: the process lacked memory or descriptors";
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = &samplers};
  event._sigev_un._tid = sampled_state.tid;
  if (kernel(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, (long)&event, (long)&mine.timer, 0, 0, 0)) {
    STORE(s->idle, true);
    return "a thread was not sampled while it ran: it could not have a timer; raise `ulimit -i`";
  }
  if (!mine.stack.end) mine.stack = own_stack(); // A forked child has its parent's.
  keep_signal_stack();
  STORE(mine.sampler, s);
  kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&(uint64_t){1ull << (SAMPLE_SIGNAL - 1)}, 0, sizeof(uint64_t), 0, 0);
  // It starts at any tick of its period, so that threads which are shorter than that get their share.
  uint64_t chance = now() * 0x9e3779b97f4a7c15ull >> 16;
  int64_t phase = tick ? chance % period / tick * tick : 0;
  struct itimerspec times = {span_of(period), span_of(phase + 1)};
  kernel(SYS_timer_settime, mine.timer, 0, (long)&times, 0, 0, 0);
  return NULL;
}

void sampler_thread_start(void) {
  static pthread_once_t configured = PTHREAD_ONCE_INIT;
  if (!host_settings.sample_period) return;
  int saved_errno = errno;
  pthread_once(&configured, configure);
  announce_inherited_modules();
  int64_t time = now();
  sampled_state.tid = kernel(SYS_gettid, 0, 0, 0, 0, 0, 0);
  struct sampled record = {HEAD(KIND_SAMPLED, sampled), sampled_state.tid, time > first_sample ? time : first_sample,
                           (uintptr_t)&sampled_state, (uintptr_t)&self.paused};
  emit_shared(ROLE_DEFINITIONS, &record.head, NULL, 0);
  const char *problem = period ? start_timer() : NULL;
  if (problem) emit_note(1 << KIND_SAMPLE, problem);
  errno = saved_errno;
}

void sampler_thread_end(void) {
  struct sampler *s = mine.sampler;
  // A child that was made without fork's handlers has these variables, but not the timer.
  if (s && (long)sampled_state.tid == kernel(SYS_gettid, 0, 0, 0, 0, 0, 0)) {
    kernel(SYS_timer_delete, mine.timer, 0, 0, 0, 0, 0);
    STORE(mine.sampler, NULL);
    STORE(s->idle, true);
    claim_signal(); // A thread that cancels itself may never return from pthread_cancel.
  }
  sampled_state.tid = 0;
}

// The child inherits no timer, and its rings are unmapped already.
void sampler_after_fork(void) {
  if (!host_settings.sample_period) return;
  mine.sampler = NULL;
  sampled_state.tid = 0;
  while (samplers) {
    struct sampler *s = samplers;
    samplers = s->next;
    munmap(s, sizeof *s);
  }
  first_sample = now() + host_settings.sample_delay;
  inherit_modules();
}
