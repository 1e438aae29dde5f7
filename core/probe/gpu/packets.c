// The handler of intercept queues. It records plain dispatches, and gives the agent the packets that need more.
#include "queues.h"

_Alignas(64) struct dispatching dispatching = {.epoch = 1};

static bool is_dispatch(const struct packet *p) {
  if (p->type != VENDOR_SPECIFIC) return p->type == KERNEL_DISPATCH;
  return p->format == EXTENDED_DISPATCH || p->format == DESCRIBED_DISPATCH;
}

static bool known(const struct packet *p) {
  if (p->type != VENDOR_SPECIFIC) return p->type <= BARRIER_OR;
  return (p->format >= PM4_IB && p->format <= DESCRIBED_DISPATCH) || p->format == INTERCEPT_MARKER;
}

// A kernel object is the address of a descriptor of 64 bytes. Those of one code object are neighbours.
static struct plain_kernel *place_of(struct watched *w, uint64_t object) {
  return &w->tally.shortcut.kernels[(object >> 6 ^ object >> 14) % SHORTCUT_KERNELS];
}

// Builds the record of a dispatch, but for its ids. An extended dispatch counts clusters, and the workgroups in each.
// Each member is set by itself, since an initialiser would clear and copy the record, which takes twice as long.
static void describe(struct dispatch *d, const struct watched *w, const struct origin *origin, const struct packet *p) {
  d->head = (struct head)HEAD(KIND_DISPATCH, dispatch);
  d->origin = *origin;
  d->id = d->kernel = d->agent = d->group = 0;
  d->queue = w->id;
  d->lds = p->group_bytes;
  d->scratch = p->private_bytes;
  memcpy(d->workgroup, p->workgroup, sizeof d->workgroup);
  const uint32_t clusters[] = {p->grid[0], p->grid[1] & 0xffff, p->grid[1] >> 16};
  for (int i = 0; i < 3; i++)
    d->grid[i] = p->type == KERNEL_DISPATCH ? p->grid[i] : clusters[i] * (uint8_t)(p->grid[2] >> 8 * i) * p->workgroup[i];
}

// Records a plain dispatch and gives it a signal, or returns false. It is here only for speed; see wire.Shortcut.
static bool take_shortcut(struct watched *w, struct dispatch *record, struct packet *p) {
  struct shortcut *s = &w->tally.shortcut;
  const struct plain_kernel *kernel = place_of(w, p->kernel_object);
  if (p->type != KERNEL_DISPATCH || p->completion_signal || record->origin.flags & FLAG_HIDDEN) return false;
  if (record->origin.generation != generation) return false;
  if (kernel->object != p->kernel_object || kernel->epoch != LOAD(dispatching.epoch)) return false;
  if (s->taken == LOAD(s->stocked)) return false;
  record->id = INCREMENT(dispatching.last_id);
  record->kernel = kernel->id;
  record->agent = kernel->agent;
  if (!emit_shared(ROLE_EVENTS, &record->head, NULL, 0)) return true;
  struct shortcut_slot *slot = &s->slots[s->taken % SHORTCUT_SLOTS];
  slot->id = record->id;
  slot->enqueue = record->origin.time;
  p->completion_signal = slot->signal;
  STORE(s->taken, s->taken + 1);
  return true;
}

// Returns how many packets it made of this one, at most REWRITTEN_PACKETS.
static size_t rewrite(struct watched *w, const struct packet *in, uint64_t index, struct packet *out) {
  *out = *in;
  if (!known(in) && settings.traced & TRACE_KERNELS && collecting()) count_unknown_packet();
  bool traced = is_dispatch(in) && LOAD(stage) != IDLE && settings.traced & (TRACE_KERNELS | TRACE_ORDER);
  if (!(traced || in->completion_signal) || !agent_callable()) return 1;
  const struct reservation *r = reservation_from(w, index);
  struct origin unreserved; // For a packet that the GPU or the runtime wrote.
  const struct origin *origin = r && r->first <= index ? &r->origin : &unreserved;
  if (origin == &unreserved) thread_origin(&unreserved);
  struct dispatch record;
  describe(&record, w, origin, in);
  if (take_shortcut(w, &record, out)) return 1;
  uintptr_t arguments[HOOK_ARGUMENTS] = {(uintptr_t)in, w->id, is_dispatch(in) ? (uintptr_t)&record : 0, (uintptr_t)out,
                                         (uintptr_t)place_of(w, in->kernel_object)};
  return enter_agent(HOOK_PACKET, arguments);
}

// This is the hsa_amd_queue_intercept_handler. It writes out the packets that the agent has rewritten, which is cheaper
// than a call from Go back to C.
void on_packets(const void *packets, uint64_t count, uint64_t index, void *watched,
                void (*write)(const void *, uint64_t)) {
  const struct packet *in = packets;
  struct watched *w = watched;
  // Another tool may have turned the program's packets into more, so the count can run past the last index.
  uint64_t last = begin_handling(w) && index + count > w->until ? w->until - 1 : index + count - 1;
  for (uint64_t i = 0; i < count;) {
    size_t made = 0;
    for (; i < count && made + REWRITTEN_PACKETS <= OUT_PACKETS(w->queue); i++)
      made += rewrite(w, &in[i], index + i < last ? index + i : last, &w->out[made]);
    submit(w, w->out, made, write);
  }
  reservation_from(w, last + 1);
  STORE(w->tally.handed, last + 1);
}
