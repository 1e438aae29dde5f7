// A library that links HIP, for loading with RTLD_LOCAL as Python loads an extension.
#include <stddef.h>

int hipMalloc(void **memory, size_t bytes);

int allocate(void) {
  void *memory;
  return hipMalloc(&memory, 3333);
}
