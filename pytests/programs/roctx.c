// Stands in for AMD's ROCTx libraries, which neither Debian 12 nor conda-forge has. Like them it does
// next to nothing unprofiled; it counts its calls, to show that they still reach it.
#include "check.h"

static __thread int depth;
int roctx_calls;

static int count(int result) {
  __atomic_add_fetch(&roctx_calls, 1, __ATOMIC_RELAXED);
  return result;
}

void roctxMarkA(const char *message) { count(!message); }
int roctxRangePushA(const char *message) { return count(!message), depth++; }
int roctxRangePop(void) { return count(depth ? --depth : -1); }
uint64_t roctxRangeStartA(const char *message) { return count(!message) + 1000; }
void roctxRangeStop(uint64_t id) { EXPECT(count(id) == 1000); }
int roctxProfilerPause(uint64_t tid) { return count(tid), 0; }
int roctxProfilerResume(uint64_t tid) { return count(tid), 0; }
int roctxGetThreadId(uint64_t *tid) { return *tid = 1, 0; }
int roctxNameOsThread(const char *name) { return count(!name); }
