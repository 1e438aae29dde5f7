// batches F C T: starts T threads, C at a time, each of which computes the Fth Fibonacci number.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long argument = std::atol(argv[1]), together = std::atol(argv[2]), total = std::atol(argv[3]);
  std::atomic<long> sum{0};
  for (long started = 0; started < total;) {
    std::vector<std::thread> batch;
    for (long i = 0; i < together && started < total; ++i, ++started) batch.emplace_back([&] { sum += fib(argument); });
    for (auto& thread : batch) thread.join();
  }
  std::printf("sum = %ld\n", sum.load());
}
