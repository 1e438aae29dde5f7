// Ties each AQL packet to the call that wrote it.
//
// ROCr may hand a packet to the tool on another thread: one that rings the same doorbell, or its own
// when the hardware queue is full. So the origin is noted when the packet's slot is reserved.
#include "probe.h"

#include <stdlib.h>

#define MAX_QUEUES 1024   // Packets of further queues get the origin of the thread that hands them over.

enum { VENDOR_SPECIFIC, KERNEL_DISPATCH = 2, BARRIER_OR = 5 };      // hsa_packet_type_t
enum { PM4_IB = 1, BARRIER_VALUE = 2, INTERCEPT_MARKER = 0xfe }; // The formats of AMD's vendor packets.

struct packet {
  _Alignas(64) uint8_t type;
  uint8_t fences, format, rest[53];
  uint64_t completion_signal;
};

struct watched {
  struct tally tally;
  uint64_t id, mask;
  struct slot {
    uint64_t reserved; // The packet's index, plus 1.
    struct origin origin;
  } slots[];
};

static const void *queues[MAX_QUEUES];
static struct watched *watches[MAX_QUEUES];
static size_t used;

// The agent makes one call of these two at a time. No packet is written to the queue meanwhile.
void *queue_watch(const void *queue, uint64_t size, uint64_t id) {
  // Twice the size: writers reserve slots beyond a full queue, and then wait.
  struct watched *w = calloc(1, sizeof *w + 2 * size * sizeof *w->slots);
  if (!w) return NULL;
  *w = (struct watched){{.spare = UINT64_MAX}, id, 2 * size - 1};
  size_t i = 0;
  while (i < used && queues[i]) i++;
  if (i < MAX_QUEUES) {
    watches[i] = w;
    STORE(queues[i], queue);
    if (i == used) STORE(used, i + 1);
  }
  return w;
}

void queue_unwatch(void *watched) {
  for (size_t i = 0; i < used; i++)
    if (queues[i] && watches[i] == watched) STORE(queues[i], NULL);
  free(watched);
}

// The packet's header is stored later, with release order, which publishes the slot too.
static void note_origin(const void *queue, uint64_t first, uint64_t count) {
  size_t i = 0, n = LOAD(used);
  while (i < n && LOAD(queues[i]) != queue) i++;
  if (i == n || !gate_open()) return;
  struct watched *w = watches[i];
  struct origin origin;
  HELD held = armed && hold(RECORDING); // So that the capture's end sees the tally.
  thread_origin(&origin);
  for (uint64_t last = 0; held && !(origin.flags & FLAG_HIDDEN) && last < first + count;)
    last = __sync_val_compare_and_swap(&w->tally.wanted, last, first + count);
  for (uint64_t index = first; index - first < count && index - first <= w->mask; index++)
    w->slots[index & w->mask] = (struct slot){index + 1, origin};
}

static uint64_t (*add_write_index[WRITE_INDEX_VARIANTS])(const void *, uint64_t);
static uint64_t (*cas_write_index[WRITE_INDEX_VARIANTS])(const void *, uint64_t, uint64_t);

#define RESERVERS(n)                                                              \
  static uint64_t add_##n(const void *queue, uint64_t count) {                    \
    uint64_t first = add_write_index[n](queue, count);                            \
    note_origin(queue, first, count);                                             \
    return first;                                                                 \
  }                                                                               \
  static uint64_t cas_##n(const void *queue, uint64_t expected, uint64_t value) { \
    uint64_t first = cas_write_index[n](queue, expected, value);                  \
    if (first == expected) note_origin(queue, first, value - first);              \
    return first;                                                                 \
  }
RESERVERS(0) RESERVERS(1) RESERVERS(2) RESERVERS(3)

void *reserver_for(size_t variant, void *original) {
  void *const ours[2 * WRITE_INDEX_VARIANTS] = {add_0, add_1, add_2, add_3, cas_0, cas_1, cas_2, cas_3};
  if (variant < WRITE_INDEX_VARIANTS) add_write_index[variant] = original;
  else cas_write_index[variant - WRITE_INDEX_VARIANTS] = original;
  return ours[variant];
}

static bool known(const struct packet *p) {
  if (p->type != VENDOR_SPECIFIC) return p->type <= BARRIER_OR;
  return p->format == PM4_IB || p->format == BARRIER_VALUE || p->format == INTERCEPT_MARKER;
}

// ROCr's hsa_amd_queue_intercept_handler. The agent rewrites a packet, and this writes the result,
// which is cheaper than a call from Go back to C. ROCr wants one write for each packet of the
// program's, and hands over more than one only when another tool has already rewritten it.
void on_packets(const void *packets, uint64_t count, uint64_t index, void *watched,
                void (*write)(const void *, uint64_t)) {
  const struct packet *in = packets;
  struct watched *w = watched;
  struct packet out[REWRITTEN_PACKETS * count], *end = out;
  struct slot slot = w->slots[index & w->mask];
  for (uint64_t i = 0; i < count; i++) {
    if (!known(&in[i]) && settings.traced & TRACE_KERNELS && collecting()) count_unknown_packet();
    bool wanted = (in[i].type == KERNEL_DISPATCH && LOAD(stage) != IDLE) || in[i].completion_signal || !w->tally.spare;
    if (!wanted || !gate_open()) {
      w->tally.spare -= !wanted;
      *end++ = in[i];
      continue;
    }
    if (slot.reserved != index + 1) thread_origin(&slot.origin);
    uintptr_t arguments[HOOK_ARGUMENTS] = {(uintptr_t)&in[i], w->id, (uintptr_t)&slot.origin, (uintptr_t)end};
    end += enter_agent(HOOK_PACKET, arguments);
  }
  STORE(w->tally.handed, index + 1);
  write(out, end - out);
}
