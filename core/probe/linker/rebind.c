// Corrects the GOT slots through which modules call HIP, ROCTx, dlsym, ioctl, rocprofiler-register and libc's signal
// functions. It points them at the probe where preloading has not: if Python or HSA has loaded the probe, and in a
// library that was opened with RTLD_DEEPBIND. It empties a weak reference that only the probe satisfies.
#include "linker.h"

static unsigned long long loads; // How many modules had been loaded at the last pass. The linker's lock guards it.

static void *probe_function_named(const char *name) {
  const struct function *function = hip_function(name);
  if (function) return (void *)function->thunk;
  if (!strcmp(name, "dlsym")) return (void *)own_dlsym;
  if (!strcmp(name, "ioctl")) return (void *)own_ioctl;
  if (!strcmp(name, "rocprofiler_register_library_api_table")) return (void *)own_handover;
  return strncmp(name, "roctx", 5) ? signal_function(name) : roctx_function(name);
}

static void write_slot(const struct dl_phdr_info *module, void **slot, void *value) {
  struct extent relro = module_segment(module, PT_GNU_RELRO); // The linker protects the pages that end inside this.
  uintptr_t page = (uintptr_t)slot & -PAGE;
  bool protected = page >= (relro.start & -PAGE) && page + PAGE <= relro.end;
  if (protected && mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE)) return;
  STORE(*slot, value);
  if (protected) mprotect((void *)page, PAGE, PROT_READ);
}

// Returns what a slot should hold. An empty slot belongs to a weak reference, and stays empty.
static void *corrected(const struct dl_phdr_info *module, void *value, const Elf64_Sym *symbol, const char *name, uint32_t type) {
  void *ours = value ? probe_function_named(name) : NULL;
  if (!ours) return value;
  if (value == ours) {
    if (type == R_X86_64_JUMP_SLOT || ELF64_ST_BIND(symbol->st_info) != STB_WEAK || !is_optional(name)) return value;
    return definers_of(name).first ? value : NULL;
  }
  if (type == R_X86_64_64) return value; // The slot is a variable, which the program may have set since.
  if (loaded_late) return ours;
  // If a program that is not position-independent takes a function's address, its PLT entry is that address everywhere.
  if (within(segment_around((void *)getauxval(AT_ENTRY)), (uintptr_t)value)) return value;
  // With one definition, the probe passes the call on to the very function that the module would have called.
  struct definers d = definers_of(name);
  if (!d.ahead && d.behind == 1) return ours;
  uint64_t kind = hip_function(name) ? 1 << KIND_CALL : roctx_function(name) ? 1 << KIND_MARKER : 0;
  static uint64_t noted;
  if (kind & ~noted && !d.ahead && !module_holds(module, value)) { // An address inside the module is a PLT stub.
    noted |= kind;
    emit_note(kind, "a library was opened with RTLD_DEEPBIND, and calls a function that two libraries define; open it without that flag");
  }
  return value;
}

// Only HSA may call the probe's OnLoad and OnUnload, and it finds them with dlsym. So a module's reference to one of
// those names means its own function, or else that of another module.
static void *tool_entry_outside_probe(const struct dl_phdr_info *module, void *value, const Elf64_Sym *symbol,
                                      const char *name, uint32_t type) {
  struct definers d = definers_of(name);
  bool bound_to_probe = value == probe_tool_entry(name) || (type == R_X86_64_JUMP_SLOT && !loaded_late && !d.ahead);
  if (!bound_to_probe) return value;
  return symbol->st_shndx == SHN_UNDEF ? d.first : (void *)(module->dlpi_addr + symbol->st_value);
}

