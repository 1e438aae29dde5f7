// The lowest layer: libc, the dynamic linker and the environment. It knows nothing of tracing.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire.h"

#pragma GCC visibility push(hidden) // Hidden symbols are reached directly, without the GOT or the PLT.

#define EXPORT __attribute__((visibility("default")))
#define CONSTRUCTOR __attribute__((constructor))
#define UNUSED __attribute__((unused))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec"))) // Access needs no call, and never allocates.
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define INCREMENT(place) __atomic_add_fetch(&(place), 1, __ATOMIC_RELAXED)
#define FIELD(type, object, offset) (*(type *)((const char *)(object) + (offset)))
#define PAGE 4096ul
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

// These two statements hold until the end of their block.
#define KEEP_ERRNO __attribute__((cleanup(restore_errno))) const int saved_errno = errno
#define NO_CANCELLATION                                            \
  __attribute__((cleanup(restore_cancellation))) int cancel_state; \
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state)
static inline void restore_errno(const int *saved) { errno = *saved; }
static inline void restore_cancellation(const int *state) { pthread_setcancelstate(*state, NULL); }

// A system call that leaves errno alone, and that no sanitizer or other tool replaces. It returns -errno on failure.
// Arguments that are left out are 0.
#define raw_syscall(...) raw_syscall6(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define raw_syscall6(number, a, b, c, d, e, f, ...) enter_linux(number, a, b, c, d, e, f)
static inline long enter_linux(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

static inline int64_t nanoseconds_of(struct timespec t) { return t.tv_sec * 1000000000 + t.tv_nsec; }

static inline int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_BOOTTIME, &t);
  return nanoseconds_of(t);
}

static inline uint64_t min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline bool within(struct extent e, uint64_t address) { return address - e.start < e.end - e.start; }

// Returns zeroed memory without using the program's allocator, or MAP_FAILED.
static inline void *map_memory(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// descriptors.c
struct task {
  void (*function)(void *);
  void *argument;
};
void with_spare_descriptors(struct task task);

// environment.c
void environment_configure(const char *list);
bool environment_is_ours(char *const *env);
size_t environment_bytes_needed(char *const *env);
char **environment_complete(char *const *env, void *memory);

// modules.c
#define FOR_EACH_SEGMENT(p, m) for (const Elf64_Phdr *p = (m)->dlpi_phdr; p < (m)->dlpi_phdr + (m)->dlpi_phnum; p++)
struct extent module_segment(const struct dl_phdr_info *module, uint32_t type);
struct extent module_extent(const struct dl_phdr_info *module);
struct extent segment_around(const void *address);
bool module_holds(const struct dl_phdr_info *module, const void *address);
uintptr_t dynamic_value(const struct dl_phdr_info *module, int64_t tag);
const void *dynamic_table(const struct dl_phdr_info *module, int64_t tag);
void *module_symbol(const struct dl_phdr_info *module, const char *name);

// The modules other than the probe that define a symbol.
struct definers {
  const char *name;
  void *first;       // The definition that was loaded first.
  int ahead, behind; // How many were loaded before the probe, and how many after it.
  bool passed_probe;
};
struct definers definers_of(const char *name);

// lookup.c
extern bool loaded_late; // The probe was not preloaded, so other modules' definitions come before its own.
typedef void *(*dlsym_function)(void *, const char *);
dlsym_function libc_dlsym(void);
void *real_dlsym(void *handle, const char *name);
void *find_target(const char *symbol, void *ours);
void *pin(void *function);
int compare_names(const char *a, const char *b);

// One of the probe's functions, and the symbol that it replaces. A list of them ends with an empty one.
struct replacement {
  const char *symbol;
  void *ours;
};
void *replacement_for(const struct replacement *list, const char *name);

// The definition of a function that comes after the probe's. It is looked up at the first use.
#define NEXT(name) ((__typeof__(&name))NEXT_ADDRESS(name))
#define NEXT_ADDRESS(name)                                        \
  ({                                                              \
    static void *next;                                            \
    if (!LOAD(next)) STORE(next, real_dlsym(RTLD_NEXT, #name));   \
    next;                                                         \
  })

// Defines next_NAME(), which returns the same, for functions that signal handlers call: they may not enter the dynamic
// linker. A constructor does the lookup, unless another library's constructor has needed the function before.
#define FIND_EARLY(name)                                        \
  static void *next_##name(void) { return NEXT_ADDRESS(name); } \
  CONSTRUCTOR static void find_##name(void) { next_##name(); }

#pragma GCC visibility pop
