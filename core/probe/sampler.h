// What the sampler's files share.
#pragma once
#include "probe.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define READ_BYTES (32 << 10)

// The memory with which one thread at a time is sampled.
struct sampler {
  uint64_t copy[STACK_COPY_BYTES / 8]; // As wire.Sample explains.
  uint64_t read[READ_BYTES / 8];
  struct ring *ring;
  uint64_t ring_bytes;
  int64_t skipped; // Periods with a deep stack that no sample stands for yet.
  bool idle;
  struct sampler *next;
};

// A system call that leaves errno alone, and that no sanitizer or other tool replaces. It returns -errno.
static inline long kernel(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

static inline int64_t boot_time(void) {
  struct timespec t = {0};
  kernel(SYS_clock_gettime, CLOCK_BOOTTIME, (long)&t, 0, 0, 0, 0);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

static inline bool within(struct extent extent, uint64_t address) {
  return address - extent.start < extent.end - extent.start;
}

// samplestack.c

void take_sample(struct sampler *s, const ucontext_t *context, struct extent stack, int64_t time, int64_t period,
                 int64_t periods);

// samplemodules.c

void inherit_modules(void);
void announce_inherited_modules(void);
