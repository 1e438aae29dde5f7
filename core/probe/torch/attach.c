// Gives torch the probe's callbacks once its libraries have started, and takes them back when a capture ends.
#include "torch.h"

static bool busy;       // It is no lock: one thread may hold the dynamic linker's lock, which the other needs.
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

static void attach(bool on_new_thread) {
  static bool examined;
  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD); // Builds for GPUs have the dispatcher there too.
  if (!library) return (void)dlerror();
  pthread_t thread;
  if (!examined && !on_new_thread) examine(library);
  else if (!examined && (pthread_create(&thread, NULL, examine, library) || pthread_join(thread, NULL)))
    return emit_note(1 << KIND_OPERATOR, "the process could not start a thread; raise `ulimit -u`");
  examined = true;
  if (torch.unknown_calls) return report("its operators and labels are not recorded", torch.unknown_calls);
  if (torch.unknown_inputs) report("shapes, types, strides and values are null", torch.unknown_inputs);
  if (!handle) handle = torch.add_callback(callback_for_all(operator_start, operator_end, !torch.unknown_inputs));
}

// Does nothing if torch is not loaded. A thread that has run Python may have torch's modes on, so it asks for a new one;
// inside the dynamic linker it must not.
void torch_attach(bool on_new_thread) {
  KEEP_ERRNO;
  if (!(settings.traced & TRACE_OPERATORS) || __atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return;
  attach(on_new_thread);
  STORE(busy, false);
}

void torch_detach(void) {
  if (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return; // The callbacks then stay, and do nothing.
  if (handle) torch.remove_callback(handle);
  handle = 0;
  STORE(busy, false);
}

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
  HELD held = settings.traced & TRACE_OPERATORS && !handle && hold(RECORDING);
  if (held && dl_iterate_phdr(needs_torch, (void *)address) > 0) torch_attach(false);
}
