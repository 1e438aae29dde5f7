// nodes: builds graphs in many ways, and launches each twice in a range that is named after it.
//
// The node that is to get the number N is made in the range "nN", and asks for 256 * (N + 1) bytes of LDS. Its dispatches
// show that size, which wavetap does not use to tell nodes apart.
#include <hip/hip_runtime.h>

#include <dlfcn.h>
#include <hip/hip_ext.h>
#include <string>
#include <vector>

#include "check.h"

#define IN(name, ...) (roctxRangePushA(std::string(name).c_str()), [&] { __VA_ARGS__; }(), roctxRangePop())

__global__ void a(int *) {}
__global__ void b(int *) {}
__global__ void c(int *) {}

using Kernel = void (*)(int *);
using Nodes = std::vector<hipGraphNode_t>;
static hipStream_t origin, side;
static int *memory, major_version;
static void *arguments[] = {&memory};

static std::string named(int n) { return "n" + std::to_string(n); }
static unsigned lds(int n) { return 256 * (n % 200 + 1); }

static void launch(int n, Kernel kernel, hipStream_t stream = origin, int groups = 1) {
  IN(named(n), OK(hipLaunchKernel((void *)kernel, groups, 64, arguments, lds(n), stream)));
}

static hipKernelNodeParams parameters(int n, Kernel kernel, unsigned groups = 1) {
  return {64, nullptr, (void *)kernel, groups, arguments, lds(n)};
}

static hipGraphNode_t add(hipGraph_t graph, int n, Kernel kernel, Nodes after = {}) {
  hipGraphNode_t node;
  hipKernelNodeParams p = parameters(n, kernel);
  IN(named(n), OK(hipGraphAddKernelNode(&node, graph, after.empty() ? nullptr : after.data(), after.size(), &p)));
  return node;
}

static void wait_for(hipStream_t waiter, hipStream_t awaited) {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, awaited));
  OK(hipStreamWaitEvent(waiter, event, 0));
}

template <typename Work> static hipGraph_t capture(Work work) {
  hipGraph_t graph;
  IN("setup", OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal)); work(); OK(hipStreamEndCapture(origin, &graph)));
  return graph;
}

static hipGraph_t create() {
  hipGraph_t graph;
  OK(hipGraphCreate(&graph, 0));
  return graph;
}

static hipGraphExec_t replay(const char *name, hipGraphExec_t executable) {
  for (int i = 0; i < 2; i++) IN(name, OK(hipGraphLaunch(executable, origin)));
  OK(hipStreamSynchronize(origin));
  return executable;
}

static hipGraphExec_t replay(const char *name, hipGraph_t graph) {
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return replay(name, executable);
}

static void captured() {
  replay("chain", capture([] { for (int n = 0; n < 300; n++) launch(n, a); }));
  replay("fork", capture([] {
    launch(0, a);
    wait_for(side, origin);
    launch(1, b), launch(2, a, side, 2), launch(3, b), launch(4, c, side), launch(5, c, side);
    wait_for(origin, side);
    launch(6, a);
  }));
  replay("mixed", capture([] {
    launch(0, a);
    IN("n1", OK(hipMemsetAsync(memory, 1, 1024, origin)));
    launch(2, a);
    IN("n3", OK(hipMemcpyAsync(memory + 256, memory, 1024, hipMemcpyDeviceToDevice, origin)));
    launch(4, a);
  }));
}

// HIP 5.2 crashes when it launches this graph, even unprofiled.
static void twins() {
  replay("twins", capture([] {
    launch(0, a);
    wait_for(side, origin);
    IN("both", launch(1, a), launch(2, a, side));
    wait_for(origin, side);
    launch(3, a);
  }));
}

// HIP 5.2 does not capture these functions.
static void by_other_functions() {
  hipFunction_t function;
  OK(((hipError_t(*)(hipFunction_t *, const void *))dlsym(RTLD_DEFAULT, "hipGetFuncBySymbol"))(&function, (void *)b));
  replay("module", capture([=] {
    IN("n0", OK(hipModuleLaunchKernel(function, 3, 2, 1, 64, 1, 1, lds(0), origin, arguments, nullptr)));
    IN("n1", OK(hipExtModuleLaunchKernel(function, 192, 1, 1, 64, 1, 1, lds(1), origin, arguments, nullptr)));
    IN("n2", OK(hipExtLaunchKernel((void *)c, 2, 64, arguments, lds(2), origin, nullptr, nullptr, 0)));
  }));
}

static void built() {
  // The nodes run in the order 2, 0, 1.
  hipGraph_t graph = create(), clone;
  Nodes n = {add(graph, 0, a), add(graph, 1, a), add(graph, 2, a)};
  OK(hipGraphAddDependencies(graph, &n[2], &n[0], 1));
  OK(hipGraphAddDependencies(graph, &n[0], &n[1], 1));
  replay("reordered", graph);
  OK(hipGraphClone(&clone, graph));
  OK(hipGraphNodeFindInClone(&n[1], n[1], clone));
  OK(hipGraphDestroy(graph));
  add(clone, 3, a, {n[1]});
  replay("clone", clone);

  hipGraph_t child = capture([] { launch(1, a), launch(2, a); }), parent = create(), inner;
  hipGraphNode_t first = add(parent, 0, a), middle;
  IN("inner", OK(hipGraphAddChildGraphNode(&middle, parent, &first, 1, child)));
  OK(hipGraphDestroy(child));
  hipGraphNode_t last = add(parent, 3, a, {middle});
  replay("child", parent);

  size_t count = 2;
  OK(hipGraphChildGraphNodeGetGraph(middle, &inner));
  OK(hipGraphGetNodes(inner, n.data(), &count));
  hipKernelNodeParams p = parameters(2, b, 3);
  OK(hipGraphKernelNodeSetParams(n[1], &p));
  hipGraphExec_t executable = replay("edited child", parent);
  p = parameters(3, a, 5);
  OK(hipGraphExecKernelNodeSetParams(executable, last, &p));
  replay("edited", executable);
}

static void updated() {
  hipGraph_t graph = capture([] { IN("old", launch(0, a), launch(1, a), launch(2, a)); });
  hipGraphExec_t executable = replay("before", graph);
  hipGraphNode_t nodes[3];
  hipGraphExecUpdateResult result;
  OK(hipGraphExecUpdate(executable, capture([] { IN("new", launch(0, a), launch(1, a, origin, 2), launch(2, a)); }), nodes, &result));
  replay("after", executable);
  if (major_version < 6) return;
  size_t count = 3;
  OK(hipGraphGetNodes(graph, nodes, &count));
  OK(((hipError_t(*)(hipGraphExec_t, hipGraphNode_t, unsigned))dlsym(RTLD_DEFAULT, "hipGraphNodeSetEnabled"))(executable, nodes[0], 0));
  replay("disabled", executable);
}

int main() {
  OK(hipRuntimeGetVersion(&major_version));
  major_version /= 10000000;
  OK(hipMalloc(&memory, 4096));
  OK(hipStreamCreate(&origin));
  OK(hipStreamCreate(&side));
  launch(0, a);
  OK(hipDeviceSynchronize());
  captured(), built(), updated();
  if (major_version >= 6) by_other_functions(), twins();
}
