// Follows each thread's probed calls, and writes a step for each entry and exit. returns.S calls this file.
//
// The stack of calls that is kept here only shapes the records: the program's own returns never depend on it.
// A signal handler may leave a probe for good at any point. So a call is written before it is pushed, and its end after
// it is popped; the depth in each step then lets the collector correct any mismatch.
#include "host.h"

#include <unwind.h>

// HOT code runs with the program's vector registers live, so it reaches all other code through call_slow_path.
#define HOT __attribute__((target("general-regs-only")))
#define HOT_INLINE HOT __attribute__((always_inline)) static inline
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define FIRST_CAPACITY 256
#define MAX_TAIL_CALLS 64 // After this many tail calls in a row, each replaces the previous one.
#define STUB_TRIES 64

struct open_call {
  uintptr_t *slot; // Where its return address is.
  uint32_t function;
  uint32_t tail_calls; // How many of the enclosing calls share that slot.
};

static __thread struct steps {
  enum { UNSEEN, ON, OFF } state;
  uintptr_t *busy; // The slot of the probe that the thread is inside, or NULL.
  struct open_call *calls; // The first is the region of the thread itself.
  uint32_t depth, capacity;
  uint32_t dropped_at; // The depth of the outermost call that is dropped, or 0.
  bool hidden;         // The time is outside the collection periods.

  struct writer *writer;
  struct ring *ring;
  char *data;
  uint64_t limit; // Steps are written straight to the ring until its head reaches this position.

  struct ticks ticks;
} steps __attribute__((tls_model("initial-exec")));

uintptr_t real_returns[RETURN_STUBS];
static bool labelled[MAX_FUNCTIONS];
static uint32_t labelled_below;

// Runs a task with all signals blocked, since it may take locks. It avoids sigprocmask, which may be wrapped.
static void run_task(void *data) {
  struct task *task = data;
  KEEP_ERRNO;
  uint64_t all = -1, mask;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
  task->function(task->argument);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

HOT_INLINE void call_slow_path(void (*function)(void *), void *argument) {
  with_vectors_saved(run_task, &(struct task){function, argument});
}

static struct memory read_memory(void) {
  struct rusage usage;
  char text[128] = "";
  long pages = -1, fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);
  if (syscall(SYS_read, fd, text, sizeof text - 1) > 0) sscanf(text, "%*d %ld", &pages);
  syscall(SYS_close, fd);
  return (struct memory){getrusage(RUSAGE_SELF, &usage) ? -1 : usage.ru_maxrss * 1024, pages * getpagesize()};
}

static void emit(const struct head *record, const void *text, size_t text_size) {
  if (!steps.writer) return; // A signal handler has forked in the middle of a probe.
  bool stored = writer_emit(steps.writer, record, text, text_size);
  if (!stored && collector_gone()) steps.state = OFF;
  steps.limit = settings.host.memory || steps.dropped_at ? 0 : writer_limit(steps.writer);
}

// Returns whether to drop a step, and counts the dropped calls. A call that finds its ring nearly full is dropped with all the calls inside it, so that the
// others keep their places in the tree.
static bool drop(const struct step *step) {
  bool ends_dropped = steps.dropped_at && step->depth == steps.dropped_at, begins = step->function != NO_FUNCTION;
  if (step->depth <= steps.dropped_at) steps.dropped_at = 0;
  if (begins && !steps.dropped_at && steps.writer && writer_must_drop(steps.writer)) {
    steps.dropped_at = step->depth;
    steps.limit = 0;
  }
  if (steps.dropped_at && step->function >= FIRST_FUNCTION) steps.ring->dropped[KIND_STEP]++;
  return steps.dropped_at || (ends_dropped && !begins);
}

static void emit_step(void *step) {
  if (drop(step)) return;
  struct memory memory = settings.host.memory ? read_memory() : (struct memory){0};
  emit(step, &memory, settings.host.memory ? sizeof memory : 0);
}

static void ask_time(void *time) {
  *(int64_t *)time = ticks_anchor(&steps.ticks);
  steps.hidden = settings.traced & TRACE_PERIODS && !in_period();
}

HOT_INLINE int64_t step_time(void) {
  uint64_t ticks = __builtin_ia32_rdtsc() - steps.ticks.anchor;
  int64_t time = steps.ticks.time + (ticks * steps.ticks.scale >> TICK_SHIFT);
  if (UNLIKELY(ticks >= steps.ticks.span)) with_vectors_saved(ask_time, &time);
  return self.time = time > self.time ? time : self.time;
}

