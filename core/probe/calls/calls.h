// Intercepts and records the calls of HIP, HSA, ROCTx and ROCm's other libraries.
#pragma once
#include "../agent/agent.h"

#pragma GCC visibility push(hidden)

// runtimes.c
#define HIP_MARK "amd_dbgapi_get_build_id" // HIP defines this, and no tool that wraps it does.
void find_runtimes(void);
bool several_runtimes(void);
void note_later_runtime(void);
void *in_first_runtime(const char *name);
void *in_later_runtime(const void *from, const char *name, void *value);

// functions.c
enum { DEFAULT_STREAM = -1, UNKNOWN_STREAM = -2, CONFIGURED_STREAM = -3 };
enum role {
  PLAIN, CREATES_STREAM, REGISTERS_KERNEL, LAUNCHES, BEGINS_CAPTURE, ENDS_CAPTURE, MAKES_GRAPH, CHANGES_GRAPH, LAUNCHES_GRAPH, UNKNOWN
};
enum { PER_THREAD = 0x80 }; // Added to a role if the function takes the null stream for the thread's own stream.

struct function {
  const char *symbol;
  void (*thunk)(void);
  uint8_t domain, words;
  int8_t stream; // The word of the frame that holds the stream, or one of the constants above.
  uint8_t role;
  uint32_t text_mask, out_mask;
  bool hip;
  uint8_t followed; // Its FOLLOW bits, if the agent may have to be told of its calls.
};

extern const struct function functions[];
extern const size_t function_count;
extern void *targets[]; // The real function behind each thunk, or NULL until it is known.
void *thunk_for(size_t number, void *target);
void *thunk_for_unknown(void *target);
extern bool thunks_bypassed; // Between captures, a thunk only jumps to its target.
void *bind_hip(size_t number, void *target);
bool inside_hip(const void *address);
const struct function *hip_function(const char *name);

// launches.c
void count_launch(uint64_t kernels);
void note_graph(uint64_t executable, uint64_t source);
void forget_graph(uint64_t executable);
uint64_t kernels_of_graph(uint64_t executable);
bool may_be_captured(uint64_t stream);

// graphs.c
extern uint32_t open_captures; // How many streams are capturing into graphs. It is too high after a capture that failed.
void count_capture(int role);
void graphs_reset(void);
void torch_update(void); // Upcall to torch/attach.c, since operators are followed while a graph is captured.
void describe_caller(struct caller *caller, char file[PATH_MAX]);
void graph_changed(uint64_t executable);
void begin_graph_launch(void);
void end_graph_launch(uint64_t executable);

// copies.c
extern struct copying copying;
uint8_t place_of_address(uintptr_t address);
bool record_linear_copy(const struct followed *call);

// hooks.c
extern bool hooked; // A capture has hooks, or is about to have.
void hooks_set(void (*next)(const char *));
void run_hook(const char *event);
void hook_call(const struct call *call, const void *capture, size_t size);

// roctx.c
extern uint64_t last_pushed; // The id of the latest pushed range.
void *roctx_function(const char *name);
uint64_t label_push(const char *name);
void label_end(uint64_t id);
void label_drop(uint64_t id);
void leave_regions(void);
void announce_quiet_ranges(void);

#pragma GCC visibility pop
