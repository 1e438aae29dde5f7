// The functions of libdrm_amdgpu that AMD's runtimes call at start-up. The real
// ones would ask the graphics half of the driver, which is not modelled.
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

struct amdgpu_device {
  int fd;
};

// struct amdgpu_gpu_info of amdgpu.h, naming only what the runtimes read.
struct amdgpu_gpu_info {
  uint32_t asic_id, chip_rev, chip_external_rev, family_id;
  uint64_t ids_flags, max_engine_clk, max_memory_clk;
  uint32_t geometry[8];
  uint32_t gpu_counter_freq;
  uint32_t rest[85];
};

enum {
  AMDGPU_FAMILY_AI = 141,
  COUNTER_KHZ = 100000, // board.ClockHz
};

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor,
                                    struct amdgpu_device **handle) {
  if (!device_owns(fd)) return -ENODEV;
  struct amdgpu_device *device = malloc(sizeof *device);
  if (!device) return -ENOMEM;
  // As in libdrm, the handle outlives the caller's descriptor.
  device->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (device->fd < 0) {
    free(device);
    return -EMFILE;
  }
  *major = 3;
  *minor = 57;
  *handle = device;
  return 0;
}

EXPORT int amdgpu_device_deinitialize(struct amdgpu_device *device) {
  if (device_owns(device->fd)) close(device->fd);
  free(device);
  return 0;
}

EXPORT int amdgpu_device_get_fd(struct amdgpu_device *device) {
  return device->fd;
}

// Traces are labelled as emulated by this name.
EXPORT const char *amdgpu_get_marketing_name(struct amdgpu_device *device) {
  (void)device;
  return "wavetap virtual GPU";
}

EXPORT int amdgpu_query_gpu_info(struct amdgpu_device *device,
                                 struct amdgpu_gpu_info *info) {
  (void)device;
  *info = (struct amdgpu_gpu_info){.family_id = AMDGPU_FAMILY_AI,
                                   .gpu_counter_freq = COUNTER_KHZ};
  return 0;
}