HOT_INLINE void write_step(uint32_t function, uint32_t depth, int64_t time) {
  uint64_t head = steps.ring->head;
  if (UNLIKELY(head + sizeof(struct step) > steps.limit))
    return call_slow_path(emit_step, &(struct step){HEAD(KIND_STEP, step), function, depth, time});
  struct step *step = (struct step *)(steps.data + (head & (settings.ring_bytes - 1)));
  *step = (struct step){HEAD(KIND_STEP, step), function, depth, time};
  STORE(steps.ring->head, head + sizeof *step);
}

// Ends the calls from that depth on.
HOT_INLINE void close_from(uint32_t depth) {
  steps.depth = depth;
  SIGNAL_FENCE();
  if (steps.state == ON) write_step(NO_FUNCTION, depth, step_time());
}

static void emit_label(void *data) {
  uint32_t function = (uintptr_t)data;
  if (function >= FIRST_FUNCTION) {
    const char *label = function_label(function);
    emit_shared(ROLE_DEFINITIONS, &(struct label){HEAD(KIND_LABEL, label), function}.head, label, strlen(label));
  }
  for (uint32_t below = LOAD(labelled_below); below <= function; below = LOAD(labelled_below))
    __sync_bool_compare_and_swap(&labelled_below, below, function + 1);
  STORE(labelled[function], true);
}

static void grow(void *unused UNUSED) {
  size_t bytes = steps.capacity * sizeof *steps.calls, more = bytes ? 2 * bytes : FIRST_CAPACITY * sizeof *steps.calls;
  void *calls = bytes ? mremap(steps.calls, bytes, more, MREMAP_MAYMOVE) : map_memory(more);
  if (calls == MAP_FAILED) return;
  steps.calls = calls;
  steps.capacity = more / sizeof *steps.calls;
}

// Ends the calls whose frames are gone once the stack pointer is there. A signal handler's frames, on the alternate
// stack, count as inside all the others, wherever that stack lies in memory.
static void close_below(void *stack_pointer) {
  stack_t alternate = {0};
  syscall(SYS_sigaltstack, NULL, &alternate);
#define ON_ALTERNATE(address) ((size_t)((char *)(address) - (char *)alternate.ss_sp) <= alternate.ss_size)
  uint32_t depth = steps.depth;
  for (; depth > 1; depth--) {
    void *slot = steps.calls[depth - 1].slot;
    if (ON_ALTERNATE(slot) == ON_ALTERNATE(stack_pointer) ? slot >= stack_pointer : !ON_ALTERNATE(slot)) break;
  }
  if (depth < steps.depth) close_from(depth);
}

static void start_thread(void *unused UNUSED) {
  if (!host_thread_start()) steps.state = OFF;
}

HOT_INLINE bool is_stub(uintptr_t address) { return address - (uintptr_t)return_stubs < sizeof return_stubs; }

// Returns the stub for a return address, or 0 if no stub is free.
HOT_INLINE uintptr_t stub_for(uintptr_t address) {
  size_t hash = address * 0x9e3779b97f4a7c15 >> 40;
  for (size_t i = 0; i < STUB_TRIES; i++) {
    size_t at = (hash + i) % RETURN_STUBS;
    uintptr_t real = LOAD(real_returns[at]);
    if (UNLIKELY(!real)) real = __sync_val_compare_and_swap(&real_returns[at], 0, address) ?: address;
    if (real == address) return (uintptr_t)&return_stubs[at];
  }
  return 0;
}

HOT_INLINE void enter(uintptr_t *slot, uint32_t function) {
  if (UNLIKELY(steps.state == UNSEEN)) call_slow_path(start_thread, NULL);
  if (UNLIKELY(steps.state != ON || LOAD(self.paused))) return;
  // The slot already holds a stub if a probed function has made a tail call to this one.
  bool tail_call = is_stub(*slot);
  uintptr_t *live = slot + !tail_call, stub = tail_call ? *slot : stub_for(*slot);
  if (UNLIKELY(steps.calls[steps.depth - 1].slot < live)) call_slow_path(close_below, live);
  if (UNLIKELY(steps.depth == steps.capacity)) call_slow_path(grow, NULL);
  if (UNLIKELY(!stub || steps.depth == steps.capacity)) {
    steps.ring->missed[MISSED_NO_ROOM]++;
    return;
  }
  if (UNLIKELY(!LOAD(labelled[function]))) call_slow_path(emit_label, (void *)(uintptr_t)function);
  int64_t time = step_time();
  if (UNLIKELY(steps.hidden)) return;

  const struct open_call *outer = &steps.calls[steps.depth - 1];
  uint32_t tail_calls = outer->slot == slot ? outer->tail_calls + 1 : 0;
  if (UNLIKELY(tail_calls > MAX_TAIL_CALLS)) {
    steps.depth--;
    tail_calls--;
  }
  write_step(function, steps.depth, time);
  steps.calls[steps.depth] = (struct open_call){slot, function, tail_calls};
  SIGNAL_FENCE();
  steps.depth++;
  *slot = stub;
}

