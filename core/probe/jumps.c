// Ends probed calls at the longjmp that leaves them. Other jumps are noticed at the thread's next probe.
#include "probe.h"

#include <dlfcn.h>

typedef void (*jump_function)(const uintptr_t *buffer, int value);

// glibc keeps it in a jmp_buf's seventh word, mangled with the thread's pointer guard (PTR_MANGLE).
static uintptr_t stack_pointer(const uintptr_t *buffer) {
  uintptr_t guard;
  __asm__("movq %%fs:0x30, %0" : "=r"(guard));
  return (buffer[6] >> 17 | buffer[6] << 47) ^ guard;
}

// The real one is found early, since signal handlers call it.
#define JUMP(name)                                                                                   \
  static jump_function real_##name;                                                                  \
  __attribute__((constructor)) static void find_##name(void) {                                       \
    real_##name = (jump_function)real_dlsym(RTLD_NEXT, #name);                                       \
  }                                                                                                  \
  EXPORT void name(const uintptr_t *buffer, int value) {                                             \
    if (!real_##name) find_##name();                                                                 \
    leave_frames_below(stack_pointer(buffer));                                                       \
    real_##name(buffer, value);                                                                      \
  }
JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
