// Three functions. It prints the peak memory of its parent, in KiB.
#include <stdio.h>
#include <unistd.h>

long parse(const char *line) {
  long size = 0;
  sscanf(line, "VmHWM: %ld", &size);
  return size;
}

long peak(FILE *status) {
  char line[256];
  long size = 0;
  while (!size && fgets(line, sizeof line, status)) size = parse(line);
  return size;
}

int main(void) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/status", getppid());
  printf("%ld\n", peak(fopen(path, "r")));
}
