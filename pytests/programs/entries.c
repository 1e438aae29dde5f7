// Prints what the functions of entries.S return.
#include <stdio.h>

typedef long entry(long, long (*)(long));
extern entry *const __start_entries[], *const __stop_entries[];

static long twice(long x) { return 2 * x; }

int main(void) {
  for (entry *const *f = __start_entries; f < __stop_entries; f++)
    printf("%ld %ld %ld\n", (*f)(1, twice), (*f)(2, twice), (*f)(3, twice));
  return 0;
}
