// Programs that function probes could break. Each prints what it has computed.
#include <dlfcn.h>
#include <execinfo.h>
#include <immintrin.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <thread>

#include "check.h"

#if defined(__clang__)
#define FUNCTION extern "C" __attribute__((noinline))
#else
#define FUNCTION extern "C" __attribute__((noipa))
#endif
#define TIMES(n) for (volatile int i = 0; i < (n); i = i + 1)
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile long total;
FUNCTION void leaf(long n) { total = total + n; }
static void report() { printf("%ld\n", total); }

FUNCTION void empty() { __asm__ volatile(""); }
FUNCTION long same(long n) {
  __asm__ volatile("" : "+r"(n));
  return n;
}
FUNCTION void tiny() {
  TIMES(7) empty(), total = total + same(i);
  report();
}

// What a compiler may or may not put first in a function, written out.
#define ASSEMBLY(name, code) \
  ".p2align 4\n.globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " name ", .-" name "\n"
#define PUSH "push %rax\n.cfi_adjust_cfa_offset 8\n"
#define POP "pop %rcx\n.cfi_adjust_cfa_offset -8\n"
extern "C" {
void calls_first(long), calls_register(long, void (*)(long)), calls_stack(long, void (*)(long));
long reads_global(), compares_global(), branches_first(long), loops_into_patch(long), keeps_registers();
long entered_midway(), enters_midway();
long forty_two = 42;
}
__asm__(".text\n"
        ASSEMBLY("calls_first", PUSH "call leaf\n" POP "ret")
        ASSEMBLY("calls_register", PUSH "xchg %eax, %ecx\nnop\ncall *%rsi\n" POP "ret")
        ASSEMBLY("calls_stack", "push %rsi\n.cfi_adjust_cfa_offset 8\nnop\ncall *(%rsp)\n" POP "ret")
        ASSEMBLY("reads_global", "mov forty_two(%rip), %rax\nret")
        ASSEMBLY("compares_global", "xor %eax, %eax\ncmpq $42, forty_two(%rip)\nsete %al\nret")
        ASSEMBLY("branches_first", "test %edi, %edi\njz 1f\nmov $5, %eax\nret\n1: mov $9, %eax\nret")
        ASSEMBLY("loops_into_patch", "xor %eax, %eax\n1: add %rdi, %rax\ndec %rdi\njnz 1b\nret")
        ASSEMBLY("entered_midway", "xor %edi, %edi\n.Lmidway: lea 1000(%rdi), %rax\nret")
        ASSEMBLY("enters_midway", "mov $7, %edi\njmp .Lmidway")
        ASSEMBLY("uses_none", "nopl 0(%rax,%rax,1)\nnopl 0(%rax,%rax,1)\nret")
        // As after gcc's -fipa-ra, and with a stack that is not aligned.
        ASSEMBLY("keeps_registers",
                 ".set n, 1\n.irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\nmov $n, %\\r\n.set n, 2*n\n.endr\n"
                 ".irp r, 0, 7, 8, 15\nmovq %r11, %xmm\\r\n.endr\ncall uses_none\n"
                 ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11\nadd %\\r, %rax\n.endr\n"
                 ".irp r, 0, 7, 8, 15\nmovq %xmm\\r, %rcx\nadd %rcx, %rax\n.endr\nret"));

FUNCTION void calls_in_patch() {
  TIMES(3) calls_first(1), calls_register(10, leaf), calls_stack(100, leaf);
  report();
}

FUNCTION void relative_operands() {
  TIMES(4) total = total + reads_global() + compares_global() + branches_first(i & 1) + loops_into_patch(4);
  total = total + entered_midway() + enters_midway();
  report();
}

FUNCTION void registers() {
  TIMES(100000) EXPECT(keeps_registers() == 511 + 4 * 256); // Often enough for the probe's slow paths.
  errno = 77;
  TIMES(100000) leaf(1);
  printf("%d\n", errno);
}

FUNCTION long choose(int which, long n) {
  switch (which) {
  case 0: return n + total;
  case 1: return n * 7;
  case 2: return n ^ 0x55;
  case 3: return n << 3;
  case 4: return n / 3;
  case 5: return -n;
  case 6: return n % 11;
  default: return 1;
  }
}

FUNCTION long interpret(const char *code) {
  static const void *const operations[] = {&&add, &&twice, &&stop};
  long n = 0;
add:
  n += 3;
  goto *operations[(int)*code++];
twice:
  n *= 2;
  goto *operations[(int)*code++];
stop:
  return n;
}

FUNCTION void jump_tables() {
  const char *volatile code = "\1\0\1\2";
  TIMES(9) total = total + choose(i, 100) + interpret(code);
  report();
}

