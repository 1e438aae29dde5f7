// Things that a sampler's signals could break. Each exits with 0 only if it went as it does unsampled.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define REQUIRE(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, strerror(errno)), exit(1)

static char **arguments;

// The tests look for samples in here, to know that sampling went on.
FRAME void still_sampled(void) {
  spin(40);
  STAY();
}

static void on_thread(void *(*function)(void *), size_t stack_bytes) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  REQUIRE(!pthread_create(&thread, &attributes, function, NULL) && !pthread_join(thread, NULL));
}

// Nearly all of its CPU time is in calls that any handler would end with EINTR.
static void sleeps(void) {
  struct timespec moment = {0, 1000}, past;
  struct epoll_event event;
  sigset_t none;
  sem_t never;
  int poller = epoll_create1(0);
  sigemptyset(&none);
  sem_init(&never, 0, 0);
  prctl(PR_SET_TIMERSLACK, 1);
  for (int i = 0; i < 5000; i++) {
    REQUIRE(!nanosleep(&moment, NULL));
    REQUIRE(!select(0, NULL, NULL, NULL, &(struct timeval){0, 1}));
    REQUIRE(!ppoll(NULL, 0, &moment, &none));
    REQUIRE(!poll(NULL, 0, 0));
    clock_gettime(CLOCK_REALTIME, &past);
    REQUIRE(sem_timedwait(&never, &past) && errno == ETIMEDOUT);
  }
  for (int i = 0; i < 20; i++) {
    spin(1);
    REQUIRE(!epoll_wait(poller, &event, 1, 3) && !poll(NULL, 0, 3));
  }
}

static void blocks(void) {
  struct signalfd_siginfo info;
  sigset_t all, none, pending;
  memset(&all, 0xff, sizeof all);
  sigemptyset(&none);
  REQUIRE(!sigprocmask(SIG_SETMASK, &all, NULL));
  still_sampled();
  REQUIRE(!sigpending(&pending) && sigisemptyset(&pending));
  REQUIRE(sigtimedwait(&all, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN);
  REQUIRE(read(signalfd(-1, &all, SFD_NONBLOCK), &info, sizeof info) < 0 && errno == EAGAIN);
  REQUIRE(!ppoll(NULL, 0, &(struct timespec){0, 1000}, &none));
}

static void resets(void) {
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  closefrom(3);
}

static volatile sig_atomic_t own_signals, other_signals;
static void count(int number, siginfo_t *info, void *context) {
  (void)context;
  number == SIGPROF && info->si_code == SI_KERNEL ? own_signals++ : other_signals++;
}

static void profiles_itself(void) {
  for (int number = 1; number < NSIG; number++)
    sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 1000}}, NULL);
  while (!own_signals) spin(1);
  still_sampled();
  REQUIRE(own_signals == 1 && !other_signals);
}

static void keeps_errno(void) {
  errno = EXDEV;
  spin(40);
  REQUIRE(errno == EXDEV);
}

static sem_t ready;
static int cleaned;
static void clean(void *unused) {
  (void)unused;
  cleaned++;
}

static void *awaits_cancel(void *asynchronous) {
  pthread_cleanup_push(clean, NULL);
  if (asynchronous) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  sem_post(&ready);
  while (asynchronous) STAY();
  for (;;) pause();
  pthread_cleanup_pop(0);
  return NULL;
}

static void cancels(void) {
  sem_init(&ready, 0, 0);
  for (long i = 0; i < 6; i++) {
    pthread_t thread;
    void *result;
    REQUIRE(!pthread_create(&thread, NULL, awaits_cancel, (void *)(i % 2)) && !sem_wait(&ready));
    spin(2);
    REQUIRE(!setgid(getgid())); // glibc signals every thread for this too.
    REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
  }
  REQUIRE(cleaned == 6);
}

// Most of each image's CPU time is in exec itself.
static void execs(void) {
  char left[16];
  int count = arguments[2] ? atoi(arguments[2]) : 60;
  snprintf(left, sizeof left, "%d", count - 1);
  if (count) REQUIRE(!execl(arguments[0], arguments[0], "execs", left, NULL));
  REQUIRE(!system("true"));
}

// Spins for that many rounds with any stack and frame pointer.
FRAME static void spin_on(void *stack, long rounds) {
  __asm__ volatile("mov %%rsp, %%r8; mov %%rbp, %%r9; mov %1, %%rsp; mov %1, %%rbp; 1: dec %0; jnz 1b;"
                   "mov %%r8, %%rsp; mov %%r9, %%rbp"
                   : "+c"(rounds) : "d"(stack) : "r8", "r9", "memory");
}

