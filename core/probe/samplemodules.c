// Tells the collector which files are loaded where, so that it can unwind and name samples.
#include "sampler.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define MIRRORS_AT_ONCE 4096

// In the dynamic linker's order, and changed under its lock. A forked child cannot take that lock, which
// a thread of its parent may have held, so the records are kept for it.
static struct known {
  struct known *next;
  struct module record;
  const struct image *image;
  const char *path;
  char name[]; // The linker's; then the path.
} *known;
static bool inherited;

static void announce(const struct known *m) {
  emit_shared(ROLE_DEFINITIONS, &m->record.head, m->path, strlen(m->path));
  for (size_t done = 0; m->image && done < m->image->mirrored; done += MIRRORS_AT_ONCE) {
    const struct mirror *mirrors = (const struct mirror *)((const char *)m->image + m->image->mirrors);
    size_t count = m->image->mirrored - done < MIRRORS_AT_ONCE ? m->image->mirrored - done : MIRRORS_AT_ONCE;
    emit_shared(ROLE_DEFINITIONS, &(struct head)HEAD(KIND_MIRRORS, mirrors), mirrors + done, count * sizeof *mirrors);
  }
}

static struct extent extent_of(const struct dl_phdr_info *module) {
  struct extent extent = {UINT64_MAX, 0};
  for (const Elf64_Phdr *p = module->dlpi_phdr; p < module->dlpi_phdr + module->dlpi_phnum; p++) {
    uint64_t start = module->dlpi_addr + p->p_vaddr;
    if (p->p_type == PT_LOAD && start < extent.start) extent.start = start;
    if (p->p_type == PT_LOAD && start + p->p_memsz > extent.end) extent.end = start + p->p_memsz;
  }
  return extent;
}

static struct known *describe(const struct dl_phdr_info *module) {
  static char resolved[PATH_MAX];
  struct module record = {HEAD(KIND_MODULE, module), extent_of(module), .bias = module->dlpi_addr};
  const char *path = module->dlpi_name;
  // The program has no name here. If the dynamic linker was run as a command, it is not the executable either.
  if (!*path) path = getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
  struct stat file;
  if (record.extent.start == getauxval(AT_SYSINFO_EHDR)) {
    path = VDSO;
  } else if (!stat(path, &file)) {
    record.device = file.st_dev;
    record.inode = file.st_ino;
    record.modified = file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec;
    if ((*module->dlpi_name != '/' || !strncmp(path, "/proc/", 6)) && realpath(path, resolved)) path = resolved;
  }
  struct known *m = malloc(sizeof *m + strlen(module->dlpi_name) + strlen(path) + 2);
  if (!m) return NULL;
  *m = (struct known){.record = record, .image = probe_image_of(module->dlpi_addr)};
  m->path = strcpy(stpcpy(m->name, module->dlpi_name) + 1, path);
  if (m->image) m->record.image = (struct extent){(uintptr_t)m->image, (uintptr_t)m->image + m->image->bytes};
  return m;
}

static void forget_until(struct known **link, const struct known *kept) {
  while (*link != kept) {
    struct known *m = *link;
    STORE(*link, m->next);
    struct module_end record = {HEAD(KIND_MODULE_END, module_end), m->record.extent.start, now()};
    emit_shared(ROLE_DEFINITIONS, &record.head, NULL, 0);
    free(m);
  }
}

// New modules come last, so those that this one is behind, or all the rest if it is new, are gone.
static int compare(struct dl_phdr_info *module, size_t size, void *data) {
  struct known ***link = data, *m = **link;
  (void)size;
  while (m && (m->record.bias != module->dlpi_addr || strcmp(m->name, module->dlpi_name))) m = m->next;
  forget_until(*link, m);
  if (!m && (m = describe(module))) {
    STORE(**link, m);
    announce(m);
  }
  if (m) *link = &m->next;
  return 0;
}

static int scan(struct dl_phdr_info *first, size_t size, void *unused) {
  struct known **link = &known;
  (void)first, (void)size, (void)unused;
  dl_iterate_phdr(compare, &link);
  forget_until(link, NULL);
  return 1;
}

// The outer call only holds the lock.
void sampler_modules_changed(void) {
  if (host_settings.sample_period) dl_iterate_phdr(scan, NULL);
}

void inherit_modules(void) { inherited = true; }

void announce_inherited_modules(void) {
  if (!__atomic_exchange_n(&inherited, false, __ATOMIC_ACQ_REL)) return;
  for (const struct known *m = known; m; m = m->next) announce(m);
}
