// Puts probes into a loaded module, before any of its code has run. wire.Plan describes the input.
#include "host.h"

#define REACH (1ul << 31)  // How far a jump goes.
#define STRIDE (1ul << 20) // The distance between the addresses at which free memory is sought.

// Returns the entry of the settings that asks for the module to be patched, or NULL.
const struct patched_module *plan_for(const struct dl_phdr_info *module) {
  struct stat file;
  if (!settings.patched_modules || stat(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", &file)) return NULL;
  for (const struct patched_module *m = patched_modules; m < patched_modules + settings.patched_modules; m++)
    if (m->device == file.st_dev && m->inode == file.st_ino && m->modified == nanoseconds_of(file.st_mtim)) return m;
  return NULL;
}

static void *map_at(uintptr_t address, size_t bytes) {
  void *got = mmap((void *)address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (got != MAP_FAILED && got != (void *)address) munmap(got, bytes);
  return got == (void *)address ? got : NULL;
}

// Maps memory within a jump's reach of the module: below it if possible, or else as far above it as can be, since a
// program's heap grows just above.
static char *map_near(struct extent module, size_t bytes) {
  char *found = NULL;
  for (uintptr_t at = module.start - bytes; !found && at >= STRIDE && module.end - at < REACH; at -= STRIDE)
    found = map_at(at, bytes);
  for (uintptr_t at = module.start + REACH - STRIDE - bytes; !found && at >= module.end; at -= STRIDE)
    found = map_at(at, bytes);
  return found;
}

static bool protect_code(const struct dl_phdr_info *module, bool writable) {
  FOR_EACH_SEGMENT(p, module) {
    uintptr_t start = module->dlpi_addr + p->p_vaddr;
    int access = PROT_READ | PROT_EXEC | (writable || p->p_flags & PF_W ? PROT_WRITE : 0);
    if (p->p_type == PT_LOAD && p->p_flags & PF_X && mprotect((void *)(start & -PAGE), start % PAGE + p->p_memsz, access))
      return false;
  }
  return true;
}

static void add32(char *at, uint32_t amount) {
  uint32_t value;
  memcpy(&value, at, sizeof value);
  value += amount;
  memcpy(at, &value, sizeof value);
}

static const char *apply(const struct dl_phdr_info *module, const struct plan *plan, struct image **image) {
  const struct patch *patches = (const struct patch *)(plan + 1);
  const uint32_t *fixups = (const uint32_t *)(patches + plan->patches);
  const struct image *stored = (const struct image *)((const char *)plan + plan->image_offset);
  size_t bytes = (stored->bytes + PAGE - 1) & -PAGE;
  char *code = map_near((struct extent){module_extent(module).start & -PAGE, module->dlpi_addr + plan->end}, bytes);
  if (!code) return "there is no free memory near it; write an instrumented file with -o";
  uint32_t moved = (uintptr_t)code - module->dlpi_addr - stored->address;
  memcpy(code, stored, stored->bytes);
  for (uint64_t i = 0; i < plan->fixups; i++) add32(code + fixups[i], -moved);
  if (mprotect(code, bytes, PROT_READ | PROT_EXEC) || !protect_code(module, true)) {
    munmap(code, bytes);
    return "this system lets no program change its code; write an instrumented file with -o";
  }
  for (const struct patch *p = patches; p < patches + plan->patches; p++) {
    char *at = memcpy((char *)(module->dlpi_addr + p->address), p->code, p->size);
    if (p->jump >= 0) add32(at + p->jump, moved);
  }
  protect_code(module, false);
  *image = (struct image *)code;
  return NULL;
}

// Returns what went wrong, or NULL.
const char *patch_module(const struct dl_phdr_info *module, const struct patched_module *entry, struct image **image) {
  struct stat file;
  char path[64];
  snprintf(path, sizeof path, "/proc/%u/fd/%u", entry->pid, entry->descriptor);
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  void *plan = fd < 0 || fstat(fd, &file) ? MAP_FAILED : mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (fd >= 0) close(fd);
  if (plan == MAP_FAILED) return "its process may not read wavetap's memory; write an instrumented file with -o";
  const char *problem = apply(module, plan, image);
  munmap(plan, file.st_size);
  return problem;
}