static char *page_between_guards(void) {
  char *memory = mmap(NULL, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + 4096, 4096, PROT_READ | PROT_WRITE);
  return memory + 4096;
}

static void bad_stacks(void) {
  char *page = page_between_guards();
  for (int i = 0; i < 4096; i++) page[i] = rand();
  void *stacks[] = {NULL, (void *)-8, (void *)(1ul << 63), page - 64, page, page + 1001, page + 4096};
  for (size_t i = 0; i < sizeof stacks / sizeof *stacks; i++) FOR_MILLISECONDS(20) spin_on(stacks[i], 1000000);
  _Alignas(4096) char own[2 * 4096]; // A guard page in the midst of the thread's stack.
  REQUIRE(!mprotect(own, 4096, PROT_NONE));
  spin(20);
  mprotect(own, 4096, PROT_READ | PROT_WRITE);
}

static void *fills_stack(void *unused) {
  pthread_attr_t attributes;
  void *bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  FOR_MILLISECONDS(40) spin_on((char *)bottom + 64, 1000000);
  return unused;
}

static void small_stacks(void) {
  ucontext_t here, coroutine;
  spin(0); // Binds clock_gettime, which takes more stack than the coroutine has.
  on_thread(fills_stack, 64 << 10);
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){page_between_guards(), 0, 1024};
  coroutine.uc_link = &here;
  makecontext(&coroutine, still_sampled, 0);
  REQUIRE(!swapcontext(&here, &coroutine));
}

static void spins_aside(int number) {
  stack_t now;
  (void)number;
  REQUIRE(!sigaltstack(NULL, &now) && now.ss_flags == SS_ONSTACK);
  spin(40);
}

static void alternate_stacks(void) {
  stack_t now, smallest = {page_between_guards(), 0, 2048}, small = {malloc(SIGSTKSZ), 0, SIGSTKSZ};
  REQUIRE(!sigaltstack(&smallest, &now) && now.ss_flags == SS_DISABLE);
  spin(40);
  REQUIRE(!sigaltstack(&small, &now) && now.ss_sp == smallest.ss_sp && now.ss_size == 2048 && !now.ss_flags);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spins_aside, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  REQUIRE(sigaltstack(&(stack_t){small.ss_sp, 0, 100}, NULL) && errno == ENOMEM);
  REQUIRE(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &now) && now.ss_sp == small.ss_sp);
  REQUIRE(!sigaltstack(NULL, &now) && now.ss_flags == SS_DISABLE);
  FOR_MILLISECONDS(20) spin_on(NULL, 1000000);
}

static long lines(const char *path) {
  long count = 0;
  FILE *file = fopen(path, "r");
  for (int c; file && (c = getc(file)) != EOF;) count += c == '\n';
  if (file) fclose(file);
  return count;
}

static long descriptors(void) {
  long count = 0;
  DIR *directory = opendir("/proc/self/fd");
  while (readdir(directory)) count++;
  closedir(directory);
  return count;
}

static void *brief(void *unused) { return unused; }

static void outlives_threads(void) {
  on_thread(brief, 1 << 20);
  long files = descriptors(), mappings = lines("/proc/self/maps"), timers = lines("/proc/self/timers");
  for (int i = 0; i < 300; i++) on_thread(brief, 1 << 20);
  REQUIRE(descriptors() == files && lines("/proc/self/maps") == mappings && lines("/proc/self/timers") == timers);
}

// Stops the collector, and meanwhile changes more of its stack than a ring holds.
static void floods(void) {
  char bytes[400000];
  kill(getppid(), SIGSTOP);
  FOR_MILLISECONDS(200) {
    memset(bytes, rand(), sizeof bytes);
    __asm__ volatile("" : : "r"(bytes) : "memory");
  }
  kill(getppid(), SIGCONT);
}

int main(int count, char **argv) {
#define CASE(name) {#name, name}
  static const struct {
    const char *name;
    void (*function)(void);
  } cases[] = {CASE(sleeps), CASE(blocks),     CASE(resets),       CASE(profiles_itself),  CASE(keeps_errno),
               CASE(cancels), CASE(execs),     CASE(bad_stacks),   CASE(small_stacks),     CASE(alternate_stacks),
               CASE(outlives_threads), CASE(floods)};
  arguments = argv;
  for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++)
    if (!strcmp(argv[1], cases[i].name)) {
      cases[i].function();
      still_sampled();
      return 0;
    }
  return 2;
}
