// Every entry into the Go agent passes through this file, so that none is made where Go cannot run: in a forked child,
// which has no Go threads, or in a signal handler that has interrupted Go.
#include "agent.h"

#define SWEEP_WAITS 2000

word (*agent_entry)(word hook, const word *arguments);
struct extent agent_segment;
bool forked_from_agent;
void *hsa_table;
uint64_t sweeps;
THREAD_LOCAL uintptr_t agent_entry_frame;
THREAD_LOCAL bool agent_interrupted, loading_agent;
THREAD_LOCAL struct sampled_state sampled_state;
static hook_function originals[HOOKS];

bool agent_callable(void) { return LOAD(agent_entry) && !forked_from_agent && !agent_interrupted; }

void adopt_agent(void *entry) {
  agent_segment = segment_around(entry);
  STORE(agent_entry, entry);
}

word enter_agent(int hook, const word *arguments) {
  provide_go_signal_stack();
  uint64_t outer = sampled_state.agent_frame, outer_entry = agent_entry_frame;
  agent_entry_frame = (word)__builtin_frame_address(0);
  if (!outer) sampled_state.agent_frame = agent_entry_frame;
  word result = agent_entry(hook, arguments);
  agent_entry_frame = outer_entry;
  sampled_state.agent_frame = outer;
  return result;
}

void notify_agent(int hook) {
  if (agent_callable()) enter_agent(hook, (word[HOOK_ARGUMENTS]){0});
}

// Tells the agent that collecting() may have changed. Before HSA starts there is no agent; it asks once it is loaded.
void notify_collecting(void) {
  if (settings.traced & TRACE_ORDER) notify_agent(HOOK_COLLECTING);
}

// Gives the agent time for one whole sweep of its completion signals, so that the work that has finished is recorded.
// This may run in a signal handler, so it does not enter Go.
void await_sweep(void) {
  uint64_t first = forked_from_agent ? 0 : LOAD(sweeps);
  for (int i = 0; first && i < SWEEP_WAITS && LOAD(sweeps) - first < 2; i++)
    nanosleep(&(struct timespec){0, 500000}, NULL);
}

// Each hook has an entry point for HSA's API table. It takes as many integer arguments as any hooked function has.
#define ENTRY(n)                                                                                  \
  static word entry_##n(word a, word b, word c, word d, word e, word f, word g, word h, word i,   \
                        word j, word k, word l) {                                                 \
    if (forked_from_agent || agent_interrupted)                                                   \
      return originals[0##n] ? originals[0##n](a, b, c, d, e, f, g, h, i, j, k, l) : 0;           \
    return enter_agent(0##n, (word[HOOK_ARGUMENTS]){a, b, c, d, e, f, g, h, i, j, k, l});         \
  }
#define NAME(n) entry_##n,
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
// The hooks are numbered in octal here.
#define SIXTY_FOUR(X, n) \
  EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EVERY_HOOK(X) SIXTY_FOUR(X, 0) SIXTY_FOUR(X, 1)
EVERY_HOOK(ENTRY)
static const hook_function entries[] = {EVERY_HOOK(NAME)};
_Static_assert(sizeof entries / sizeof *entries == HOOKS, "one entry for each hook");

hook_function entry_point_for(size_t hook, hook_function original) {
  originals[hook] = original;
  return entries[hook];
}
