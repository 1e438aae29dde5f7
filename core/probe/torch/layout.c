// Finds out where the loaded torch keeps the members of its C++ objects, whose accessors are inline and whose layouts
// change between releases. It has torch make objects with known contents, and looks for those. It follows no pointer
// that it has not recognised, and a function's mangled name vouches for its signature.
#include "torch.h"

#define CHECK(condition, what) \
  if (!(condition)) return what
#define MARK 0x77617665746170 // No member has this value by chance.

struct torch torch;

// std::variant<std::string_view, ...>, which holds its first type.
struct name_variant {
  size_t size;
  const char *text;
  size_t index;
};

static struct {
  uint64_t (*add_local_callback)(struct callback), (*own_thread)(void), (*count_inputs)(const void *);
  void (*construct)(void *, uint8_t scope), (*destroy)(void *), (*set_async)(void *);
  // RecordFunction::before takes a string in older releases, and a variant in newer ones.
  void (*before_string)(void *, const char *, int64_t);
  void (*before_variant)(void *, struct name_variant, int64_t);

  // These are of the C interface that torch keeps stable. A handle points to an at::Tensor, which points to a TensorImpl.
  int32_t (*empty)(int64_t, const int64_t *, const int64_t *, int32_t type, int32_t device, int32_t index, void ***handle);
  int32_t (*get_sizes)(void **handle, const int64_t **), (*delete_tensor)(void **handle);

  // Two operators that compute nothing here. Each returns an at::Tensor through its first argument.
  void (*dropout)(void **result, void **tensor, double probability, bool training);
  void (*permute)(void **result, void **tensor, const int64_t *order, size_t size);
  bool (*is_int_list)(const struct value *);
} trial;

