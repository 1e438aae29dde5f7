// Each thread's state: its ring, its index, whether it is paused, and the calls and ranges that it is inside.
#include "thread.h"

#include <sys/prctl.h>

THREAD_LOCAL struct thread self;
THREAD_LOCAL bool own_thread;
int64_t capture_began;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // Guards the list of threads.
static struct thread *threads;
static pthread_key_t ending;
static enum { AS_AT_START, PAUSED, RESUMED } process_state;
bool thread_trace_held;
uint64_t chosen_open_ranges, open_regions;
uint32_t last_thread_index;
static THREAD_LOCAL int64_t own_index = -1;

void set_thread_index(uint32_t index) { own_index = index; }

// A thread that the probe's pthread_create did not number gets its index when it is first seen.
uint32_t thread_index(void) {
  if (own_index < 0) own_index = syscall(SYS_gettid) == getpid() ? 0 : INCREMENT(last_thread_index);
  return own_index;
}

static bool all_paused(void) {
  int state = LOAD(process_state);
  return state == AS_AT_START ? settings.traced & TRACE_RESUMED : state == PAUSED;
}

// Whether a thread trace of the whole device may run now.
bool collecting(void) {
  return !LOAD(thread_trace_held) && !all_paused() && (!(settings.traced & TRACE_PERIODS) || in_period());
}

// Prepares for a new capture. Each thread resets its own state when it next records something.
void threads_reset(void) {
  pthread_mutex_lock(&lock);
  STORE(process_state, AS_AT_START);
  STORE(open_regions, 0);
  for (struct thread *t = threads; t; t = t->next) {
    STORE(t->generation, 0); // The numbers of captures come round again.
    STORE(t->writer, NULL);
    STORE(t->paused, all_paused());
    t->announced = false;
  }
  pthread_mutex_unlock(&lock);
}

static void emit_name(void) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  struct thread_name record = {HEAD(KIND_THREAD_NAME, thread_name), self.tid};
  emit_local(&record.head, name, strlen(name));
}

static void thread_end(void *unused UNUSED) {
  HELD held = !armed || hold(RECORDING);
  if (!held || self.generation != generation) self.writer = NULL;
  else emit_name(); // The name is recorded again, since most threads are named after they start.
  pthread_mutex_lock(&lock);
  struct thread **link = &threads;
  while (*link && *link != &self) link = &(*link)->next;
  if (*link) *link = self.next;
  pthread_mutex_unlock(&lock);
  if (self.writer) {
    STORE(writer_ring(self.writer)->depth, 0);
    writer_return(self.writer);
  }
  for (uint32_t i = 0; i < self.range_capacity; i++) free((void *)self.range_names[i].name);
  free(self.range_names);
  free(self.ranges);
  free(self.operators);
  self = (struct thread){0};
}

static void create_key(void) { pthread_key_create(&ending, thread_end); }

// Ranges from before a fork or a capture can still be popped, but they are not in the trace. Operators and labels
// are dropped, and their ends then match nothing.
static void forget_earlier_recording(void) {
  self.writer = NULL;
  self.context = (struct context){0};
  uint32_t kept = 0;
  for (uint32_t i = 0; i < self.range_depth; i++) {
    if (self.ranges[i].label) continue;
    struct named_range name = self.range_names[i];
    self.range_names[i] = self.range_names[kept];
    self.range_names[kept] = name;
    self.ranges[kept++] = (struct open_range){0};
  }
  self.range_depth = kept;
  self.earlier = armed ? kept : 0;
  self.operator = NULL;
  self.labels = self.operator_depth = 0;
}

void thread_list(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_key);
  self.tid = syscall(SYS_gettid);
  self.index = thread_index();
  pthread_setspecific(ending, &self);
  pthread_mutex_lock(&lock);
  self.paused = all_paused();
  self.next = threads;
  threads = &self;
  pthread_mutex_unlock(&lock);
}

// Records a thread's open ranges as if they had begun with the window. The caller holds the lock.
static void announce_ranges(struct thread *t) {
  struct marker record = {{KIND_MARKER, FLAG_PUSHED, sizeof record}, t->tid, .time = capture_began};
  if (!(settings.traced & TRACE_MARKERS)) record.head.flags |= FLAG_HIDDEN;
  for (uint32_t i = 0; i < t->range_depth && !t->announced; i++) {
    const char *name = (const char *)t->range_names[i].name ?: "";
    if (t->ranges[i].label) continue;
    record.id = t->range_names[i].id;
    emit_shared(ROLE_DEFINITIONS, &record.head, name, strlen(name));
    record.parent = record.id;
    record.depth++;
  }
  t->announced = true;
}

static void take_ranges_into_window(void) {
  pthread_mutex_lock(&lock);
  forget_earlier_recording();
  announce_ranges(&self);
  pthread_mutex_unlock(&lock);
  bool chosen = false;
  for (uint32_t i = 0; i < self.range_depth; i++) {
    chosen = chosen || range_listed(TEXT_RANGES, (const char *)self.range_names[i].name);
    self.ranges[i] = (struct open_range){.id = self.range_names[i].id, .recorded = true, .chosen = chosen};
  }
  self.earlier = 0;
}

void thread_start(void) {
  listed_thread();
  if (settings.traced & TRACE_WINDOW) take_ranges_into_window();
  else forget_earlier_recording();
  self.generation = generation;
  self.writer = process_writer(ROLE_THREAD);
  emit_local(&(struct thread_start){HEAD(KIND_THREAD_START, thread_start), self.tid, thread_index()}.head, NULL, 0);
  emit_name();
  if (settings.traced & TRACE_WINDOW && settings.traced & TRACE_NESTED) enter_earlier_regions();
}

