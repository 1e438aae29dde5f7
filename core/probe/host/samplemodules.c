// Tells the collector which files are loaded where, so that it can unwind and name samples.
#include "host.h"

#define MIRRORS_AT_ONCE 4096

// The loaded modules, in the dynamic linker's order. They are changed under its lock. A forked child cannot take that
// lock, which a thread of its parent may have held, so the records are kept for the child to send again.
static struct known {
  struct known *next;
  struct module record;
  const struct image *image;
  const char *path;
  char name[]; // The dynamic linker's name for the module, followed by the path.
} *known;
bool modules_inherited; // This is a forked child that has not yet announced them.

static void announce(const struct known *m) {
  emit_shared(ROLE_DEFINITIONS, &m->record.head, m->path, strlen(m->path));
  for (size_t done = 0; m->image && done < m->image->mirrored; done += MIRRORS_AT_ONCE) {
    const struct mirror *mirrors = (const struct mirror *)((const char *)m->image + m->image->mirrors);
    size_t count = min(m->image->mirrored - done, MIRRORS_AT_ONCE);
    emit_shared(ROLE_DEFINITIONS, &(struct head)HEAD(KIND_MIRRORS, mirrors), mirrors + done, count * sizeof *mirrors);
  }
}

static struct known *describe(const struct dl_phdr_info *module) {
  static char resolved[PATH_MAX];
  struct module record = {HEAD(KIND_MODULE, module), module_extent(module), .bias = module->dlpi_addr};
  const char *path = module->dlpi_name;
  // The program's own name is empty here. If the dynamic linker was run as a command, /proc/self/exe is the linker.
  if (!*path) path = getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
  struct stat file;
  if (record.extent.start == getauxval(AT_SYSINFO_EHDR)) {
    path = VDSO;
  } else if (!stat(path, &file)) {
    record.device = file.st_dev;
    record.inode = file.st_ino;
    record.modified = nanoseconds_of(file.st_mtim);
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

// Matches a loaded module with the list. New modules come last, so the entries that are skipped to find this one have
// been unloaded; if this one is new, all the remaining entries have.
static int compare(struct dl_phdr_info *module, size_t size UNUSED, void *data) {
  struct known ***link = data, *m = **link;
  while (m && (m->record.bias != module->dlpi_addr || strcmp(m->name, module->dlpi_name))) m = m->next;
  forget_until(*link, m);
  if (!m) m = describe(module);
  if (m && **link != m) {
    STORE(**link, m);
    announce(m);
  }
  if (m) *link = &m->next;
  return 0;
}

static int scan(struct dl_phdr_info *first UNUSED, size_t size UNUSED, void *anew) {
  if (anew) forget_until(&known, NULL);
  struct known **link = &known;
  dl_iterate_phdr(compare, &link);
  forget_until(link, NULL);
  return 1;
}

// The outer dl_iterate_phdr is there only to hold the dynamic linker's lock.
void sampler_modules_changed(void) {
  if (settings.host.sample_period) dl_iterate_phdr(scan, NULL);
}

void announce_modules_anew(void) { dl_iterate_phdr(scan, &known); }

void announce_inherited_modules(void) {
  if (!__atomic_exchange_n(&modules_inherited, false, __ATOMIC_ACQ_REL)) return;
  for (const struct known *m = known; m; m = m->next) announce(m);
}
