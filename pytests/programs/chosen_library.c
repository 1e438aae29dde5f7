// The library that chosen.cpp links.
#include <string.h>

static long library_helper(long (*unused)(int, ...), unsigned long length) { return unused ? 0 : 2 * length; }

long library_work(const char *text, unsigned long *length) {
  *length = strlen(text);
  return library_helper(0, *length);
}