// At the end of a window, records the threads that have done nothing in it, if they are in a range or are sampled. Such
// a thread cannot change its ranges meanwhile, since it would first wait for the lock in thread_start.
void announce_quiet_threads(void) {
  pthread_mutex_lock(&lock);
  for (struct thread *t = threads; t; t = t->next) {
    if (t->announced || !(t->range_depth || settings.host.sample_period)) continue;
    char path[64], name[16];
    sprintf(path, "/proc/self/task/%u/comm", t->tid);
    long fd = raw_syscall(SYS_open, (long)path, O_RDONLY | O_CLOEXEC), size = raw_syscall(SYS_read, fd, (long)name, sizeof name);
    raw_syscall(SYS_close, fd);
    emit_shared(ROLE_DEFINITIONS, &(struct thread_start){HEAD(KIND_THREAD_START, thread_start), t->tid, t->index}.head, NULL, 0);
    if (size > 0) emit_shared(ROLE_DEFINITIONS, &(struct thread_name){HEAD(KIND_THREAD_NAME, thread_name), t->tid}.head, name, size - 1);
    announce_ranges(t);
  }
  pthread_mutex_unlock(&lock);
}

// The child's only thread starts again, as thread 0.
void thread_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  threads = NULL;
  self.tid = self.generation = last_thread_index = 0;
  own_index = -1;
  forget_earlier_recording();
}

// Pauses or resumes one thread or, with tid 0, all present and future threads. Returns whether the thread was found.
bool thread_pause(uint64_t tid, bool paused) {
  bool found = !tid;
  this_thread();
  pthread_mutex_lock(&lock);
  if (!tid) STORE(process_state, paused ? PAUSED : RESUMED);
  for (struct thread *t = threads; t; t = t->next)
    if (!tid || t->tid == tid) {
      STORE(t->paused, paused);
      found = true;
    }
  pthread_mutex_unlock(&lock);
  return found;
}

// Calls `test` for the recording's threads until it returns true. Meanwhile no thread ends, and no stack of ranges moves.
bool any_thread(bool (*test)(struct thread *, void *), void *data) {
  pthread_mutex_lock(&lock);
  struct thread *t = threads;
  while (t && !(LOAD(t->generation) == generation && test(t, data))) t = t->next;
  pthread_mutex_unlock(&lock);
  return t != NULL;
}

// Likewise, but also for the threads that have done nothing in this recording.
bool any_listed_thread(bool (*test)(struct thread *, void *), void *data) {
  pthread_mutex_lock(&lock);
  struct thread *t = threads;
  while (t && !test(t, data)) t = t->next;
  pthread_mutex_unlock(&lock);
  return t != NULL;
}

// Writes a record to the thread's own ring, and returns whether it was stored.
bool emit_local(const struct head *record, const void *text, size_t text_size) {
  if (!self.writer) count_without_ring(record);
  return self.writer && writer_emit(self.writer, record, text, text_size);
}

// Makes room for more pushed ranges, and returns whether there was memory.
bool grow_ranges(void) {
  listed_thread();
  uint32_t capacity = 2 * self.range_capacity + 16;
  pthread_mutex_lock(&lock); // A backward pass reads the ranges of the thread that waits for it.
  struct open_range *ranges = reallocarray(self.ranges, capacity, sizeof *ranges);
  if (ranges) self.ranges = ranges;
  struct named_range *names = ranges ? reallocarray(self.range_names, capacity, sizeof *names) : NULL;
  if (names) {
    memset(names + self.range_capacity, 0, (capacity - self.range_capacity) * sizeof *names);
    self.range_names = names;
    self.range_capacity = capacity;
  }
  pthread_mutex_unlock(&lock);
  return names;
}

// Keeps the name of the range that is about to be pushed.
void keep_range_name(uint64_t id, const char *name) {
  struct named_range *kept = &self.range_names[self.range_depth];
  size_t size = strlen(name) + 1;
  if (size > kept->capacity) {
    free((void *)kept->name);
    kept->name = (uintptr_t)malloc(size);
    kept->capacity = kept->name ? size : 0;
  }
  kept->id = id;
  if (kept->name) memcpy((void *)kept->name, name, size);
}

// Describes the thread as the origin of GPU work. The work belongs to the HIP call that made it, even when the HSA
// calls beneath are traced too.
void thread_origin(struct origin *origin) {
  HELD held = hold(RECORDING);
  if (!held || (armed && own_thread)) {
    *origin = (struct origin){.flags = FLAG_HIDDEN};
    return;
  }
  struct thread *t = this_thread();
  struct open_range *range = t->range_depth ? &t->ranges[t->range_depth - 1] : NULL;
  struct open_operator *op = thread_operator(t);
  if (range) range->launched = true;
  if (op) op->launched = true;
  *origin = (struct origin){
      .tid = t->tid,
      .flags = (thread_excluded(t) ? FLAG_HIDDEN : 0) | (t->context.stream_known ? FLAG_STREAM : 0) |
               ((range && range->chosen) || (op && op->tie.chosen) || LOAD(chosen_open_ranges) ? FLAG_IN_RANGE : 0),
      .generation = generation,
      .correlation = t->context.hip_call ? t->context.hip_call : t->context.call,
      .stream = t->context.stream,
      .range = range ? range->id : 0,
      .operator = op ? op->id : 0,
      .external = t->external,
      .graph_launch = t->context.graph_launch,
      .time = thread_time(),
  };
  if (!(settings.traced & TRACE_LINES) || origin->flags & FLAG_HIDDEN) return;
  origin->line = t->context.line ?: thread_line(t);
  if (t->context.in_hip) t->context.line = origin->line; // Keep it, since one call may launch a whole graph.
}
