// Keeps each thread's stack of open operators and labels, and records their starts and ends.
//
// Nearly all end in turn, on their own thread. Those that Python or a future holds may end in any order and on any
// thread. Such an entry is only marked, under the lock of the list of threads, and its own thread removes it later.
#include "torch.h"

#define MAX_DEPTH 256
#define NAME_BYTES 1024
#define TEXT_WORDS 1024
#define ENGINE_STEP "autograd::engine::evaluate_function: "

static struct contended last_id;

void operators_reset(void) {
  last_id.count = 0;
  forward_forget();
}

static void note_once(uint16_t *noted, const char *reason) {
  if (__atomic_exchange_n(noted, generation, __ATOMIC_RELAXED) != generation) emit_note(1 << KIND_OPERATOR, reason);
}

static bool remove_ended(struct thread *t, void *unused UNUSED) {
  if (t != &self) return false;
  uint32_t kept = 0;
  t->operator = NULL;
  for (struct open_operator *op = t->operators; op < t->operators + t->operator_depth; op++) {
    if (!op->call && op->label) label_drop(op->label);
    if (!op->call) continue;
    struct open_operator *moved = &t->operators[kept++];
    *moved = *op;
    moved->outer = t->operator;
    if (!moved->label) t->operator = moved;
  }
  t->operator_depth = kept;
  t->operators_ended = false;
  return true;
}

static inline struct thread *tidy_thread(bool held) {
  struct thread *t = held ? this_thread() : listed_thread();
  if (__builtin_expect(LOAD(t->operators_ended), 0)) {
    any_listed_thread(remove_ended, NULL);
    leave_regions();
  }
  return t;
}

// An operator that another one calls from C++ is at the same line, which is not looked up again.
static void find_line(struct open_operator *op) {
  op->place = python_place();
  const struct open_operator *outer = op->outer;
  op->line = op->tie.forward_line ?: outer && outer->id && outer->place == op->place ? outer->line : python_line();
}

static void emit_start(struct open_operator *op, const void *call, int64_t sequence, uint16_t flags) {
  static uint16_t noted;
  int64_t text[TEXT_WORDS];
  const char *name = op->name;
  size_t length = strnlen(name, NAME_BYTES), words = length / 8 + 1;
  text[words - 1] = 0;
  memcpy(text, name, length);
  op->engine_step = length >= sizeof ENGINE_STEP && !memcmp(name, ENGINE_STEP, sizeof ENGINE_STEP - 1);
  size_t inputs = torch.unknown_inputs ? 0 : encode_inputs(call, text + words, TEXT_WORDS - words);
  if (inputs <= TEXT_WORDS - words) words += inputs;
  else note_once(&noted, "an operator has hundreds of inputs, so its shapes, types, strides and values are null");

  const struct backward *tie = &op->tie;
  const struct operator record = {
      {KIND_OPERATOR, flags, sizeof record}, self.tid, tie->caller, INCREMENT(last_id.count), op->outer ? op->outer->id : 0,
      tie->forward, tie->forward_range, tie->again_range, tie->caller_range, op->line, sequence, thread_time(),
  };
  if (emit_local(&record.head, text, 8 * words)) op->id = record.id;
}

static void start_operator(struct thread *t, struct open_operator *op, const void *call, bool backward) {
  int64_t sequence = FIELD(int64_t, call, torch.sequence);
  uint16_t flags = 0;
  STORE(t->torch_thread, FIELD(uint64_t, call, torch.thread));
  if (op->outer) op->tie = op->outer->tie;
  else backward_find_caller(&op->tie);
  if (backward) {
    backward_tie(&op->tie, FIELD(uint64_t, call, torch.forward_thread), sequence);
    if (op->outer && op->outer->engine_step) { // After the node, the step adds up its gradients.
      op->outer->tie = op->tie;
      flags = FLAG_NODE;
    }
  }
  t->operator = op;
  if (!thread_excluded(t)) {
    if (settings.traced & TRACE_LINES) find_line(op);
    emit_start(op, call, sequence, flags);
  }
  if (!backward && sequence >= 0) forward_note(t->torch_thread, sequence, op);
}

void **operator_start(void **context, const void *call) {
  static uint16_t noted;
  *context = NULL;
  HELD held = hold(RECORDING);
  bool recorded = held && settings.traced & TRACE_OPERATORS;
  if (!recorded && !LOAD(open_captures)) return context;
  struct thread *t = tidy_thread(held);
  if (!t->operators) t->operators = calloc(MAX_DEPTH, sizeof *t->operators);
  if (!t->operators || t->operator_depth == MAX_DEPTH) {
    note_once(&noted, "they began while 256 operators and labels were open on their thread; end each record_function");
    return context;
  }
  uint8_t scope = FIELD(uint8_t, call, torch.scope);
  const char *name = torch.name(call);
  uint64_t label = scope == SCOPE_USER ? label_push(name) : 0;
  if (scope == SCOPE_USER && !label) return context;
  struct open_operator *op = &t->operators[t->operator_depth];
  *op = (struct open_operator){.call = call, .name = name, .label = label, .outer = t->operator};
  STORE(t->operator_depth, t->operator_depth + 1);
  if (!label && recorded) start_operator(t, op, call, scope == SCOPE_BACKWARD);
  else if (!label) t->operator = op;
  return context;
}

static inline void emit_end(uint64_t id, bool launched) {
  struct operator_end record = {{KIND_OPERATOR_END, launched ? FLAG_LAUNCHED : 0, sizeof record}, id, thread_time()};
  if (id) emit_local(&record.head, NULL, 0);
}

// Ends `found->call` if it is on that thread's stack, and copies its entry if that is of this recording.
static bool mark_ended(struct thread *t, void *data) {
  struct open_operator *found = data;
  for (uint32_t i = LOAD(t->operator_depth); i-- > 0;) {
    struct open_operator *op = &t->operators[i];
    if (LOAD(op->call) != found->call) continue;
    if (LOAD(t->generation) == generation) *found = *op;
    STORE(op->call, NULL);
    STORE(t->operators_ended, true);
    return true;
  }
  return false;
}

void operator_end(const void *call, void *context UNUSED) {
  HELD held = hold(RECORDING);
  if (!held && !armed) return;
  struct thread *t = tidy_thread(held);
  struct open_operator *op = t->operator_depth ? &t->operators[t->operator_depth - 1] : NULL;
  if (op && op->call == call) {
    if (op->label) label_end(op->label);
    else if (held) emit_end(op->id, op->launched);
    t->operator = op->outer;
    STORE(op->call, NULL);
    STORE(t->operator_depth, t->operator_depth - 1);
    return;
  }
  struct open_operator found = {.call = call};
  if (!any_listed_thread(mark_ended, &found) || !held) return; // It began before the capture or the fork.
  if (found.label) label_end(found.label);
  else emit_end(found.id, true);
}