FUNCTION void middle(long n) { leaf(n + total % 2); }
FUNCTION void first(long n) { middle(n + total % 3); }
FUNCTION void tail_calls() {
  TIMES(5) first(i), leaf(1);
  report();
}

extern "C" void ping(long), pong(long);
__asm__(".text\n" ASSEMBLY("ping", "sub $1, %rdi\njnz 1f\nret\n1: jmp pong") ASSEMBLY("pong", "nopl 0(%rax,%rax,1)\nnopl 0(%rax,%rax,1)\njmp ping"));
FUNCTION void endless_tail_calls() {
  ping(100000);
  leaf(1);
  report();
}

FUNCTION void descend(long depth) {
  if (depth > 1) descend(depth - 1);
  total = total + depth;
}
FUNCTION void recursion() {
  volatile long depth = 20000;
  descend(depth);
  report();
}

struct Cleaner {
  long n;
  ~Cleaner() { leaf(n); }
};
FUNCTION void thrower(int n) {
  if (n % 2) throw std::runtime_error("odd");
  total = total + 1;
}
FUNCTION void cleans(int n) {
  Cleaner cleaner{10};
  thrower(n);
}
FUNCTION void rethrows(int n) {
  try {
    cleans(n);
  } catch (...) {
    leaf(100);
    throw;
  }
}
FUNCTION void exceptions() {
  TIMES(6) try {
    rethrows(i);
  } catch (const std::exception &error) {
    printf("%s at %lld\n", error.what(), getenv("TIMES") ? boot_time() : 0);
  }
  leaf(1000);
  report();
}

static jmp_buf landing;
FUNCTION void jumper() {
  if (total >= 0) longjmp(landing, 1);
}
FUNCTION void above_jumper() {
  jumper();
  NO_TAIL_CALL();
}
// Its frame is deep, so only the longjmp itself shows that the calls before it have ended.
FUNCTION void jumps() {
  TIMES(4) if (!setjmp(landing)) above_jumper();
  else {
    if (getenv("TIMES")) printf("landed at %lld\n", boot_time());
    volatile char *room = (char *)alloca(4096 + total);
    room[0] = 1;
    leaf(room[0]);
  }
  report();
}

FUNCTION void quits() {
  if (total >= 0) pthread_exit((void *)5);
}
FUNCTION void *exiting(void *) {
  Cleaner cleaner{1};
  quits();
  return nullptr;
}
FUNCTION void *cancelled(void *) {
  Cleaner cleaner{10};
  for (;;) pause();
}
FUNCTION void thread_exits() {
  pthread_t thread;
  void *result;
  OK(pthread_create(&thread, nullptr, exiting, nullptr));
  OK(pthread_join(thread, &result));
  EXPECT(result == (void *)5);
  OK(pthread_create(&thread, nullptr, cancelled, nullptr));
  OK(pthread_cancel(thread));
  OK(pthread_join(thread, &result));
  EXPECT(result == PTHREAD_CANCELED);
  report();
}

static sigjmp_buf escape;
static volatile sig_atomic_t handled;
FUNCTION void handler(int number) {
  handled = handled + 1;
  if (number == SIGUSR2) siglongjmp(escape, 1);
}
FUNCTION void raiser(int number) {
  raise(number);
  leaf(1);
  NO_TAIL_CALL();
}
static void handle(int number, void (*function)(int)) {
  struct sigaction action = {};
  action.sa_handler = function, action.sa_flags = SA_ONSTACK;
  OK(sigaction(number, &action, nullptr));
}
// The handlers run on a stack above the thread's own.
FUNCTION void *signalled(void *stack) {
  stack_t alternate = {stack, 0, 1 << 17};
  OK(sigaltstack(&alternate, nullptr));
  TIMES(3) raiser(SIGUSR1);
  TIMES(2) if (!sigsetjmp(escape, 1)) raiser(SIGUSR2);
  leaf(10);
  NO_TAIL_CALL();
  return nullptr;
}
FUNCTION void signals() {
  char stack[1 << 17];
  pthread_t thread;
  handle(SIGUSR1, handler), handle(SIGUSR2, handler);
  OK(pthread_create(&thread, nullptr, signalled, stack));
  OK(pthread_join(thread, nullptr));
  printf("%d %ld\n", handled, total);
}

// Signals come at any instruction of the probes. One in four leaves by a jump.
FUNCTION void tick(int) {
  if ((handled = handled + 1) % 4 == 0 && handled <= 200) siglongjmp(escape, 1);
}
FUNCTION void after_storm() { total = 0; }
FUNCTION void signal_storm() {
  itimerval often = {{0, 200}, {0, 200}}, never = {};
  handle(SIGALRM, tick);
  if (!sigsetjmp(escape, 1)) OK(setitimer(ITIMER_REAL, &often, nullptr));
  while (handled < 200) first(1);
  OK(setitimer(ITIMER_REAL, &never, nullptr));
  after_storm();
  if (getenv("TIMES")) printf("%d\n", handled);
  report();
}

