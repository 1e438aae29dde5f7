// Tells the agent where the nodes of graphs come from, and the collector which dispatches belong to which graph.
#include "calls.h"

#define DESCRIBED_GRAPHS 4096
_Static_assert(FOLLOW_ALWAYS == 1, "as in thunks.S");

uint32_t open_captures;
static struct contended launches;

// A cache of the graphs that the collector has been told of, so that a launch need not enter Go. An entry is a handle,
// with the generation in its unused upper bits.
static uint64_t described[DESCRIBED_GRAPHS];

static uint64_t *entry_of(uint64_t executable) { return &described[(executable >> 4 ^ executable >> 16) % DESCRIBED_GRAPHS]; }

void count_capture(int role) {
  if (role == BEGINS_CAPTURE) INCREMENT(open_captures);
  if (role == ENDS_CAPTURE && LOAD(open_captures)) __atomic_sub_fetch(&open_captures, 1, __ATOMIC_RELAXED);
  if (armed && (role == BEGINS_CAPTURE || role == ENDS_CAPTURE)) torch_update();
}

void graphs_reset(void) { memset(described, 0, sizeof described); }

// An armed process always looks for the Python line, since a later capture may ask for lines.
void describe_caller(struct caller *caller, char file[PATH_MAX]) {
  const struct open_operator *op = thread_operator(&self);
  *caller = (struct caller){LOAD(last_pushed), (uintptr_t)self.range_names, self.range_depth, 0, 0,
                            op ? (uintptr_t)op->name : 0, op ? op->id : 0, self.generation};
  if (armed || settings.traced & TRACE_LINES) caller->file = (uintptr_t)python_file(file, &caller->line);
}

// The argument may be any word: at worst, the agent is asked once more about another graph.
void graph_changed(uint64_t executable) { STORE(*entry_of(executable), 0); }

void begin_graph_launch(void) {
  if (settings.traced & (TRACE_KERNELS | TRACE_COPIES)) self.context.graph_launch = INCREMENT(launches.count);
}

// The handle is 0 if the launch failed.
void end_graph_launch(uint64_t executable) {
  if (!(self.queued & QUEUED) && thread_excluded(&self)) return;
  uint64_t entry = executable ^ (uint64_t)generation << 48;
  if (executable && LOAD(*entry_of(executable)) != entry && agent_callable() && hsa_known()) {
    enter_agent(HOOK_GRAPH, (uintptr_t[HOOK_ARGUMENTS]){executable});
    STORE(*entry_of(executable), entry);
  }
  struct graph_launch record = {HEAD(KIND_GRAPH_LAUNCH, graph_launch), self.context.graph_launch, executable, self.tid};
  emit_shared(ROLE_EVENTS, &record.head, NULL, 0);
}
