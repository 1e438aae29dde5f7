// Records the calls of ROCm's libraries. thunks.S calls call_enter and call_exit around each.
#include "calls.h"

#define REGISTER_WORDS 10
#define TEXT_ARGUMENT_BYTES 1024
#define TEXT_ARGUMENTS 2              // No function has more text arguments.
#define CAPTURE_WORDS (1 + 2 * FRAME_WORDS + TEXT_ARGUMENTS * (TEXT_ARGUMENT_BYTES / 8 + 1))
#define HIP_RUNTIME 0                 // rocm.HIPRuntime
#define NO_RESULT 1                   // Any value but success, so that nothing is read through the arguments.
#define HIP_STREAM_LEGACY 1           // hipStreamLegacy
#define CONFIG_STREAM_WORD 4          // In hipLaunchConfig_t and HIP_LAUNCH_CONFIG.
#define HIP_ERROR_NOT_SUPPORTED 801   // hipErrorNotSupported

struct frame {
  uint64_t registers[REGISTER_WORDS];
  const uint64_t *stack;           // The caller's stack arguments.
  const struct function *function; // NULL if the call is only passed on.
  const struct function *followed; // NULL unless the agent is to be told of the call.
  void *python;                    // The thread's state, if the GIL was released for the call.
  uint16_t generation;
  struct context outer;
  struct call call;                // Its correlation is 0 if the call is not traced.
};
_Static_assert(sizeof(struct frame) <= 256, "thunks.S reserves less");

struct result {
  uint64_t rax, rdx;
};

static struct contended correlations;
static uint8_t following; // The FOLLOW bits that the agent has asked for.

static uint64_t frame_word(const struct frame *f, int i) {
  return i < REGISTER_WORDS ? f->registers[i] : f->stack[i - REGISTER_WORDS];
}

// This is the target of a thunk that was called although no library has the function.
static int unsupported(void) { return HIP_ERROR_NOT_SUPPORTED; }

static inline uint64_t stream_of(const struct frame *f, const struct function *function) {
  int at = function->stream;
  uint64_t stream = at >= 0 ? frame_word(f, at) : 0;
  if (at == CONFIGURED_STREAM && frame_word(f, 0)) stream = ((const uint64_t *)frame_word(f, 0))[CONFIG_STREAM_WORD];
  if (!stream && function->role & PER_THREAD) stream = PER_THREAD_STREAM;
  return stream == HIP_STREAM_LEGACY ? 0 : stream;
}

static void enter_hip(const struct frame *f, struct context *context) {
  context->stream = stream_of(f, f->function);
  context->stream_known = f->function->stream != UNKNOWN_STREAM;
  context->in_hip = true;
  context->line = 0;
}

// This is recorded before the call, because HIP may load the kernel inside it.
static void register_kernel(const struct frame *f) {
  struct host_function record = {HEAD(KIND_HOST_FUNCTION, host_function), frame_word(f, 1)};
  const char *name = (const char *)frame_word(f, 3);
  if (name) emit_shared(ROLE_DEFINITIONS, &record.head, name, strlen(name));
}

static void before_call(const struct frame *f) {
  static uint16_t noted;
  switch (f->function->role & ~PER_THREAD) {
  case REGISTERS_KERNEL: return register_kernel(f);
  case CHANGES_GRAPH: return forget_graph(frame_word(f, 0));
  case LAUNCHES_GRAPH: begin_graph_launch(); // fall through
  case LAUNCHES: self.queued = 0; return;
  case UNKNOWN:
    if (__atomic_exchange_n(&noted, generation, __ATOMIC_RELAXED) != generation) emit_note(0, NEWER_ROCM);
  }
}

static void note_stream(uint64_t handle) {
  struct stream record = {HEAD(KIND_STREAM, stream), handle, thread_time()};
  emit_shared(ROLE_DEFINITIONS, &record.head, NULL, 0);
}

static void after_success(const struct frame *f) {
  int role = f->function->role & ~PER_THREAD;
  if (role == CREATES_STREAM) note_stream(*(uint64_t *)frame_word(f, 0));
  if (!(settings.traced & TRACE_KERNELS)) return;
  if (role == LAUNCHES) count_launch(1);
  if (role == LAUNCHES_GRAPH) count_launch(kernels_of_graph(frame_word(f, 0)));
  if (role == MAKES_GRAPH) note_graph(*(uint64_t *)frame_word(f, 0), frame_word(f, 1));
}

