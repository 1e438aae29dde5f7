// The probe as one of HSA's tools. ROCr calls OnLoad when HSA starts; only then is the agent loaded.
#include "probe.h"

pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
bool hsa_exiting;

// The runtime is about to go, so no window may begin or end any more. The wait is limited, since a signal handler may
// call exit while its thread holds the lock.
static void refuse_windows(void) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += 5;
  bool locked = !pthread_mutex_timedlock(&lifecycle_lock, &deadline);
  STORE(hsa_exiting, true);
  if (locked) pthread_mutex_unlock(&lifecycle_lock);
}

// This runs before the exit handlers of HIP and HSA. OnUnload comes later, and on ROCm 5 never.
static void drain(void) {
  if (armed) refuse_windows();
  if (agent_interrupted) await_sweep();
  notify_agent(HOOK_DRAIN);
}

__attribute__((destructor)) static void finish(void) { notify_agent(HOOK_END); }

static bool collector_lives(void) { return collector_wake() || !collector_gone(); }

// Has the agent record by the present settings, if HSA is up.
void begin_agent(void) {
  word arguments[HOOK_ARGUMENTS] = {(word)&settings, generation, (word)setting_texts[TEXT_ORDER]};
  if (hsa_table && agent_callable()) enter_agent(HOOK_BEGIN, arguments);
}

// Hands HSA's API table to the agent. ROCr may offer it twice, but never on two threads at once.
void hsa_started(void *table) {
  static bool loaded_once;
  if (!may_record() || hsa_table == table) return;
  bool first = !loaded_once;
  loaded_once = true;
  if (first && (!armed || standing_by)) rebind_unless_preloaded();
  if (standing_by) standby_listen();
  pthread_mutex_lock(&lifecycle_lock);
  STORE(hsa_table, table);
  start_agent();
  static struct probe probe;
  uint64_t possible = armed ? UINT64_MAX : settings.traced;
  probe = (struct probe){
      .possible = possible,                .emit = (word)emit_shared,         .origin = (word)thread_origin,
      .gate = (word)entry_point_for,       .thunk = (word)thunk_for,          .interpose = (word)queue_interpose,
      .watch = (word)queue_watch,          .unwatch = (word)queue_unwatch,    .resume = (word)queue_resume,
      .sweeps = (word)&sweeps,             .dispatching = (word)&dispatching, .packets = (word)on_packets,
      .share = (word)share_memory,         .emit_to = (word)writer_emit,      .alive = (word)collector_lives,
      .collecting = (word)collecting,      .hook = (word)run_hook,            .claim = (word)claim_queue,
      .unknown = (word)thunk_for_unknown,  .target = (word)bind_hip,          .copying = (word)&copying,
      .place = (word)place_of_address,     .guard = (word)&guard,
  };
  if (agent_callable()) enter_agent(HOOK_LOAD, (word[HOOK_ARGUMENTS]){(word)table, (word)&probe});
  if (!armed) python_check(false);
  if (stage == RECORDING) begin_agent();
  pthread_mutex_unlock(&lifecycle_lock);
  if (first) atexit(drain); // It is registered last, so that it runs before the destructors of what the agent loaded.
}

EXPORT bool OnLoad(void *table, uint64_t version UNUSED, uint64_t failures UNUSED, const char *const *failed UNUSED) {
  hsa_started(table);
  return true;
}
__typeof__(own_load) own_load __attribute__((alias("OnLoad")));

EXPORT void OnUnload(void) {
  pthread_mutex_lock(&lifecycle_lock);
  if (hsa_table) notify_agent(HOOK_UNLOAD);
  STORE(hsa_table, NULL);
  pthread_mutex_unlock(&lifecycle_lock);
}
void own_unload(void) __attribute__((alias("OnUnload")));
