// Gives each profiled thread a timer on its CPU time, whose signal takes a sample.
//
// Linux raises such a signal only as the thread returns from the kernel, so it interrupts no system call.
// It must never be left blocked and pending, though, or ppoll and sigwait would see it. So it is the signal
// that glibc keeps for cancelling threads, which no program can block, wait for or handle through glibc.
#include "host.h"

#define SAMPLE_SIGNAL 32

static THREAD_LOCAL struct timing {
  struct sampler *sampler; // NULL unless the timer runs.
  struct extent stack;
  int timer;
  struct sampled record;
  struct timing *next;
} timing;

// The threads of a process that stands by, whose timers run only in a window that samples.
static pthread_mutex_t ready_lock = PTHREAD_MUTEX_INITIALIZER;
static struct timing *ready;
static bool in_window;

static struct sampler *samplers; // A later thread reuses the sampler of one that has ended.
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
    struct timespec clock = {0};
    raw_syscall(SYS_clock_gettime, CLOCK_BOOTTIME, (long)&clock);
    int64_t time = nanoseconds_of(clock);
    HELD held = !armed || hold(RECORDING);
    if (held && timing.sampler && time >= first_sample && !thread_excluded(&self))
      take_sample(timing.sampler, context, timing.stack, time, period, 1 + (int64_t)info->si_overrun);
  } else if (LOAD(cancel_handler)) { // glibc's handler may not return, so the mask is restored first.
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&context->uc_sigmask, 0, sizeof(uint64_t));
    cancel_handler(number, info, data);
  }
}

static void claim_signal(void) {
  struct kernel_action old = {0};
  raw_syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, 0, (long)&old, sizeof old.mask);
  if (old.handler == on_signal) return;
  if (old.flags & SA_SIGINFO) STORE(cancel_handler, old.handler);
  struct kernel_action ours = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER, return_from_signal, ~0ull};
  raw_syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, (long)&ours, 0, sizeof ours.mask);
}

// glibc installs its own handler for the signal at the first call, so the probe takes the signal back.
EXPORT int pthread_cancel(pthread_t thread) {
  int error = NEXT(pthread_cancel)(thread);
  if (LOAD(period)) claim_signal();
  return error;
}

// Linux checks these timers once in each scheduler tick, so a shorter period would only overrun.
static void configure(void) {
  struct timespec resolution = {0};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  tick = resolution.tv_nsec;
  first_sample = now() + settings.host.sample_delay;
  python_check(true);
  if (settings.host.waiting_only) return;
  claim_signal();
  STORE(period, (int64_t)settings.host.sample_period > tick ? (int64_t)settings.host.sample_period : tick);
}

static struct sampler *borrow_sampler(void) {
  for (struct sampler *s = LOAD(samplers); s; s = s->next)
    if (LOAD(s->idle) && __atomic_exchange_n(&s->idle, false, __ATOMIC_ACQ_REL)) return s;
  struct sampler *s = map_memory(sizeof *s);
  if (s == MAP_FAILED) return NULL;
  madvise(s, sizeof *s, MADV_NOHUGEPAGE);
  s->ring = share_memory(ROLE_SAMPLES, SAMPLE_RING_BYTES);
  if (!s->ring) {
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
  if (within(stack, (uintptr_t)&timing)) stack.end = (uintptr_t)&timing; // Leave out the thread-local storage at its top.
  return stack;
}

static struct timespec span_of(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
}

// This may run on any thread.
static const char *start_timer(struct timing *t) {
  struct sampler *s = borrow_sampler();
  if (!s) return "a thread was not sampled while it ran: the process lacked memory or descriptors";
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = &samplers};
  event._sigev_un._tid = t->record.tid;
  clockid_t clock;
  if (pthread_getcpuclockid(t->record.thread, &clock) || raw_syscall(SYS_timer_create, clock, (long)&event, (long)&t->timer)) {
    STORE(s->idle, true);
    return "a thread was not sampled while it ran: it could not have a timer; raise `ulimit -i`";
  }
  s->thread = t->record.thread;
  STORE(t->sampler, s);
  // The timer starts at a random tick of its period, so that threads which live less than a period get their share.
  uint64_t chance = now() * 0x9e3779b97f4a7c15ull >> 16;
  int64_t phase = tick ? chance % period / tick * tick : 0;
  struct itimerspec times = {span_of(period), span_of(phase + 1)};
  raw_syscall(SYS_timer_settime, t->timer, 0, (long)&times);
  return NULL;
}

