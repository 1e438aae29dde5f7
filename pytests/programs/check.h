// What the test programs share.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPECT(condition)                                                     \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
      exit(99);                                                               \
    }                                                                         \
  } while (0)
#define OK(call) EXPECT((call) == 0)

// Runs the function that the first argument names.
#define SCENARIO(name) \
  if (argc > 1 && !strcmp(argv[1], #name)) return name(), 0

static inline long long boot_time(void) {
  struct timespec t;
  clock_gettime(CLOCK_BOOTTIME, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

#ifdef __cplusplus
extern "C" {
#endif
void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t id);
int roctxProfilerPause(uint64_t tid);
int roctxProfilerResume(uint64_t tid);
int roctxGetThreadId(uint64_t *tid);
int roctxNameOsThread(const char *name);
#ifdef __cplusplus
}
#endif
