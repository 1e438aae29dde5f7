// Records the calls of ROCm's libraries. thunks.S calls call_enter and call_exit around each.
#include "probe.h"

#include <string.h>

#define REGISTER_WORDS 10
#define TEXT_ARGUMENT_BYTES 1024
#define TEXT_ARGUMENTS 2              // No function has more.
#define HIP_STREAM_LEGACY 1           // hipStreamLegacy
#define HIP_ERROR_NOT_SUPPORTED 801   // hipErrorNotSupported

#define EXPORTED(number, ...) void thunk_##number(void);
#define TABLE EXPORTED
#include "functions.h"
#undef EXPORTED
#undef TABLE

#define FUNCTION(hip, number, symbol, domain, words, text, out, stream, role) \
  [number] = {#symbol, thunk_##number, domain, words, stream, role, text, out, hip},
#define EXPORTED(...) FUNCTION(true, __VA_ARGS__)
#define TABLE(...) FUNCTION(false, __VA_ARGS__)
const struct function functions[] = {
#include "functions.h"
};
const size_t function_count = sizeof functions / sizeof *functions;
void *targets[sizeof functions / sizeof *functions];

struct frame {
  uint64_t registers[REGISTER_WORDS];
  const uint64_t *stack;           // The caller's stack arguments.
  const struct function *function; // NULL if the call is only passed on.
  struct context outer;
  struct call call;                // Its correlation is 0 if the call is not traced.
};
_Static_assert(sizeof(struct frame) <= 256, "thunks.S reserves less");

struct result {
  uint64_t rax, rdx;
};

static uint64_t last_correlation;

void *thunk_for(size_t number, void *target) {
  STORE(targets[number], target);
  return (void *)functions[number].thunk;
}

static uint64_t word(const struct frame *f, int i) {
  return i < REGISTER_WORDS ? f->registers[i] : f->stack[i - REGISTER_WORDS];
}

// Only a weak reference gets here: it found the thunk although no library has the function.
static int unsupported(void) { return HIP_ERROR_NOT_SUPPORTED; }

static void note_stream(const struct frame *f, struct context *context) {
  int at = f->function->stream;
  uint64_t stream = at >= 0 ? word(f, at) : 0;
  if (!stream && f->function->role == PER_THREAD) stream = PER_THREAD_STREAM;
  context->stream = stream == HIP_STREAM_LEGACY ? 0 : stream;
  context->stream_known = at != UNKNOWN_STREAM;
}

// Before the call, because HIP may load the kernel inside it.
static void register_kernel(const struct frame *f) {
  struct host_function record = {HEAD(KIND_HOST_FUNCTION, host_function), word(f, 1)};
  const char *name = (const char *)word(f, 3);
  if (name) emit_shared(ROLE_DEFINITIONS, &record.head, name, strlen(name));
}

void *call_enter(struct frame *f, uint32_t number, const uint64_t *return_address) {
  const struct function *function = &functions[number];
  void *target = LOAD(targets[number]);
  if (!target && !(target = bind_hip(number, NULL))) target = (void *)unsupported;
  f->function = NULL;
  // Which of its own entry points HIP calls is its own affair, and differs between builds.
  if (!recording() || (function->hip && inside_hip((const void *)*return_address))) return target;

  struct thread *t = this_thread();
  f->function = function;
  f->stack = return_address + 1;
  f->outer = t->context;
  f->call.correlation = 0;
  if (function->hip) note_stream(f, &t->context);
  if (function->role == REGISTERS_KERNEL) register_kernel(f);
  if (!(settings.traced >> function->domain & 1) || hiding(t)) return target;

  f->call = (struct call){HEAD(KIND_CALL, call), t->tid, number, INCREMENT(last_correlation), f->outer.call, now(), 0};
  t->context.call = f->call.correlation;
  if (function->hip) t->context.hip_call = f->call.correlation;
  if (t->context.depth++ < OPEN_CALLS && t->writer) {
    struct ring *ring = writer_ring(t->writer);
    ring->open[f->outer.depth] = f->call;
    STORE(ring->depth, t->context.depth);
  }
  return target;
}

// Writes the call with the capture that rocm.Catalog.Describe reads. Not inlined, for its stack.
__attribute__((noinline)) static void emit_with_arguments(const struct frame *f, uint64_t result) {
  const struct function *function = f->function;
  uint64_t capture[1 + 2 * FRAME_WORDS + TEXT_ARGUMENTS * (TEXT_ARGUMENT_BYTES / 8 + 1)], *end = capture;
  *end++ = result;
  for (int i = 0; i < function->words; i++) *end++ = word(f, i);
  for (int i = 0; i < function->words; i++)
    if (function->out_mask >> i & 1) *end++ = (uint32_t)result == 0 && word(f, i) ? *(uint64_t *)word(f, i) : 0;
  char *text = (char *)end;
  for (int i = 0, n = 0; i < function->words && n < TEXT_ARGUMENTS; i++)
    if (function->text_mask >> i & 1) {
      const char *given = word(f, i) ? (const char *)word(f, i) : "";
      text = mempcpy(text, given, strnlen(given, TEXT_ARGUMENT_BYTES));
      *text++ = 0;
      n++;
    }
  emit_local(&f->call.head, capture, text - (char *)capture);
}

struct result call_exit(struct frame *f, uint64_t rax, uint64_t rdx) {
  if (!f->function) return (struct result){rax, rdx};
  if (f->call.correlation) {
    f->call.end = now();
    if (settings.traced & TRACE_ARGUMENTS) emit_with_arguments(f, rax);
    else emit_local(&f->call.head, NULL, 0);
    if (f->outer.depth < OPEN_CALLS && self.writer) STORE(writer_ring(self.writer)->depth, f->outer.depth);
  }
  self.context = f->outer;
  if (f->function->role == CREATES_STREAM && (uint32_t)rax == 0) {
    struct stream record = {HEAD(KIND_STREAM, stream), *(uint64_t *)word(f, 0), now()};
    emit_shared(ROLE_DEFINITIONS, &record.head, NULL, 0);
  }
  return (struct result){rax, rdx};
}
