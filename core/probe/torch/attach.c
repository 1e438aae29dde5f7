// Gives torch the probe's callbacks once its libraries have started, and takes them back when a capture ends.
#include "torch.h"

static bool busy;       // It is no lock: one thread may hold the dynamic linker's lock, which the other needs.
static bool examined;
static pthread_mutex_t handle_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t handle; // Of the callbacks, or 0.

static void *examine(void *library) {
  torch_examine(library);
  return NULL;
}

static void report(const char *consequence, const char *unknown) {
  char text[512];
  snprintf(text, sizeof text, "this PyTorch is unlike those that wavetap knows (in %s), so %s; upgrade wavetap, or open a "
           "trace from torch.profiler", unknown, consequence);
  emit_note(1 << KIND_OPERATOR, text);
}

static bool traced(void) { return LOAD(stage) == RECORDING && settings.traced & TRACE_OPERATORS; }

static void examine_loaded(bool on_new_thread) {
  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD); // Builds for GPUs have the dispatcher there too.
  if (!library) return (void)dlerror();
  pthread_t thread;
  if (!on_new_thread) examine(library);
  else if (pthread_create(&thread, NULL, examine, library) || pthread_join(thread, NULL))
    return emit_note(1 << KIND_OPERATOR, "the process could not start a thread; raise `ulimit -u`");
  STORE(examined, true);
}

// Adds or removes the callbacks. An armed process follows operators while it captures a graph, whose launches a later
// recording may see.
void torch_update(void) {
  if (!LOAD(examined) || torch.unknown_calls) return;
  pthread_mutex_lock(&handle_lock);
  bool wanted = traced() || (armed && LOAD(open_captures));
  if (wanted && !handle) handle = torch.add_callback(callback_for_all(operator_start, operator_end, !torch.unknown_inputs));
  if (!wanted && handle) torch.remove_callback(handle);
  if (!wanted) handle = 0;
  pthread_mutex_unlock(&handle_lock);
}

// Does nothing if torch is not loaded. A thread that has run Python may have torch's modes on, so it asks for a new one;
// inside the dynamic linker it must not.
void torch_attach(bool on_new_thread) {
  KEEP_ERRNO;
  if (!(armed || traced()) || __atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return;
  if (!examined) examine_loaded(on_new_thread);
  STORE(busy, false);
  if (traced() && torch.unknown_calls) report("its operators and labels are not recorded", torch.unknown_calls);
  else if (traced() && torch.unknown_inputs) report("shapes, types, strides and values are null", torch.unknown_inputs);
  torch_update();
}

static void free_handle_lock(void) { handle_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
CONSTRUCTOR static void guard_fork(void) { pthread_atfork(NULL, NULL, free_handle_lock); }

// libtorch.so has no code. It needs the dispatcher and each device's library, so those have started before any module
// that needs it.
static int needs_torch(struct dl_phdr_info *module, size_t size UNUSED, void *address) {
  if (!module_holds(module, address)) return 0;
  const char *names = dynamic_table(module, DT_STRTAB);
  for (const Elf64_Dyn *d = (const Elf64_Dyn *)module_segment(module, PT_DYNAMIC).start; d && d->d_tag != DT_NULL; d++)
    if (d->d_tag == DT_NEEDED && (!strcmp(names + d->d_un.d_val, "libtorch.so") || !strcmp(names + d->d_un.d_val, "libtorch_python.so")))
      return 1;
  return -1;
}

// The module that holds the address is about to run its constructors.
void torch_module_starting(const void *address) {
  if (!LOAD(examined) && may_record() && (armed || traced()) && dl_iterate_phdr(needs_torch, (void *)address) > 0) torch_attach(false);
}
