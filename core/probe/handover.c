// In AMD's own builds, from 6.2 on, each library hands its API table to rocprofiler-register, which
// passes it to rocprofiler-sdk if the process has a tool for that, as PyTorch does. The probe sees the
// tables first and then lets the hand-over go on, so the SDK wraps wavetap's hooks and both work.
#include "probe.h"

#define EXPORTED(...)
#define TABLE(...)
#include "calls/functions.h"

#define NO_TOOLS 1 // ROCP_REG_NO_TOOLS

// HipDispatchTable, rcclApiFuncTable, RocDecodeDispatchTable and RocJpegDispatchTable
struct api_table {
  uint64_t size;
  void *slots[];
};

static size_t slots_of(const struct api_table *table) { return (table->size - sizeof *table) / sizeof(void *); }

static void watch_unknown(struct api_table *table, size_t known) {
  for (size_t i = known; i < slots_of(table); i++) table->slots[i] = thunk_for_unknown(table->slots[i]);
}

static void trace_table(struct api_table *table, const uint16_t *numbers, size_t known) {
  // A thunk has one target, so a second copy of the library is left alone.
  for (size_t i = 0; i < known && i < slots_of(table); i++)
    if (table->slots[i] && !LOAD(targets[numbers[i]])) table->slots[i] = thunk_for(numbers[i], table->slots[i]);
  watch_unknown(table, known);
}

#define HANDOVER(name, domain, ...)                                    \
  if (!strcmp(library, name) && (armed || settings.traced >> domain & 1)) { \
    static const uint16_t numbers[] = {__VA_ARGS__};                   \
    trace_table(tables[0], numbers, sizeof numbers / sizeof *numbers); \
  }

EXPORT int rocprofiler_register_library_api_table(const char *library, void *import, uint32_t version,
                                                  void **tables, uint64_t count, void *id) {
  if (count && may_record()) {
    if (!strcmp(library, "hsa")) hsa_started(tables[0]);
    HANDOVERS
    if (!strcmp(library, "hip")) watch_unknown(tables[0], HIP_SLOTS); // HIP's known functions are interposed by name.
  }
  __typeof__(&rocprofiler_register_library_api_table) real =
      find_target(__func__, (void *)own_handover);
  return real ? real(library, import, version, tables, count, id) : NO_TOOLS;
}
__typeof__(own_handover) own_handover __attribute__((alias("rocprofiler_register_library_api_table")));
