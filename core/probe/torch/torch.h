// Records PyTorch's operators and record_function labels, through the callbacks that torch.profiler itself uses
// (ATen/record_function.h). The callbacks run for each operator, before HSA starts and in forked workers.
#pragma once
#include "../calls/calls.h"

#pragma GCC visibility push(hidden)

// layout.c
enum scope { SCOPE_FUNCTION = 0, SCOPE_BACKWARD = 1, SCOPE_USER = 7, SCOPES = 10 }; // at::RecordScope

// at::RecordFunctionCallback. `call` is an at::RecordFunction, and `context` is where C++ returns a unique_ptr.
struct callback {
  void **(*start)(void **context, const void *call);
  void (*end)(const void *call, void *context);
  double probability;
  bool scopes[SCOPES], needs_inputs;
  uint8_t spare[93]; // A release with more fields finds zeros.
};

// c10::IValue
struct value {
  union {
    const void *object;
    int64_t integer;
    double real;
    bool truth;
  };
  uint32_t tag;
};

// c10::impl::SizesAndStrides, and the members of c10::TensorImpl that follow it.
enum { INLINE_DIMENSIONS = 5, CUSTOM_STRIDES = 1, CUSTOM_SIZES = 2 };
struct tensor {
  uint64_t dimensions;
  union {
    int64_t inline_sizes[2 * INLINE_DIMENSIONS];
    const int64_t *sizes; // The strides follow the sizes.
  };
  int64_t storage_offset, elements;
  uint16_t type;
  uint8_t device[3], flags;
  uint8_t : 2, policy : 2;
};

// The std::vector in a c10::ListImpl.
struct list {
  uint64_t counted[2];
  const struct value *begin, *end;
};

// The functions of the loaded torch, and where it keeps things. All of it has been checked against that torch.
extern struct torch {
  uint64_t (*add_callback)(struct callback);
  void (*remove_callback)(uint64_t handle);
  const char *(*name)(const void *call);
  bool (*is_tensor_list)(const struct value *);
  const void *undefined_tensor;
  int scope, thread, sequence, inputs, forward_thread; // Offsets in at::RecordFunction.
  int tensor;                                          // The offset of `struct tensor` in c10::TensorImpl.
  uint32_t tensor_tag, real_tag, integer_tag, truth_tag, list_tag;
  const char *unknown_calls, *unknown_inputs;          // The check that failed, or NULL.
} torch;
void torch_examine(void *library);
struct callback callback_for_all(void **(*start)(void **, const void *), void (*end)(const void *, void *), bool inputs);

// inputs.c
size_t encode_inputs(const void *call, int64_t *words, size_t capacity);

// backward.c
void forward_note(uint64_t thread, int64_t sequence, const struct open_operator *op);
void backward_find_caller(struct backward *tie);
void backward_tie(struct backward *tie, uint64_t thread, int64_t sequence);
void forward_forget(void);

// operators.c
void **operator_start(void **context, const void *call);
void operator_end(const void *call, void *context);
void operators_reset(void);

// attach.c
void torch_attach(bool on_new_thread);
void torch_module_starting(const void *address);

#pragma GCC visibility pop
