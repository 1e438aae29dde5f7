// The shim is preloaded into a program and puts the virtual GPU where AMD's
// runtimes look for the kernel driver. It has no threads, takes no locks and
// opens nothing until the program asks for the GPU.
#pragma once

// These would rename, or wrap inline, the functions that the shim defines.
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

// DECLARE_NEXT and NEXT give the definition that one of ours hides. It is found
// at load time, because open may be called where dlsym may not, as in a signal
// handler. Only the constructors of other libraries can come earlier.
#define DECLARE_NEXT(name)                                                     \
  static __typeof__(&name) next_##name;                                        \
  __attribute__((constructor)) static void find_##name(void) {                 \
    next_##name = (__typeof__(&name))dlsym(RTLD_NEXT, #name);                  \
  }
#define NEXT(name) (next_##name ? next_##name : (find_##name(), next_##name))

// The device's directory, or NULL if the program was given none.
const char *device_directory(void);

// Opens /dev/kfd or a render node. Both are the file that holds this process's
// GPU memory, so mmap needs no interposing. Fails with -1 and errno.
int device_open(void);

// Whether fd came from device_open.
bool device_owns(int fd);

// Carries out a KFD ioctl. Fails with -1 and errno.
int device_ioctl(unsigned request, void *argument);
