// ROCTx without a GPU.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

extern int roctx_calls;
static char **arguments;

static void in_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  OK(pthread_create(&thread, NULL, run, argument));
  OK(pthread_join(thread, NULL));
}

static void *stop(void *id) {
  roctxNameOsThread("the stopper, with a long name");
  roctxRangeStop(*(uint64_t *)id);
  return NULL;
}

static void nest(void) {
  long long before = boot_time();
  EXPECT(roctxRangePop() < 0);
  EXPECT(roctxRangePushA("outer") == 0);
  uint64_t id = roctxRangeStartA("across threads");
  EXPECT(roctxRangePushA("inner") == 1);
  roctxMarkA("mark");
  usleep(20000);
  EXPECT(roctxRangePop() == 1);
  EXPECT(roctxRangePop() == 0);
  in_thread(stop, &id);
  roctxRangePushA("never closed");
  printf("%lld %lld %d\n", before, boot_time(), roctx_calls);
}

static void *mark(void *message) {
  pthread_setname_np(pthread_self(), "marker");
  roctxMarkA(message);
  return NULL;
}

static void pauses(void) {
  uint64_t me;
  roctxRangePushA("seen: open across the pause");
  OK(roctxProfilerPause(0));
  roctxMarkA("hidden");
  in_thread(mark, "hidden: a new thread");
  roctxRangePop();
  OK(roctxProfilerResume(0));
  OK(roctxGetThreadId(&me));
  OK(roctxProfilerPause(me));
  roctxMarkA("hidden: this thread");
  in_thread(mark, "seen: another thread");
  OK(roctxProfilerResume(me));
  roctxMarkA("seen: resumed");
}

static void say(void) {
  for (char **word = arguments; *word; word++) roctxMarkA(*word);
}

static void *count(void *thread) {
  for (int i = 0, n = atoi(arguments[1]); i < n; i++) {
    char text[64];
    snprintf(text, sizeof text, "%ld %d %.*s", (long)thread, i, i % 23, "-----------------------");
    roctxRangePushA(text);
    roctxRangePop();
  }
  return NULL;
}

// flood THREADS RANGES [WORD]: with a third word, it says "ready" and waits for a line first.
static void flood(void) {
  long n = atoi(arguments[0]);
  pthread_t threads[n];
  if (arguments[2]) EXPECT(puts("ready") > 0 && !fflush(stdout) && getchar() == '\n');
  for (long i = 0; i < n; i++) OK(pthread_create(&threads[i], NULL, count, (void *)i));
  for (long i = 0; i < n; i++) OK(pthread_join(threads[i], NULL));
  puts("done");
  fflush(stdout);
}

static void short_threads(void) {
  for (int i = 0; i < 500; i++) in_thread(mark, "short");
  FILE *maps = fopen("/proc/self/maps", "r");
  int rings = 0;
  for (char line[4096]; fgets(line, sizeof line, maps);) rings += !!strstr(line, "memfd:wavetap");
  printf("%d\n", rings);
}

static void forks(void) {
  roctxRangePushA("parent");
  for (int fd = 3; fd < 1024; fd++) close(fd);
  if (!fork()) {
    roctxMarkA("child");
    EXPECT(roctxRangePop() == 0);
    execl("/proc/self/exe", "markers", "say", "after exec", NULL);
  }
  wait(NULL);
  roctxRangePop();
}

// Prints the times between which it made each of its numbered marks.
static void tick(void) {
  for (long long i = 0, start = boot_time(), before = start; before - start < 800000000; i++, usleep(2000)) {
    char name[32];
    sprintf(name, "%lld", i);
    before = boot_time();
    roctxMarkA(name);
    printf("%lld %lld\n", before, boot_time());
  }
}

int main(int argc, char **argv) {
  arguments = argv + 2;
  SCENARIO(nest);
  SCENARIO(pauses);
  SCENARIO(say);
  SCENARIO(flood);
  SCENARIO(short_threads);
  SCENARIO(forks);
  SCENARIO(tick);
  return 2;
}
