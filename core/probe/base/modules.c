// Reads the headers and dynamic sections of loaded modules. Unlike dlsym, this is safe inside dl_iterate_phdr, and
// runs no constructor.
#include "base.h"

// Returns where the module's segment of that type lies in memory, or an empty extent if it has none.
struct extent module_segment(const struct dl_phdr_info *module, uint32_t type) {
  FOR_EACH_SEGMENT(p, module)
    if (p->p_type == type) return (struct extent){module->dlpi_addr + p->p_vaddr, module->dlpi_addr + p->p_vaddr + p->p_memsz};
  return (struct extent){0};
}

// Returns the addresses from the start of the module's first loaded segment to the end of its last.
struct extent module_extent(const struct dl_phdr_info *module) {
  struct extent extent = module_segment(module, PT_LOAD); // ELF lists them in the order of their addresses.
  FOR_EACH_SEGMENT(p, module)
    if (p->p_type == PT_LOAD) extent.end = module->dlpi_addr + p->p_vaddr + p->p_memsz;
  return extent;
}

static struct extent loaded_segment(const struct dl_phdr_info *module, uintptr_t address) {
  FOR_EACH_SEGMENT(p, module) {
    struct extent segment = {module->dlpi_addr + p->p_vaddr, module->dlpi_addr + p->p_vaddr + p->p_memsz};
    if (p->p_type == PT_LOAD && within(segment, address)) return segment;
  }
  return (struct extent){0};
}

bool module_holds(const struct dl_phdr_info *module, const void *address) {
  return loaded_segment(module, (uintptr_t)address).end;
}

static int widen_to_segment(struct dl_phdr_info *module, size_t size UNUSED, void *data) {
  struct extent *extent = data, segment = loaded_segment(module, extent->start);
  if (segment.end) *extent = segment;
  return segment.end != 0;
}

// Returns the loaded segment that holds an address. If there is none, the extent starts and ends at the address.
struct extent segment_around(const void *address) {
  struct extent extent = {(uintptr_t)address, (uintptr_t)address};
  dl_iterate_phdr(widen_to_segment, &extent);
  return extent;
}

uintptr_t dynamic_value(const struct dl_phdr_info *module, int64_t tag) {
  for (const Elf64_Dyn *d = (const Elf64_Dyn *)module_segment(module, PT_DYNAMIC).start; d && d->d_tag != DT_NULL; d++)
    if (d->d_tag == tag) return d->d_un.d_val;
  return 0;
}

// Returns the address in a dynamic entry. glibc has added the load bias to it, unless the section is read-only.
const void *dynamic_table(const struct dl_phdr_info *module, int64_t tag) {
  uintptr_t address = dynamic_value(module, tag);
  return (const void *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

static void *definition(const struct dl_phdr_info *module, uint32_t index, const char *name) {
  const Elf64_Sym *symbol = (const Elf64_Sym *)dynamic_table(module, DT_SYMTAB) + index;
  if (symbol->st_shndx == SHN_UNDEF || strcmp((const char *)dynamic_table(module, DT_STRTAB) + symbol->st_name, name)) return NULL;
  return (void *)(module->dlpi_addr + symbol->st_value);
}

// Returns the address of a symbol that the module defines, or NULL.
void *module_symbol(const struct dl_phdr_info *module, const char *name) {
  void *found = NULL;
  if (!dynamic_value(module, DT_GNU_HASH)) { // The second word of a DT_HASH table is the number of symbols.
    uint32_t symbols = dynamic_value(module, DT_HASH) ? ((const uint32_t *)dynamic_table(module, DT_HASH))[1] : 0;
    for (uint32_t i = 0; i < symbols && !found; i++) found = definition(module, i, name);
    return found;
  }
  const struct {
    uint32_t buckets, first_symbol, filter_words, shift;
    uint64_t filter[];
  } *table = dynamic_table(module, DT_GNU_HASH);
  const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words), *chains = buckets + table->buckets;
  uint32_t hash = 5381;
  for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
  for (uint32_t i = table->buckets ? buckets[hash % table->buckets] : 0; i && !found; i++) {
    uint32_t entry = chains[i - table->first_symbol]; // The symbol's hash; its lowest bit ends the chain.
    if ((entry | 1) == (hash | 1)) found = definition(module, i, name);
    if (entry & 1) break;
  }
  return found;
}

static int count_definer(struct dl_phdr_info *module, size_t size UNUSED, void *data) {
  struct definers *d = data;
  bool probe = module_segment(module, PT_DYNAMIC).start == (uintptr_t)_DYNAMIC;
  void *found = probe ? NULL : module_symbol(module, d->name);
  d->passed_probe |= probe;
  if (found) ++*(d->passed_probe ? &d->behind : &d->ahead);
  if (!d->first) d->first = found;
  return 0;
}

struct definers definers_of(const char *name) {
  struct definers d = {.name = name};
  dl_iterate_phdr(count_definer, &d);
  return d;
}
