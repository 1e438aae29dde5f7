// Counts the kernels that HIP has accepted, for the collector to compare with the dispatches that it got.
// The count needs neither the agent nor HSA's API tables, so it is right even if those fail or are bypassed.
#include "calls.h"

#include <search.h>

enum { KERNEL_NODE = 0, CHILD_GRAPH_NODE = 4 }; // hipGraphNodeType. Early releases of HIP 5 have other numbers.
#define HIP_6 60000000

// Calls one of HIP's functions, unrecorded, and says whether it succeeded.
#define HIP(name, ...)                                                               \
  ({                                                                                 \
    static int (*function)(uint64_t, ...);                                           \
    if (!LOAD(function)) STORE(function, bind_hip(hip_function(#name) - functions, NULL)); \
    function && !function(__VA_ARGS__);                                              \
  })

// An executable graph. An entry from an earlier capture is not trusted, since the graph may have been destroyed unseen.
struct counted {
  uint64_t handle, kernels;
  uint16_t generation;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *graphs;

static int by_handle(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

static uint64_t kernel_nodes(uint64_t graph) {
  size_t count = 0;
  uint64_t kernels = 0, child, *nodes = HIP(hipGraphGetNodes, graph, NULL, &count) ? calloc(count, sizeof *nodes) : NULL;
  if (!nodes || !count || !HIP(hipGraphGetNodes, graph, nodes, &count)) count = 0;
  for (size_t i = 0; i < count; i++) {
    int type;
    if (!HIP(hipGraphNodeGetType, nodes[i], &type)) continue;
    if (type == KERNEL_NODE) kernels++;
    if (type == CHILD_GRAPH_NODE && HIP(hipGraphChildGraphNodeGetGraph, nodes[i], &child)) kernels += kernel_nodes(child);
  }
  free(nodes);
  return kernels;
}

void forget_graph(uint64_t executable) {
  pthread_mutex_lock(&lock);
  struct counted **found = tfind(&executable, &graphs, by_handle), *graph = found ? *found : NULL;
  tdelete(&executable, &graphs, by_handle);
  pthread_mutex_unlock(&lock);
  free(graph);
}

void note_graph(uint64_t executable, uint64_t source) {
  forget_graph(executable);
  int version;
  struct counted *graph = HIP(hipRuntimeGetVersion, (uintptr_t)&version) && version >= HIP_6 ? malloc(sizeof *graph) : NULL;
  if (!graph) return;
  *graph = (struct counted){executable, kernel_nodes(source), generation};
  pthread_mutex_lock(&lock);
  if (!tsearch(graph, &graphs, by_handle)) free(graph);
  pthread_mutex_unlock(&lock);
}

// Returns 0 for a graph that is not known.
uint64_t kernels_of_graph(uint64_t executable) {
  pthread_mutex_lock(&lock);
  struct counted **found = tfind(&executable, &graphs, by_handle);
  uint64_t kernels = found && (*found)->generation == generation ? (*found)->kernels : 0;
  pthread_mutex_unlock(&lock);
  return kernels;
}

// Whether the stream may be capturing into a graph. The legacy stream, which is 0, cannot be.
bool may_be_captured(uint64_t stream) {
  int capturing = 0;
  return stream && (!HIP(hipStreamIsCapturing, stream, &capturing) || capturing);
}

// A launch that has queued nothing may have been captured into a graph, or left to a thread of HIP's.
static bool reached_the_gpu(const struct thread *t) {
  if (t->queued) return t->queued == QUEUED;
  if (thread_excluded(t) || !t->context.stream_known) return false;
  return !may_be_captured(t->context.stream);
}

// Counts the kernels of a launch that has just succeeded.
void count_launch(uint64_t kernels) {
  if (self.writer && reached_the_gpu(&self)) writer_ring(self.writer)->launched += kernels;
}
