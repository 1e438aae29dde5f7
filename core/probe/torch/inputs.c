// Copies what torch.profiler's record_shapes reports of an operator's inputs, in the words that wire.Operator describes.
// It only reads memory: a tensor's accessors may throw, or call into Python.
#include "torch.h"

#define LIST_LIMIT 30 // torch.profiler leaves out the contents of a longer list.

struct output {
  int64_t *next, *end;
};

static inline void put(struct output *out, int64_t word) {
  if (out->next < out->end) *out->next = word;
  out->next++;
}

static inline void put_head(struct output *out, int64_t kind, int64_t type, int64_t count) {
  put(out, kind | type << INPUT_TYPE_SHIFT | count << INPUT_COUNT_SHIFT);
}

// Nested tensors, and those with symbolic sizes, keep their sizes elsewhere. Sparse ones have no strides.
static inline void put_tensor(struct output *out, const void *object) {
  const struct tensor *t = &FIELD(struct tensor, object, torch.tensor);
  if (object == torch.undefined_tensor || t->policy >= CUSTOM_SIZES) return put_head(out, INPUT_OTHER, 0, 0);
  uint64_t n = t->dimensions;
  const int64_t *sizes = n <= INLINE_DIMENSIONS ? t->inline_sizes : t->sizes;
  const int64_t *strides = sizes + (n <= INLINE_DIMENSIONS ? INLINE_DIMENSIONS : n);
  put_head(out, t->policy ? INPUT_UNSTRIDED : INPUT_TENSOR, t->type, n);
  for (uint64_t i = 0; i < n; i++) put(out, sizes[i]);
  for (uint64_t i = 0; i < n && !t->policy; i++) put(out, strides[i]);
}

// The tags of complex and symbolic numbers lie between those of the plain ones.
static inline bool is_number(const struct value *v) { return v->tag >= torch.real_tag && v->tag <= torch.truth_tag; }

static inline void put_plain(struct output *out, const struct value *v) {
  if (v->tag == torch.tensor_tag) return put_tensor(out, v->object);
  if (v->tag == torch.truth_tag) return put_head(out, INPUT_BOOL, v->truth, 0);
  if (v->tag != torch.integer_tag && v->tag != torch.real_tag) return put_head(out, is_number(v) ? INPUT_NUMBER : INPUT_OTHER, 0, 0);
  put_head(out, v->tag == torch.real_tag ? INPUT_FLOAT : INPUT_INT, 0, 0);
  put(out, v->integer);
}

static void put_list(struct output *out, const struct value *v) {
  const struct list *list = v->object;
  int64_t n = list->end - list->begin;
  bool numbers = n && is_number(list->begin), tensors = !numbers && torch.is_tensor_list(v);
  if (!tensors && n && (!numbers || n > LIST_LIMIT)) return put_head(out, INPUT_OTHER, 0, 0);
  if (n > LIST_LIMIT) n = 0;
  put_head(out, tensors ? INPUT_TENSORS : INPUT_NUMBERS, 0, n);
  for (int64_t i = 0; i < n; i++) put_plain(out, &list->begin[i]);
}

// Returns how many words the inputs need. Those past the capacity are not written.
size_t encode_inputs(const void *call, int64_t *words, size_t capacity) {
  const struct value *inputs = FIELD(const struct value *, call, torch.inputs);
  struct output out = {words, words + capacity};
  for (uint64_t i = 0, n = FIELD(uint64_t, call, torch.inputs + 8); i < n; i++)
    if (inputs[i].tag == torch.list_tag) put_list(&out, &inputs[i]);
    else put_plain(&out, &inputs[i]);
  return out.next - words;
}