static void rebind_table(const struct dl_phdr_info *module, int64_t tag, int64_t size_tag, size_t skip) {
  const Elf64_Rela *entries = dynamic_table(module, tag);
  const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
  const char *names = dynamic_table(module, DT_STRTAB);
  for (size_t i = skip, n = dynamic_value(module, size_tag) / sizeof *entries; i < n; i++) {
    uint32_t type = ELF64_R_TYPE(entries[i].r_info);
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
    bool pointer = type == R_X86_64_64 && !entries[i].r_addend && !dynamic_value(module, DT_TEXTREL);
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && !pointer) continue;
    void **slot = (void **)(module->dlpi_addr + entries[i].r_offset);
    const char *name = names + symbol->st_name;
    void *value = several_runtimes() && *slot && hip_function(name) ? in_later_runtime(slot, name, *slot) : NULL;
    if (probe_tool_entry(name)) value = tool_entry_outside_probe(module, *slot, symbol, name, type);
    else if (!value) value = symbol->st_shndx == SHN_UNDEF ? corrected(module, *slot, symbol, name, type) : *slot;
    if (value != *slot) write_slot(module, slot, value);
  }
}

static int count(struct dl_phdr_info *module UNUSED, size_t size UNUSED, void *modules) {
  ++*(long long *)modules;
  return 0;
}

static int rebind_module(struct dl_phdr_info *module, size_t size UNUSED, void *skip) {
  long long *old = skip;
  --*old;
  if (*old >= 0) return 0;
  rebind_table(module, DT_JMPREL, DT_PLTRELSZ, 0);
  rebind_table(module, DT_RELA, DT_RELASZ, dynamic_value(module, DT_RELACOUNT));
  return 0;
}

// Rebinds the new modules, which are at the end of the list. It runs once, inside dl_iterate_phdr, whose lock keeps the
// list from changing. If `expected` is given and is not the number of loads so far, it only updates that and returns -1.
static int pass(struct dl_phdr_info *first, size_t size UNUSED, void *expected) {
  if (expected && *(unsigned long long *)expected != first->dlpi_adds) {
    *(unsigned long long *)expected = first->dlpi_adds;
    return -1;
  }
  long long old = loads - first->dlpi_adds;
  if (old) {
    dl_iterate_phdr(count, &old);
    dl_iterate_phdr(rebind_module, &old);
  }
  loads = first->dlpi_adds;
  return 1;
}

// This is called from a module's _init. By then all that its dlopen loads is relocated, and no other dlopen is running.
void rebind_new(void) {
  find_runtimes();
  dl_iterate_phdr(pass, NULL);
}

// Rebinds all modules when the probe is loaded late. One that another thread is loading is listed before it is
// relocated, so dlopen is called to wait for that thread.
void rebind_loaded(void) {
  unsigned long long expected = 0;
  STORE(loaded_late, true);
  find_ioctl();
  find_runtimes();
  loads = 0; // Start again, since the earlier passes left the slots alone.
  while (dl_iterate_phdr(pass, &expected) < 0) dlopen(NULL, RTLD_LAZY);
}

// Where a wrapper has replaced LD_PRELOAD, HSA still loads the probe as one of its tools.
void rebind_unless_preloaded(void) {
  Dl_info probe;
  if (real_dlsym(dlopen(NULL, RTLD_LAZY), "wavetap_rebound") || !dladdr(&loads, &probe)) return;
  dlopen(probe.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL | RTLD_NODELETE); // Later libraries then bind to it.
  rebind_loaded();
  dlerror();
  emit_note(1 << KIND_CALL | 1 << KIND_MARKER,
            "something replaced LD_PRELOAD, so nothing was recorded before HSA started; have it add to that variable");
}

// Returns what dlsym would now give for a function that was looked up before the process was armed.
EXPORT void *wavetap_rebound(const char *name, void *found) {
  const struct function *function = hip_function(name);
  if (function && found == (void *)function->thunk) return found;
  if (function && in_later_runtime(NULL, name, found)) return found;
  if (function) return bind_hip(function - functions, NULL) == found ? (void *)function->thunk : found;
  return roctx_function(name) ?: instead_of_libc(name, found);
}