static void tell_agent(struct followed *call) {
  uint8_t needed = enter_agent(HOOK_FOLLOW, (uintptr_t[HOOK_ARGUMENTS]){(uintptr_t)call});
  if (needed & ~LOAD(following)) __atomic_or_fetch(&following, needed, __ATOMIC_RELEASE);
}

// This is not inlined, so that copies do not pay for its large stack frame.
__attribute__((noinline)) static void follow_building(const struct frame *f, struct followed *call) {
  char file[PATH_MAX];
  describe_caller(&call->caller, file);
  count_capture(f->followed->role & ~PER_THREAD);
  tell_agent(call);
  graph_changed(frame_word(f, 0)); // A function that edits or destroys an executable graph takes that first.
}

// Reports a successful call that copies, or that concerns a graph. The probe records the simplest copies itself, and
// tells the agent of the rest.
__attribute__((noinline)) static void follow(const struct frame *f, bool recorded) {
  const struct function *function = f->followed;
  struct followed call = {
      .origin.flags = FLAG_HIDDEN, .function = function - functions, .registers = (uintptr_t)f->registers, .stack = (uintptr_t)f->stack};
  if (!agent_callable() || !hsa_known()) return;
  bool capturable = function->followed & FOLLOW_CAPTURED && LOAD(open_captures);
  if ((capturable || (function->role & ~PER_THREAD) == BEGINS_CAPTURE) && may_be_captured(stream_of(f, function)))
    call.captured = stream_of(f, function);
  if (!call.captured && function->followed == FOLLOW_CAPTURED) return;
  if (recorded && function->followed & (FOLLOW_COPIES | FOLLOW_LAUNCHES)) {
    thread_origin(&call.origin);
    call.start = f->call.start;
  }
  if (call.captured || function->followed & FOLLOW_ALWAYS) follow_building(f, &call);
  else if (!(function->followed & FOLLOW_LINEAR) || !record_linear_copy(&call)) tell_agent(&call);
}

__attribute__((noinline, cold)) static void begin_following(struct frame *f, const struct function *function) {
  uint64_t traced = f->function ? settings.traced : 0;
  uint8_t wanted = FOLLOW_ALWAYS | (LOAD(open_captures) ? FOLLOW_CAPTURED : 0) | (traced & TRACE_COPIES ? FOLLOW_COPIES | LOAD(following) : 0);
  if (!(armed || traced & (TRACE_KERNELS | TRACE_COPIES)) || !(function->followed & wanted)) return;
  f->followed = function;
  if (function->followed & FOLLOW_BEFORE) {
    follow(f, false);
    f->followed = NULL;
  }
  if (f->function && !f->call.correlation) f->call.start = thread_time();
}

// Fills in the capture that rocm.Catalog.Describe reads, and returns its size.
static size_t capture_arguments(const struct frame *f, uint64_t result, uint64_t capture[CAPTURE_WORDS]) {
  const struct function *function = f->function;
  uint64_t *end = capture;
  *end++ = result;
  for (int i = 0; i < function->words; i++) *end++ = frame_word(f, i);
  for (int i = 0; i < function->words; i++)
    if (function->out_mask >> i & 1) *end++ = (uint32_t)result == 0 && frame_word(f, i) ? *(uint64_t *)frame_word(f, i) : 0;
  char *text = (char *)end;
  for (int i = 0, n = 0; i < function->words && n < TEXT_ARGUMENTS; i++)
    if (function->text_mask >> i & 1) {
      const char *given = frame_word(f, i) ? (const char *)frame_word(f, i) : "";
      text = mempcpy(text, given, strnlen(given, TEXT_ARGUMENT_BYTES));
      *text++ = 0;
      n++;
    }
  return text - (char *)capture;
}

// These two are not inlined, so that ordinary calls do not pay for their large stack frames.
__attribute__((noinline)) static void emit_with_arguments(const struct frame *f, uint64_t result) {
  uint64_t capture[CAPTURE_WORDS];
  emit_local(&f->call.head, capture, capture_arguments(f, result, capture));
}

