// Starts the probe in a process, and follows its exit and the modules that it loads.
#include "probe.h"

void record_exit(int code) {
  if (announced_here() && !armed) steps_finish();
  HELD held = !armed || (announced_here() && hold(AGENT_ONLY)); // A child of vfork must not count as a holder.
  if (held) emit_exit(code, 0);
}

static void at_exit(int code, void *unused UNUSED) { record_exit(code); }

static void configure(void) {
  bool decoded = settings_decode(getenv(VARIABLE));
  if (!decoded) return;
  environment_configure(setting_texts[TEXT_KEPT]);
  host_configure();
  on_exit(at_exit, NULL);
  if (settings.traced & TRACE_STANDBY) {
    standing_by = true;
    standby_configure();
    return arm_process();
  }
  if (settings.traced & TRACE_LINES || settings.host.sample_period) python_find();
  pthread_atfork(NULL, NULL, reset_after_fork);
  STORE(has_collector, true);
}

bool configure_process(void) {
  static pthread_once_t configured = PTHREAD_ONCE_INIT;
  pthread_once(&configured, configure);
  return has_collector;
}

CONSTRUCTOR static void start(void) {
  if (!recording() && !standing_by) return;
  if (standing_by) {
    host_stand_by();
  } else {
    process_announce();
    host_modules_changed();
  }
  torch_attach(false); // The program may be linked to torch.
}

// Each module's _init calls this, if anything defines it, before the module's constructors. It is used in place of a
// wrapper of dlopen, because dlopen takes its search path from its caller.
EXPORT void __gmon_start__(void) {
  if (!environ) return; // A module that needs no libc may be initialised before libc.
  rebind_new();
  if (recording() || standing_by) host_modules_changed();
  torch_module_starting(__builtin_return_address(0));
}

EXPORT int dlclose(void *handle) {
  int result = NEXT(dlclose)(handle);
  if (recording() || standing_by) host_modules_changed();
  return result;
}
