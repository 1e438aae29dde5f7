// Writes records into rings that the collector reads. wire.Ring explains the memory ordering.
#include "output.h"

#include <linux/futex.h>

// When records may be dropped, this much of a ring stays free for the essential ones, so that they seldom wait.
#define RESERVE_BYTES 512
// The same for the ends of probed calls, many of which can be due at once. At most a quarter of the ring is kept.
#define STEP_RESERVE_BYTES 65536
// A thread that writes only calls reads the tail at least once in this many bytes.
#define UNCHECKED_BYTES 16384
#define PREFETCH_BYTES 512
// A writer that cannot tell whether the collector is alive gives up after this many waits in a row.
#define UNANSWERED_WAITS 100
// In a window it gives up after this many in any case, so that an attacher which is stopped does not stop the program.
#define WINDOW_WAITS 50

// A writer lies in its ring's header page, so making one needs no malloc.
struct writer {
  struct ring ring; // It comes first, for writer_ring.
  _Alignas(64) uint64_t bytes;
  uint64_t seen_tail; // Ring.Tail is the collector's cache line, so it is loaded only when needed.
  uint64_t woke_at;   // The tail at the last wake-up, plus 1.
  uint64_t gave_up_at; // Likewise, at the last wait that was in vain.
  uint64_t unchecked_limit; // How far writer_emit_call may move the head without reading the tail.
  int role;
  bool shared, idle;
  pthread_mutex_t lock; // Used only if the ring is shared.
  struct writer *next;
};
_Static_assert(sizeof(struct writer) <= RING_HEADER_BYTES, "the header outgrew its page");

static struct writer *all;
THREAD_LOCAL bool writing;

char *writer_data(struct writer *w) { return (char *)w + RING_HEADER_BYTES; }

// Returns how many bytes the ring may hold before probed calls are dropped.
static uint64_t drop_threshold(const struct writer *w) {
  return w->bytes - (settings.discard ? min(w->bytes / 4, STEP_RESERVE_BYTES) : 0);
}

bool writer_must_drop(struct writer *w) {
  return settings.discard && w->ring.head - LOAD(w->ring.tail) >= drop_threshold(w);
}

// Returns how far a thread that writes records directly may move the head: until the ring wraps, records must be
// dropped, or the collector should be woken or waited for.
uint64_t writer_limit(struct writer *w) {
  uint64_t head = w->ring.head, tail = LOAD(w->ring.tail), wrap = (head | (w->bytes - 1)) + 1;
  return min(wrap, tail + (w->woke_at == tail + 1 ? drop_threshold(w) : min(settings.watermark, drop_threshold(w))));
}

