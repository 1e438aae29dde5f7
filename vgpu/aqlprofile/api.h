// A stand-in for AMD's libhsa-amd-aqlprofile64.so, for the virtual GPU's targets.
// It writes the PM4 commands that program a GPU's counters, and reads their results.
//
// These are the types of aql_profile_v2.h, laid out alike under shorter names, so
// that building needs nothing of ROCm.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

// hsa_status_t.
typedef enum {
  SUCCESS = 0,
  INFO_BREAK = 1,
  ERROR = 0x1000,
  INVALID_ARGUMENT = 0x1001,
  OUT_OF_RESOURCES = 0x1008,
} status;

// aqlprofile_agent_info_t, with which aqlprofile_agent_info_v1_t begins.
struct agent_info {
  const char *gfxip;
  uint32_t xccs, engines, compute_units, arrays_per_engine;
};

// aqlprofile_pmc_event_t.
struct event {
  uint32_t instance, number, flags, block;
};

// aqlprofile_accumulation_type_t, in the low three bits of an SQ event's flags.
enum { ACCUMULATION = 7, LOW_RESOLUTION = 1, HIGH_RESOLUTION = 2 };

// aqlprofile_pmc_profile_t.
struct profile {
  uint64_t agent;
  const struct event *events;
  uint32_t event_count;
};

// hsa_ven_amd_aqlprofile_id_query_t.
struct block_query {
  const char *name;
  uint32_t id, instances;
};

// hsa_ext_amd_aql_pm4_packet_t. The caller sets the header and the signal.
struct packet {
  uint16_t header, format;
  uint32_t jump[4], remaining_words, reserved[8];
  uint64_t completion;
};

// aqlprofile_pmc_aql_packets_t.
struct counter_packets {
  struct packet start, stop, read;
};

// aqlprofile_buffer_desc_flags_t: the GPU and the host may reach it, and a hint.
enum { UNCACHED_MEMORY = 3 | 2 << 2, NONCOHERENT_MEMORY = 3 | 4 << 2 };

typedef status allocate_callback(void **memory, uint64_t bytes, uint32_t flags, void *user);
typedef void free_callback(void *memory, void *user);
typedef status copy_callback(void *to, const void *from, size_t bytes, void *user);
typedef status sample_callback(struct event event, uint64_t sample, uint64_t value, void *user);
typedef status dimension_callback(int id, const char *name, void *user);
typedef status coordinate_callback(int position, int id, int extent, int coordinate,
                                   const char *name, void *user);
