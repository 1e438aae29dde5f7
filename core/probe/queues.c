// Ties each AQL packet to the call that wrote it.
//
// ROCr may hand a packet to the tool on another thread: one that rings the same doorbell, or its own
// when the hardware queue is full. So the origin is noted when the packet's slot is reserved.
#include "probe.h"

#include <stdlib.h>

#define MAX_QUEUES 1024   // Packets of further queues get the origin of the thread that hands them over.

enum { VENDOR_SPECIFIC, KERNEL_DISPATCH = 2, BARRIER_OR = 5 };      // hsa_packet_type_t
enum { PM4_IB = 1, BARRIER_VALUE = 2, INTERCEPT_MARKER = 0xfe }; // The formats of AMD's vendor packets.

// hsa_kernel_dispatch_packet_t. Every kind of packet has its type and signal.
struct packet {
  _Alignas(64) uint8_t type;
  uint8_t fences, format, setup;
  uint16_t workgroup[4];
  uint32_t grid[3], private_bytes, group_bytes;
  uint64_t kernel_object, kernarg, reserved, completion_signal;
};
_Static_assert(sizeof(struct packet) == 64, "an AQL packet");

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

_Alignas(64) struct dispatching dispatching = {.epoch = 1};

// The agent makes one call of these two at a time. No packet is written to the queue meanwhile.
void *queue_watch(const void *queue, uint64_t size, uint64_t id) {
  // Twice the size: writers reserve slots beyond a full queue, and then wait.
  struct watched *w = calloc(1, sizeof *w + 2 * size * sizeof *w->slots);
  if (!w) return NULL;
  w->tally.spare = UINT64_MAX, w->id = id, w->mask = 2 * size - 1;
  for (size_t i = 0; i < used; i++)
    if (queues[i] == queue) STORE(queues[i], NULL); // It was never destroyed, and went when HSA shut down.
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

// A kernel object is the address of a descriptor of 64 bytes. Those of one code object are neighbours.
static struct plain_kernel *place_of(struct watched *w, uint64_t object) {
  return &w->tally.shortcut.kernels[(object >> 6 ^ object >> 14) % SHORTCUT_KERNELS];
}

// Records a plain dispatch and gives it a signal, or returns false; see wire.Shortcut.
static bool take_shortcut(struct watched *w, const struct origin *origin, struct packet *p) {
  struct shortcut *s = &w->tally.shortcut;
  const struct plain_kernel *kernel = place_of(w, p->kernel_object);
  if (p->type != KERNEL_DISPATCH || p->completion_signal || origin->flags & FLAG_HIDDEN) return false;
  if (origin->generation != generation) return false;
  if (kernel->object != p->kernel_object || kernel->epoch != LOAD(dispatching.epoch)) return false;
  if (!w->tally.spare || s->taken == LOAD(s->stocked)) return false;
  w->tally.spare--;
  struct dispatch record = {
      HEAD(KIND_DISPATCH, dispatch), *origin, INCREMENT(dispatching.last_id), kernel->id, kernel->agent, w->id,
      p->group_bytes, p->private_bytes, {p->grid[0], p->grid[1], p->grid[2]},
      {p->workgroup[0], p->workgroup[1], p->workgroup[2], p->workgroup[3]}, 0};
  if (!emit_shared(ROLE_EVENTS, &record.head, NULL, 0)) return true;
  struct ticket *ticket = &s->tickets[s->taken % SHORTCUT_TICKETS];
  ticket->id = record.id, ticket->enqueue = origin->time;
  p->completion_signal = ticket->signal;
  STORE(s->taken, s->taken + 1);
  return true;
}

// ROCr's hsa_amd_queue_intercept_handler. The agent rewrites a packet that is not plain, and this writes
// the result, which is cheaper than a call from Go back to C. ROCr wants one write for each packet of the
// program's, and hands over more than one only when another tool has already rewritten it.
void on_packets(const void *packets, uint64_t count, uint64_t index, void *watched,
                void (*write)(const void *, uint64_t)) {
  const struct packet *in = packets;
  struct watched *w = watched;
  struct packet out[REWRITTEN_PACKETS * count], *end = out;
  struct slot slot = w->slots[index & w->mask];
  for (uint64_t i = 0; i < count; i++) {
    if (!known(&in[i]) && settings.traced & TRACE_KERNELS && collecting()) count_unknown_packet();
    bool traced = in[i].type == KERNEL_DISPATCH && LOAD(stage) != IDLE && settings.traced & (TRACE_KERNELS | TRACE_ORDER);
    bool wanted = traced || in[i].completion_signal || !w->tally.spare;
    if (!wanted || !gate_open()) {
      w->tally.spare -= !wanted;
      *end++ = in[i];
      continue;
    }
    if (slot.reserved != index + 1) thread_origin(&slot.origin);
    *end = in[i];
    if (take_shortcut(w, &slot.origin, end)) {
      end++;
      continue;
    }
    uintptr_t arguments[HOOK_ARGUMENTS] = {(uintptr_t)&in[i], w->id, (uintptr_t)&slot.origin, (uintptr_t)end,
                                           (uintptr_t)place_of(w, in[i].kernel_object)};
    end += enter_agent(HOOK_PACKET, arguments);
  }
  STORE(w->tally.handed, index + 1);
  write(out, end - out);
}
