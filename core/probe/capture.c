// Captures: recordings that begin and end while the process runs, each with a collector of its own. Python loads the
// probe and calls the functions that are exported here. A window is a capture that another process asks for.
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
  standby_after_fork();
  reset_after_fork();
}

void arm_process(void) {
  move_to(IDLE);
  STORE(armed, true);
  python_find();
  pthread_atfork(NULL, NULL, stop_in_child);
}

EXPORT bool wavetap_stands_by(void) { return may_record() && standing_by; }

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
  arm_process();
  adopt_agent(agent);
  restore_signals();
  rebind_loaded();
}

// Does the part of arming that needs other threads to run, and so is called without the GIL.
EXPORT void wavetap_listen(void) {
  torch_attach(true);
  standby_listen();
}

// Python holds the GIL during this call, so no other thread is inside HIP with the GIL. calls/hooks.c says why.
EXPORT void wavetap_expect_hooks(bool on) {
  STORE(hooked, on);
  STORE(thunks_bypassed, LOAD(stage) != RECORDING && !on);
}

EXPORT void wavetap_hold_thread_trace(bool held) {
  STORE(thread_trace_held, held);
  notify_collecting();
}

static bool in_window(void) { return stage != IDLE && settings.traced & TRACE_WINDOW; }

// The caller holds the lifecycle lock, and the stage is IDLE.
static uint8_t begin(const char *encoded, void (*hook)(const char *), uint64_t hooked_events, bool hold_thread_trace) {
  bool decoded = settings_decode(encoded);
  if (decoded) STORE(collector_ended, false);
  settings.traced |= hooked_events;
  threads_reset();
  STORE(thread_trace_held, hold_thread_trace);
  python_forget_lines();
  operators_reset();
  graphs_reset();
  STORE(generation, generation % UINT16_MAX + 1); // It is never 0, which is the generation of a new thread.
  if (!decoded || !process_writer(ROLE_DEFINITIONS)) {
    process_reset();
    return CAPTURE_FAILED;
  }
  hooks_set(hook);
  move_to(AGENT_ONLY);
  python_check(false);
  report_unknown_queues();
  begin_agent();
  capture_began = now();
  move_to(RECORDING);
  note_later_runtime();
  torch_attach(true);
  return CAPTURE_BEGAN;
}

// It returns when all records are in the rings. The caller holds the lifecycle lock.
static void end(void) {
  move_to(AGENT_ONLY);
  sampler_window_end();
  torch_update();
  if (hsa_known()) notify_agent(HOOK_FINISH);
  move_to(IDLE);
  emit_exit(0, FLAG_HIDDEN);
  process_reset();
}

// Begins a capture, and returns one of wire's CAPTURE values. `encoded` is a wire.Message: it is not put into the
// environment, which children would inherit. `hook` gets the events of each kind that is asked for.
EXPORT int wavetap_begin(const char *encoded, void (*hook)(const char *), bool calls, bool dispatches, bool code,
                         bool hold_thread_trace) {
  uint64_t events = (calls ? TRACE_CALL_HOOKS : 0) | (dispatches ? TRACE_DISPATCH_HOOKS : 0) | (code ? TRACE_CODE_HOOKS : 0);
  pthread_mutex_lock(&lifecycle_lock);
  int outcome = stage == IDLE ? begin(encoded, hook, events, hold_thread_trace) : CAPTURE_BUSY;
  pthread_mutex_unlock(&lifecycle_lock);
  return outcome;
}

// Ends Python's capture, if it began. No hook is running when this returns.
EXPORT void wavetap_end(void) {
  pthread_mutex_lock(&lifecycle_lock);
  if (stage != IDLE && !in_window()) end();
  pthread_mutex_unlock(&lifecycle_lock);
  hooks_set(NULL);
}

uint8_t begin_window(const char *encoded) {
  pthread_mutex_lock(&lifecycle_lock);
  uint8_t outcome = hsa_exiting ? CAPTURE_LATE : stage == IDLE ? begin(encoded, NULL, 0, false) : CAPTURE_BUSY;
  if (outcome == CAPTURE_BEGAN) {
    sampler_window_begin();
    if (hsa_known()) notify_agent(HOOK_WINDOW);
  }
  pthread_mutex_unlock(&lifecycle_lock);
  return outcome;
}

void end_window(void) {
  pthread_mutex_lock(&lifecycle_lock);
  if (in_window() && !hsa_exiting) {
    announce_quiet_threads();
    announce_quiet_ranges();
    emit_shared(ROLE_DEFINITIONS, &(struct pause){{KIND_PAUSE, FLAG_HIDDEN, sizeof(struct pause)}, PAUSE_AT_END, now()}.head, NULL, 0);
    end();
  }
  pthread_mutex_unlock(&lifecycle_lock);
}