FUNCTION pid_t forker() {
  fflush(stdout);
  pid_t child = fork();
  NO_TAIL_CALL();
  return child;
}
FUNCTION void in_child(int code) {
  TIMES(3) leaf(1);
  _exit(code);
}
FUNCTION void forks() {
  int status;
  if (!forker()) in_child(7);
  EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 7);
  if (!vfork()) _exit(same(8));
  EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 8);
  leaf(1);
  report();
}

FUNCTION double sum_of(int count, ...) {
  va_list list;
  double sum = 0;
  va_start(list, count);
  while (count--) sum += va_arg(list, long), sum *= va_arg(list, double);
  va_end(list);
  return sum;
}
FUNCTION long double extended(long double x) { return x * 3 + total; }
FUNCTION __int128 wide(__int128 x) { return x * x + total; }
FUNCTION void variadic() {
  double sum = 0;
  TIMES(50000) {
    sum += sum_of(9, 1L, .5, 2L, 1.5, 3L, .25, 4L, 2., 5L, .125, 6L, 3., 7L, .75, 8L, 1.25, 9L, 2.5);
    sum += extended(i) + (wide((__int128)i << 40) >> 80);
  }
  printf("%.17g\n", sum);
}

#define VECTORS(name, type, feature)                                                                    \
  FUNCTION __attribute__((target(feature))) type name(type a, type b, type c, type d, type e, type f,   \
                                                      type g, type h) {                                 \
    return a + b * c - d + e * f - g + h;                                                               \
  }                                                                                                     \
  __attribute__((target(feature))) static double use_##name() {                                         \
    type v = {}, sum = {};                                                                              \
    for (size_t lane = 0; lane < sizeof v / 8; lane++) v[lane] = lane + 1 + total;                      \
    TIMES(50000) sum += name(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + i);                       \
    double all = 0;                                                                                     \
    for (size_t lane = 0; lane < sizeof v / 8; lane++) all += sum[lane] * (lane + 1);                   \
    return all;                                                                                         \
  }
VECTORS(mix128, __m128d, "sse2")
VECTORS(mix256, __m256d, "avx")
VECTORS(mix512, __m512d, "avx512f")
FUNCTION void vectors() {
  printf("%.17g\n", use_mix128());
  if (__builtin_cpu_supports("avx")) printf("%.17g\n", use_mix256());
  if (__builtin_cpu_supports("avx512f")) printf("%.17g\n", use_mix512());
}

// A coroutine is suspended inside probed calls, and resumed on another thread.
static ucontext_t coroutine, *resumer;
FUNCTION void suspend() {
  swapcontext(&coroutine, resumer);
  NO_TAIL_CALL();
}
FUNCTION void generator() {
  for (;;) leaf(1), suspend();
}
FUNCTION void resume() {
  ucontext_t here;
  swapcontext(resumer = &here, &coroutine);
  NO_TAIL_CALL();
}
FUNCTION void coroutines() {
  OK(getcontext(&coroutine));
  coroutine.uc_stack = {malloc(1 << 16), 0, 1 << 16};
  makecontext(&coroutine, generator, 0);
  TIMES(3) resume(), std::thread(resume).join();
  report();
}

// It gets past each stub to the callers.
FUNCTION void lists_callers() {
  void *frames[32];
  Dl_info where;
  for (int i = 0, n = backtrace(frames, 32); i < n; i++)
    if (dladdr(frames[i], &where) && where.dli_sname) puts(where.dli_sname);
}
FUNCTION void backtraces() {
  lists_callers();
  NO_TAIL_CALL();
}

FUNCTION void inner_work() { TIMES(20000) total = total + 1; }
FUNCTION void outer_work() {
  inner_work();
  TIMES(500) first(1);
}
FUNCTION void busy() {
  while (clock() < CLOCKS_PER_SEC / 4) outer_work();
  puts("done");
}

FUNCTION void exits() {
  leaf(1);
  report();
  exit(0);
}

int main(int argc, char **argv) {
  SCENARIO(tiny);
  SCENARIO(calls_in_patch);
  SCENARIO(relative_operands);
  SCENARIO(registers);
  SCENARIO(jump_tables);
  SCENARIO(tail_calls);
  SCENARIO(endless_tail_calls);
  SCENARIO(recursion);
  SCENARIO(exceptions);
  SCENARIO(jumps);
  SCENARIO(thread_exits);
  SCENARIO(signals);
  SCENARIO(signal_storm);
  SCENARIO(forks);
  SCENARIO(variadic);
  SCENARIO(vectors);
  SCENARIO(coroutines);
  SCENARIO(backtraces);
  SCENARIO(busy);
  SCENARIO(exits);
  return 2;
}
