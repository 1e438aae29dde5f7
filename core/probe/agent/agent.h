// Hosts the Go agent inside the program: loads it, enters it, and keeps its runtime away from the program's signals.
#pragma once
#include "../thread/thread.h"

#pragma GCC visibility push(hidden)

// signalstack.c
void provide_go_signal_stack(void);
void provide_sampler_signal_stack(void);
int own_sigaltstack(const stack_t *stack, stack_t *old);

// entry.c
typedef uintptr_t word;
typedef word (*hook_function)(word, word, word, word, word, word, word, word, word, word, word, word);
extern word (*agent_entry)(word hook, const word *arguments); // NULL until the agent is loaded.
extern struct extent agent_segment; // The agent's code.
extern bool forked_from_agent;      // This is a forked child, so the agent's threads are gone.
extern void *hsa_table;             // HSA's API table, while HSA is up.
extern uint64_t sweeps;             // See wire.Probe.Sweeps.
// The frame of the thread's innermost entry into Go. It is 0 outside the agent, and while the agent runs a Python hook.
extern THREAD_LOCAL uintptr_t agent_entry_frame;
extern THREAD_LOCAL bool agent_interrupted; // A signal handler has interrupted the agent, and is still running.
extern THREAD_LOCAL bool loading_agent;
extern THREAD_LOCAL struct sampled_state sampled_state;
static inline bool hsa_known(void) { return LOAD(hsa_table); }
static inline bool agent_code(const void *p) { return (word)p >= agent_segment.start && (word)p < agent_segment.end; }
bool agent_callable(void);
void adopt_agent(void *entry);
word enter_agent(int hook, const word *arguments);
hook_function entry_point_for(size_t hook, hook_function original);
void notify_agent(int hook);
void await_sweep(void);
void notify_collecting(void);

// delivery.c and relay.S
// The program's action for a signal. The handler that Linux has for that signal is relay_signal.
struct relayed {
  sighandler_t handler;
  uint64_t mask;
  int flags;
};
extern struct relayed relayed[NSIG];
extern sighandler_t go_handler; // Go's handler turns a fault in Go code into a panic, from which the agent recovers.

static inline bool go_handles(int number) {
  return go_handler && (number == SIGSEGV || number == SIGBUS || number == SIGFPE);
}

extern THREAD_LOCAL const sigset_t *wait_mask; // The mask of the ppoll, sigsuspend or the like that the thread is in.
void relay_signal(int number);

// guard.c
extern struct guard guard;
bool awaited_guard(int number, const siginfo_t *info);

// signals.c
extern const struct replacement signal_functions[];
void restore_signals(void);
void with_signals_guarded(void (*load)(void));

// load.c
void start_agent(void);
bool agent_thread(const void *function);

#pragma GCC visibility pop
