// Computes a Fibonacci number by recursion, and prints how many calls that took.
#include <stdio.h>
#include <stdlib.h>

static long calls;

__attribute__((noinline)) long fib(int n) {
  calls++;
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv) {
  long result = fib(argc > 1 ? atoi(argv[1]) : 1);
  printf("%ld %ld\n", result, calls);
}
