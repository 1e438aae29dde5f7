// The libc functions through which a runtime reaches the driver's files.
#include "shim.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

// What open and openat become under _FORTIFY_SOURCE.
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
int __openat64_2(int at, const char *path, int flags);

// libc declares that paths are not NULL, yet answers EFAULT to one that is. The
// volatile keeps the compiler from dropping the test.
static bool starts_with(const char *volatile path, const char *prefix) {
  return path && strncmp(path, prefix, strlen(prefix)) == 0;
}

static bool is_device(const char *path) {
  bool kfd = starts_with(path, "/dev/kfd") && !path[sizeof "/dev/kfd" - 1];
  return (kfd || starts_with(path, "/dev/dri/renderD")) && device_directory();
}

// What describes the driver is under the device's directory, by the same path.
static bool is_description(const char *path) {
  return (starts_with(path, "/sys/devices/virtual/kfd") ||
          starts_with(path, "/sys/class/kfd") ||
          starts_with(path, "/sys/module/amdgpu") ||
          starts_with(path, "/proc/modules")) &&
         device_directory();
}

// Points path at the device's copy, if it has one. Other calls pay for no
// buffer: they may be on the small stack of a signal handler.
#define REDIRECT(path)                                                         \
  char moved[is_description(path) ? PATH_MAX : 1];                             \
  if (sizeof moved > 1) {                                                      \
    snprintf(moved, sizeof moved, "%s%s", device_directory(), path);           \
    path = moved;                                                              \
  }

#define READ_MODE(flags)                                                       \
  mode_t mode = 0;                                                             \
  if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) {                   \
    va_list rest;                                                              \
    va_start(rest, flags);                                                     \
    mode = va_arg(rest, mode_t);                                               \
    va_end(rest);                                                              \
  }

#define OPEN(name, parameters, prologue, arguments)                            \
  DECLARE_NEXT(name)                                                           \
  EXPORT int name parameters {                                                 \
    prologue;                                                                  \
    if (is_device(path)) return device_open();                                 \
    REDIRECT(path)                                                             \
    return NEXT(name) arguments;                                               \
  }

OPEN(open, (const char *path, int flags, ...), READ_MODE(flags),
     (path, flags, mode))
OPEN(open64, (const char *path, int flags, ...), READ_MODE(flags),
     (path, flags, mode))
OPEN(openat, (int at, const char *path, int flags, ...), READ_MODE(flags),
     (at, path, flags, mode))
OPEN(openat64, (int at, const char *path, int flags, ...), READ_MODE(flags),
     (at, path, flags, mode))
OPEN(__open_2, (const char *path, int flags), , (path, flags))
OPEN(__open64_2, (const char *path, int flags), , (path, flags))
OPEN(__openat_2, (int at, const char *path, int flags), , (at, path, flags))
OPEN(__openat64_2, (int at, const char *path, int flags), , (at, path, flags))

#define FOPEN(name)                                                            \
  DECLARE_NEXT(name)                                                           \
  EXPORT FILE *name(const char *path, const char *mode) {                      \
    if (is_device(path)) {                                                     \
      int fd = device_open();                                                  \
      return fd < 0 ? NULL : fdopen(fd, mode);                                 \
    }                                                                          \
    REDIRECT(path)                                                             \
    return NEXT(name)(path, mode);                                             \
  }

FOPEN(fopen)
FOPEN(fopen64)

DECLARE_NEXT(opendir)
EXPORT DIR *opendir(const char *path) {
  REDIRECT(path)
  return NEXT(opendir)(path);
}

DECLARE_NEXT(ioctl)
EXPORT int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (_IOC_TYPE(request) == 'K' && device_owns(fd)) // AMDKFD_IOCTL_BASE
    return device_ioctl(request, argument);
  return NEXT(ioctl)(fd, request, argument);
}
