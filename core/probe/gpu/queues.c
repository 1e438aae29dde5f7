// Stands between the program and each intercept queue: notes which call reserves each slot, and decides
// how many packets ROCr takes when the doorbell rings.
//
// Left alone, ROCr takes all that are valid, on whichever thread rings. So for a moment it is shown a lower
// write index, which ends at the first of these:
//  - the end of a reservation, so that the handler's packets have one origin, even if another tool rewrites them;
//  - the end of the ring, since ROCr 7.2 copies packets that wrap into a buffer of 256, however many they are;
//  - the free space in the hardware queue; hardware.c says why. The other packets stay in the intercept queue, which
//    they fill as they would a plain queue, and the agent hands them over as the GPU frees slots.
#include "queues.h"

#define MAX_QUEUES 1024 // KFD_MAX_NUM_OF_QUEUES_PER_PROCESS

_Static_assert(sizeof hsa == QUEUE_FUNCTIONS * sizeof(void *), "as in package wire");

// An entry's `watched` is stored before its keys, and a thread searches only for a queue that it knows to be alive.
static struct {
  uintptr_t queue, doorbell;
  struct watched *watched;
} entries[MAX_QUEUES];
static size_t used;

static THREAD_LOCAL struct watched *handing; // The queue whose packets this thread is handing to ROCr, if any.

// The agent never calls queue_watch and queue_unwatch concurrently. No packet is written to the queue meanwhile.
void *queue_watch(const void *handle, uint64_t id) {
  const struct queue *queue = handle;
  size_t i = 0;
  while (i < used && entries[i].queue) i++;
  size_t reservations = 2 * queue->size, packets = 1 + OUT_PACKETS(queue) + CHECKPOINT_PACKETS;
  size_t bytes = sizeof(struct watched) + reservations * sizeof(struct reservation) + packets * sizeof(struct packet);
  struct watched *w = i < MAX_QUEUES ? calloc(1, bytes) : NULL;
  if (!w) return NULL;
  w->queue = queue;
  w->id = id;
  w->out = (struct packet *)&w->reservations[reservations] + 1;
  pthread_mutex_init(&w->handing, NULL);
  entries[i].watched = w;
  STORE(entries[i].doorbell, queue->doorbell);
  STORE(entries[i].queue, (uintptr_t)queue);
  if (i == used) STORE(used, i + 1);
  return w;
}

// This is called both before and after a queue is destroyed. The entry must go before, since a new signal may then get
// the doorbell's address. The memory must stay until after, since ROCr may still call the handler.
void queue_unwatch(void *watched, bool destroyed) {
  for (size_t i = 0; i < used; i++)
    if (entries[i].watched == watched) {
      STORE(entries[i].doorbell, 0);
      STORE(entries[i].queue, 0);
    }
  if (destroyed) free(watched);
}

// Returns the watched queue with that address or doorbell, if any. A forked child has none.
#define FIND(field, key)                                             \
  ({                                                                 \
    size_t i = 0, n = LOAD(used);                                    \
    while (i < n && LOAD(entries[i].field) != (uintptr_t)(key)) i++; \
    i < n && (key) && agent_callable() ? entries[i].watched : NULL;  \
  })

