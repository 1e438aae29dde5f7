// Captures: recordings that a Python process starts and ends in itself, each with a collector of its own.
// In such a process the probe is not preloaded. Python loads it, and calls the functions that are exported here.
#include "probe.h"

#define HSA_SUCCESS 0
#define HSA_SYSTEM_INFO_VERSION_MAJOR 0

// Changes the stage. When it goes down, this returns only once no thread holds the higher stage.
static void move_to(enum stage next) {
  bool ending = next < stage;
  __atomic_store_n(&stage, next, __ATOMIC_SEQ_CST);
  STORE(thunks_bypassed, next != RECORDING && !hooked);
  if (ending) await_zero(&holders.count);
}

static void stop_in_child(void) {
  holders.count = 0;
  hooked = false;
  move_to(IDLE);
  reset_after_fork();
}

// Whether `wavetap run` preloaded the probe, even if that run has ended since.
EXPORT bool wavetap_preloaded(void) { return recording() || (!armed && collector_gone()); }

// Whether HSA is up, and was started without the probe.
EXPORT bool wavetap_too_late(void) {
  if (hsa_known()) return false;
  uint16_t version[4];
  uint32_t (*get_info)(int, void *) = find_target("hsa_system_get_info", NULL);
  if (!get_info || get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, version) != HSA_SUCCESS) return false;
  // Another thread may be in the middle of starting HSA. hsa_init waits for it, and then only counts a reference.
  uint32_t (*init)(void) = find_target("hsa_init", NULL), (*shut_down)(void) = find_target("hsa_shut_down", NULL);
  bool counted = init() == HSA_SUCCESS, missed = !hsa_known();
  if (counted) shut_down();
  return missed;
}

// `agent` leads to wavetapAgentEnter in Python's extension, so that the process holds one Go runtime.
EXPORT void wavetap_arm(void *agent) {
  move_to(IDLE);
  STORE(armed, true);
  adopt_agent(agent);
  restore_signals();
  python_find();
  pthread_atfork(NULL, NULL, stop_in_child);
  rebind_loaded();
}

// Python holds the GIL during this call, so no other thread is inside HIP with the GIL. calls/hooks.c says why.
EXPORT void wavetap_expect_hooks(bool on) {
  STORE(hooked, on);
  move_to(stage);
}

EXPORT void wavetap_hold_thread_trace(bool held) {
  STORE(thread_trace_held, held);
  notify_collecting();
}

// Begins a capture, and returns whether the collector was reached. `encoded` is a wire.Message: it is not put into the
// environment, which children would inherit. `hook` gets the events of each kind that is asked for.
EXPORT bool wavetap_begin(const char *encoded, void (*hook)(const char *), bool calls, bool dispatches, bool code,
                          bool hold_thread_trace) {
  pthread_mutex_lock(&lifecycle_lock);
  bool decoded = settings_decode(encoded);
  if (decoded) STORE(collector_ended, false);
  settings.traced |= (calls ? TRACE_CALL_HOOKS : 0) | (dispatches ? TRACE_DISPATCH_HOOKS : 0) | (code ? TRACE_CODE_HOOKS : 0);
  threads_reset();
  STORE(thread_trace_held, hold_thread_trace);
  python_forget_lines();
  operators_reset();
  STORE(generation, generation % UINT16_MAX + 1); // It is never 0, which is the generation of a new thread.
  bool reached = decoded && process_writer(ROLE_DEFINITIONS);
  if (reached) {
    hooks_set(hook);
    move_to(AGENT_ONLY);
    python_check(false);
    report_unknown_queues();
    begin_agent();
    move_to(RECORDING);
    note_later_runtime();
    torch_attach(true);
  } else {
    process_reset();
  }
  pthread_mutex_unlock(&lifecycle_lock);
  return reached;
}

// Ends the capture. It returns when all records are in the rings, and no hook is running.
EXPORT void wavetap_end(void) {
  pthread_mutex_lock(&lifecycle_lock);
  move_to(AGENT_ONLY);
  torch_detach();
  if (hsa_known()) notify_agent(HOOK_FINISH);
  move_to(IDLE);
  record_exit(0);
  process_reset();
  pthread_mutex_unlock(&lifecycle_lock);
  hooks_set(NULL);
}