#define RECORD_FUNCTION "2at14RecordFunction"
static const struct import {
  void *function;
  const char *symbol;
  enum { FOR_CALLS, FOR_INPUTS, OPTIONAL } need;
} imports[] = {
    {&torch.add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", FOR_CALLS},
    {&trial.add_local_callback, "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE", FOR_CALLS},
    {&torch.remove_callback, "_ZN2at14removeCallbackEm", FOR_CALLS},
    {&torch.name, "_ZNK" RECORD_FUNCTION "4nameEv", FOR_CALLS},
    {&trial.own_thread, "_ZN" RECORD_FUNCTION "15currentThreadIdEv", FOR_CALLS},
    {&trial.construct, "_ZN" RECORD_FUNCTION "C1ENS_11RecordScopeE", FOR_CALLS},
    {&trial.destroy, "_ZN" RECORD_FUNCTION "D1Ev", FOR_CALLS},
    {&trial.set_async, "_ZN" RECORD_FUNCTION "9_setAsyncEv", FOR_CALLS},
    {&trial.before_string, "_ZN" RECORD_FUNCTION "6beforeEPKcl", OPTIONAL},
    {&trial.before_variant,
     "_ZN" RECORD_FUNCTION "6beforeESt7variantIJSt17basic_string_viewIcSt11char_traitsIcEESt17reference_wrapperIKN3c1014FunctionSchemaEEEEl",
     OPTIONAL},
    {&trial.count_inputs, "_ZNK" RECORD_FUNCTION "10num_inputsEv", FOR_INPUTS},
    {&trial.empty, "aoti_torch_empty_strided", FOR_INPUTS},
    {&trial.get_sizes, "aoti_torch_get_sizes", FOR_INPUTS},
    {&trial.delete_tensor, "aoti_torch_delete_tensor_object", FOR_INPUTS},
    {&trial.dropout, "_ZN2at4_ops7dropout4callERKNS_6TensorEdb", FOR_INPUTS},
    {&trial.permute, "_ZN2at4_ops7permute4callERKNS_6TensorEN3c108ArrayRefIlEE", FOR_INPUTS},
    {&trial.is_int_list, "_ZNK3c106IValue9isIntListEv", FOR_INPUTS},
    {&torch.is_tensor_list, "_ZNK3c106IValue12isTensorListEv", FOR_INPUTS},
    {&torch.undefined_tensor, "_ZN3c1019UndefinedTensorImpl10_singletonE", FOR_INPUTS},
};

// Returns the first symbol that the library lacks, or NULL.
static const char *import(void *library, unsigned need) {
  for (const struct import *i = imports; i < imports + sizeof imports / sizeof *imports; i++)
    if (i->need == need && !(*(void **)i->function = real_dlsym(library, i->symbol)) && need != OPTIONAL) return i->symbol;
  return NULL;
}

struct callback callback_for_all(void **(*start)(void **, const void *), void (*end)(const void *, void *), bool inputs) {
  struct callback callback = {start, end, 1.0, .needs_inputs = inputs};
  memset(callback.scopes, true, SCOPES);
  return callback;
}

// Room for an at::RecordFunction, which takes under 400 bytes.
enum { OBJECT_BYTES = 4096 };
struct object {
  _Alignas(64) uint8_t bytes[OBJECT_BYTES];
};

// Returns the offset of the first word with a value, or -1.
static int offset_of(const struct object *object, uint64_t value) {
  for (int at = 0; at < OBJECT_BYTES / 2; at += 8)
    if (FIELD(uint64_t, object, at) == value) return at;
  return -1;
}

static struct {
  const void *expected;                   // The call that the callbacks should get, if it is known.
  int starts, ends;
  const char *(*check)(const void *call); // It is given the next call.
  const char *failed;                     // What it returned.
  const void *tensor;                     // That call's first input.
} seen;

static void **trial_start(void **context, const void *call) {
  if (seen.expected && call != seen.expected) return NULL; // The signature has changed.
  seen.starts++;
  if (seen.check) seen.failed = seen.check(call);
  seen.check = NULL;
  *context = NULL;
  return context;
}

static void trial_end(const void *call, void *context UNUSED) { seen.ends += call == seen.expected; }

static const char *examine_calls(struct object *user, struct object *backward) {
  int callbacks = offset_of(user, (uintptr_t)trial_start);
  CHECK(callbacks >= 0 && offset_of(user, (uintptr_t)trial_end) == callbacks + 8, "RecordFunctionCallback");
  for (int at = 8; at < OBJECT_BYTES && !torch.scope; at += 8)
    if (user->bytes[at] == SCOPE_USER && backward->bytes[at] == SCOPE_BACKWARD) torch.scope = at;
  torch.thread = torch.scope - 8;
  CHECK(torch.scope && FIELD(uint64_t, user, torch.thread) == trial.own_thread(), "StepCallbacks");

  // Nothing exported touches fwd_thread_id_. It comes before handle_, is_async_ and debug_handle_, which is -1.
  struct object before = *user;
  trial.set_async(user);
  int async = 16;
  while (async < OBJECT_BYTES / 2 && user->bytes[async] == before.bytes[async]) async += 8;
  torch.forward_thread = async - 16;
  CHECK(FIELD(int64_t, user, async + 8) == -1 && !FIELD(uint64_t, user, torch.forward_thread), "RecordFunction::fwd_thread_id_");

  const char *name = "wavetap";
  seen.expected = user;
  CHECK(trial.before_string || trial.before_variant, "RecordFunction::before");
  if (trial.before_string) trial.before_string(user, name, MARK);
  else trial.before_variant(user, (struct name_variant){strlen(name), name, 0}, MARK);
  CHECK(seen.starts == 1 && !strcmp(torch.name(user), name), "StartCallback");
  torch.sequence = offset_of(user, MARK);
  CHECK(torch.sequence >= 0, "RecordFunction::sequence_nr_");
  torch.inputs = torch.sequence + 8;
  return NULL;
}

// A call that has no schema counts its inputs by the size of inputs_.
static const char *examine_count(struct object *call) {
  uint64_t *size = &FIELD(uint64_t, call, torch.inputs + 8);
  CHECK(!size[-1] && !*size && !trial.count_inputs(call), "RecordFunction::inputs_");
  *size = MARK;
  bool found = trial.count_inputs(call) == MARK;
  *size = 0;
  return found ? NULL : "RecordFunction::inputs_";
}

static const struct value *inputs_of(const void *call, uint64_t count) {
  const struct value *inputs = FIELD(const struct value *, call, torch.inputs);
  return FIELD(uint64_t, call, torch.inputs + 8) == count && inputs && inputs->object == seen.tensor ? inputs : NULL;
}

static const char *check_dropout(const void *call) {
  const struct value *in = inputs_of(call, 3);
  CHECK(in && in[1].real == 0.25 && !in[2].truth && FIELD(uint8_t, call, torch.scope) == SCOPE_FUNCTION, "IValue");
  torch.tensor_tag = in[0].tag, torch.real_tag = in[1].tag, torch.truth_tag = in[2].tag;
  return torch.tensor_tag && torch.tensor_tag < torch.real_tag && torch.real_tag < torch.truth_tag ? NULL : "IValue::Tag";
}

static const char *check_permute(const void *call) {
  const struct value *in = inputs_of(call, 2);
  CHECK(in && trial.is_int_list(&in[1]), "IValue");
  const struct list *list = in[1].object;
  CHECK(list->begin && list->end == list->begin + 2 && list->begin[0].integer == 1 && list->begin[1].integer == 0, "ListImpl");
  torch.list_tag = in[1].tag, torch.integer_tag = list->begin->tag;
  return torch.real_tag < torch.integer_tag && torch.integer_tag < torch.truth_tag ? NULL : "IValue::Tag";
}

enum { FLOAT = 6, DOUBLE = 7, CPU = 0, TENSOR_BYTES = 512 };
static const int64_t sizes[] = {2, 3, 1, 1, 1, 1}, strides[] = {7, 2, 1, 1, 1, 1};

static const char *examine_tensors(void **small, void **large) {
  const int64_t *found = NULL;
  CHECK(!trial.get_sizes(small, &found), "aoti_torch_get_sizes");
  uintptr_t offset = (uintptr_t)found - offsetof(struct tensor, inline_sizes) - (uintptr_t)*small;
  CHECK(offset < TENSOR_BYTES && !trial.get_sizes(large, &found), "SizesAndStrides");
  torch.tensor = offset;
  const struct tensor *s = &FIELD(struct tensor, *small, offset), *l = &FIELD(struct tensor, *large, offset);
  CHECK(s->dimensions == 2 && !memcmp(s->inline_sizes + INLINE_DIMENSIONS, strides, 16), "SizesAndStrides");
  CHECK(l->dimensions == 6 && l->sizes == found && !memcmp(l->sizes + 6, strides, sizeof strides), "SizesAndStrides");
  CHECK(s->elements == 6 && s->type == FLOAT && l->type == DOUBLE, "TensorImpl::data_type_");
  CHECK(!s->policy && FIELD(struct tensor, torch.undefined_tensor, offset).policy == CUSTOM_STRIDES, "SizesStridesPolicy");

  void *result; // It is never released, since only inline code can do that.
  seen.expected = NULL, seen.tensor = *small;
  seen.check = check_dropout, seen.failed = "aten::dropout";
  trial.dropout(&result, small, 0.25, false);
  CHECK(!seen.failed, seen.failed);
  seen.check = check_permute, seen.failed = "aten::permute";
  trial.permute(&result, small, (int64_t[]){1, 0}, 2);
  return seen.failed;
}

static const char *examine_inputs(void) {
  void **small = NULL, **large = NULL;
  bool made = !trial.empty(2, sizes, strides, FLOAT, CPU, 0, &small) && !trial.empty(6, sizes, strides, DOUBLE, CPU, 0, &large);
  const char *failed = made ? examine_tensors(small, large) : "aoti_torch_empty_strided";
  if (small) trial.delete_tensor(small);
  if (large) trial.delete_tensor(large);
  return failed;
}

// Fills in `torch`. The thread must have none of torch's modes on, since those would take part in the operators.
void torch_examine(void *library) {
  torch.unknown_calls = import(library, FOR_CALLS);
  torch.unknown_inputs = import(library, FOR_INPUTS);
  import(library, OPTIONAL);
  dlerror(); // The program must not see these searches' errors as its own.
  if (torch.unknown_calls) return;

  uint64_t handle = trial.add_local_callback(callback_for_all(trial_start, trial_end, true));
  struct object user = {0}, backward = {0};
  trial.construct(&user, SCOPE_USER);
  trial.construct(&backward, SCOPE_BACKWARD);
  torch.unknown_calls = examine_calls(&user, &backward);
  if (!torch.unknown_calls && !torch.unknown_inputs) torch.unknown_inputs = examine_count(&user);
  trial.destroy(&user);
  trial.destroy(&backward);
  if (!torch.unknown_calls && seen.ends != 1) torch.unknown_calls = "EndCallback";
  if (!torch.unknown_calls && !torch.unknown_inputs) torch.unknown_inputs = examine_inputs();
  torch.remove_callback(handle);
}