__attribute__((noinline)) static void run_call_hooks(struct frame *f, uint64_t result) {
  if (!f->function || f->function->domain != HIP_RUNTIME || !f->call.correlation || !(settings.traced & TRACE_CALL_HOOKS))
    return;
  uint64_t capture[CAPTURE_WORDS];
  hook_call(&f->call, capture, capture_arguments(f, result, capture));
  if (!f->call.end) f->call.start = thread_time();
}

static inline void open_call(struct frame *f, uint32_t number) {
  const struct function *function = &functions[number];
  HELD held = hold(RECORDING);
  if (!held) return;
  struct thread *t = this_thread();
  f->function = function;
  f->generation = generation;
  f->outer = t->context;
  f->call.correlation = 0;
  if (function->hip) enter_hip(f, &t->context);
  if (function->role) before_call(f);
  if (!(settings.traced >> function->domain & 1) || thread_excluded(t)) return;

  uint64_t line = 0;
  if (settings.traced & TRACE_LINES && function->domain == HIP_RUNTIME) line = t->context.line = thread_line(t);
  // The record is built in a local, since copying from fields that were just stored would stall the processor.
  const struct call call = {HEAD(KIND_CALL, call), t->tid, number, INCREMENT(correlations.count), f->outer.call, thread_time(), 0, line};
  f->call = call;
  t->context.call = f->call.correlation;
  if (function->hip) t->context.hip_call = f->call.correlation;
  t->context.depth++;
  if (f->outer.depth < OPEN_CALLS && t->writer) {
    struct ring *ring = writer_ring(t->writer);
    ring->open[f->outer.depth] = call;
    STORE(ring->depth, t->context.depth);
  }
}

void *call_enter(struct frame *f, uint32_t number, const uint64_t *return_address) {
  const struct function *function = &functions[number];
  void *target = LOAD(targets[number]) ?: bind_hip(number, NULL) ?: (void *)unsupported;
  f->function = f->followed = NULL;
  f->python = NULL;
  // HIP's calls of its own entry points are not recorded: they are internal, and differ between builds.
  if (function->hip && inside_hip((const void *)*return_address)) return target;
  f->stack = return_address + 1;
  open_call(f, number);
  if (function->followed && (function->followed != FOLLOW_CAPTURED || LOAD(open_captures))) begin_following(f, function);
  // The GIL is kept for the compiler's calls. Constructors make those, and another thread's import would then wait for
  // the dynamic linker's lock.
  if (LOAD(hooked) && function->domain == HIP_RUNTIME) {
    f->python = python_release();
    run_call_hooks(f, NO_RESULT);
  }
  return target;
}

// A call that outlasts its capture stays open in that trace, and is not recorded in a later one.
static inline bool close_call(struct frame *f, uint64_t result) {
  HELD held = !armed || hold(RECORDING);
  if (!held || f->generation != generation) return false;
  if (f->call.correlation) {
    f->call.end = thread_time();
    if (settings.traced & TRACE_ARGUMENTS) emit_with_arguments(f, result);
    else if (self.writer) writer_emit_call(self.writer, &f->call);
    else count_without_ring(&f->call.head);
    if (f->outer.depth < OPEN_CALLS && self.writer) STORE(writer_ring(self.writer)->depth, f->outer.depth);
  }
  if (f->function->role && (uint32_t)result == 0) after_success(f);
  if (self.context.graph_launch != f->outer.graph_launch) end_graph_launch((uint32_t)result ? 0 : frame_word(f, 0));
  if (__builtin_expect(!!f->followed, 0) && (uint32_t)result == 0) follow(f, true);
  self.context = f->outer;
  return true;
}

struct result call_exit(struct frame *f, uint64_t rax, uint64_t rdx) {
  bool closed = f->function && close_call(f, rax);
  if (closed && LOAD(hooked)) run_call_hooks(f, rax);
  if (!closed && f->followed && (uint32_t)rax == 0) follow(f, false);
  if (f->python) python_reacquire(f->python);
  return (struct result){rax, rdx};
}
