// callers N: main calls outer N times, and outer calls inner, which counts. Build it unoptimised.
#include <cstdio>
#include <cstdlib>
#include <cstring>

static int counted;

void inner() { ++counted; }

void outer() { inner(); }

int main(int argc, char** argv) {
  for (int left = argc > 1 ? std::atoi(argv[1]) : 1; left > 0; --left) outer();
  const char* slash = std::strrchr(argv[0], '/');
  std::printf("[%s] number of calls made = %d\n", slash ? slash + 1 : argv[0], counted);
}