static void lock_index(struct watched *w) {
  begin_handling(w); // Another tool's handler, which comes before the probe's, may ask for the index.
  while (__atomic_exchange_n(&w->indexing, true, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock_index(struct watched *w) { STORE(w->indexing, false); }

static struct reservation *reservation_at(struct watched *w, uint64_t position) {
  return &w->reservations[(position - w->base) & (2 * w->queue->size - 1)];
}

// Returns the first reservation that ends after the index, if any, and forgets those before it.
const struct reservation *reservation_from(struct watched *w, uint64_t index) {
  for (; w->oldest < LOAD(w->newest); STORE(w->oldest, w->oldest + 1))
    if (reservation_at(w, w->oldest)->end > index) return reservation_at(w, w->oldest);
  return NULL;
}

static void note_reservation(struct watched *w, uint64_t first, uint64_t end, const struct origin *origin) {
  if (end <= first) return;
  self.queued |= origin->flags & FLAG_HIDDEN ? QUEUED_HIDDEN : QUEUED;
  if (!(origin->flags & FLAG_HIDDEN)) STORE(w->tally.wanted, end);
  uint64_t pending = w->newest - LOAD(w->oldest);
  if (pending == 2 * w->queue->size) return;
  if (!pending) w->base = w->newest;
  *reservation_at(w, w->newest) = (struct reservation){first, end, *origin};
  STORE(w->newest, w->newest + 1);
}

enum change { ADD, EXCHANGE, SET };

// Changes a queue's write index as the program asks, and returns what it was.
static inline uint64_t reserve(const struct queue *queue, enum change how, int order, uint64_t expected, uint64_t value) {
  struct watched *w = FIND(queue, queue);
  struct origin origin;
  HELD held = w && armed && hold(RECORDING); // A capture must not end before the tally shows this reservation.
  if (w) {
    thread_origin(&origin);
    lock_index(w);
  }
  uint64_t first, end = value;
  switch (how) {
  case ADD:
    first = hsa.add_write_index[order](queue, value);
    end += first;
    break;
  case EXCHANGE:
    first = hsa.cas_write_index[order](queue, expected, value);
    if (first != expected) end = first;
    break;
  case SET:
    first = hsa.load_write_index[RELAXED](queue);
    hsa.store_write_index[order](queue, value);
  }
  if (!w) return first;
  note_reservation(w, first, end, &origin);
  unlock_index(w);
  return first;
}

static uint64_t load_index(const struct queue *queue, int order) {
  struct watched *w = FIND(queue, queue);
  if (w) lock_index(w);
  uint64_t index = hsa.load_write_index[order](queue);
  if (w) unlock_index(w);
  return index;
}

// Restores the true write index: ROCr has read the lowered one by the time that it calls the handler. Returns whether
// the packets come from hand_over, and not from a doorbell that the GPU rang.
bool begin_handling(struct watched *w) {
  if (handing != w) return false;
  if (w->lowered) {
    if (w->until < w->end) hsa.store_write_index[ORDERED](w->queue, w->end);
    w->lowered = false;
    unlock_index(w);
  }
  return true;
}

// Has ROCr take the packets that are ready. Returns whether some must wait for space in the hardware queue.
static bool hand_over(struct watched *w) {
  const struct queue *queue = w->queue;
  for (uint64_t read = hsa.load_read_index(queue);;) {
    uint64_t until = min(read + packets_that_fit(w), (read | (queue->size - 1)) + 1);
    lock_index(w);
    const struct reservation *next = reservation_from(w, read);
    if (next) until = min(until, next->first > read ? next->first : next->end);
    w->end = hsa.load_write_index[RELAXED](queue);
    w->until = min(until, w->end);
    if (w->until <= read) {
      unlock_index(w);
      return w->end > read;
    }
    if (w->until < w->end) hsa.store_write_index[ORDERED](queue, w->until);
    w->lowered = true;
    hsa.store_signal[ORDERED](queue->doorbell, w->until - 1);
    begin_handling(w);
    // A thread that has reserved a slot since, or has yet to fill one, will ring the doorbell itself.
    if (w->until == w->end) return false;
    read = hsa.load_read_index(queue);
    if (read < w->until) return false;
  }
}

static bool hand_over_alone(struct watched *w) {
  pthread_mutex_lock(&w->handing);
  handing = w;
  bool more = hand_over(w);
  handing = NULL;
  pthread_mutex_unlock(&w->handing);
  return more;
}

// The agent calls this after HOOK_BACKLOG, until it returns false.
bool queue_resume(void *watched) {
  struct watched *w = watched;
  uint64_t asked = LOAD(w->waiting); // If this changes meanwhile, another thread's packets may have been missed.
  return hand_over_alone(w) || !__sync_bool_compare_and_swap(&w->waiting, asked, 0);
}

static void store_signal(uintptr_t signal, int64_t value, int order) {
  struct watched *w = FIND(doorbell, signal);
  if (!w) return hsa.store_signal[order](signal, value);
  // A handler may not ring a doorbell, but a Python hook that launches a kernel does. Its packets wait for the agent.
  bool left_behind = handing || hand_over_alone(w);
  if (!left_behind) return;
  uint64_t earlier = __sync_fetch_and_add(&w->waiting, 1);
  if (!earlier) enter_agent(HOOK_BACKLOG, (uintptr_t[HOOK_ARGUMENTS]){w->id});
}

// HSA has a variant of each function for each memory order.
#define ADD_AND_CAS(n)                                                                          \
  static uint64_t add_##n(const struct queue *q, uint64_t v) { return reserve(q, ADD, n, 0, v); } \
  static uint64_t cas_##n(const struct queue *q, uint64_t e, uint64_t v) { return reserve(q, EXCHANGE, n, e, v); }
#define STORES_AND_LOAD(n)                                                           \
  static void store_##n(const struct queue *q, uint64_t v) { reserve(q, SET, n, 0, v); } \
  static uint64_t load_##n(const struct queue *q) { return load_index(q, n); }           \
  static void signal_##n(uintptr_t s, int64_t v) { store_signal(s, v, n); }
ADD_AND_CAS(0) ADD_AND_CAS(1) ADD_AND_CAS(2) ADD_AND_CAS(3) STORES_AND_LOAD(0) STORES_AND_LOAD(1)

// Exchanges the runtime's functions for the probe's.
void queue_interpose(void *functions) {
  memcpy(&hsa, functions, sizeof hsa);
  *(struct queue_functions *)functions = (struct queue_functions){
      {add_0, add_1, add_2, add_3}, {cas_0, cas_1, cas_2, cas_3}, {store_0, store_1}, {load_0, load_1},
      {signal_0, signal_1},         hsa.load_read_index};
}
