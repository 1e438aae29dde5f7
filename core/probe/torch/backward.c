// Ties each node of a backward pass to the forward operator that made it, and to the thread that waits in backward().
// Autograd names a node by the thread that made it, in torch's own numbering, and by that thread's sequence number.
#include "torch.h"

#include <sys/prctl.h>

#define SLOTS (1 << 17)
#define THREAD_STRIDE 40503 // Keeps the threads' runs of slots apart.

// The latest forward operators. `key` is 0 while a slot changes, and a reader loads it before and after the rest.
static struct forward {
  uint64_t key, id, line, range, again;
  bool chosen;
} *slots;

static uint64_t key_of(uint64_t thread, int64_t sequence) { return thread << 44 ^ sequence; }
static struct forward *slot_of(uint64_t thread, int64_t sequence) { return &slots[(sequence + thread * THREAD_STRIDE) % SLOTS]; }

static void map_slots(void) {
  void *memory = map_memory(SLOTS * sizeof *slots);
  if (memory == MAP_FAILED) emit_note(1 << KIND_OPERATOR, "the process lacked memory, so forward_id is null");
  else STORE(slots, memory);
}

void forward_forget(void) {
  if (LOAD(slots)) madvise(slots, SLOTS * sizeof *slots, MADV_DONTNEED);
}

// Every operator that autograd sees has the next sequence number, so the number belongs to the last that has it.
void forward_note(uint64_t thread, int64_t sequence, const struct open_operator *op) {
  static pthread_once_t mapped = PTHREAD_ONCE_INIT;
  if (!LOAD(slots) && (pthread_once(&mapped, map_slots) || !slots)) return;
  const struct open_range *range = self.range_depth ? &self.ranges[self.range_depth - 1] : NULL;
  struct forward *slot = slot_of(thread, sequence);
  STORE(slot->key, 0);
  STORE(slot->id, op->id);
  STORE(slot->line, op->line);
  bool again = op->tie.forward || op->tie.forward_range; // Checkpointing runs them again in the backward pass.
  uint64_t own = range ? range->id : 0;
  STORE(slot->range, again ? op->tie.forward_range : own);
  STORE(slot->again, again ? own : 0);
  STORE(slot->chosen, op->tie.chosen || (range && range->chosen));
  STORE(slot->key, key_of(thread, sequence));
}

static bool take_caller(struct thread *t, void *data) {
  if (LOAD(t->torch_thread) != self.torch_caller) return false;
  uint32_t depth = LOAD(t->range_depth);
  struct open_range range = depth ? t->ranges[depth - 1] : (struct open_range){0};
  struct backward *tie = data;
  tie->caller = t->tid;
  tie->caller_range = range.id;
  tie->chosen = range.chosen;
  return true;
}

// On one of autograd's own threads, finds the thread that waits in backward() and its range.
void backward_find_caller(struct backward *tie) {
  if (self.torch_caller) any_thread(take_caller, tie);
}

static bool belongs_to_autograd(void) {
  static THREAD_LOCAL enum { UNASKED, YES, NO } answer;
  char name[16] = "";
  if (!answer) answer = !prctl(PR_GET_NAME, name) && !strncmp(name, "pt_autograd", 11) ? YES : NO;
  return answer == YES;
}

// torch does not say which thread called backward(), so it is taken to be the one that ran the forward pass.
void backward_tie(struct backward *tie, uint64_t thread, int64_t sequence) {
  if (thread != self.torch_caller && thread != self.torch_thread && belongs_to_autograd()) {
    self.torch_caller = thread;
    backward_find_caller(tie);
  }
  if (sequence < 0 || !LOAD(slots)) return;
  const struct forward *slot = slot_of(thread, sequence);
  struct forward found = {LOAD(slot->key), LOAD(slot->id), LOAD(slot->line), LOAD(slot->range), LOAD(slot->again), LOAD(slot->chosen)};
  static uint16_t noted;
  if (found.key > key_of(thread, sequence) && found.key >> 44 == thread && __atomic_exchange_n(&noted, generation, __ATOMIC_RELAXED) != generation)
    emit_note(1 << KIND_OPERATOR, "over 131,072 others came between a forward operator and its backward one, which so lacks its "
              "forward_id, range and line; call backward() sooner");
  if (found.key != key_of(thread, sequence) || LOAD(slot->key) != found.key) return;
  tie->forward = found.id;
  tie->forward_line = found.line;
  tie->forward_range = found.range;
  tie->again_range = found.again;
  tie->chosen |= found.chosen;
}