static void start_sampling(struct timing *t) {
  int64_t time = now();
  t->record.time = time > first_sample ? time : first_sample;
  t->record.python = python_layout;
  emit_shared(ROLE_DEFINITIONS, &t->record.head, NULL, 0);
  const char *problem = period ? start_timer(t) : NULL;
  if (problem) emit_note(1 << KIND_SAMPLE, problem);
}

static void stop_sampling(struct timing *t) {
  struct sampler *s = t->sampler;
  if (!s) return;
  raw_syscall(SYS_timer_delete, t->timer);
  STORE(t->sampler, NULL);
  STORE(s->idle, true);
}

static void prepare_thread(void) {
  sampled_state.tid = raw_syscall(SYS_gettid);
  timing.record = (struct sampled){
      HEAD(KIND_SAMPLED, sampled), sampled_state.tid, .state = (uintptr_t)&sampled_state, .paused = (uintptr_t)&self.paused,
      .thread = pthread_self()};
  if (!period && !standing_by) return;
  if (!timing.stack.end) timing.stack = own_stack(); // A forked child already knows it, from its parent.
  provide_sampler_signal_stack();
  raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&(uint64_t){1ull << (SAMPLE_SIGNAL - 1)}, 0, sizeof(uint64_t));
}

static void add_to_ready(void) {
  prepare_thread();
  pthread_mutex_lock(&ready_lock);
  timing.next = ready;
  ready = &timing;
  if (in_window) start_sampling(&timing);
  pthread_mutex_unlock(&ready_lock);
}

void sampler_thread_start(void) {
  static pthread_once_t configured = PTHREAD_ONCE_INIT;
  KEEP_ERRNO;
  if (standing_by) return add_to_ready();
  if (!settings.host.sample_period) return;
  pthread_once(&configured, configure);
  announce_inherited_modules();
  prepare_thread();
  start_sampling(&timing);
}

void sampler_thread_end(void) {
  // A child that was made without fork's handlers has these variables, but it has no timer.
  if (sampled_state.tid && (long)sampled_state.tid == raw_syscall(SYS_gettid)) {
    if (timing.sampler) claim_signal(); // A thread that cancels itself may never return from pthread_cancel.
    if (standing_by) pthread_mutex_lock(&ready_lock);
    stop_sampling(&timing);
    for (struct timing **link = &ready; *link; link = &(*link)->next)
      if (*link == &timing) {
        *link = timing.next;
        break;
      }
    if (standing_by) pthread_mutex_unlock(&ready_lock);
  }
  sampled_state.tid = 0;
}

static void free_samplers(void) {
  while (samplers) {
    struct sampler *s = samplers;
    samplers = s->next;
    munmap(s, sizeof *s);
  }
}

void sampler_window_begin(void) {
  if (!settings.host.sample_period) return;
  if (!standing_by) return emit_note(1 << KIND_SAMPLE, "the process was armed by Python; start it with `wavetap run --standby`");
  announce_modules_anew();
  pthread_mutex_lock(&ready_lock);
  configure();
  in_window = true;
  for (struct timing *t = ready; t; t = t->next) start_sampling(t);
  pthread_mutex_unlock(&ready_lock);
}

// No thread is taking a sample any more, since the stage has gone down.
void sampler_window_end(void) {
  if (!in_window) return;
  pthread_mutex_lock(&ready_lock);
  in_window = false;
  for (struct timing *t = ready; t; t = t->next) stop_sampling(t);
  free_samplers();
  pthread_mutex_unlock(&ready_lock);
}

// The child inherits no timer, and its rings are unmapped already.
void sampler_after_fork(void) {
  if (!settings.host.sample_period && !standing_by) return;
  pthread_mutex_init(&ready_lock, NULL);
  ready = NULL;
  in_window = false;
  timing.sampler = NULL;
  sampled_state.tid = 0;
  free_samplers();
  first_sample = now() + settings.host.sample_delay;
  modules_inherited = true;
}
