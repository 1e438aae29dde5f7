// Keeps a process with several copies of HIP working, as when two Python packages each bring their own. A thunk has
// one target, so the thunks serve the copy that was loaded first, and the users of another call it directly.
#include "calls.h"

#define MAX_RUNTIMES 8
#define MAX_DEPENDENCIES 256
#define HIP_NAME "libamdhip64"

// The copies of HIP, in the order of loading. They are written under the dynamic linker's lock.
static struct dl_phdr_info runtimes[MAX_RUNTIMES];
static size_t runtime_count;
static bool later_used;
static void *global_mark; // HIP_MARK in the global scope, or NULL. A copy there hides the others from every module.

static const struct dl_phdr_info *runtime_holding(const void *address) {
  for (const struct dl_phdr_info *r = runtimes; r < runtimes + runtime_count; r++)
    if (module_holds(r, address)) return r;
  return NULL;
}

static int list_runtime(struct dl_phdr_info *module, size_t size UNUSED, void *data) {
  size_t *count = data;
  if (*count < MAX_RUNTIMES && strstr(module->dlpi_name, HIP_NAME) && module_symbol(module, HIP_MARK)) runtimes[(*count)++] = *module;
  return 0;
}

// This runs once, inside dl_iterate_phdr.
static int list_runtimes(struct dl_phdr_info *first, size_t size UNUSED, void *unused UNUSED) {
  static unsigned long long changes;
  if (changes == first->dlpi_adds + first->dlpi_subs) return 1;
  changes = first->dlpi_adds + first->dlpi_subs;
  size_t count = 0;
  dl_iterate_phdr(list_runtime, &count);
  STORE(runtime_count, count);
  return 1;
}

// A library joins the global scope only after its constructors have run, so the mark is looked up each time.
void find_runtimes(void) {
  dl_iterate_phdr(list_runtimes, NULL);
  if (!several_runtimes()) return;
  STORE(global_mark, real_dlsym(RTLD_DEFAULT, HIP_MARK));
  dlerror();
}

bool several_runtimes(void) { return LOAD(runtime_count) > 1; }

// A breadth-first search of a module's dependencies, in the order in which the dynamic linker searches them.
static struct {
  struct dl_phdr_info modules[MAX_DEPENDENCIES];
  size_t count;
  unsigned long long changes; // The search holds until a module is loaded or unloaded.
  const struct dl_phdr_info *runtime;
} search;

static int add_needed(struct dl_phdr_info *module, size_t size UNUSED, void *needed) {
  const char *soname = (const char *)dynamic_table(module, DT_STRTAB) + dynamic_value(module, DT_SONAME);
  bool named = dynamic_value(module, DT_SONAME) && !strcmp(needed, soname);
  if (!named && strcmp(basename(needed), basename(module->dlpi_name))) return 0;
  for (size_t i = 0; i < search.count; i++)
    if (search.modules[i].dlpi_phdr == module->dlpi_phdr) return 1;
  if (search.count < MAX_DEPENDENCIES) search.modules[search.count++] = *module;
  return 1;
}

struct user {
  const void *address;                // Anywhere in a module.
  const struct dl_phdr_info *runtime; // The copy of HIP that the module is or depends on, or NULL.
};

// The lock of dl_iterate_phdr guards the search.
static int find_own_runtime(struct dl_phdr_info *module, size_t size UNUSED, void *data) {
  struct user *user = data;
  if (!module_holds(module, user->address)) return 0;
  if (search.modules[0].dlpi_phdr != module->dlpi_phdr || search.changes != module->dlpi_adds + module->dlpi_subs) {
    search.modules[0] = *module;
    search.count = 1;
    search.changes = module->dlpi_adds + module->dlpi_subs;
    search.runtime = NULL;
    for (const struct dl_phdr_info *m = search.modules; m < search.modules + search.count && !search.runtime; m++) {
      const Elf64_Dyn *entry = (const Elf64_Dyn *)module_segment(m, PT_DYNAMIC).start;
      search.runtime = runtime_holding(entry);
      for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED) dl_iterate_phdr(add_needed, (char *)dynamic_table(m, DT_STRTAB) + entry->d_un.d_val);
    }
  }
  user->runtime = search.runtime;
  return 1;
}

// Whether the probe must choose among copies of HIP for a function. It need not if a preloaded tool gets all the calls.
static bool must_choose(const char *name) {
  void *first = several_runtimes() ? definers_of(name).first : NULL;
  return first && runtime_holding(first);
}

void note_later_runtime(void) {
  if (!LOAD(later_used)) return;
  emit_note(1 << KIND_CALL, "the process uses a second HIP library, whose calls are not traced; have its packages share one");
}

// Returns the function of a later copy of HIP that a reference must lead to, or NULL if it may lead to the thunk.
// `value` is where it leads now. `from` is an address in the module that refers, or NULL for the global scope alone.
void *in_later_runtime(const void *from, const char *name, void *value) {
  if (!must_choose(name)) return NULL;
  struct user user = {from, runtime_holding(value)};
  if (user.runtime == runtime_holding(from)) user.runtime = NULL; // The value may be a PLT stub.
  if (!user.runtime) user.runtime = runtime_holding(LOAD(global_mark));
  if (!user.runtime && from) dl_iterate_phdr(find_own_runtime, &user);
  void *function = user.runtime && user.runtime != runtimes ? module_symbol(user.runtime, name) : NULL;
  if (function && !__atomic_exchange_n(&later_used, true, __ATOMIC_ACQ_REL)) note_later_runtime();
  return function;
}

// Returns the first copy's function if an ordinary search might find another copy's, and otherwise NULL.
void *in_first_runtime(const char *name) {
  return must_choose(name) && runtime_holding(LOAD(global_mark)) != runtimes ? module_symbol(runtimes, name) : NULL;
}
