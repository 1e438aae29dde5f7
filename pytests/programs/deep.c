// Recurses as deep as its argument says.
#include <stdlib.h>

static volatile int returns;

__attribute__((noinline)) void dive(int levels) {
  if (levels > 1) dive(levels - 1);
  returns++;
}

int main(int argc, char **argv) { dive(atoi(argv[argc - 1])); }