HOT void probe_enter(uintptr_t *slot, uint32_t function) {
  if (UNLIKELY(steps.busy || writing)) {
    if (steps.state == ON) steps.ring->missed[MISSED_IN_PROBE]++;
    return;
  }
  steps.busy = slot;
  SIGNAL_FENCE();
  enter(slot, function);
  SIGNAL_FENCE();
  steps.busy = NULL;
}

// Ends the call that returns through the slot. The call is not found if a switch of stacks has ended it already, or if
// it began on another thread.
HOT void probe_leave(uintptr_t *slot) {
  if (UNLIKELY(steps.busy)) return;
  steps.busy = slot;
  SIGNAL_FENCE();
  uint32_t above = steps.depth;
  while (above > 1 && steps.calls[above - 1].slot != slot) above--;
  if (above > 1) close_from(above - 1 - steps.calls[above - 1].tail_calls);
  else if (steps.state == ON) steps.ring->missed[MISSED_END]++;
  SIGNAL_FENCE();
  steps.busy = NULL;
}

// The stubs' personality routine: an exception, or the thread's end, is unwinding the innermost call.
_Unwind_Reason_Code probe_unwound(int version UNUSED, _Unwind_Action actions) {
  if (actions & _UA_CLEANUP_PHASE && steps.depth > 1) probe_leave(steps.calls[steps.depth - 1].slot);
  return _URC_CONTINUE_UNWIND;
}

// Runs a task from ordinary code, outside any probe. It does nothing in a signal handler that has interrupted a probe.
static void run_outside_probe(void (*function)(void *), void *argument) {
  if (steps.busy || steps.state != ON) return;
  steps.busy = __builtin_frame_address(0);
  run_task(&(struct task){function, argument});
  steps.busy = NULL;
}

// This is called before a longjmp, which may leave a signal handler and the probe that the handler interrupted.
void leave_frames_below(uintptr_t stack_pointer) {
  if ((uintptr_t)steps.busy < stack_pointer) steps.busy = NULL;
  if (steps.depth > 1) run_outside_probe(close_below, (void *)stack_pointer);
}

static void emit_record(void *record) { emit(record, NULL, 0); }

void steps_spawned(uint32_t index) { run_outside_probe(emit_record, &(struct spawn){HEAD(KIND_SPAWN, spawn), index}); }

// Begins the thread's region and, in a forked child, the calls that were open at the fork.
static void begin(void *index) {
  if (!steps.capacity) grow(NULL);
  if (steps.capacity) steps.writer = process_writer(ROLE_HOST);
  if (!steps.capacity || !steps.writer) {
    count_without_ring(&(struct head)HEAD(KIND_STEP, step));
    steps.state = OFF;
    return;
  }
  steps.ring = writer_ring(steps.writer);
  steps.data = writer_data(steps.writer);
  steps.state = ON;
  steps.calls[0] = (struct open_call){(uintptr_t *)UINTPTR_MAX, index ? REGION_THREAD : REGION_PROGRAM, 0};
  steps.depth += !steps.depth;
  emit_record(&(struct thread_start){HEAD(KIND_THREAD_START, thread_start), self.tid, (uintptr_t)index});
  for (uint32_t depth = 0; depth < steps.depth; depth++) {
    uint32_t function = steps.calls[depth].function;
    if (!LOAD(labelled[function])) emit_label((void *)(uintptr_t)function);
    write_step(function, depth, step_time());
  }
}

bool steps_start(uint32_t index) {
  run_task(&(struct task){begin, (void *)(uintptr_t)index});
  return steps.state == ON;
}

static void finish(void *unused UNUSED) {
  close_from(0);
  steps.state = OFF;
}

// Ends all the thread's calls, when the thread or the process ends.
void steps_finish(void) { run_outside_probe(finish, NULL); }

void steps_release(void) {
  struct steps ended = steps;
  steps.state = OFF;
  steps.depth = 0;
  SIGNAL_FENCE();
  munmap(ended.calls, ended.capacity * sizeof *ended.calls);
  if (ended.writer) writer_return(ended.writer);
  steps = (struct steps){.state = OFF};
}

void steps_after_fork(void) {
  memset(labelled, 0, labelled_below);
  steps.state = UNSEEN;
  steps.writer = NULL;
  steps.limit = steps.dropped_at = 0;
}
