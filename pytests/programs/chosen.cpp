// Functions to choose among. main calls outer as often as its argument says, and the others once.
#include <cstdio>
#include <cstdlib>

extern "C" long library_work(const char *, unsigned long *);

namespace shapes {
struct Box {
  double side;
  const Box &larger(const Box &other) const { return other.side > side ? other : *this; }
};
} // namespace shapes

static long calls;

void inner() { calls++; }
void outer() { inner(); }

template <class T> T twice(T value) { return value + value; }
static int through(int (*function)(int)) { return function(1); }
__attribute__((visibility("hidden"))) int parse(const char *text) { return atoi(text); }

#define TEN(x) x x x x x x x x x x
void large() {
  volatile long sum = 0;
  TEN(TEN(TEN(sum = sum + 1;)))
}

int main(int, char **argv) {
  for (int i = parse(argv[1]); i > 0; i--) outer();
  large();
  shapes::Box box{1};
  unsigned long length;
  bool sound = box.larger(box).side == 1 && through(twice<int>) == 2 && library_work("four", &length) == 8;
  printf("[chosen] number of calls made = %ld\n", calls);
  return !sound;
}
