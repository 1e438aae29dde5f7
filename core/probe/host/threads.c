// Numbers the program's threads as they are created, and starts and ends the host profile of each.
#include "host.h"

#include <threads.h>

static bool enabled;
static pthread_key_t ending;

static THREAD_LOCAL struct host_thread {
  bool started, profiled, sampled, end_deferred;
} host_thread;

static void host_thread_end(void *unused UNUSED) {
  if (!host_thread.end_deferred) { // Wait for one more round of destructors, since the program's own may be probed.
    host_thread.end_deferred = true;
    pthread_setspecific(ending, &host_thread);
  } else if (standing_by) {
    sampler_thread_end();
  } else if (host_thread.profiled) {
    host_thread.profiled = false;
    sampler_thread_end();
    steps_finish();
    steps_release();
  }
}

// Returns whether the thread is profiled. It allocates nothing: a probe calls it, and that may be inside the
// program's own allocator.
bool host_thread_start(void) {
  if (host_thread.started || !recording()) return host_thread.profiled;
  host_thread.started = true;
  if (thread_index() >= settings.host.threads) {
    emit_shared(ROLE_DEFINITIONS, &(struct head)HEAD(KIND_LEFT_OUT, left_out), NULL, 0);
    return false;
  }
  this_thread();
  if (!steps_start(thread_index())) return false;
  host_thread.profiled = true;
  pthread_setspecific(ending, &host_thread);
  return true;
}

// In a process that stands by, a thread is only made ready to be sampled.
static void start_with_sampler(void) {
  if (standing_by) pthread_setspecific(ending, listed_thread());
  if (!(standing_by || host_thread_start()) || host_thread.sampled) return;
  host_thread.sampled = true;
  sampler_thread_start();
}

void host_configure(void) { pthread_key_create(&ending, host_thread_end); }

void host_stand_by(void) {
  STORE(enabled, true);
  start_with_sampler();
}

// Call this after a module may have been loaded or unloaded. The first module with probes starts the host profile.
void host_modules_changed(void) {
  KEEP_ERRNO;
  if (standing_by) {
    HELD held = hold(RECORDING);
    if (held) sampler_modules_changed();
    return;
  }
  bool changed = scan_images();
  if (!changed || !(settings.traced & TRACE_HOST || LOAD(attached_count))) return;
  sampler_modules_changed();
  STORE(enabled, true);
  start_with_sampler();
}

// Unless it is sampled, the child is profiled only from its first probed call, since most children only exec.
void host_after_fork(void) {
  host_thread = (struct host_thread){0};
  steps_after_fork();
  sampler_after_fork();
  if (enabled && (standing_by || settings.host.sample_period)) start_with_sampler();
}

// What a new thread is to run. A C11 thread's function returns an int, which is passed through unchanged.
struct routine {
  void *(*function)(void *);
  void *argument;
  uint32_t index;
};

static void *run_thread(void *data) {
  struct routine routine = *(struct routine *)data;
  int saved_errno = errno;
  host_thread = (struct host_thread){0};
  set_thread_index(routine.index);
  free(data);
  start_with_sampler();
  errno = saved_errno;
  return routine.function(routine.argument);
}

// One call that creates a thread. Its `routine` is NULL if the thread is not the program's, or not profiled.
struct creation {
  struct routine *routine;
  uint32_t index;
  uintptr_t slot; // This stands in for a return address, so that the call can be recorded as a probed one.
};

static void before_creation(struct creation *c, void *function, void *argument) {
  *c = (struct creation){.slot = (uintptr_t)before_creation};
  if (agent_thread(function) || own_thread || !LOAD(enabled)) return;
  c->routine = malloc(sizeof *c->routine);
  if (!c->routine) return;
  if (!standing_by) probe_enter(&c->slot, REGION_CREATE);
  c->index = INCREMENT(last_thread_index);
  *c->routine = (struct routine){function, argument, c->index};
}

static int after_creation(struct creation *c, int error) {
  if (error) {
    __sync_bool_compare_and_swap(&last_thread_index, c->index, c->index - 1);
    free(c->routine);
  } else if (!standing_by && c->index < settings.host.threads) {
    steps_spawned(c->index);
  }
  if (!standing_by) probe_leave(&c->slot);
  return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                          void *argument) {
  __auto_type real = NEXT(pthread_create);
  struct creation c;
  before_creation(&c, (void *)function, argument);
  if (!c.routine) return real(thread, attributes, function, argument);
  return after_creation(&c, real(thread, attributes, run_thread, c.routine));
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
  __auto_type real = NEXT(thrd_create);
  struct creation c;
  before_creation(&c, (void *)function, argument);
  if (!c.routine) return real(thread, function, argument);
  return after_creation(&c, real(thread, (thrd_start_t)(void *)run_thread, c.routine));
}
