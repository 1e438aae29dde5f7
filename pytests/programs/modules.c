// With -DLIBRARY, a library. Without, a program that links one copy of it, and loads another twice.
#include <dlfcn.h>

#include "check.h"

#ifdef LIBRARY
static volatile long total;

__attribute__((noinline)) static void add(long n) { total += n * n; }
__attribute__((constructor)) static void prepare(void) { add(100); }

long LIBRARY(long n) {
  for (long i = 0; i < n; i++) add(i);
  return total;
}
#else
long linked(long n);

int main(int argc, char **argv) {
  printf("%ld\n", linked(3));
  for (int i = 0; i < 2 && argc > 1; i++) {
    void *library = dlopen(argv[1], RTLD_NOW);
    EXPECT(library);
    printf("%ld\n", ((long (*)(long))dlsym(library, "loaded"))(5));
    OK(dlclose(library));
  }
}
#endif