// `ulimit -f` applies to a memfd too, and Linux kills a process that exceeds it.
bool may_make_file(size_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

struct ring_request {
  uint64_t image;
  int role;
  size_t size;
  struct writer *made; // It stays NULL unless the collector has received the ring, and errno says why.
};

static void create_and_send(void *data) {
  struct ring_request *request = data;
  int fd = memfd_create("wavetap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return;
  void *memory = MAP_FAILED;
  if (may_make_file(request->size) && !ftruncate(fd, request->size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
    memory = mmap(NULL, request->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory != MAP_FAILED && collector_send(request->image, request->role, fd)) request->made = memory;
  else if (memory != MAP_FAILED) munmap(memory, request->size);
  close(fd);
}

struct writer *writer_open(uint64_t image, int role, uint64_t bytes) {
  KEEP_ERRNO;
  NO_CANCELLATION;
  struct ring_request request = {image, role, RING_HEADER_BYTES + bytes, NULL};
  create_and_send(&request);
  if (!request.made && errno == EMFILE) with_spare_descriptors((struct task){create_and_send, &request});
  struct writer *w = request.made;
  if (!w) return NULL;
  w->bytes = bytes;
  w->role = role;
  w->shared = role != ROLE_THREAD && role != ROLE_HOST && role != ROLE_SAMPLES;
  pthread_mutex_init(&w->lock, NULL);
  do w->next = LOAD(all);
  while (!__sync_bool_compare_and_swap(&all, w->next, w));
  return w;
}

// A thread that ends gives its ring back, and a later thread borrows it.
void writer_return(struct writer *w) { STORE(w->idle, true); }

struct writer *writer_borrow(int role) {
  for (struct writer *w = LOAD(all); w; w = w->next)
    if (w->role == role && LOAD(w->idle) && __atomic_exchange_n(&w->idle, false, __ATOMIC_ACQ_REL)) return w;
  return NULL;
}

void writer_unmap_all(void) {
  while (all) {
    struct writer *w = all;
    all = w->next;
    munmap(w, RING_HEADER_BYTES + w->bytes);
  }
}

// A forked child must not write to its parent's rings. But if a signal handler forked, the thread may be in the middle
// of a write; so each ring is replaced by private memory that nobody reads.
void writer_disown_all(void) {
  for (struct writer *w = all, *next; w; w = next) {
    uint64_t bytes = w->bytes, size = RING_HEADER_BYTES + bytes;
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    next = w->next;
    if (w->role < ROLE_SLOTS && mmap(w, size, PROT_READ | PROT_WRITE, flags, -1, 0) == w) {
      w->bytes = bytes;
      w->seen_tail = w->ring.head = w->ring.tail = 1ull << 62; // It differs from any tail that the thread waits on.
    } else {
      munmap(w, size);
    }
  }
  all = NULL;
}

// Waits until the collector moves the tail on from `tail`. Returns false if it never will.
static bool wait_for_collector(struct ring *ring, uint64_t tail) {
  KEEP_ERRNO;
  int unanswered = 0;
  bool in_window = settings.traced & TRACE_WINDOW;
  __atomic_add_fetch(&ring->waiting, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&ring->tail, __ATOMIC_SEQ_CST) == tail && !collector_gone() &&
         unanswered < (in_window ? WINDOW_WAITS : UNANSWERED_WAITS)) {
    bool woken = collector_wake();
    unanswered = woken && !in_window ? 0 : unanswered + 1;
    syscall(SYS_futex, &ring->tail, FUTEX_WAIT, (uint32_t)tail, &(struct timespec){0, 20000000});
  }
  __atomic_sub_fetch(&ring->waiting, 1, __ATOMIC_SEQ_CST);
  return LOAD(ring->tail) != tail;
}

// The slow path, once the ring is filled past the watermark. It wakes the collector once for each position of the tail,
// and waits if the record does not fit. It returns false if the record is lost.
static bool wait_for_space(struct writer *w, uint16_t kind, uint64_t size) {
  bool droppable = settings.discard && kind < FIRST_ESSENTIAL;
  uint64_t limit = w->bytes - (droppable ? RESERVE_BYTES : 0);
  if (size > limit) {
    INCREMENT(w->ring.oversized[kind]);
    return false;
  }
  for (;;) {
    uint64_t tail = w->seen_tail = LOAD(w->ring.tail), fill = w->ring.head - tail + size;
    if (fill >= settings.watermark && w->woke_at != tail + 1) {
      w->woke_at = tail + 1;
      collector_wake();
    }
    if (fill <= limit) return true;
    if (droppable || (w->gave_up_at == tail + 1 && settings.traced & TRACE_WINDOW)) break;
    if (w->shared) pthread_mutex_unlock(&w->lock); // Threads that may drop their records must not wait behind this one.
    bool moved = wait_for_collector(&w->ring, tail);
    if (w->shared) pthread_mutex_lock(&w->lock);
    if (moved) continue;
    w->gave_up_at = tail + 1;
    break;
  }
  INCREMENT(w->ring.dropped[kind]);
  return false;
}

static inline void put(struct writer *w, uint64_t at, const void *from, size_t size) {
  char *data = writer_data(w);
  size_t offset = at & (w->bytes - 1), first = w->bytes - offset;
  if (size <= first) {
    memcpy(data + offset, from, size);
  } else {
    memcpy(data + offset, from, first);
    memcpy(data, (const char *)from + first, size - first);
  }
}

static inline bool append(struct writer *w, const struct head *record, const void *text, size_t text_size) {
  uint64_t size = (record->size + text_size + 7) & ~7ull, fill = w->ring.head - w->seen_tail + size;
  if ((fill >= settings.watermark || fill > w->bytes - RESERVE_BYTES) && !wait_for_space(w, record->kind, size))
    return false;
  uint64_t at = w->ring.head;
  put(w, at, record, record->size);
  if (text_size) {
    struct head whole = {record->kind, record->flags, record->size + text_size};
    put(w, at, &whole, sizeof whole);
    put(w, at + record->size, text, text_size);
  }
  STORE(w->ring.head, at + size);
  return true;
}

// Writes a record, whose head gives the size of its struct, and text after it. Returns whether it was
// stored; if not, the ring counts it.
bool writer_emit(struct writer *w, const struct head *record, const void *text, size_t text_size) {
  // A signal handler may call a traced function, or exit, while its thread is inside this function.
  if (writing) {
    INCREMENT(w->ring.dropped[record->kind]);
    return false;
  }
  writing = true;
  SIGNAL_FENCE();
  if (w->shared) pthread_mutex_lock(&w->lock);
  bool stored = append(w, record, text, text_size);
  if (w->shared) pthread_mutex_unlock(&w->lock);
  SIGNAL_FENCE();
  writing = false;
  return stored;
}

__attribute__((noinline)) static void emit_call_slow_path(struct writer *w, const struct call *call) {
  writer_emit(w, &call->head, NULL, 0);
  w->unchecked_limit = min(w->ring.head + UNCHECKED_BYTES, writer_limit(w));
}

// A faster writer_emit for a call without text, in a thread's own ring. Usually it only copies the record.
void writer_emit_call(struct writer *w, const struct call *call) {
  if (writing) return emit_call_slow_path(w, call);
  writing = true;
  SIGNAL_FENCE();
  uint64_t at = w->ring.head;
  bool clear = at + sizeof *call <= w->unchecked_limit;
  if (clear) {
    *(struct call *)(writer_data(w) + (at & (w->bytes - 1))) = *call;
    STORE(w->ring.head, at + sizeof *call);
    // The collector has read the lines ahead, so they are in its core's cache and must be fetched back.
    __asm__("prefetchw %0" ::"m"(writer_data(w)[(at + PREFETCH_BYTES) & (w->bytes - 1)]));
  }
  SIGNAL_FENCE();
  writing = false;
  if (!clear) emit_call_slow_path(w, call);
}
