// Replaces parts of the C library, as a program with a linked-in allocator does. The profiler's own calls
// of them then reach probes. Prints how often its threads did their work.
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION __attribute__((noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int locked;
static _Alignas(16) char heap[1 << 22];
static size_t used;

FUNCTION void *locked_take(size_t bytes) {
  size_t *block = (size_t *)(heap + used);
  used += 16 + (bytes + 15) / 16 * 16;
  *block = bytes;
  return block + 2;
}

static void *take(size_t bytes) {
  if (locked++) abort(); // A real allocator would hang.
  pthread_mutex_lock(&lock);
  void *memory = locked_take(bytes);
  pthread_mutex_unlock(&lock);
  locked--;
  return memory;
}

FUNCTION void locked_copy(volatile char *to, const char *from, size_t bytes) {
  while (bytes--) *to++ = *from++;
}

FUNCTION void *memcpy(void *to, const void *from, size_t bytes) { return locked_copy(to, from, bytes), to; }
void *malloc(size_t bytes) { return take(bytes); }
void *calloc(size_t count, size_t bytes) { return take(count * bytes); }
void free(void *memory) { memory ? take(0) : NULL; }

void *realloc(void *old, size_t bytes) {
  size_t before = old ? ((size_t *)old)[-2] : 0;
  return memcpy(take(bytes), old, before < bytes ? before : bytes);
}

static int done;
FUNCTION void *work(void *unused) { return done++, unused; }

int main(void) {
  for (int i = 0; i < 3; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL)) return 1;
  }
  printf("%d\n", done);
}
