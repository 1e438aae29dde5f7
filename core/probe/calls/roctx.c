// ROCTx, in place of libroctx64 and librocprofiler-sdk-roctx. Each call also goes on to the real
// library, if the program has one, so that another tool still sees it.
#include "calls.h"

// The real function, or NULL. It is searched for only once, when the probe's function is first called.
#define REAL(name)                                                                  \
  ({                                                                                \
    static void *found = (void *)1;                                                 \
    if (LOAD(found) == (void *)1) STORE(found, find_target(#name, roctx_function(#name))); \
    (__typeof__(&name))found;                                                       \
  })
#define FORWARD(name, ...) ({ __auto_type real = REAL(name); real ? real(__VA_ARGS__) : 0; })

uint64_t last_pushed;
static uint64_t last_started;

// Pushed ranges are written even when markers are not wanted, so that each kernel's range can be named.
static bool emit_marker(uint16_t flags, uint64_t id, const char *message, bool label) {
  struct thread *t = this_thread();
  if (thread_excluded(t) || !(label || settings.traced & TRACE_MARKERS)) flags |= FLAG_HIDDEN;
  if (flags & FLAG_HIDDEN && !(flags & FLAG_PUSHED)) return false;
  uint64_t parent = t->range_depth ? t->ranges[t->range_depth - 1].id : 0;
  struct marker record = {{KIND_MARKER, flags, sizeof record}, t->tid, t->range_depth - t->earlier, id, parent, thread_time()};
  return emit_local(&record.head, message, message ? strlen(message) : 0);
}

static void emit_end(uint16_t flags, uint64_t id) {
  struct marker_end record = {{KIND_MARKER_END, flags, sizeof record}, id, thread_time()};
  this_thread();
  emit_local(&record.head, NULL, 0);
}

static void emit_call(const char *function) { emit_marker(FLAG_NAMED, 0, function, false); }

// The id is a thread's, or 0 for the whole process. A thread that has never called the probe is refused. `function` is
// the call that asked for this, or NULL.
static bool set_paused(uint64_t tid, bool paused, const char *function) {
  // The times are taken so that the recorded pause encloses the true one.
  struct pause record = {{KIND_PAUSE, paused ? FLAG_HIDDEN : 0, sizeof record}, tid, thread_time()};
  if (paused && function) emit_call(function);
  if (!thread_pause(tid, paused)) return false;
  if (!tid) notify_collecting();
  if (!paused) {
    if (function) emit_call(function);
    record.time = thread_time();
  }
  emit_shared(ROLE_DEFINITIONS, &record.head, NULL, 0);
  return true;
}

static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;

// Counts a region that begins or ends. The first resumes recording, and the last pauses it.
static void count_region(bool begins, const char *function) {
  HELD held = hold(RECORDING);
  if (!held) return;
  this_thread(); // A thread's start may count regions too.
  pthread_mutex_lock(&regions_lock);
  bool changes = begins ? open_regions++ == 0 : open_regions && --open_regions == 0;
  if (changes) set_paused(0, !begins, function);
  else if (function) emit_call(function);
  pthread_mutex_unlock(&regions_lock);
}

// Returns whether a range of that name is a region, and if so begins it.
static bool begin_region(const char *message) {
  bool region = settings.traced & TRACE_NESTED && range_listed(TEXT_REGIONS, message);
  if (region) count_region(true, NULL);
  return region;
}

// This is apart from remove_range, which may run under the lock of the list of threads.
void leave_regions(void) {
  for (; self.regions_left; self.regions_left--) count_region(false, NULL);
}

static int pause_by_call(uint64_t tid, bool paused) {
  const char *function = paused ? "roctxProfilerPause" : "roctxProfilerResume";
  HELD held = hold(RECORDING);
  if (!held) return 0;
  if (tid || !(settings.traced & TRACE_NESTED)) return !set_paused(tid, paused, function);
  count_region(!paused, function);
  return 0;
}

EXPORT void roctxMarkA(const char *message) {
  FORWARD(roctxMarkA, message);
  HELD held = hold(RECORDING);
  if (held) emit_marker(0, 0, message, false);
}

// Returns the range's id, or 0 if there is no memory for it.
static uint64_t push_range(const char *message, bool label) {
  HELD held = hold(RECORDING);
  if (held) this_thread();
  if (self.range_depth == self.range_capacity && !grow_ranges()) return 0;
  uint64_t id = INCREMENT(last_pushed);
  keep_range_name(id, message ?: "");
  bool region = held && begin_region(message);
  bool recorded = held && emit_marker(FLAG_PUSHED, id, message, label);
  bool chosen = held && ((self.range_depth && self.ranges[self.range_depth - 1].chosen) || range_listed(TEXT_RANGES, message));
  self.ranges[self.range_depth] = (struct open_range){id, recorded, false, chosen, label, region};
  self.labels += label;
  STORE(self.range_depth, self.range_depth + 1);
  return id;
}

static struct open_range remove_range(uint32_t at) {
  struct open_range range = self.ranges[at];
  struct named_range name = self.range_names[at];
  self.labels -= range.label;
  self.earlier -= at < self.earlier;
  self.regions_left += range.region;
  STORE(self.range_depth, self.range_depth - 1);
  for (; at < self.range_depth; at++) {
    self.ranges[at] = self.ranges[at + 1];
    self.range_names[at] = self.range_names[at + 1];
  }
  self.range_names[at] = name; // The next range uses its memory.
  return range;
}

static void end_range(uint32_t at, bool held) {
  struct open_range range = remove_range(at);
  uint16_t flags = FLAG_PUSHED | (range.launched ? FLAG_LAUNCHED : 0) | (at < self.range_depth ? FLAG_CROSSED : 0);
  if (held && range.recorded) emit_end(flags, range.id);
  leave_regions();
}

static bool pop_range(void) {
  HELD held = self.range_depth && hold(RECORDING);
  if (held) this_thread();
  int at = self.range_depth - 1;
  while (at >= 0 && self.ranges[at].label) at--;
  if (at >= 0) end_range(at, held);
  return at >= 0;
}

// The depths that these two return leave labels out, since the program does not know of them.
EXPORT int roctxRangePushA(const char *message) {
  FORWARD(roctxRangePushA, message);
  return push_range(message, false) ? (int)(self.range_depth - self.labels) - 1 : -1;
}

EXPORT int roctxRangePop(void) {
  bool popped = pop_range();
  FORWARD(roctxRangePop, );
  return popped ? (int)(self.range_depth - self.labels) : -1;
}

// A label is a range of PyTorch's record_function. It may end out of turn, and on another thread.
uint64_t label_push(const char *name) { return push_range(name, true); }

static int position_of(uint64_t id) {
  int at = self.range_depth - 1;
  while (at >= 0 && self.ranges[at].id != id) at--;
  return at;
}

void label_end(uint64_t id) {
  HELD held = hold(RECORDING);
  if (held) this_thread();
  int at = position_of(id);
  if (at >= 0) end_range(at, held);
  else if (held) emit_end(FLAG_PUSHED | FLAG_LAUNCHED | FLAG_CROSSED, id);
}

// Forgets a label of this thread's that has ended, if another thread ended it.
void label_drop(uint64_t id) {
  int at = position_of(id);
  if (at >= 0) remove_range(at);
}

// The open ranges of roctxRangeStart, newest first. Any thread may stop one.
static pthread_mutex_t started_lock = PTHREAD_MUTEX_INITIALIZER;
static struct started {
  uint64_t id, real_id;
  pid_t recorded_in; // A forked child has its parent's list, but not its records.
  uint16_t generation;
  uint32_t tid;
  bool chosen, region;
  struct started *next;
  char name[]; // Only in an armed process, for a window that begins while the range is open.
} *started;

static void lock_started(void) { pthread_mutex_lock(&started_lock); }
static void unlock_started(void) { pthread_mutex_unlock(&started_lock); }
static void free_regions_lock(void) { regions_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
CONSTRUCTOR static void guard_fork(void) {
  pthread_atfork(lock_started, unlock_started, unlock_started);
  pthread_atfork(NULL, NULL, free_regions_lock);
}

EXPORT uint64_t roctxRangeStartA(const char *message) {
  uint64_t real_id = FORWARD(roctxRangeStartA, message), id = INCREMENT(last_started);
  const char *name = armed && message ? message : "";
  struct started *range = malloc(sizeof *range + strlen(name) + 1);
  if (!range) return id;
  HELD held = hold(RECORDING);
  bool region = held && begin_region(message);
  pid_t recorded_in = held && emit_marker(FLAG_STARTED, id, message, false) ? getpid() : 0;
  *range = (struct started){id, real_id, recorded_in, held ? generation : 0, listed_thread()->tid,
                            held && range_listed(TEXT_RANGES, message), region, NULL};
  strcpy(range->name, name);
  if (range->chosen) INCREMENT(chosen_open_ranges);
  lock_started();
  range->next = started;
  started = range;
  unlock_started();
  return id;
}

// Records a range from before the window as if it had begun with it. The caller holds the recording.
static void take_into_window(struct started *range) {
  if (range->generation == generation || !(settings.traced & TRACE_WINDOW)) return;
  struct marker record = {{KIND_MARKER, FLAG_STARTED, sizeof record}, range->tid, 0, range->id, 0, capture_began};
  bool recorded = settings.traced & TRACE_MARKERS && emit_shared(ROLE_DEFINITIONS, &record.head, range->name, strlen(range->name));
  range->recorded_in = recorded ? getpid() : 0;
  range->generation = generation;
  range->region = false;
}

// Another thread's pushed ranges cannot be read safely yet, so each thread counts its own.
void enter_earlier_regions(void) {
  for (uint32_t i = 0; i < self.range_depth; i++) self.ranges[i].region = begin_region((const char *)self.range_names[i].name);
  lock_started();
  for (struct started *range = started; range; range = range->next)
    if (range->generation != generation && begin_region(range->name)) {
      take_into_window(range);
      range->region = true;
    }
  unlock_started();
}

// At the end of a window, records the ranges that have been open throughout.
void announce_quiet_ranges(void) {
  lock_started();
  for (struct started *range = started; range; range = range->next) take_into_window(range);
  unlock_started();
}

EXPORT void roctxRangeStop(uint64_t id) {
  lock_started();
  struct started **link = &started;
  while (*link && (*link)->id != id) link = &(*link)->next;
  struct started *range = *link;
  if (range) *link = range->next;
  unlock_started();
  if (!range) return;
  if (range->chosen) __atomic_sub_fetch(&chosen_open_ranges, 1, __ATOMIC_RELAXED);
  FORWARD(roctxRangeStop, range->real_id);
  HELD held = hold(RECORDING);
  if (held) take_into_window(range);
  if (held && range->recorded_in == getpid() && range->generation == generation) emit_end(FLAG_STARTED, id);
  if (range->region && range->generation == generation) count_region(false, NULL);
  free(range);
}

EXPORT int roctxProfilerPause(uint64_t tid) {
  FORWARD(roctxProfilerPause, tid);
  return pause_by_call(tid, true);
}

EXPORT int roctxProfilerResume(uint64_t tid) {
  FORWARD(roctxProfilerResume, tid);
  return pause_by_call(tid, false);
}

EXPORT int roctxGetThreadId(uint64_t *tid) {
  HELD held = hold(RECORDING);
  *tid = held ? this_thread()->tid : syscall(SYS_gettid);
  if (held) emit_call("roctxGetThreadId");
  return 0;
}

EXPORT int roctxNameOsThread(const char *name) {
  int result = FORWARD(roctxNameOsThread, name);
  HELD held = hold(RECORDING);
  if (held && name) {
    struct thread_name record = {{KIND_THREAD_NAME, FLAG_NAMED, sizeof record}, this_thread()->tid};
    emit_local(&record.head, name, strlen(name));
  }
  return result;
}

// The table holds aliases, since in an armed process the names may resolve to a library that was loaded first.
#define EVERY_FUNCTION(X)                                                                    \
  X(roctxMarkA) X(roctxRangePushA) X(roctxRangePop) X(roctxRangeStartA) X(roctxRangeStop)    \
  X(roctxProfilerPause) X(roctxProfilerResume) X(roctxGetThreadId) X(roctxNameOsThread)
#define ALIAS(name) static __typeof__(name) own_##name __attribute__((alias(#name)));
#define ENTRY(name) {#name, (void *)own_##name},
EVERY_FUNCTION(ALIAS)
static const struct replacement roctx_functions[] = {EVERY_FUNCTION(ENTRY){NULL, NULL}};

void *roctx_function(const char *name) { return replacement_for(roctx_functions, name); }
