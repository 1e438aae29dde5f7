// What each thread is doing now: its time, its calls, its ranges, its Python line, and whether it is recorded.
#pragma once
#include "../output/output.h"

#pragma GCC visibility push(hidden)

// ticks.c
// A thread's conversion from the time-stamp counter to the trace's clock, which is cheaper than asking for the time.
struct ticks {
  uint64_t anchor; // The counter's value at `time`.
  int64_t time;
  uint64_t scale;  // Nanoseconds per tick, shifted by TICK_SHIFT.
  uint64_t span;   // For how many ticks after the anchor the conversion is valid.
};
#define TICK_SHIFT 20
int64_t ticks_anchor(struct ticks *t);
extern THREAD_LOCAL struct ticks call_ticks;

// selection.c
bool in_period(void);
bool range_listed(int list, const char *message);

// python.c
extern struct python_layout python_layout;
void python_find(void);
void python_check(bool sampled);
void python_forget_lines(void);
const char *python_file(char buffer[PATH_MAX], int64_t *line);
uint64_t python_line(void);
uint64_t python_place(void);
void *python_release(void);
void python_reacquire(void *state);

// thread.c
struct open_range {
  uint64_t id;
  bool recorded, launched;
  bool chosen; // The user chose it by name, or chose a range around it.
  bool label;  // PyTorch's record_function opened it, so roctxRangePop passes it over.
  bool region; // It keeps recording on.
};

// What an operator of a backward pass takes from its forward operator, and from the thread that waits in backward().
struct backward {
  uint64_t forward, forward_range, again_range, forward_line, caller_range;
  uint32_t caller;
  bool chosen; // One of those two ranges is.
};

// One of PyTorch's operators or labels. torch/operators.c keeps a stack of them.
struct open_operator {
  const void *call;            // Its at::RecordFunction; NULL once it has ended.
  const char *name;            // It is valid until then.
  uint64_t id;                 // 0 if it is not recorded.
  uint64_t label;              // If it is a label, the id of its range.
  struct open_operator *outer; // The operator around it.
  uint64_t line, place;        // From python_line and python_place.
  struct backward tie;
  bool launched, engine_step;
};

// The calls that a thread is inside. A thunk saves this on entry and restores it on return.
struct context {
  uint64_t call;       // The innermost traced call.
  uint64_t hip_call;   // The innermost traced HIP call.
  uint64_t stream;     // The stream of the innermost HIP call, traced or not.
  uint64_t line;       // The Python line of that call, once it has been looked up.
  uint64_t graph_launch; // The id of the hipGraphLaunch that the thread is inside.
  bool in_hip, stream_known;
  uint32_t depth;      // How many traced calls the thread is inside.
};

struct thread {
  struct writer *writer;
  uint32_t tid, index;
  uint16_t generation; // The capture that its writer, context and ranges belong to.
  bool paused;
  bool announced; // The window has its ranges from before, though it has recorded nothing itself.
  enum { QUEUED = 1, QUEUED_HIDDEN } queued; // What it has put into queues since its last launch began.
  uint64_t external; // The user's id for its calls and dispatches.
  int64_t time;      // The latest time that it has recorded.
  struct context context;
  struct open_range *ranges;
  struct named_range *range_names; // Of those ranges, for the nodes of graphs. They outlast a capture.
  uint32_t range_depth, range_capacity;
  uint32_t labels; // How many of the ranges are labels.
  uint32_t earlier; // How many of them, the outermost, are from before the capture, and are not in its trace.
  uint32_t regions_left; // How many ranges that kept recording on have ended, and are yet to be counted.
  struct open_operator *operators;
  struct open_operator *operator; // The innermost that is no label, or NULL.
  uint32_t operator_depth;
  bool operators_ended;                // Some have ended out of turn, and are still on the stack.
  uint64_t torch_thread, torch_caller; // torch's numbers for this thread, and for the one that waits for it.
  struct thread *next;
};

extern THREAD_LOCAL struct thread self;
extern THREAD_LOCAL bool own_thread; // The thread is the probe's own, or is starting that one.
extern int64_t capture_began;
extern uint32_t last_thread_index;
extern uint64_t chosen_open_ranges; // How many roctxRangeStart ranges with a chosen name are open.
extern bool thread_trace_held;  // A capture has turned the device's thread trace off for now.
uint32_t thread_index(void);
void set_thread_index(uint32_t index);
void thread_list(void);
void thread_start(void);
void announce_quiet_threads(void);
void thread_after_fork(void);
void threads_reset(void);
extern uint64_t open_regions; // With TRACE_NESTED, recording is on while this is not 0.
void enter_earlier_regions(void); // Upcall to calls/roctx.c, when a thread first acts in a window.
bool thread_pause(uint64_t tid, bool paused);
bool any_thread(bool (*test)(struct thread *, void *), void *data);
bool any_listed_thread(bool (*test)(struct thread *, void *), void *data);
bool collecting(void);
bool emit_local(const struct head *record, const void *text, size_t text_size);
bool grow_ranges(void);
void keep_range_name(uint64_t id, const char *name);
void thread_origin(struct origin *origin);

static inline struct thread *this_thread(void) {
  if (__builtin_expect(self.generation != generation, 0)) thread_start();
  return &self;
}

// Unlike this_thread, this needs no recording.
static inline struct thread *listed_thread(void) {
  if (__builtin_expect(!self.tid, 0)) thread_list();
  return &self;
}

// Returns the innermost open operator of PyTorch's, or NULL.
static inline struct open_operator *thread_operator(const struct thread *t) {
  return t->operator && LOAD(t->operator->call) ? t->operator : NULL;
}

// Returns the Python line of what the thread does now. A backward pass has that of its forward operator.
static inline uint64_t thread_line(const struct thread *t) {
  const struct open_operator *op = thread_operator(t);
  return op && op->tie.forward_line ? op->tie.forward_line : python_line();
}

// Whether what the thread does now is left out of the trace.
static inline bool thread_excluded(const struct thread *t) {
  return LOAD(t->paused) || (settings.traced & TRACE_PERIODS && !in_period());
}

// Returns the time of something that the thread does now. On one thread it never decreases.
static inline int64_t thread_time(void) {
  const volatile struct ticks *t = &call_ticks; // A signal handler may move the anchor.
  uint64_t anchor = t->anchor, ticks = __builtin_ia32_rdtsc() - anchor;
  int64_t time = t->time + (ticks * t->scale >> TICK_SHIFT);
  if (__builtin_expect(ticks >= t->span || t->anchor != anchor, 0)) time = ticks_anchor(&call_ticks);
  return self.time = time > self.time ? time : self.time;
}

#pragma GCC visibility pop
